package ledger

import (
	"errors"
	"time"

	"github.com/incrementalize/incrementalize/telemetry"
)

// The wire structs are version 1 of the format. They may gain optional fields; any other change is a new version.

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

func wireRecordOf(r Record) wireRecord {
	w := wireRecord{
		UniqueID: r.UniqueID, Relation: wireRelation(r.Relation), BuildID: r.BuildID, BuiltAt: r.BuiltAt.UTC(),
		Definition: r.Definition, Materialized: r.Materialized, PredictedShare: r.PredictedShare,
	}
	for _, build := range r.Builds {
		build.Start, build.End = build.Start.UTC(), build.End.UTC()
		w.Builds = append(w.Builds, wireBuild(build))
	}
	if r.Snapshot != nil {
		w.Snapshot = wireSnapshotOf(r.Snapshot)
	}
	return w
}

func (w wireRecord) record() (r Record, err error) {
	if w.UniqueID == "" || w.BuildID == "" {
		return Record{}, errIncomplete
	}
	r = Record{
		UniqueID: w.UniqueID, Relation: telemetry.Relation(w.Relation), BuildID: w.BuildID, BuiltAt: w.BuiltAt,
		Definition: w.Definition, Materialized: w.Materialized, PredictedShare: w.PredictedShare,
	}
	for _, build := range w.Builds {
		r.Builds = append(r.Builds, Build(build))
	}
	if w.Snapshot != nil {
		r.Snapshot, err = w.Snapshot.snapshot()
	}
	return r, err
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
