package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
)

// shadow is what one call leaves for the next.
type shadow struct {
	// Project is the one that started it. Several may share a scratch schema.
	Project    string `json:"project"`
	PatchHash  string `json:"patch"`
	Definition string `json:"definition"`
	// Table is the incremental model, Added the patch's other models by path, and Full the last full build.
	Table string            `json:"table"`
	Added map[string]string `json:"added"`
	Full  string            `json:"full"`
	// Stored lists those of them that are tables. Views are made again on each call.
	Stored []string `json:"stored"`

	// Steps counts the calls in which the inputs had changed.
	Steps     int                 `json:"steps"`
	Exercised []ledger.ChangeKind `json:"exercised"`
	// Fault is the summary of the first call that diverged. It stands even if a later run mends the table.
	Fault string `json:"fault"`
}

func (s shadow) names() []string {
	return append(slices.Collect(maps.Values(s.Added)), s.Table, s.Full)
}

// dropStaleShadows makes a shadow start again when its model has changed or one of its tables is gone.
func (p *pass) dropStaleShadows(ctx context.Context) error {
	objects, err := p.scratch.objects(ctx)
	if err != nil {
		return err
	}
	for _, t := range p.trials {
		state, exists := p.scratch.shadows[t.Node.UniqueID]
		switch {
		case !exists:
			continue
		case state.PatchHash != t.PatchHash || state.Definition != t.Definition:
			t.result.note("The shadow started again, because the patch or the SQL changed.")
		case slices.ContainsFunc(state.Stored, func(name string) bool { _, found := objects[name]; return !found }):
			t.result.note("The shadow started again, because one of its tables was dropped.")
		default:
			continue
		}
		if err := p.scratch.forget(ctx, t.Node.UniqueID); err != nil {
			return err
		}
	}
	return p.scratch.sweep(ctx)
}

// shadow advances each kept table on today's inputs, starting those that are new.
func (p *pass) shadow(ctx context.Context) error {
	fresh := slices.DeleteFunc(p.live(), func(t *trial) bool { _, exists := p.scratch.shadows[t.Node.UniqueID]; return exists })
	if len(fresh) > 0 {
		p.Say("Building the new shadows in full")
	}
	if err := p.buildInFull(ctx, unpatched, fresh); err != nil {
		return err
	}
	p.keepStart(ctx, fresh)
	p.Say("Incremental run")
	if err := p.buildIncrementally(ctx, p.live(), func(*trial, float64) {}); err != nil {
		return err
	}
	return p.finish(ctx, p.judgeShadow)
}

func (p *pass) judgeShadow(ctx context.Context, t *trial, found finding) error {
	state, r := p.scratch.shadows[t.Node.UniqueID], t.result
	state.PatchHash, state.Definition, state.Table, state.Added, state.Full = t.PatchHash, t.Definition, t.table, t.added, t.full
	state.Project = p.Project.Name
	rebuilt := t.Exact != nil && t.broken == "" && !t.report.refreshed
	if found.changed() && !rebuilt {
		state.Steps++
		t.weigh()
	}
	r.Steps, r.Exercised = state.Steps, append(r.Exercised, state.Exercised...)
	if t.broken == "" && !rebuilt {
		r.exercise(ledger.Inserts, r.Changes.Inserted > 0)
		r.exercise(ledger.Updates, r.Changes.Updated > 0)
		r.exercise(ledger.Deletes, r.Changes.Deleted > 0)
		r.exercise(ledger.Rerun, !found.changed())
	}
	if state.Exercised = r.Exercised; found.outcome == ledger.Diverged {
		state.Fault = cmp.Or(state.Fault, found.fault)
	}
	if err := p.keep(ctx, t, state); err != nil {
		return err
	}
	switch {
	case found.outcome != ledger.Diverged && state.Fault != "":
		p.conclude(t, ledger.Diverged, "An earlier call diverged. "+state.Fault)
	case found.fault != "":
		p.conclude(t, found.outcome, found.fault)
	case rebuilt && found.changed():
		p.conclude(t, ledger.Inconclusive, t.report.whyNoProof())
	case state.Steps == 0:
		p.conclude(t, ledger.Inconclusive, "The shadow has met no new rows yet. Run `incrementalize verify --shadow` again after the next load.")
	default:
		p.conclude(t, ledger.Verified, fmt.Sprintf("After %s on changed inputs, %s.", english.Plural(state.Steps, "run", ""), agreement(r.Comparison)))
	}
	return nil
}

func (p *pass) keep(ctx context.Context, t *trial, state shadow) error {
	objects, err := p.scratch.objects(ctx)
	if err != nil {
		return err
	}
	state.Stored = nil
	for name, isView := range objects {
		if !isView && slices.ContainsFunc(state.names(), func(kept string) bool { return strings.EqualFold(kept, name) }) {
			state.Stored = append(state.Stored, name)
		}
	}
	where := p.Schema + "." + t.table
	if p.File != nil {
		where += " in " + ScratchPath(p.File.Production, p.Schema)
	}
	t.result.note("The shadow is " + where + "; `incrementalize verify --clean` drops it.")
	return p.scratch.remember(ctx, t.Node.UniqueID, state)
}
