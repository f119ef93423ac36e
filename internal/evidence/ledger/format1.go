package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// wireRecord is a build as format 1 kept it, in a file of its own.
type wireRecord struct {
	UniqueID       string        `json:"unique_id"`
	Relation       wireRelation  `json:"relation"`
	BuildID        string        `json:"build_id"`
	BuiltAt        time.Time     `json:"built_at"`
	Definition     string        `json:"definition"`
	Materialized   string        `json:"materialized"`
	Builds         []wireBuild   `json:"builds,omitempty"`
	PredictedShare *float64      `json:"predicted_share,omitempty"`
	Snapshot       *wireSnapshot `json:"snapshot,omitempty"`
}

func (w wireRecord) record() (r Record, err error) {
	if w.UniqueID == "" || w.BuildID == "" {
		return Record{}, errIncomplete
	}
	r = Record{
		UniqueID: w.UniqueID, Relation: warehouse.Relation(w.Relation), BuildID: w.BuildID, BuiltAt: w.BuiltAt,
		Definition: w.Definition, Materialized: w.Materialized, PredictedShare: w.PredictedShare,
		Builds: buildsOf(wireTimings{w.Relation, w.Builds}),
	}
	if w.Snapshot != nil {
		r.Snapshot, err = w.Snapshot.snapshot()
	}
	return r, err
}

// takeFormat1 adds the records of format 1 as if they were being recorded now. What their snapshots show of each other
// is kept and the snapshots are not: their keys have no salt, and no later one has their hash.
func (m *Model) takeFormat1(files []file[Record]) {
	slices.SortFunc(files, func(a, b file[Record]) int {
		return cmp.Or(a.value.BuiltAt.Compare(b.value.BuiltAt), cmp.Compare(a.value.BuildID, b.value.BuildID))
	})
	for _, f := range files {
		r := f.value
		if r.Snapshot != nil && r.BuiltAt.Before(m.Evidence(r.Relation, r.Definition).BuiltAt) {
			r.Snapshot = nil // a migration that was cut short has counted it
		}
		m.add(r)
		m.format1 = append(m.format1, f.path)
	}
	for _, a := range m.accounts {
		a.last = nil
	}
}

// Migrate rewrites a model's records of format 1, if it has any. Reading gives the same either way, but then costs less.
func (l *Ledger) Migrate(uniqueID string) error {
	if names, _ := list(l.modelDir(uniqueID)); len(recordKind.among(names)) == 0 {
		return nil
	}
	err := l.locked(uniqueID, func(dir string) error {
		if m := read(dir); len(m.format1) > 0 {
			return m.save(time.Time{}) // nothing expires in a migration
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot bring the records of %s to the present format: %w", uniqueID, err)
	}
	return nil
}
