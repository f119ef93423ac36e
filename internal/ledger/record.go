package ledger

import (
	"time"

	"github.com/incrementalize/incrementalize/internal/fingerprint"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Record is what was noted after one build of a model.
type Record struct {
	UniqueID string
	Relation telemetry.Relation
	// BuildID identifies the build among the model's.
	BuildID string
	BuiltAt time.Time
	// Definition is a hash of the model's SQL and of the SQL upstream of it.
	Definition   string
	Materialized string
	// Builds holds this build and those that history showed since the last record.
	Builds []Build
	// PredictedShare is the share of the work that an incremental run was predicted to take.
	PredictedShare *float64
	Snapshot       *fingerprint.Snapshot
}

// Build is the timing and cost of one run. A measure that is not known is nil or empty.
type Build struct {
	ID          string
	Start, End  time.Time
	Seconds     float64
	Rows        *int64
	Incremental bool

	WarehouseSize, WarehouseType string
	Credits                      *float64
	BytesBilled, SlotMillis      *int64
}

// Snapshots returns, in order, the snapshots of those records that may be compared: the ones made of this relation
// under this definition.
func Snapshots(records []Record, relation telemetry.Relation, definition string) []fingerprint.Snapshot {
	var snapshots []fingerprint.Snapshot
	for _, r := range records {
		if r.Snapshot != nil && r.Relation == relation && r.Definition == definition {
			snapshots = append(snapshots, *r.Snapshot)
		}
	}
	return snapshots
}

// Verdict is the result of checking a patch against a full refresh.
type Verdict struct {
	UniqueID   string
	PatchHash  string
	Definition string
	Outcome    Outcome
	Mode       Mode
	Summary    string
	// Exercised lists the kinds of change that took part. The verdict says nothing of the others.
	Exercised []ChangeKind
	At        time.Time
	Steps     int

	IncrementalSeconds, FullSeconds *float64
	// WorkShare is the incremental run's work as a share of the full one's.
	WorkShare *float64
}

// Outcome is what a verification found.
type Outcome string

// The outcomes.
const (
	Verified     Outcome = "verified"
	Diverged     Outcome = "diverged"
	Inconclusive Outcome = "inconclusive"
)

// Mode is how a verification came by its changes.
type Mode string

// The modes.
const (
	Replay Mode = "replay"
	Shadow Mode = "shadow"
)

// ChangeKind is a kind of change to a model's inputs.
type ChangeKind string

// The kinds of change.
const (
	Inserts  ChangeKind = "inserts"
	LateRows ChangeKind = "late_rows"
	Updates  ChangeKind = "updates"
	Deletes  ChangeKind = "deletes"
	Rerun    ChangeKind = "rerun"
)

// Damage names a file that was skipped. It is never deleted or overwritten.
type Damage struct {
	Path string
	Err  error
}

// String says which file was skipped and why.
func (d Damage) String() string { return "skipped " + d.Path + ": " + d.Err.Error() }
