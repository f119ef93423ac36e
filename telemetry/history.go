package telemetry

import (
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// History is what is known of one model's builds in one environment.
type History struct {
	// Relation is the table that was written, spelled as stored. It differs from the target's own when the history
	// comes from another environment.
	Relation warehouse.Relation
	// Environment is the name of the dbt target, where a statement gave it.
	Environment string
	// Others lists the relations of the environments that were left out, costliest first.
	Others []warehouse.Relation
	// Builds are in order of time. Those that have none come first.
	Builds []Build
	// DML counts the changes to Relation that were not part of a build.
	DML DML
	// Replaces counts the statements that put an empty table, a clone or another table in its place.
	Replaces int
	// From and To span the statements of all models, clipped to CollectorOptions.Since. They are zero when no source
	// has times.
	From, To time.Time
}

// DML counts statements by kind. A TRUNCATE is a delete.
type DML struct {
	Inserts, Updates, Merges, Deletes int
}

// Build is one successful run of a model, however many statements it took.
type Build struct {
	// ID is the warehouse's id of the statement that wrote the rows, if known.
	ID       string
	Relation warehouse.Relation

	Start, End time.Time
	// Seconds is the time spent executing.
	Seconds float64
	// Rows is how many rows were written: the whole table, or for an incremental build only its slice.
	Rows *int64
	// Calls is how many builds the entry sums up, for a source that keeps only totals. Seconds and Rows are then
	// means, and Start and End are zero. It is 0 for a single build.
	Calls int64
	// Incremental is true when the build changed the table instead of replacing it.
	Incremental bool

	Source BuildSource
	Usage  Usage
}

// BuildSource says where a build was seen.
type BuildSource string

// The sources of builds.
const (
	// FromHistory is the warehouse's query history, live or exported.
	FromHistory BuildSource = "history"
	// FromRunResults is dbt's run_results.json.
	FromRunResults BuildSource = "run_results"
	// FromLedger is a build that was recorded earlier.
	FromLedger BuildSource = "ledger"
)
