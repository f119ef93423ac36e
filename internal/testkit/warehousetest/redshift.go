package warehousetest

import (
	"context"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakeredshift"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/redshift"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Redshift is a private Postgres cluster that has Redshift's system views and functions. It is skipped as Postgres is.
var Redshift = Backend{Name: "redshift", Dialect: dialect.Redshift, KeepsHistory: true, start: func(t testing.TB) server {
	cluster := fakeredshift.Start(t)
	return server{database: pgserver.Database, run: cluster.Run, connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
		return redshift.Open(ctx, cluster.Config(), options)
	}}
}}
