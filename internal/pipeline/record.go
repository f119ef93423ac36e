package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/fingerprint"
	"github.com/incrementalize/incrementalize/internal/ledger"
	"github.com/incrementalize/incrementalize/internal/probe"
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

// Record notes the latest build of each selected model in the ledger. Models past the ROI gate are fingerprinted too.
func (w *Workspace) Record(ctx context.Context) ([]Recorded, error) {
	candidates, past, err := w.gate(ctx)
	if err != nil {
		return nil, err
	}
	records := map[string]*ledger.Record{}
	nodes := slices.Concat(w.Models("table"), w.Models("incremental"))
	for _, node := range nodes {
		if record := w.newRecord(node, past); record != nil {
			records[node.UniqueID] = record
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool {
		record := records[c.Node.UniqueID]
		return record == nil || slices.ContainsFunc(c.records, func(r ledger.Record) bool { return r.BuildID == record.BuildID && r.Snapshot != nil })
	})
	w.draft(ctx, candidates, func(*candidate) {})
	if w.warehouse != nil || w.DryRun != nil {
		w.fingerprint(ctx, w.probeable(candidates), records)
	}
	if err := ctx.Err(); err != nil || w.DryRun != nil {
		return nil, err
	}
	for _, c := range candidates {
		w.finish(c)
		records[c.Node.UniqueID].PredictedShare = c.WorkShare
	}
	var done []Recorded
	for _, node := range nodes {
		if record := records[node.UniqueID]; record != nil {
			recorded, err := w.store(node, record, past.records[node.UniqueID])
			if err != nil {
				return done, err
			}
			done = append(done, recorded)
		}
	}
	return done, nil
}

// newRecord describes a model's latest build, or returns nil when none is known.
func (w *Workspace) newRecord(node *manifest.Node, past *past) *ledger.Record {
	h := past.histories[node.UniqueID]
	record := &ledger.Record{UniqueID: node.UniqueID, Relation: h.Relation, Materialized: node.Config.Materialized}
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
	kept := map[time.Time]bool{}
	for _, earlier := range past.records[node.UniqueID] {
		for _, b := range earlier.Builds {
			kept[b.Start.UTC()] = earlier.BuildID != record.BuildID
		}
	}
	for _, b := range h.Builds {
		if u := b.Usage; !b.Start.IsZero() && !kept[b.Start.UTC()] {
			record.Builds = append(record.Builds, ledger.Build{
				ID: b.ID, Start: b.Start, End: b.End, Seconds: b.Seconds, Rows: b.Rows, Incremental: b.Incremental,
				WarehouseSize: u.WarehouseSize, WarehouseType: u.WarehouseType, Credits: u.Credits, BytesBilled: u.BytesBilled, SlotMillis: u.SlotMillis,
			})
		}
	}
	return record
}

func (w *Workspace) fingerprint(ctx context.Context, candidates []*candidate, records map[string]*ledger.Record) {
	requests := make([]probe.Request, len(candidates))
	for i, c := range candidates {
		requests[i] = c.draft.KeyProbe(c.History.Relation)
	}
	keys := w.prober().Tables(ctx, requests)
	workers := cmp.Or(w.Threads, probe.DefaultConcurrency)
	if w.DryRun != nil {
		workers = 1
	}
	inParallel(len(candidates), workers, func(i int) {
		c, record := candidates[i], records[candidates[i].Node.UniqueID]
		w.warnOfProbe(ctx, Name(c.Node), keys[i].Errors...)
		c.facts.Target = keys[i]
		spec := c.draft.Fingerprint(keys[i], w.environment(c))
		if w.DryRun != nil {
			for _, sql := range fingerprint.SQL(w.Dialect, spec) {
				fmt.Fprintf(w.DryRun, "-- Fingerprint\n%s;\n\n", sql)
			}
			return
		}
		spec.Previous = lastSnapshot(c.records, record)
		w.progressf("Fingerprinting %s", Name(c.Node))
		snapshot, err := fingerprint.Take(ctx, w.warehouse, w.Dialect, spec)
		if err == nil {
			record.Snapshot = &snapshot
		} else if ctx.Err() == nil {
			w.warnf("only the timings of %s were recorded, because its fingerprint failed: %v", Name(c.Node), err)
		}
	})
}

func lastSnapshot(records []ledger.Record, like *ledger.Record) *fingerprint.Snapshot {
	snapshots := ledger.Snapshots(records, like.Relation, like.Definition)
	if len(snapshots) == 0 {
		return nil
	}
	return &snapshots[len(snapshots)-1]
}

func (w *Workspace) store(node *manifest.Node, record *ledger.Record, earlier []ledger.Record) (Recorded, error) {
	recorded := Recorded{Node: node}
	if snapshot := record.Snapshot; snapshot != nil {
		recorded.Rows = &snapshot.Rows
		// Some warehouses never say how many rows a build wrote.
		if last := len(record.Builds) - 1; last >= 0 && record.Builds[last].Rows == nil {
			record.Builds[last].Rows = &snapshot.Rows
		}
		if previous := lastSnapshot(earlier, record); previous != nil {
			if change, ok := fingerprint.Compare(*previous, *snapshot); ok {
				recorded.Change = &change
			}
		}
	}
	var err error
	recorded.Added, err = w.Ledger.Add(*record)
	return recorded, err
}
