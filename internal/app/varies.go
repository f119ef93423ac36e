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
		add(found&worksOnClock != 0 || found&readsClock != 0 && w.hasEmbeddedStamp(node), rules.SQLChangesEachRun, "reads the clock or the run's id")
		cutsBatch := found&runsQuery != 0 && w.hasLoose(part, writtenTime)
		add(cutsBatch, rules.SQLChangesEachRun, "runs a query, and writes a time from its result, as a batch's limits are written")
		add(found&runsQuery != 0 && !cutsBatch, rules.SQLVaries, "runs a query")
		add(found&readsTarget != 0, rules.SQLVaries, "depends on the target")
		add(found&readsEnvironment != 0, rules.SQLVaries, "reads an environment variable")
		add(found&readsVar != 0 && w.hasLoose(part, writtenDate), rules.SQLVaries, "takes a date from a var, as a scheduler passes the clock in")
	}
	return findings
}

const runStamp = `([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{6})?(\+00:00)?)`

var (
	// runStampTag matches the Jinja whose result the macro file can tell in the compiled SQL, and leave out of the pin.
	runStampTag  = regexp.MustCompile(`^(invocation_id|run_started_at(\.strftime\(['"]%Y-%m-%d %H:%M:%S['"]\))?)$`)
	runStampText = regexp.MustCompile(`'?` + runStamp + `'?`)
)

// runStamps lists what the Jinja wrote of the run's time or id, with any quotes around it.
func (w *Workspace) runStamps(node *manifest.Node) (stamps []string) {
	parts := w.inlinedInto(node)
	if !slices.ContainsFunc(parts, func(part *manifest.Node) bool { return (habitsOf(part.RawCode)|w.macroHabits(part))&readsClock != 0 }) {
		return nil
	}
	return slices.DeleteFunc(runStampText.FindAllString(node.CompiledCode, -1), func(text string) bool {
		return slices.ContainsFunc(parts, func(part *manifest.Node) bool { return strings.Contains(part.RawCode, strings.Trim(text, "'")) })
	})
}

// hasEmbeddedStamp reports whether the run's time or id is in the SQL other than as a whole string.
func (w *Workspace) hasEmbeddedStamp(node *manifest.Node) bool {
	return slices.ContainsFunc(w.runStamps(node), func(text string) bool { return strings.Count(text, "'") != 2 })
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

var (
	writtenDate = regexp.MustCompile(`\b(19|20)\d\d-?(0[1-9]|1[0-2])-?[0-3]\d`)
	// A query that found no rows leaves NULL where the time would be compared.
	writtenTime = regexp.MustCompile(`(?i)\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|(between|[<>]=?)\s*cast\(\s*null\s+as\s+timestamp`)
)

// hasLoose reports whether the compiled SQL has a date or a time that is fixed neither in the model nor in dbt_project.yml.
// A var's default is not fixed.
func (w *Workspace) hasLoose(node *manifest.Node, written *regexp.Regexp) bool {
	dates := written.FindAllString(node.CompiledCode, -1)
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
