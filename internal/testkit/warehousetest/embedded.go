//go:build cgo

package warehousetest

import (
	"context"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakesnowflake"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/internal/warehouse/snowflake"
	"github.com/incrementalize/incrementalize/telemetry"
)

// embedded lists the back ends that run on DuckDB's engine.
func embedded() []Backend { return []Backend{DuckDB, Snowflake, BigQuery, Databricks} }

// DuckDB is a file in a temporary folder.
var DuckDB = Backend{Name: "duckdb", Dialect: dialect.DuckDB, start: func(t testing.TB) server {
	config := duckdb.Config{Path: "analytics.duckdb", Settings: map[string]string{"TimeZone": "UTC"}}
	dir := t.TempDir()
	return server{database: "analytics", connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
		options.Dir = dir
		return duckdb.Open(ctx, config, options)
	}}
}}

// Snowflake is gosnowflake on a fake account.
var Snowflake = Backend{
	Name: "snowflake", Dialect: dialect.Snowflake, KeepsHistory: true,
	types: strings.NewReplacer(" timestamptz", " timestamp_tz"),
	start: func(t testing.TB) server {
		account := fakesnowflake.Start(t)
		return server{database: fakesnowflake.Database, run: account.Run, connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
			return snowflake.Open(ctx, account.Config(), options)
		}}
	},
}
