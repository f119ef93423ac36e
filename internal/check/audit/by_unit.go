package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
)

// ByUnit is what the rest of the project says of a model that has an exact patch.
type ByUnit struct {
	// Misfit says why its plan no longer holds, and Unchecked why that could not be found out. Both are clauses.
	Misfit, Unchecked string
	// MissingFile is where the macro file should be, if it is not.
	MissingFile string
}

// IsByUnit reports whether a model has an exact patch, or what is left of one. A plan that was left behind in a model
// with a filter of its own does not count.
func IsByUnit(node *manifest.Node) bool {
	config := node.Config
	return config.Materialized == "incremental" && (calls(config.PreHooks, emit.EntryMacro) || strings.Contains(node.RawCode, emit.GuardMacro+"(") ||
		config.RefreshByUnit != "" && !strings.Contains(node.RawCode, "is_incremental"))
}

func calls(hooks []string, macro string) bool {
	return slices.ContainsFunc(hooks, func(hook string) bool { return strings.Contains(strings.Join(strings.Fields(hook), ""), macro+"(") })
}

// checkByUnit takes the place of the checks on a hand-written filter: the macro file keeps the rows right, as long as
// the model still hands over to it.
func checkByUnit(m *Model) []Finding {
	var findings []Finding
	add := func(holds bool, code rules.Code, near, detail string) {
		if before, _, found := strings.Cut(m.Source, near); holds && found {
			findings = append(findings, Finding{Code: code, Line: 1 + strings.Count(before, "\n"), Detail: detail})
		} else if holds {
			findings = append(findings, Finding{Code: code, Detail: detail})
		}
	}
	d, _ := dialect.For(m.Manifest.Adapter)
	config, strategy := m.Node.Config, emit.Strategy(d)
	var lacks []string
	if !calls(config.PreHooks, emit.EntryMacro) {
		lacks = append(lacks, "the pre_hook "+emit.PreHook)
	}
	if !calls(config.PostHooks, emit.SealMacro) {
		lacks = append(lacks, "the post_hook "+emit.PostHook)
	}
	if config.IncrementalStrategy != strategy {
		lacks = append(lacks, "incremental_strategy='"+strategy+"'")
	}
	add(lacks != nil, rules.HookMissing, "config(", "its config lacks "+strings.Join(lacks, " and "))
	fault := guardFault(m.Source, d)
	add(fault != "", rules.GuardMissing, emit.GuardMacro, fault)
	add(m.ByUnit.MissingFile != "", rules.MacroFileMissing, emit.EntryMacro+"(", "there is no "+m.ByUnit.MissingFile)
	add(m.ByUnit.Misfit != "", rules.PlanOutdated, "'pins'", m.ByUnit.Misfit)
	add(m.ByUnit.Unchecked != "", rules.NotAudited, "'pins'", "its pin was not checked, since "+m.ByUnit.Unchecked)
	return findings
}

// guardFault says how a model's SQL escapes the two blocks that empty its own query.
func guardFault(source string, d *dialect.Dialect) string {
	tokens, err := jinja.Scan(source)
	if err != nil {
		return "" // dbt reports this
	}
	var guards []int
	for i, token := range tokens {
		if token.Keyword == "if" && token.Depth == 0 && strings.Contains(token.In(source), emit.GuardMacro) {
			guards = append(guards, i)
		}
	}
	if len(guards) != 2 {
		return "its SQL does not lie between two `if " + emit.GuardMacro + "()` blocks"
	}
	var outside strings.Builder
	for _, token := range slices.Concat(tokens[:guards[0]], tokens[tokens[guards[1]].Closer:]) {
		if token.Kind == jinja.Text && token.Depth == 0 {
			outside.WriteString(token.In(source))
		}
	}
	words, _ := parse.Tokens(strings.TrimPrefix(outside.String(), "\ufeff"), d)
	if slices.ContainsFunc(words, func(word parse.Token) bool { return word.End > word.Start }) {
		return "some of its SQL lies outside the two `if " + emit.GuardMacro + "()` blocks"
	}
	return ""
}
