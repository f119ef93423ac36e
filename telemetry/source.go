package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Source is a connection that can also read the warehouse's own record of past statements.
type Source interface {
	warehouse.Warehouse
	// History passes each successful statement that may have written one of the query's targets to yield. The notes
	// tell the user how the answer falls short (a fallback view, a short retention) and how to mend that.
	// A warehouse that keeps no history returns ErrNoHistory.
	History(ctx context.Context, query HistoryQuery, yield func(Statement)) (notes []string, err error)
}

// ErrNoHistory means that the warehouse keeps no record of past statements.
var ErrNoHistory = errors.New("the warehouse keeps no query history")

// HistoryQuery selects the statements worth reading.
type HistoryQuery struct {
	Since   time.Time
	Targets []Target
}

// Target is a dbt model whose builds are wanted.
type Target struct {
	UniqueID string
	Relation warehouse.Relation
	// WrittenByHook makes every statement that bears the model's id part of a build.
	WrittenByHook bool
}
