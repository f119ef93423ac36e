package past

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Depth says how many of the recorded builds to read.
type Depth uint8

// The depths.
const (
	WholeWindow Depth = iota
	// NewestBuilds are enough to tell which models to fingerprint, and cost the same however long the ledger is.
	NewestBuilds
)

// readLedger gives the collector the recorded builds of its targets.
func (r *reader) readLedger(query telemetry.HistoryQuery, depth Depth, collector *telemetry.Collector) *Past {
	p := &Past{project: r.project, Ledger: map[string]*ledger.Model{}, sampled: map[string]bool{}}
	ids, err := r.project.Ledger.Models()
	if err != nil {
		r.project.Log.Warnf("going on without the ledger: %v", err)
	}
	for _, target := range query.Targets {
		id := target.UniqueID
		if _, recorded := slices.BinarySearch(ids, id); !recorded {
			continue
		}
		model := r.project.Ledger.Read(id)
		builds, all := model.RecentBuilds()
		if !all && depth == WholeWindow {
			builds, all = model.Builds(query.Since), true
		}
		p.Ledger[id], p.sampled[id] = model, !all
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

// Verdicts reads what verification has said of a model.
func (p *Past) Verdicts(id string) []ledger.Verdict {
	verdicts, damage := p.project.Ledger.Verdicts(id)
	p.damage = append(p.damage, damage...)
	return verdicts
}

// WarnOfDamage says which of the ledger's files were skipped, in two warnings at most.
func (p *Past) WarnOfDamage() {
	var all []ledger.Damage
	for _, id := range slices.Sorted(maps.Keys(p.Ledger)) {
		all = append(all, p.Ledger[id].Damage...)
	}
	newer, damaged := SortDamage(append(all, p.damage...))
	if newer != "" {
		p.project.Log.Warnf("%s", newer)
	}
	if len(damaged) == 1 {
		p.project.Log.Warnf("%s", damaged[0])
	} else if len(damaged) > 1 {
		p.project.Log.Warnf("%s; `incrementalize doctor` lists all %d files of the ledger that were skipped", damaged[0], len(damaged))
	}
}

// SortDamage describes each damaged file, and all those of a newer format at once.
func SortDamage(all []ledger.Damage) (newer string, damaged []string) {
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
