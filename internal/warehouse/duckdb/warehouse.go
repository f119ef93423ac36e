//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

type connection struct {
	db          *sql.DB
	path        string
	options     warehouse.Options
	attachments []warehouse.Check
}

func (w *connection) History(context.Context, telemetry.HistoryQuery, func(telemetry.Statement)) ([]string, error) {
	return nil, fmt.Errorf("%w; run `incrementalize record` after each build to keep one", telemetry.ErrNoHistory)
}

func (w *connection) Query(ctx context.Context, query string) (result warehouse.Result, err error) {
	if err := sqldb.RequireQuery(dialect.DuckDB, query); err != nil {
		return result, err
	}
	err = w.run(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		// The driver's BeginTx has no read-only mode.
		if _, err := conn.ExecContext(context.WithoutCancel(ctx), "begin transaction read only"); err != nil {
			return err
		}
		defer func() {
			_, rollbackErr := conn.ExecContext(context.WithoutCancel(ctx), "rollback")
			err = errors.Join(err, rollbackErr)
		}()
		rows, err := conn.QueryContext(ctx, query) //nolint:rowserrcheck // Collect checks it
		if err != nil {
			return err
		}
		result, err = sqldb.Collect(rows, format)
		return err
	})
	return result, err
}

func (w *connection) Exec(ctx context.Context, statement string) error {
	if !w.options.Writable {
		return warehouse.ErrReadOnly
	}
	return w.run(ctx, func(ctx context.Context, conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	})
}

func (w *connection) run(ctx context.Context, use func(context.Context, *sql.Conn) error) error {
	err := sqldb.Within(ctx, sqldb.Timeout(w.options), func(ctx context.Context) error {
		conn, err := w.db.Conn(ctx)
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, conn), conn.Close())
	})
	if err != nil && strings.Contains(err.Error(), "Catalog") {
		for _, attachment := range w.attachments {
			err = errors.Join(err, attachment.Err)
		}
	}
	return err
}

func (w *connection) Check(ctx context.Context) []warehouse.Check {
	_, err := w.Query(ctx, "select count(*) from duckdb_tables()")
	file := warehouse.Check{Name: "DuckDB file " + w.path, Err: err, Remedy: "check path in profiles.yml"}
	return append([]warehouse.Check{file}, w.attachments...)
}

// Close releases the file, as soon as any running statement has ended.
func (w *connection) Close() error { return w.db.Close() }

func format(value any, typeName string) string {
	switch v := value.(type) {
	case engine.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return new(big.Rat).SetFrac(v.Value, unit).FloatString(int(v.Scale))
	case []byte:
		if typeName == "UUID" && len(v) == len(engine.UUID{}) {
			id := engine.UUID(v)
			return id.String()
		}
	}
	return sqldb.Format(value, typeName)
}
