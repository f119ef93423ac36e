// Package audit finds the faults of models that are already incremental: those that lose, duplicate or miscompute rows
// while dbt reports success.
package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/lineage"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// check reads one model and returns what it holds against it.
type check func(*Model) []Finding

// checks lists the checks of each materialization.
var checks = map[string][]check{
	"incremental":   {checkIncremental},
	"dynamic_table": {checkDynamicTable},
	"view":          {checkSurvivorView},
}

// Covers reports whether any check reads models of a materialization.
func Covers(materialized string) bool { return len(checks[materialized]) > 0 }

// Model is a model to audit.
type Model struct {
	Node     *manifest.Node
	Manifest *manifest.Manifest
	// Source is the model's file, or the manifest's copy where the file is missing.
	Source string
	// OnDisk is true when Source is the file, and Stale when that has changed since dbt read it.
	OnDisk, Stale bool
	// Project binds the model's SQL to what it reads.
	Project *lineage.Project
	// Line returns the line of the model's file that explains an offset in its compiled SQL, or 0.
	Line func(offset int) int
	// ByUnit is nil unless [IsByUnit].
	ByUnit *ByUnit
	// Var says whether the project sets a variable, and gives its value as a Jinja expression if that is known.
	Var func(name string) (expression string, isSet bool)
}

// Finding is a rule that fired on a model.
type Finding struct {
	Code rules.Code
	// Line is in the model's file. A check leaves it 0 for the model as a whole, which is reported as line 1.
	Line int
	// Detail says what was seen, as a clause. The rule supplies the consequence and the remedy.
	Detail string

	// Node, Silenced and Downstream are filled in by [Run].
	Node *manifest.Node
	// Silenced is true when the model's meta.incrementalize.ignore names the rule.
	Silenced bool
	// Downstream lists the nodes that an error reaches, nearest first.
	Downstream []*manifest.Node

	fix []wrap
}

// IsError reports whether the finding means wrong rows or a failed build in ordinary running.
func (f Finding) IsError() bool { return f.Code.Rule().Effect == rules.Error }

// Fixable reports whether the model's patch mends the finding.
func (f Finding) Fixable() bool { return len(f.fix) > 0 }

// Result is the audit of one model.
type Result struct {
	// Findings are in the order of their lines.
	Findings []Finding
	// Patch mends the findings that are Fixable. It is nil when there are none.
	Patch *rewrite.Patch
}

// Run applies the checks of the model's materialization.
func Run(m *Model) Result {
	var findings []Finding
	applying := checks[m.Node.Config.Materialized]
	if m.ByUnit != nil {
		applying = []check{checkByUnit}
	}
	for _, check := range applying {
		findings = append(findings, runSafely(check, m)...)
	}
	for i := range findings {
		f := &findings[i]
		f.Node, f.Line = m.Node, max(f.Line, 1)
		f.Silenced = slices.Contains(m.Node.Config.Silenced, string(f.Code))
		if f.IsError() && !f.Silenced {
			f.Downstream = downstream(m.Manifest, m.Node)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Code, b.Code))
	})
	findings = slices.CompactFunc(findings, func(a, b Finding) bool { return a.Line == b.Line && a.Code == b.Code })
	return Result{Findings: findings, Patch: mend(m, findings)}
}

// runSafely keeps a fault in the audit of one odd model from stopping the rest.
func runSafely(check check, m *Model) (findings []Finding) {
	defer func() {
		if fault := recover(); fault != nil {
			findings = []Finding{{Code: rules.NotAudited, Detail: fmt.Sprintf("a fault in incrementalize, worth reporting, stopped the audit (%v)", fault)}}
		}
	}()
	return check(m)
}

func downstream(m *manifest.Manifest, from *manifest.Node) []*manifest.Node {
	reached, seen := []*manifest.Node{from}, map[*manifest.Node]bool{from: true}
	for i := 0; i < len(reached); i++ {
		for _, child := range m.Children(reached[i].UniqueID) {
			if !seen[child] {
				reached, seen[child] = append(reached, child), true
			}
		}
	}
	return reached[1:]
}
