package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
)

// review is the audit of one incremental model.
type review struct {
	*Model
	config   manifest.Config
	dialect  *dialect.Dialect
	branches *jinja.Branches
	slice    *shape.Slice
	write    write

	// doubted is true when something that was not understood may put right whatever looks wrong.
	doubted  bool
	findings []Finding
}

// checkIncremental judges what a model does when is_incremental() is true, whichever branch dbt compiled.
func checkIncremental(m *Model) []Finding {
	r := &review{Model: m, config: m.Node.Config, dialect: m.Shape.Dialect}
	if m.Stale && !slices.Equal(configCalls(m.Source), configCalls(m.Node.RawCode)) {
		r.report(rules.NotAudited, r.settingLine("config"), "its config has changed since dbt last parsed the project")
		return r.findings
	}
	r.checkStrategy()
	if !r.read() {
		return r.findings
	}
	r.doubted = r.reportHole()
	r.checkColumns()
	r.checkDoubts()
	r.checkWrite()
	r.checkSplits()
	r.checkCutoffs()
	r.checkHazards()
	for _, tie := range r.slice.Ties() {
		r.report(rules.UnstableRanking, r.lineOf(tie.At.Offset), "the order of %s is not known to be unique", tie.Name)
	}
	return r.findings
}

// report adds a finding. An error that something unread may excuse is only a warning.
func (r *review) report(code rules.Code, line int, format string, args ...any) *Finding {
	if r.doubted && code.Rule().Effect == rules.Error {
		code, format = rules.SliceUnproven, "unless the part that was not audited prevents it, "+format
	}
	r.findings = append(r.findings, Finding{Code: code, Line: line, Detail: fmt.Sprintf(format, args...)})
	return &r.findings[len(r.findings)-1]
}

// read renders both branches and analyses the incremental one. It reports what stops it.
func (r *review) read() bool {
	if r.Node.Language == "python" || strings.TrimSpace(r.Source) == "" {
		r.report(rules.NotAudited, 0, "there is no SQL to read")
		return false
	}
	var compiled jinja.Compiled
	if sql := r.Node.CompiledCode; !r.Stale {
		compiled = jinja.Compiled{SQL: sql, Inlined: jinja.Inlined(sql, jinja.Span(r.Query.Inlined))}
	}
	var err error
	if r.branches, err = jinja.RenderBranches(r.Source, compiled, &project{r.Model, map[string]jinja.Macro{}}); err != nil {
		r.report(rules.NotAudited, 0, "%v", err)
		return false
	}
	branch := shape.Branch{Full: r.branches.Full.SQL, Late: r.late}
	if partition := r.config.PartitionBy; partition != nil {
		branch.Partition = partition.Field
	}
	r.slice = shape.AnalyzeSlice(r.withSQL(r.branches.Incremental.SQL), branch)
	if r.slice.Understood {
		return true
	}
	for _, f := range r.slice.Findings() {
		if f.At.Node != r.Node.UniqueID || f.Code != rules.SQLNotUnderstood && f.Code != rules.NotCompiled {
			continue
		}
		if !r.reportHole() {
			r.report(rules.NotAudited, r.lineOf(f.At.Offset), "the SQL of an incremental run was not understood (%s)", f.Detail)
		}
		break
	}
	return false
}

func (r *review) withSQL(sql string) shape.Model {
	model := r.Shape
	model.SQL, model.Ignore, model.Findings, model.Accumulates = sql, nil, nil, false
	return model
}

func (r *review) late(literal string) (shape.Late, bool) {
	symbol, ok := r.branches.Symbol(literal)
	late := shape.Late{Clock: symbol.Kind == jinja.Clock, Altered: symbol.Altered, Guarded: symbol.Guarded}
	if symbol.Kind == jinja.Fetched {
		late.Query = symbol.Text
	}
	return late, ok
}

// reportHole reports the first tag that could not be evaluated. A value inside a filter is only an unknown cutoff.
func (r *review) reportHole() bool {
	sql := r.branches.Incremental.SQL
	for _, span := range r.branches.Incremental.Symbols() {
		symbol, _ := r.branches.Symbol(span.In(sql))
		quoted := span.Start > 0 && sql[span.Start-1] == '\''
		if symbol.Kind == jinja.Opaque || symbol.Kind != jinja.Clock && !quoted && !r.slice.Filtering(span.Start) {
			r.report(rules.NotAudited, r.lineOf(span.Start), "the Jinja here could not be evaluated")
			return true
		}
	}
	return false
}

// checkDoubts says what the incremental branch does that was not understood.
func (r *review) checkDoubts() {
	doubt := func(offset int, detail string) {
		r.report(rules.NotAudited, r.lineOf(offset), "%s", detail)
		r.doubted = true
	}
	for _, f := range r.slice.Filters {
		if f.Kind == shape.UnreadFilter {
			doubt(f.Start, "this condition of an incremental run has a form that is not understood")
		}
	}
	switch {
	case r.doubted:
	case r.slice.Carries >= 0:
		doubt(r.slice.Carries, "the model reads its own table here, for more than a cutoff")
	case r.slice.Unconditional && !r.sameInBothBranches():
		doubt(r.firstDifference(), "the branches differ here, but not by a filter")
	}
}

func (r *review) sameInBothBranches() bool {
	return slices.Equal(strings.Fields(r.branches.Incremental.SQL), strings.Fields(r.branches.Full.SQL))
}

func (r *review) firstDifference() int {
	own, full := r.branches.Incremental.SQL, r.branches.Full.SQL
	i := 0
	for i < min(len(own)-1, len(full)) && own[i] == full[i] {
		i++
	}
	return len(own) - len(strings.TrimLeft(own[i:], " \t\r\n"))
}

// staleCauses are the findings of a trace which mean that stored rows go stale, whatever the sources do besides grow.
var staleCauses = []rules.Code{
	rules.RowLimit, rules.WindowCrossesSlice, rules.WindowLooksAhead, rules.DependsOnTotal, rules.JoinedAggregate,
	rules.Subtotals, rules.AntiJoin, rules.SoftDelete, rules.SnapshotValidity, rules.ClockValue, rules.GroupCanVanish,
}

// checkHazards traces a full refresh along the filter's column, as for a conversion.
func (r *review) checkHazards() {
	if !r.slice.Bounded() {
		return
	}
	full := shape.Analyze(r.withSQL(r.branches.Full.SQL))
	inherited := false
	for _, f := range append(r.slice.Hazards(full), full.Findings()...) {
		own := f.At.Node == r.Node.UniqueID && f.At.Offset >= 0
		switch parent := r.Manifest.Node(f.At.Node); {
		case !slices.Contains(staleCauses, f.Code):
		case own:
			if at := r.branches.Full.Near(f.At.Offset); !r.judged(f.Code, at) {
				r.report(rules.StaleRows, r.lineAt(at), "%s", f.Detail)
			}
		case parent != nil && !inherited && parent.Config.Materialized != "incremental" && f.Code != rules.JoinedAggregate:
			inherited = true
			r.report(rules.StaleRows, r.filterLine(r.slice.Bounds()[0]), "upstream in %s, %s", parent.Name, strings.TrimSuffix(f.Detail, " here"))
		}
	}
}

// judged reports whether more has been said already of the construct at an offset of the model's file.
func (r *review) judged(cause rules.Code, at int) bool {
	isThere := func(offset int) bool { return r.branches.Incremental.Near(offset) == at }
	return cause == rules.WindowCrossesSlice && slices.ContainsFunc(r.slice.Windows, isThere) ||
		slices.ContainsFunc(r.findings, func(known Finding) bool { return known.Line == r.lineAt(at) && known.IsError() })
}
