package app

import (
	"regexp"
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/manifest"
)

// newLineage follows models into their parents, with the columns that are known by the time that it is asked.
func (w *Workspace) newLineage() *lineage.Project {
	return &lineage.Project{Manifest: w.Manifest, Dialect: w.Dialect, Path: w.path, Stored: w.columns, Jinja: w.rowJinjaFindings}
}

func (w *Workspace) newFollower() *follow.Follower { return follow.New(w.Dialect, w.incrementalSpans) }

// storedAt is a table's name as the warehouse stores it. An ephemeral model has none.
func (w *Workspace) storedAt(t *lineage.Table) []string {
	switch {
	case t.Node == nil:
		return w.Dialect.SplitPath(t.Name)
	case follow.IsInlined(t):
		return nil
	}
	return w.path(t.Node)
}

// sampleForOneTarget matches a block that does nothing but cut the result short on some target.
var sampleForOneTarget = regexp.MustCompile(`(?i)\{%-?\s*if\s+target\.name\s*[=!]=\s*['"]\w+['"]\s*-?%\}\s*limit\s+\d+\s*\{%-?\s*endif\s*-?%\}\s*$`)

// rowJinjaFindings says why a model may give other rows than its compiled SQL does. A closing LIMIT for another target is
// no such reason: any rows will do for a sample.
func (w *Workspace) rowJinjaFindings(node *manifest.Node) []rules.Finding {
	whole := *node
	whole.RawCode = sampleForOneTarget.ReplaceAllString(node.RawCode, "")
	findings := w.jinjaFindings(&whole)
	// An exact plan can set a run's stamp aside. Here it must be looked for in the SQL, like any reading of the clock.
	isClock := func(f rules.Finding) bool { return f.Code == rules.SQLChangesEachRun && f.At.Node == node.UniqueID }
	if (habitsOf(node.RawCode)|w.macroHabits(node))&readsClock != 0 && !slices.ContainsFunc(findings, isClock) {
		at := rules.Place{Node: node.UniqueID, Offset: -1}
		findings = append(findings, rules.Finding{Code: rules.SQLChangesEachRun, At: at, Detail: "the Jinja of " + node.Name + " reads the clock or the run's id"})
	}
	return findings
}
