package app

import (
	"context"
	"maps"
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/rewrite"
)

func (w *Workspace) prober() *probe.Prober {
	return probe.New(probe.Options{
		Querier: w.warehouse, Dialect: w.Dialect, Concurrency: w.Threads, DryRun: w.DryRun, ApproxThreshold: w.settings.approxThreshold,
		Progress: func(done, total int, label string) { w.progressf("Probing, %d of %d: %s", done, total, label) },
	})
}

// probeable keeps the candidates past the gate whose SQL leaves something for data to decide, and whose table exists.
func (w *Workspace) probeable(candidates []*candidate) []*candidate {
	var kept []*candidate
	for _, c := range candidates {
		if c.draft == nil || !c.draft.Viable() {
			continue
		}
		if _, exists := w.described[c.Node.UniqueID]; exists || w.warehouse == nil {
			kept = append(kept, c)
		} else {
			w.warnf("%s was not probed, because the warehouse shows no table %s; build it, or check the role's grants", Name(c.Node), relationText(c.History.Relation))
		}
	}
	return kept
}

// probe asks about the data in two rounds: first each table and source, then the slices that the answers suggest.
func (w *Workspace) probe(ctx context.Context, candidates []*candidate) {
	prober := w.prober()
	defer w.probeSurvivors(ctx, prober, candidates)
	candidates = w.probeable(candidates)
	var requests []probe.Request
	var deliver []func(probe.Profile)
	for _, c := range candidates {
		own, sources := c.draft.Probes(c.History.Relation)
		requests, deliver = append(requests, own), append(deliver, func(p probe.Profile) { c.facts.Target = p })
		c.facts.Sources = map[string]probe.Profile{}
		for _, id := range slices.Sorted(maps.Keys(sources)) {
			requests, deliver = append(requests, sources[id]), append(deliver, func(p probe.Profile) { c.facts.Sources[id] = p })
		}
	}
	for i, profile := range prober.Tables(ctx, requests) {
		deliver[i](profile)
		w.warnOfProbe(ctx, relationText(profile.Relation), profile.Errors...)
	}

	var questions []probe.Slice
	var answer []func(probe.SliceResult)
	for _, c := range candidates {
		c.facts.Slices = map[string]probe.SliceResult{}
		for _, slice := range c.draft.Slices(c.facts, w.environment(c)) {
			label := slice.Label
			slice.Label = Name(c.Node)
			questions, answer = append(questions, slice), append(answer, func(r probe.SliceResult) { c.facts.Slices[label] = r })
		}
	}
	for i, result := range prober.Slices(ctx, questions) {
		answer[i](result)
		w.warnOfProbe(ctx, questions[i].Label, result.Err)
	}
}

func (w *Workspace) warnOfProbe(ctx context.Context, subject string, errs ...error) {
	if len(errs) > 0 && errs[0] != nil && ctx.Err() == nil {
		w.warnf("a probe of %s failed, so its answer stays unknown: %v", subject, errs[0])
	}
}

// environment places a candidate's inputs beside the relation that its history came from.
func (w *Workspace) environment(c *candidate) plain.Environment {
	own, target := w.Relation(c.Node), c.History.Relation
	env := plain.Environment{Target: target}
	if own == target {
		env.Compiled = w.probedSQL(c.Node)
	}
	env.From = func(input rewrite.Change) string {
		node := w.Manifest.Node(input.ID)
		if node != nil && len(input.Path) == 0 {
			return "(\n" + w.probedSQL(node) + "\n) as inlined"
		}
		r := plain.RelationOf(input.Path)
		if node != nil && node.Kind == c.Node.Kind {
			r = moved(r, own, target)
		}
		return w.Dialect.QuotePath(r.Database, r.Schema, r.Name)
	}
	return env
}

// moved guesses where another environment keeps a parent, given where it keeps the child.
func moved(parent, from, to warehouse.Relation) warehouse.Relation {
	if parent.Database == from.Database {
		parent.Database = to.Database
	}
	if parent.Schema == from.Schema {
		parent.Schema = to.Schema
	}
	return parent
}
