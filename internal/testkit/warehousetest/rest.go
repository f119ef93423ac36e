//go:build cgo

package warehousetest

import (
	"context"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakebigquery"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakedatabricks"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/bigquery"
	"github.com/incrementalize/incrementalize/internal/warehouse/databricks"
	"github.com/incrementalize/incrementalize/telemetry"
)

// BigQuery is Google's client on a fake project.
var BigQuery = Backend{
	Name: "bigquery", Dialect: dialect.BigQuery, KeepsHistory: true,
	types: strings.NewReplacer(
		" timestamptz", " timestamp", " timestamp", " datetime", " double precision", " float64", " decimal(", " bignumeric(", " text", " string"),
	start: func(t testing.TB) server {
		project := fakebigquery.Start(t)
		return server{database: fakebigquery.Project, run: project.Run, connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
			return bigquery.Open(project.Context(ctx), project.Config(), options)
		}}
	},
}

// Databricks is our client on a fake workspace.
var Databricks = Backend{
	Name: "databricks", Dialect: dialect.Databricks, KeepsHistory: true,
	types: strings.NewReplacer(" timestamptz", " timestamp", " timestamp", " timestamp_ntz", " double precision", " double", " text", " string"),
	start: func(t testing.TB) server {
		workspace := fakedatabricks.Start(t)
		return server{database: fakedatabricks.Catalog, run: workspace.Run, connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
			return databricks.Open(ctx, workspace.Config(), options)
		}}
	},
}
