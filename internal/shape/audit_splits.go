package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// SplitKind names an operator that combines rows.
type SplitKind uint8

// The kinds of split.
const (
	GroupSplit SplitKind = iota
	WindowSplit
	// TotalSplit is a limit, or an aggregate with no groups.
	TotalSplit
	// SideSplit is an input that is filtered although the rows that it is matched with need not be.
	SideSplit
	// UnionSplit is a union of which only some branches are filtered.
	UnionSplit
)

// Split is an operator that sees only some of the rows that it would combine in a full refresh.
type Split struct {
	Kind   SplitKind
	Offset int
	Name   string
	Fit
}

// junction is an operator that combines rows, with the cuts that its input has been through.
type junction struct {
	kind SplitKind
	at   int
	name string
	path string
	keys []quantity
	cuts []*cut
	// reach is how many days back a window reads, or -1.
	reach int
	// ifAcross is the verdict when the filter is on another column, for operators that may then be right all the same.
	ifAcross *Verdict
}

func (r *sliceReader) note(j *junction, cuts []*cut) {
	if j.kind != WindowSplit {
		j.reach = -1
	}
	for _, c := range cuts {
		asItStands := *c
		j.cuts = append(j.cuts, &asItStands)
	}
	if len(cuts) > 0 {
		r.junctions = append(r.junctions, j)
	}
}

func (r *sliceReader) judge(j *junction) (Split, bool) {
	fit := r.fit(j)
	switch {
	case j.kind == UnionSplit:
		fit = Fit{Verdict: Unproven, Filter: j.cuts[0].any[0]}
	case j.kind == SideSplit:
		fit.Verdict = min(fit.Verdict, Unproven)
	case r.Unconditional && fit.Verdict != CutShort:
		fit.Verdict = Whole // a full refresh has the same window, so a figure over it is what is meant
	case j.ifAcross != nil && fit.Verdict != CutShort && (len(j.keys) == 0 || !all(j.keys, quantity.isTime)):
		fit.Verdict = min(fit.Verdict, *j.ifAcross)
	}
	return Split{Kind: j.kind, Offset: j.at, Name: j.name, Fit: fit}, fit.Verdict != Whole
}

func (r *sliceReader) barrier(op *barrier, cuts []*cut, path string) {
	j := &junction{kind: TotalSplit, at: op.finding.At.Offset, name: "the limit", path: path}
	if op.finding.Code != rules.RowLimit {
		j.kind, j.name = SideSplit, "the recursion"
	} else if !r.depends(&mark{kind: limitMark, at: op.finding.At}) {
		return
	}
	r.note(j, cuts)
}

// group passes GROUP BY and DISTINCT, and returns the cuts that still limit the rows.
func (p place) group(rel *relation, cuts []*cut) []*cut {
	blk := p.blk
	if len(cuts) == 0 || !blk.grouped() && !blk.node.Distinct {
		return cuts
	}
	keys, aggregates := p.groups(rel), p.aggregates(rel)
	j := &junction{kind: GroupSplit, at: blk.node.Start, name: "the grouping", path: p.path, keys: keys}
	switch {
	case !blk.grouped():
		keys = p.outputs(rel, p.path)
	case blk.node.GroupBy == nil:
		// A total that only bounds other rows is a cutoff, and a model that is one row logs its own runs.
		if i := slices.IndexFunc(aggregates, p.isOutput); i >= 0 && !hasOneRow(p.root) {
			j.kind, j.at, j.name = TotalSplit, aggregates[i].offset, aggregates[i].op+"()"
			p.note(j, cuts)
		}
		return nil
	default:
		j.at = blk.node.GroupBy.Start
	}
	latest := all(aggregates, func(e *expr) bool { return latestAggregates[e.op] })
	if latest {
		j.ifAcross = new(Unproven)
		if all(aggregates, func(e *expr) bool { return e.op == "any_value" || p.keepsNewest(e, cuts) }) {
			j.ifAcross = new(Whole)
		}
	}
	if len(aggregates) > 0 && (!latest || *j.ifAcross != Whole) {
		p.note(j, cuts)
	}
	for _, c := range cuts {
		if latest && c.picks == nil {
			c.picks = slices.Clone(keys)
		}
	}
	return cuts
}

// groups returns the block's GROUP BY keys. One that is computed goes by the name that the select list gives it.
func (p place) groups(rel *relation) []quantity {
	exprs := slices.DeleteFunc(slices.Clone(p.blk.groups), (*expr).isConstant)
	keys := p.quantities(exprs)
	for i, e := range exprs {
		if at := slices.IndexFunc(rel.columns, func(c Column) bool { return c.Name != "" && c.expr == e }); at >= 0 && e.kind == scalarExpr {
			keys[i].name = rel.columns[at].Name
		}
	}
	return keys
}

// latestAggregates may give the same value over a group's newest rows as over all of them.
var latestAggregates = words(`max max_by arg_max argmax any_value last array_agg`)

// keepsNewest reports whether an aggregate takes the greatest of the time that is filtered, or what goes with it.
func (p place) keepsNewest(e *expr, cuts []*cut) bool {
	return len(e.args) > 0 && e.op != "array_agg" && slices.ContainsFunc(cuts, func(c *cut) bool {
		_, _, same := p.own(e.args[len(e.args)-1]).meet(c.any[0].firstValue())
		return same
	})
}

func (f *Filter) firstValue() quantity {
	if len(f.values) == 0 {
		return quantity{Lineage: &Lineage{}}
	}
	return f.values[0]
}

// aggregates lists the block's aggregates that the output depends on.
func (p place) aggregates(rel *relation) []*expr {
	var found []*expr
	collect := func(e *expr) bool {
		if e.kind == aggregateExpr && slices.ContainsFunc(p.live, e.madeMark) {
			found = append(found, e)
		}
		return false
	}
	for _, c := range rel.columns {
		if c.expr != nil {
			c.expr.contains(collect)
		}
	}
	for _, e := range p.blk.having {
		e.contains(collect)
	}
	return found
}

func (e *expr) madeMark(m *mark) bool {
	return m.at.Offset == e.offset && slices.Contains(e.lineage.marks, m)
}

func (p place) isOutput(e *expr) bool {
	return slices.ContainsFunc(p.root.columns, func(c Column) bool { return slices.ContainsFunc(c.marks, e.madeMark) })
}

func (p place) window(w *window, cuts []*cut) {
	if len(cuts) == 0 || !p.depends(w.mark) {
		return
	}
	j := &junction{kind: WindowSplit, at: w.mark.at.Offset, name: w.mark.name, path: p.path, keys: p.quantities(w.partition), reach: -1}
	if days, bounded, _ := w.looksBack(); bounded {
		j.reach = days
	}
	newestFirst := len(w.order) > 0 && w.order[0].desc
	picks := w.mark.deduplicates || rankFunctions[w.function] && slices.Contains(p.root.rowMarks, w.mark)
	switch byTime := len(w.order) > 0 && p.own(w.order[0].expr).isTime(); {
	case len(j.keys) == 0:
	case picks && (newestFirst && byTime || len(w.order) == 0 || w.order[0].among(w.partition) || w.order[0].isConstant()):
		j.ifAcross = new(Whole) // the newest version of each row, or any one of its copies
	case picks, newestFirst && byTime && (w.function == "first_value" || rankFunctions[w.function]), w.function == "max", w.function == "last_value":
		j.ifAcross = new(Unproven)
	case w.function == "lead" && byTime && !newestFirst:
		return // the later rows are all in the slice; it is the stored ones that go stale
	}
	p.Windows = append(p.Windows, j.at)
	p.note(j, cuts)
}
