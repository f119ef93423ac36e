package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// The wire structs are the format. They may gain optional fields; any other change is a new version.

type wireNewest struct {
	UniqueID        string        `json:"unique_id"`
	Records         int           `json:"records"`
	BuildIDs        []string      `json:"build_ids"`
	WasTable        bool          `json:"was_table,omitempty"`
	PredictedShare  *float64      `json:"predicted_share,omitempty"`
	ArchivedThrough time.Time     `json:"archived_through,omitzero"`
	Timings         []wireTimings `json:"timings,omitempty"`
}

// wireTimings is a run of builds of one relation.
type wireTimings struct {
	Relation wireRelation `json:"relation"`
	Builds   []wireBuild  `json:"builds"`
}

type wireRelation struct {
	Database string `json:"database"`
	Schema   string `json:"schema"`
	Name     string `json:"name"`
}

type wireBuild struct {
	ID            string    `json:"id,omitempty"`
	Start         time.Time `json:"start,omitzero"`
	End           time.Time `json:"end,omitzero"`
	Seconds       float64   `json:"seconds"`
	Rows          *int64    `json:"rows,omitempty"`
	Incremental   bool      `json:"incremental,omitempty"`
	WarehouseSize string    `json:"warehouse_size,omitempty"`
	WarehouseType string    `json:"warehouse_type,omitempty"`
	Credits       *float64  `json:"credits,omitempty"`
	BytesBilled   *int64    `json:"bytes_billed,omitempty"`
	SlotMillis    *int64    `json:"slot_ms,omitempty"`
}

type wireVerdict struct {
	UniqueID           string       `json:"unique_id"`
	PatchHash          string       `json:"patch_hash"`
	Definition         string       `json:"definition"`
	Outcome            Outcome      `json:"outcome"`
	Mode               Mode         `json:"mode"`
	Summary            string       `json:"summary"`
	Exercised          []ChangeKind `json:"exercised,omitempty"`
	At                 time.Time    `json:"at"`
	Steps              int          `json:"steps"`
	IncrementalSeconds *float64     `json:"incremental_seconds,omitempty"`
	FullSeconds        *float64     `json:"full_seconds,omitempty"`
	WorkShare          *float64     `json:"work_share,omitempty"`
}

var errIncomplete = errors.New("it does not say which model, build or outcome it is about")

func (w wireNewest) checked() (wireNewest, error) {
	if w.UniqueID == "" {
		return wireNewest{}, errIncomplete
	}
	return w, nil
}

func wireTimingsOf(builds []Build) (runs []wireTimings) {
	for i, b := range builds {
		if i == 0 || b.Relation != builds[i-1].Relation {
			runs = append(runs, wireTimings{Relation: wireRelation(b.Relation)})
		}
		run := &runs[len(runs)-1]
		run.Builds = append(run.Builds, wireBuild{
			ID: b.ID, Start: b.Start.UTC(), End: b.End.UTC(), Seconds: b.Seconds, Rows: b.Rows, Incremental: b.Incremental,
			WarehouseSize: b.WarehouseSize, WarehouseType: b.WarehouseType, Credits: b.Credits, BytesBilled: b.BytesBilled, SlotMillis: b.SlotMillis,
		})
	}
	return runs
}

func buildsOf(runs ...wireTimings) (builds []Build) {
	count := 0
	for _, run := range runs {
		count += len(run.Builds)
	}
	builds = slices.Grow(builds, count)
	for _, run := range runs {
		for _, b := range run.Builds {
			builds = append(builds, Build{
				ID: b.ID, Relation: warehouse.Relation(run.Relation), Start: b.Start, End: b.End, Seconds: b.Seconds, Rows: b.Rows, Incremental: b.Incremental,
				WarehouseSize: b.WarehouseSize, WarehouseType: b.WarehouseType, Credits: b.Credits, BytesBilled: b.BytesBilled, SlotMillis: b.SlotMillis,
			})
		}
	}
	return builds
}

func wireVerdictOf(v Verdict) wireVerdict {
	v.At = v.At.UTC()
	return wireVerdict(v)
}

func (w wireVerdict) verdict() (Verdict, error) {
	if w.UniqueID == "" || w.Outcome == "" {
		return Verdict{}, errIncomplete
	}
	return Verdict(w), nil
}
