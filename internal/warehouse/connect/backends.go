package connect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/bigquery"
	"github.com/incrementalize/incrementalize/internal/warehouse/databricks"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
	"github.com/incrementalize/incrementalize/internal/warehouse/redshift"
	"github.com/incrementalize/incrementalize/internal/warehouse/snowflake"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// backend is how to reach one kind of warehouse.
type backend struct {
	dialect *dialect.Dialect
	open    func(context.Context, *manifest.Connection, warehouse.Options) (telemetry.Source, error)
	// historySQL is nil where there is no history to export. The connection may be nil.
	historySQL func(connection *manifest.Connection, days int) string
	// file is nil unless the database is a file. It gives the path as the profile has it.
	file func(*manifest.Connection) (string, error)
}

var backends = []backend{
	{dialect: dialect.Snowflake, open: opener(snowflake.Open), historySQL: byDays(snowflake.HistorySQL)},
	{dialect: dialect.Postgres, open: opener(postgres.Open), historySQL: byDays(postgres.HistorySQL)},
	{dialect: dialect.Redshift, open: opener(redshift.Open), historySQL: byDays(redshift.HistorySQL)},
	{dialect: dialect.BigQuery, open: opener(bigquery.Open), historySQL: bigQueryHistorySQL},
	{dialect: dialect.Databricks, open: opener(databricks.Open), historySQL: byDays(databricks.HistorySQL)},
	{dialect: dialect.DuckDB, open: opener(duckdb.Open), file: duckDBFile},
}

func opener[Config any](open func(context.Context, Config, warehouse.Options) (telemetry.Source, error)) func(context.Context, *manifest.Connection, warehouse.Options) (telemetry.Source, error) {
	return func(ctx context.Context, connection *manifest.Connection, options warehouse.Options) (telemetry.Source, error) {
		var config Config
		if err := connection.Decode(&config); err != nil {
			return nil, err
		}
		return open(ctx, config, options)
	}
}

func byDays(query func(days int) string) func(*manifest.Connection, int) string {
	return func(_ *manifest.Connection, days int) string { return query(days) }
}

func duckDBFile(connection *manifest.Connection) (string, error) {
	var config duckdb.Config
	err := connection.Decode(&config)
	return config.Path, err
}

func bigQueryHistorySQL(connection *manifest.Connection, days int) string {
	var where struct {
		Execution string `yaml:"execution_project"`
		Project   string `yaml:"project"`
		Database  string `yaml:"database"`
		Location  string `yaml:"location"`
	}
	if connection != nil {
		_ = connection.Decode(&where) // the query has defaults for both, which its comment names
	}
	return bigquery.HistorySQL(days, cmp.Or(where.Execution, where.Project, where.Database), where.Location)
}

func backendFor(adapter string) (backend, error) {
	var names []string
	for _, b := range backends {
		if strings.EqualFold(b.dialect.Name, adapter) {
			return b, nil
		}
		names = append(names, b.dialect.Name)
	}
	slices.Sort(names)
	return backend{}, fmt.Errorf("the adapter %q is not supported; the supported ones are %s", adapter, strings.Join(names, ", "))
}

// HistorySQL returns the query that exports an adapter's history. The connection may be nil.
func HistorySQL(adapter string, connection *manifest.Connection, days int) (string, error) {
	b, err := backendFor(adapter)
	if err != nil {
		return "", err
	}
	if b.historySQL == nil {
		return "", fmt.Errorf("%s keeps no query history; run `incrementalize record` after each build, or name another warehouse with --adapter", b.dialect.Title)
	}
	return b.historySQL(connection, days), nil
}
