package app

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/telemetry"
)

// ledgerDepth says how many of the recorded builds to read.
type ledgerDepth uint8

const (
	wholeWindow ledgerDepth = iota
	// newestBuilds are enough to tell which models to fingerprint, and cost the same however long the ledger is.
	newestBuilds
)

// readLedger gives the collector the recorded builds of its targets.
func (w *Workspace) readLedger(query telemetry.HistoryQuery, depth ledgerDepth, collector *telemetry.Collector) *past {
	p := &past{ledger: map[string]*ledger.Model{}, sampled: map[string]bool{}}
	ids, err := w.Ledger.Models()
	if err != nil {
		w.warnf("going on without the ledger: %v", err)
	}
	for _, target := range query.Targets {
		id := target.UniqueID
		if _, recorded := slices.BinarySearch(ids, id); !recorded {
			continue
		}
		model := w.Ledger.Read(id)
		builds, all := model.RecentBuilds()
		if !all && depth == wholeWindow {
			builds, all = model.Builds(query.Since), true
		}
		p.ledger[id], p.sampled[id] = model, !all
		for _, b := range builds {
			collector.AddBuild(id, telemetry.Build{
				ID: b.ID, Relation: b.Relation, Start: b.Start, End: b.End, Seconds: b.Seconds, Rows: b.Rows,
				Incremental: b.Incremental, Source: telemetry.FromLedger,
				Usage: telemetry.Usage{
					WarehouseSize: b.WarehouseSize, WarehouseType: b.WarehouseType,
					Credits: b.Credits, BytesBilled: b.BytesBilled, SlotMillis: b.SlotMillis,
				},
			})
		}
	}
	return p
}

// recall gives a candidate what the ledger has proved of its present SQL.
func (w *Workspace) recall(c *candidate, past *past) {
	model := past.ledger[c.Node.UniqueID]
	if model == nil || !model.HasEvidence() && !model.HasVerdicts() {
		return
	}
	definition, former := w.Definition(c.Node), sync.OnceValue(func() string { return w.formerDefinition(c.Node) })
	if c.evidence = model.Evidence(c.History.Relation, definition); c.evidence.Snapshots == 0 && model.HasEvidence() {
		c.evidence = model.Evidence(c.History.Relation, former())
	}
	c.facts.Series, c.RecordedBuilds = c.evidence.Series, c.evidence.Snapshots
	if !model.HasVerdicts() {
		return
	}
	verdicts, damage := w.Ledger.Verdicts(c.Node.UniqueID)
	past.damage = append(past.damage, damage...)
	for _, v := range verdicts {
		if v.Definition == definition || v.Definition == former() {
			v.Definition = definition
			c.verdicts = append(c.verdicts, v)
		}
	}
}

// warnOfDamage says which of the ledger's files were skipped, in two warnings at most.
func (w *Workspace) warnOfDamage(past *past) {
	var all []ledger.Damage
	for _, id := range slices.Sorted(maps.Keys(past.ledger)) {
		all = append(all, past.ledger[id].Damage...)
	}
	newer, damaged := sortDamage(append(all, past.damage...))
	if newer != "" {
		w.warnf("%s", newer)
	}
	if len(damaged) == 1 {
		w.warnf("%s", damaged[0])
	} else if len(damaged) > 1 {
		w.warnf("%s; `incrementalize doctor` lists all %d files of the ledger that were skipped", damaged[0], len(damaged))
	}
}

// sortDamage describes each damaged file, and all those of a newer format at once.
func sortDamage(all []ledger.Damage) (newer string, damaged []string) {
	var paths []string
	for _, damage := range all {
		if errors.Is(damage.Err, ledger.ErrNewerFormat) {
			paths = append(paths, damage.Path)
		} else {
			damaged = append(damaged, damage.String())
		}
	}
	if len(paths) > 0 {
		newer = fmt.Sprintf("skipped %d of the ledger's files, such as %s: %v", len(paths), paths[0], ledger.ErrNewerFormat)
	}
	return newer, damaged
}
