package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit/slice"
	"github.com/incrementalize/incrementalize/internal/plan/follow"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// checkCutoffs looks at where each filter starts.
func (r *review) checkCutoffs() {
	followsTarget := func(f *slice.Filter) bool { return !f.Alone && f.Cutoff.From == slice.FromTarget }
	for _, f := range r.slice.Filters {
		line, c := r.filterLine(f), f.Cutoff
		switch {
		case c.From == slice.FromClock && (f.Alone || !slices.ContainsFunc(r.slice.Filters, followsTarget)) && r.write != overwritesTable:
			r.report(rules.ClockWindow, line, "the filter on %s is reckoned from the clock", f.Column())
		case c.From == slice.FromTarget && !c.Guarded:
			r.report(rules.EmptyTarget, line, "nothing stands in for max(%s) when the table has no rows", r.spell(c.Column)).fix = r.guard(f)
		}
		if c.Subquery && f.OnTime() && r.adapter.NeedsLiteral {
			r.report(rules.CutoffCannotPrune, line, "%s is compared with a subquery", f.Column())
		}
		if f.Strict && f.OnTime() && c.From == slice.FromTarget && c.Back == 0 && !c.Vague {
			r.checkStrict(f)
		}
	}
}

func (r *review) checkStrict(f *slice.Filter) {
	var fix []wrap
	if r.replacesSafely() {
		fix = r.includeCutoff(f)
	}
	// A day is often loaded whole. A month that the model itself makes out of finer times is not.
	code, what := rules.StrictCutoff, "value"
	bucket, made := f.Bucket()
	if bucket > follow.Day && made && f.Alone && !r.slice.Capped && !r.doubted {
		code = rules.BucketNeverCompleted
	}
	if bucket >= follow.Day {
		what = bucket.String()
	}
	r.report(code, r.filterLine(f), "the filter on %s skips the newest stored %s", f.Column(), what).fix = fix
}

// sides returns where the model's file has the two sides of a floor.
func (r *review) sides(f *slice.Filter) (operand, bound jinja.Span, ok bool) {
	if f.Kind != slice.Floor || f.Bound.End == 0 {
		return operand, bound, false
	}
	operand, operandOK := r.branches.Incremental.Source(jinja.Span(f.Operand))
	bound, boundOK := r.branches.Incremental.Source(jinja.Span(f.Bound))
	// A side that runs into or out of a block could not be wrapped.
	whole := jinja.Span{Start: min(operand.Start, bound.Start), End: max(operand.End, bound.End)}
	return operand, bound, operandOK && boundOK && operand != bound && !strings.Contains(whole.In(r.Source), "{%")
}

// around returns the wrap that puts a span inside the SQL that a function makes of it.
func around(span jinja.Span, function func(string) string) []wrap {
	const hole = "\x00"
	before, after, _ := strings.Cut(function(hole), hole)
	return []wrap{{span, before, after}}
}

// guard gives the cutoff of an empty table an early value.
func (r *review) guard(f *slice.Filter) []wrap {
	_, bound, ok := r.sides(f)
	stored, known := r.slice.Column(f.Cutoff.Column)
	if !ok || f.Cutoff.Fetched() || !f.OnTime() || !known || !stored.IsTime() {
		return nil
	}
	return around(bound, func(x string) string { return "coalesce(" + x + ", '1900-01-01')" })
}

// includeCutoff turns > into >=.
func (r *review) includeCutoff(f *slice.Filter) []wrap {
	operand, bound, ok := r.sides(f)
	if !ok || !f.Strict || r.write == appends {
		return nil
	}
	between := jinja.Span{Start: min(operand.End, bound.End), End: max(operand.Start, bound.Start)}
	operator := strings.TrimSpace(between.In(r.Source))
	if operator != ">" && operator != "<" {
		return nil
	}
	end := between.Start + strings.Index(between.In(r.Source), operator) + 1
	return []wrap{{Span: jinja.Span{Start: end - 1, End: end}, after: "="}}
}

// roundDown moves the cutoff to the start of its bucket. That is a date, which BigQuery compares only with dates.
func (r *review) roundDown(f *slice.Filter, unit follow.Period) []wrap {
	operand, bound, ok := r.sides(f)
	edits := r.includeCutoff(f)
	if !ok || f.Strict && edits == nil || r.slice.Unconditional {
		return nil
	}
	if r.dialect.StrictTimeTypes && !f.OnDate() {
		edits = append(edits, around(operand, func(x string) string { return r.dialect.Truncate(x, "day") })...)
	}
	return append(edits, around(bound, func(x string) string {
		if strings.HasPrefix(bound.In(r.Source), "'") {
			x = "cast(" + x + " as timestamp)"
		}
		return r.dialect.Truncate(x, unit.String())
	})...)
}
