package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Recorded says what `record` did for one model.
type Recorded struct {
	Node *manifest.Node
	// Added is false when the ledger already had this build.
	Added bool
	// Rows is the size of the table that was fingerprinted, or nil when only timings were kept.
	Rows *int64
	// Change compares it with the previous fingerprint, if there is one.
	Change *fingerprint.Change
}

// recording is a model's latest build on its way into the ledger.
type recording struct {
	ledger.Record
	node *manifest.Node
	// change compares its snapshot with the one before.
	change *fingerprint.Change
}

// Record notes the latest build of each selected model in the ledger. Models past the ROI gate are fingerprinted too.
// A model that cannot be stored does not stop the others, which are returned with the error.
func (w *Workspace) Record(ctx context.Context) ([]Recorded, error) {
	if w.DryRun == nil {
		w.migrateLedger(ctx)
	}
	candidates, past, err := w.gate(ctx, newestBuilds)
	if err != nil {
		return nil, err
	}
	defer w.warnOfDamage(past)
	var recordings []*recording
	byNode := map[*manifest.Node]*recording{}
	for _, node := range slices.Concat(w.Models("table"), w.Models("incremental")) {
		if r := w.newRecording(node, past); r != nil {
			recordings, byNode[node] = append(recordings, r), r
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool {
		r, model := byNode[c.Node], past.ledger[c.Node.UniqueID]
		if r != nil && c.evidence.Definition != r.Definition {
			r.FormerDefinition = c.evidence.Definition
		}
		return r == nil || model != nil && !model.Wants(r.Record)
	})
	w.draft(ctx, candidates, func(*candidate) {})
	// What to record follows from all the SQL upstream, and a weak snapshot would take the place of a good one.
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool {
		uncompiled := c.draft != nil && c.draft.Uncompiled()
		if uncompiled && w.warehouse != nil {
			w.warnf("%s was not fingerprinted, because dbt has not compiled it or a model that it reads; run `dbt compile`, then record again", Name(c.Node))
		}
		return uncompiled
	})
	if w.DryRun != nil {
		return nil, cmp.Or(w.printFingerprints(ctx, w.probeable(candidates)), ctx.Err())
	}
	if w.warehouse != nil {
		w.fingerprint(ctx, w.probeable(candidates), byNode, past)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, c := range candidates {
		w.finish(c)
		// The prediction is for the patch that is likely to be merged.
		if byNode[c.Node].PredictedShare = c.WorkShare; c.Plain != nil && (!c.HasPatch() || !w.Dialect.RefreshesByUnit) {
			byNode[c.Node].PredictedShare = &c.Plain.WorkShare
		}
	}
	return w.store(recordings)
}

// migrateLedger brings every model's records to the present format, selected or not, so that none keeps what is no
// longer stored.
func (w *Workspace) migrateLedger(ctx context.Context) {
	ids, _ := w.Ledger.Models() // reading the ledger reports this failure
	failures := make([]error, len(ids))
	inParallel(len(ids), runtime.GOMAXPROCS(0), func(i int) {
		if ctx.Err() == nil {
			failures[i] = w.Ledger.Migrate(ids[i])
		}
	})
	if err := firstOf(failures); err != nil {
		w.warnf("%v", err)
	}
}

// firstOf returns the first of some models' failures, and says how many more there are.
func firstOf(failures []error) error {
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) > 1 {
		return fmt.Errorf("%w (and %s failed too)", failures[0], english.Plural(len(failures)-1, "other model", ""))
	}
	return errors.Join(failures...)
}

// newRecording describes a model's latest build, or returns nil when none is known.
func (w *Workspace) newRecording(node *manifest.Node, past *past) *recording {
	h := past.histories[node.UniqueID]
	record := ledger.Record{UniqueID: node.UniqueID, Relation: h.Relation, Materialized: node.Config.Materialized}
	results := w.Artifacts.Results
	own := h.Relation == w.Relation(node)
	switch last := len(h.Builds) - 1; {
	case own && results != nil && slices.ContainsFunc(results.Results, func(r manifest.Result) bool { return r.UniqueID == node.UniqueID }):
		record.BuiltAt = cmp.Or(results.GeneratedAt, w.Manifest.GeneratedAt)
		record.BuildID = cmp.Or(results.InvocationID, record.BuiltAt.Format(time.RFC3339Nano))
	case (!own || results == nil) && last >= 0 && h.Builds[last].Source == telemetry.FromHistory && !h.Builds[last].End.IsZero():
		record.BuiltAt = h.Builds[last].End
		record.BuildID = cmp.Or(h.Builds[last].ID, record.BuiltAt.Format(time.RFC3339Nano))
	case results == nil && node.CompiledCode != "" && own:
		// Another dbt command has overwritten the timings, but the table can still be fingerprinted.
		record.BuiltAt, record.BuildID = w.Manifest.GeneratedAt, cmp.Or(w.Manifest.InvocationID, w.Manifest.GeneratedAt.Format(time.RFC3339Nano))
	default:
		return nil
	}
	record.Definition = w.Definition(node)
	model := past.ledger[node.UniqueID]
	again := model != nil && model.Has(record.BuildID)
	for i, b := range h.Builds {
		// A build that is recorded again may gain its row count.
		if u := b.Usage; !b.Start.IsZero() && (b.Source != telemetry.FromLedger || again && i == len(h.Builds)-1) {
			record.Builds = append(record.Builds, ledger.Build{
				ID: b.ID, Start: b.Start, End: b.End, Seconds: b.Seconds, Rows: b.Rows, Incremental: b.Incremental,
				WarehouseSize: u.WarehouseSize, WarehouseType: u.WarehouseType, Credits: u.Credits, BytesBilled: u.BytesBilled, SlotMillis: u.SlotMillis,
			})
		}
	}
	return &recording{Record: record, node: node}
}

// specs says what to fingerprint of each candidate, once its table has been probed.
func (w *Workspace) specs(ctx context.Context, candidates []*candidate) []fingerprint.Spec {
	requests := make([]probe.Request, len(candidates))
	for i, c := range candidates {
		requests[i] = c.draft.RecordProbe(c.History.Relation)
	}
	specs := make([]fingerprint.Spec, len(candidates))
	for i, profile := range w.prober().Tables(ctx, requests) {
		c := candidates[i]
		w.warnOfProbe(ctx, Name(c.Node), profile.Errors...)
		c.facts.Target = profile
		w.guarded(c, func() { specs[i] = c.draft.Fingerprint(c.facts, w.environment(c)) })
	}
	return specs
}

func (w *Workspace) printFingerprints(ctx context.Context, candidates []*candidate) error {
	for _, spec := range w.specs(ctx, candidates) {
		for _, sql := range fingerprint.SQL(w.Dialect, spec) {
			if _, err := fmt.Fprintf(w.DryRun, "-- Fingerprint\n%s;\n\n", sql); err != nil {
				return fmt.Errorf("cannot print the queries: %w", err)
			}
		}
	}
	return nil
}

func (w *Workspace) fingerprint(ctx context.Context, candidates []*candidate, recordings map[*manifest.Node]*recording, past *past) {
	specs := w.specs(ctx, candidates)
	inParallel(len(candidates), cmp.Or(w.Threads, probe.DefaultConcurrency), func(i int) {
		c, spec, r := candidates[i], specs[i], recordings[candidates[i].Node]
		if c.evidence.Snapshots > 0 {
			spec.Previous = past.ledger[c.Node.UniqueID].LastSnapshot(c.evidence)
		}
		if spec.Salt = rand.Int64(); spec.Previous != nil {
			spec.Salt = spec.Previous.Salt
		}
		w.progressf("Fingerprinting %s", Name(c.Node))
		snapshot, err := fingerprint.Take(ctx, w.warehouse, w.Dialect, spec)
		if err != nil {
			if ctx.Err() == nil {
				w.warnf("only the timings of %s were recorded, because its fingerprint failed: %v", Name(c.Node), err)
			}
			return
		}
		r.attach(snapshot, spec.Previous)
	})
}

func (r *recording) attach(snapshot fingerprint.Snapshot, previous *fingerprint.Snapshot) {
	r.Snapshot = &snapshot
	// Some warehouses never say how many rows a build wrote.
	if last := len(r.Builds) - 1; last >= 0 && r.Builds[last].Rows == nil {
		r.Builds[last].Rows = &snapshot.Rows
	}
	if previous == nil {
		return
	}
	if change, ok := fingerprint.Compare(*previous, snapshot); ok {
		r.change = &change
	}
}

func (w *Workspace) store(recordings []*recording) (done []Recorded, err error) {
	added, failures := make([]bool, len(recordings)), make([]error, len(recordings))
	inParallel(len(recordings), runtime.GOMAXPROCS(0), func(i int) { added[i], failures[i] = w.Ledger.Add(recordings[i].Record) })
	for i, r := range recordings {
		if failures[i] != nil {
			continue
		}
		recorded := Recorded{Node: r.node, Added: added[i], Change: r.change}
		if r.Snapshot != nil {
			recorded.Rows = &r.Snapshot.Rows
		}
		done = append(done, recorded)
	}
	return done, firstOf(failures)
}
