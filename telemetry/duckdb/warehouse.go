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

	"github.com/incrementalize/incrementalize/internal/dialect"
	"github.com/incrementalize/incrementalize/internal/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

type warehouse struct {
	db          *sql.DB
	path        string
	options     telemetry.Options
	attachments []telemetry.Check
}

func (w *warehouse) History(context.Context, telemetry.HistoryQuery, func(telemetry.Statement)) ([]string, error) {
	return nil, fmt.Errorf("%w; run `incrementalize record` after each build to keep one", telemetry.ErrNoHistory)
}

func (w *warehouse) Query(ctx context.Context, query string) (result telemetry.Result, err error) {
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

func (w *warehouse) Exec(ctx context.Context, statement string) error {
	if !w.options.Writable {
		return telemetry.ErrReadOnly
	}
	return w.run(ctx, func(ctx context.Context, conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	})
}

func (w *warehouse) run(ctx context.Context, use func(context.Context, *sql.Conn) error) error {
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

func (w *warehouse) Check(ctx context.Context) []telemetry.Check {
	_, err := w.Query(ctx, "select count(*) from duckdb_tables()")
	file := telemetry.Check{Name: "DuckDB file " + w.path, Err: err, Remedy: "check path in profiles.yml"}
	return append([]telemetry.Check{file}, w.attachments...)
}

// Close releases the file, as soon as any running statement has ended.
func (w *warehouse) Close() error { return w.db.Close() }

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
