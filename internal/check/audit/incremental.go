package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit/slice"
	"github.com/incrementalize/incrementalize/internal/sql/parse"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
)

// review is the audit of one incremental model.
type review struct {
	*Model
	config   manifest.Config
	dialect  *dialect.Dialect
	adapter  dialect.Adapter
	branches *jinja.Branches
	slice    *slice.Slice
	write    write

	// doubted is true when something that was not understood may put right whatever looks wrong.
	doubted  bool
	findings []Finding
}

// checkIncremental judges what a model does when is_incremental() is true, whichever branch dbt compiled.
func checkIncremental(m *Model) []Finding {
	r := &review{Model: m, config: m.Node.Config, dialect: m.Project.Dialect, adapter: dialect.AdapterFor(m.Manifest.Adapter)}
	if m.Stale && !slices.Equal(configCalls(m.Source), configCalls(m.Node.RawCode)) {
		r.report(rules.NotAudited, r.settingLine("config"), "its config has changed since dbt last parsed the project")
		return r.findings
	}
	r.checkStrategy()
	if !r.read() {
		return r.findings
	}
	r.doubted = r.reportHole(r.slice.Filtering)
	r.checkColumns()
	r.checkDoubts()
	r.checkWrite()
	r.checkSplits()
	r.checkCutoffs()
	r.checkHazards()
	for _, tie := range r.slice.Ties() {
		r.report(rules.UnstableRanking, r.lineOf(tie.Offset), "the order of %s is not known to be unique", tie.Name)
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
		compiled = jinja.Compiled{SQL: sql, Inlined: jinja.Inlined(sql, jinja.Span(parse.Inlined(sql, r.dialect)))}
	}
	var err error
	if r.branches, err = jinja.RenderBranches(r.Source, compiled, &project{r.Model, map[string]jinja.Macro{}}); err != nil {
		r.report(rules.NotAudited, 0, "%v", err)
		return false
	}
	branch := slice.Branch{Full: r.branches.Full.SQL, Symbol: r.branches.Symbol}
	if partition := r.config.PartitionBy; partition != nil {
		branch.Partition = partition.Field
	}
	q, err := r.Project.Bind(r.Node, r.branches.Incremental.SQL)
	if syntax, failed := errors.AsType[*parse.Error](err); failed {
		if !r.reportHole(func(int) bool { return false }) {
			r.report(rules.NotAudited, r.lineOf(syntax.Offset), "the SQL of an incremental run was not understood (%s)", syntax.Message)
		}
		return false
	}
	r.slice = slice.Read(q, branch)
	return true
}

// reportHole reports the first tag that could not be evaluated. A value inside a filter is only an unknown cutoff.
func (r *review) reportHole(inFilter func(offset int) bool) bool {
	sql := r.branches.Incremental.SQL
	for _, span := range r.branches.Incremental.Symbols() {
		symbol, _ := r.branches.Symbol(span.In(sql))
		quoted := span.Start > 0 && sql[span.Start-1] == '\''
		if symbol.Kind == jinja.Opaque || symbol.Kind != jinja.Clock && !quoted && !inFilter(span.Start) {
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
		if f.Kind == slice.UnreadFilter {
			doubt(f.Start, "this condition of an incremental run has a form that is not understood")
		}
	}
	switch at, carries := r.slice.Carries(); {
	case r.doubted:
	case carries:
		doubt(at, "the model reads its own table here, for more than a cutoff")
	case r.slice.Unconditional && !r.sameInBothBranches():
		doubt(r.firstDifference(), "the branches differ here, but not by a filter")
	}
}

func (r *review) sameInBothBranches() bool {
	return slices.Equal(strings.Fields(r.branches.Incremental.SQL), strings.Fields(r.branches.Full.SQL))
}

func (r *review) firstDifference() int {
	sql := r.slice.SQL
	return len(sql) - len(strings.TrimLeft(sql[r.slice.Diverges:], " \t\r\n"))
}

// checkHazards reports the model's own, unless an error on the same line says more, and the first one upstream.
func (r *review) checkHazards() {
	inherited := false
	for _, hazard := range r.slice.Hazards() {
		line := r.filterLine(r.slice.Bounds()[0])
		parent := r.Manifest.Node(hazard.At.Node)
		if parent == r.Node && hazard.At.Offset >= 0 {
			line = r.lineOf(hazard.At.Offset)
		}
		switch {
		case parent == r.Node && !slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Line == line && f.IsError() }):
			r.report(rules.StaleRows, line, "%s", hazard.Detail)
		case parent != r.Node && !inherited && parent.Config.Materialized != "incremental":
			inherited = true
			r.report(rules.StaleRows, line, "upstream in %s, %s", parent.Name, strings.TrimSuffix(hazard.Detail, " here"))
		}
	}
}
