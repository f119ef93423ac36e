//go:build !cgo

package demo

import (
	"context"
	"time"
)

// HasWarehouse is false in a build without cgo, which cannot embed DuckDB.
const HasWarehouse = false

func (*Shop) buildTables(context.Context, time.Time) error { return nil }
