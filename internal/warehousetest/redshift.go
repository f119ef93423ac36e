package warehousetest

import (
	"context"
	"testing"

	"github.com/incrementalize/incrementalize/internal/dialect"
	"github.com/incrementalize/incrementalize/internal/warehousetest/fakeredshift"
	"github.com/incrementalize/incrementalize/internal/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/telemetry"
	"github.com/incrementalize/incrementalize/telemetry/redshift"
)

// Redshift is a private Postgres cluster that has Redshift's system views and functions. It is skipped as Postgres is.
var Redshift = Backend{Name: "redshift", Dialect: dialect.Redshift, KeepsHistory: true, start: func(t testing.TB) server {
	cluster := fakeredshift.Start(t)
	return server{database: pgserver.Database, run: cluster.Run, connect: func(ctx context.Context, options telemetry.Options) (telemetry.Warehouse, error) {
		return redshift.Open(ctx, cluster.Config(), options)
	}}
}}
