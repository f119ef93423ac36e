//go:build !cgo

package duckdb_test

import (
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
)

func TestAbsent(t *testing.T) {
	_, err := duckdb.Open(t.Context(), duckdb.Config{Path: "shop.duckdb"}, warehouse.Options{})
	if err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=1") {
		t.Errorf("got %v, want an error that says how to build with DuckDB", err)
	}
}
