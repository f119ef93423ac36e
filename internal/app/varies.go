package app

import (
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
)

// jinjaFindings says why a model may compile to other SQL than the manifest has. The pin keeps the rows right if it
// does, but each such run is a full build.
func (w *Workspace) jinjaFindings(node *manifest.Node) []rules.Finding {
	var findings []rules.Finding
	for _, part := range w.inlinedInto(node) {
		found := habitsOf(part.RawCode) | w.macroHabits(part)
		add := func(holds bool, code rules.Code, does string) {
			if holds {
				findings = append(findings, rules.Finding{Code: code, At: rules.Place{Node: part.UniqueID, Offset: -1}, Detail: "the Jinja of " + part.Name + " " + does})
			}
		}
		add(found&readsClock != 0, rules.SQLChangesEachRun, "reads the clock or the run's id")
		add(found&runsQuery != 0, rules.SQLVaries, "runs a query")
		add(found&readsTarget != 0, rules.SQLVaries, "depends on the target")
		add(found&readsEnvironment != 0, rules.SQLVaries, "reads an environment variable")
		add(found&readsVar != 0 && w.takesDateFromVar(part), rules.SQLVaries, "takes a date from a var, as a scheduler passes the clock in")
	}
	return findings
}

// inlinedInto lists a model and the ephemeral ones whose SQL is part of its own.
func (w *Workspace) inlinedInto(node *manifest.Node) []*manifest.Node {
	parts := []*manifest.Node{node}
	for i := 0; i < len(parts); i++ {
		for _, id := range parts[i].Parents {
			if parent := w.Manifest.Node(id); parent != nil && parent.Config.Materialized == "ephemeral" && !slices.Contains(parts, parent) {
				parts = append(parts, parent)
			}
		}
	}
	return parts
}

var writtenDate = regexp.MustCompile(`\b(19|20)\d\d-?(0[1-9]|1[0-2])-?[0-3]\d`)

// takesDateFromVar reports whether the compiled SQL has a date that is fixed neither in the model nor in dbt_project.yml.
// A var's default is not fixed.
func (w *Workspace) takesDateFromVar(node *manifest.Node) bool {
	dates := writtenDate.FindAllString(node.CompiledCode, -1)
	if len(dates) == 0 {
		return false
	}
	var fixed strings.Builder
	settings, _ := w.ReadFile("dbt_project.yml") // without it, fewer dates count as fixed
	for line := range strings.Lines(settings) {
		if !strings.Contains(line, "{{") {
			fixed.WriteString(line)
		}
	}
	for _, part := range w.inlinedInto(node) {
		tokens, _ := jinja.Scan(part.RawCode) // dbt parsed it
		for _, token := range tokens {
			if text := token.In(part.RawCode); token.Kind == jinja.Text || !strings.Contains(text, "var(") {
				fixed.WriteString(text)
			}
		}
	}
	return slices.ContainsFunc(dates, func(date string) bool { return !strings.Contains(fixed.String(), date) })
}
