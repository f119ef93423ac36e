//go:build !cgo

package duckdb

import (
	"context"
	"errors"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Open fails, because DuckDB cannot be embedded without cgo.
func Open(context.Context, Config, warehouse.Options) (telemetry.Source, error) {
	return nil, errors.New("DuckDB is absent from this build; install a C compiler and build again with CGO_ENABLED=1, or pass --offline")
}
