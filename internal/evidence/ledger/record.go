package ledger

import (
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Record is what was noted after one build of a model.
type Record struct {
	UniqueID string
	Relation warehouse.Relation
	// BuildID identifies the build among the model's.
	BuildID string
	BuiltAt time.Time
	// Definition is a hash of the model's SQL and of the SQL upstream of it.
	Definition string
	// FormerDefinition, if any, names the same SQL. The evidence kept under it carries on under Definition.
	FormerDefinition string
	Materialized     string
	// Builds holds this build and those that history showed since the last record. They are builds of Relation.
	Builds []Build
	// PredictedShare is the share of the work that an incremental run was predicted to take.
	PredictedShare *float64
	Snapshot       *fingerprint.Snapshot
}

// Build is the timing and cost of one run. A measure that is not known is nil or empty.
type Build struct {
	ID          string
	Relation    warehouse.Relation
	Start, End  time.Time
	Seconds     float64
	Rows        *int64
	Incremental bool

	WarehouseSize, WarehouseType string
	Credits                      *float64
	BytesBilled, SlotMillis      *int64
}

// Damage names a file that was skipped. Its bytes are never deleted or overwritten.
type Damage struct {
	Path string
	Err  error
}

// String says which file was skipped and why.
func (d Damage) String() string { return "skipped " + d.Path + ": " + d.Err.Error() }
