package app

import (
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit"
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// RefreshedByUnit returns the selected models that have had an exact patch.
func (w *Workspace) RefreshedByUnit() []*manifest.Node {
	return slices.DeleteFunc(w.Models("incremental"), func(node *manifest.Node) bool { return node.Config.RefreshByUnit == "" })
}

// fit is how the plan that a converted model carries suits its SQL of today.
type fit struct {
	carried emit.Plan
	// fresh is today's plan: for the same unit if that will still do.
	fresh exact.Result
	// misfit says why each run is a full build, as a clause. It is empty when the plan holds, or cannot be checked.
	misfit string
}

// fit makes the checks that the macro file makes at the start of a run.
func (w *Workspace) fit(node *manifest.Node) fit {
	carried, err := emit.ParsePlan(node.Config.RefreshByUnit)
	f := fit{carried: carried, fresh: w.planExact(node, carried, true)}
	switch {
	case f.fresh.Text == nil:
		return f
	case err != nil:
		f.misfit = "its meta.refresh_by_unit is missing or is not a plan"
	case !slices.Contains(carried.Pins, f.fresh.Text.Pin(carried)):
		f.misfit = "its SQL or its plan has changed since it was planned"
	default:
		f.misfit = w.outgrown(node, carried)
	}
	if f.misfit != "" && f.fresh.Plan == nil && carried.Unit != nil {
		f.fresh = w.planExact(node, emit.Plan{}, true)
	}
	return f
}

var bareColumn = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// outgrown says how a view, or the columns of an input where they are all known, no longer suit a plan.
func (w *Workspace) outgrown(node *manifest.Node, plan emit.Plan) string {
	inputs, changed := exact.Reach(w.inputs(node, nil), plan)
	if changed != "" {
		return "the view " + changed + ", which its plan looks through, has changed"
	}
	for _, input := range inputs {
		var names []string
		for _, column := range input.Columns {
			names = append(names, strings.ToLower(column.Name))
		}
		has := func(name string) bool { return slices.Contains(names, strings.ToLower(name)) }
		for _, watch := range plan.Watches {
			if !input.Complete || !input.Named(watch.Input) {
				continue
			}
			keys := slices.DeleteFunc(slices.Clone(watch.Key), func(sql string) bool { return !bareColumn.MatchString(sql) })
			for _, name := range slices.Concat(watch.Columns, keys) {
				if name != emit.AllColumns && !has(name) {
					return watch.Input + " no longer has the column " + name
				}
			}
			if slices.ContainsFunc(watch.Lacks, has) || watch.Layout != "" && watch.Layout != emit.Layout(names) {
				return "the columns of " + watch.Input + " have changed what its SQL means"
			}
		}
	}
	return ""
}

// replans has an entry for each of the converted models whose plan no longer holds.
func (w *Workspace) replans(converted []*manifest.Node) []*Recommendation {
	var replans []*Recommendation
	for _, node := range converted {
		// It is incremental already, so there is no gate to pass.
		c := &candidate{Recommendation: &Recommendation{Node: node, ROI: scoring.ROI{Tier: scoring.High}}}
		c.History.Relation = w.Relation(node)
		if w.guarded(c, func() { w.replan(c) }); c.Outdated == "" {
			continue
		}
		if c.Patch == nil {
			c.Exact = nil
			w.scoreExact(c)
		}
		c.Reasons, replans = w.reasons(c), append(replans, c.Recommendation)
	}
	return replans
}

func (w *Workspace) replan(c *candidate) {
	f := w.fit(c.Node)
	if c.Outdated = f.misfit; f.misfit == "" {
		return
	}
	c.Findings, c.Understood = f.fresh.Findings, f.fresh.Query != nil
	if c.editor, c.obstacle = w.editor(c.Node, parse.Inlined(c.Node.CompiledCode, w.Dialect)); c.obstacle != nil {
		c.Findings = append(c.Findings, *c.obstacle)
	}
	c.Exact, c.stated = f.fresh.Plan, statedRisks(c.Node.RawCode, c.Findings)
	if w.scoreExact(c) == scoring.DoNotRecommend {
		return
	}
	plan := *f.fresh.Plan
	if w.mayDifferByTarget(c.Node) {
		if plan = w.forEveryTarget(c.Node, f); !plan.SameAs(f.carried) {
			c.Rollout = append(c.Rollout, "The plan has changed, so only this target's SQL is pinned. If another's differs, "+
				"merge this, run `dbt compile` for that target, and run `incrementalize patch` again.")
		}
	}
	patch, err := c.editor.ChangeMeta(rewrite.MetaChange{Key: emit.EntryMacro, Value: plan.Meta(), Comment: exactComment(plan, c.Confidence), Mark: replanAdvice})
	if err != nil {
		c.Findings = append(c.Findings, rules.Finding{Code: rules.CannotEdit, Detail: err.Error()})
		return
	}
	w.place(&patch)
	c.Exact, c.Match, c.Summary, c.Patch, c.Assumptions = &plan, plan.Unit, exact.Summary(plan), &patch, accepted(c.Confidence)
	c.Rollout = append(c.Rollout, "The next run is a full build, and needs no --full-refresh. Those after it refresh by unit again.")
}

// statedRisks lists the risks that the model's comment already states as assumptions, and so were accepted before.
func statedRisks(source string, findings []rules.Finding) []rules.Code {
	var codes []rules.Code
	for _, finding := range findings {
		if assumption := finding.Code.Rule().Accepted; assumption != "" && strings.Contains(unspaced(source), "- "+assumption) {
			codes = append(codes, finding.Code)
		}
	}
	return codes
}

// forEveryTarget returns a plan that suits today's SQL and, where it can, the SQL that was pinned before. Watching more
// columns than the SQL reads is always right, so targets that differ only in those come to share one plan.
func (w *Workspace) forEveryTarget(node *manifest.Node, f fit) emit.Plan {
	shared := f.carried
	shared.Watches = slices.Clone(shared.Watches)
	widened := *f.fresh.Plan
	widened.Watches = slices.Clone(widened.Watches)
	for i := range min(len(shared.Watches), len(widened.Watches)) {
		shared.Watches[i].Columns = bothColumns(shared.Watches[i].Columns, widened.Watches[i].Columns)
		widened.Watches[i].Columns = shared.Watches[i].Columns
	}
	if !shared.SameAs(widened) || w.outgrown(node, shared) != "" {
		return *f.fresh.Plan
	}
	if !shared.SameAs(f.carried) {
		shared.Pins = nil
	}
	shared.Pins = append(slices.Clip(shared.Pins), f.fresh.Text.Pin(shared))
	return shared
}

// bothColumns keeps the order of the first list. Nil stands for all columns.
func bothColumns(first, second []string) []string {
	if first == nil || second == nil {
		return nil
	}
	both := slices.Clone(first)
	for _, name := range second {
		if !slices.Contains(both, name) {
			both = append(both, name)
		}
	}
	return both
}

// fixedTag matches the Jinja that gives the same tokens on every target, once relations are read as ids.
var fixedTag = regexp.MustCompile(`^(config\(|(ref|source)\(['"\w\s,=.]*\)$|if .*\b` + emit.GuardMacro + `\(\)$|endif$)`)

// mayDifferByTarget is false when a model can compile to only one query, so that an older pin is of no more use.
func (w *Workspace) mayDifferByTarget(node *manifest.Node) bool {
	for _, part := range w.inlinedInto(node) {
		tokens, _ := jinja.Scan(part.RawCode) // dbt parsed it
		for _, token := range tokens {
			if (token.Kind == jinja.Expression || token.Kind == jinja.Statement) && !fixedTag.MatchString(token.Inner.In(part.RawCode)) {
				return true
			}
		}
	}
	return false
}

// auditByUnit gathers what the audit needs to know of a model that has an exact patch. It is nil for any other.
func (w *Workspace) auditByUnit(node *manifest.Node) (facts *audit.ByUnit) {
	if !audit.IsByUnit(node) {
		return nil
	}
	facts = &audit.ByUnit{}
	defer func() {
		if fault := recover(); fault != nil {
			facts.Unchecked = faultText(fault)
		}
	}()
	if patch := w.MacroPatch(); patch != nil && patch.Files[0].Created {
		facts.MissingFile = patch.Files[0].Path
	}
	if _, err := w.Source(node); err != nil {
		facts.Unchecked = err.Error()
	} else if f := w.fit(node); f.fresh.Text == nil {
		facts.Unchecked = f.fresh.Findings[0].Detail
	} else {
		facts.Misfit = f.misfit
	}
	return facts
}
