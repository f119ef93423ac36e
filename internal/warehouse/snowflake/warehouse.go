package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

// grace is how long the driver may take to tell Snowflake that a query or the session is over.
const grace = 2 * time.Second

type connection struct {
	db      *sql.DB
	session driver.Conn
	config  Config
	options warehouse.Options
	closing sync.Once
}

// Query also takes a SHOW command, such as `show dynamic tables like 'X' in schema D.S` for a refresh mode.
func (w *connection) Query(ctx context.Context, query string) (warehouse.Result, error) {
	if err := sqldb.RequireQuery(dialect.Snowflake, query); err != nil {
		return warehouse.Result{}, err
	}
	result, err := w.query(ctx, query)
	return result, err
}

func (w *connection) query(ctx context.Context, query string) (result warehouse.Result, err error) {
	err = w.stream(ctx, query, math.MaxInt, func(all warehouse.Result) error {
		result = all
		return nil
	})
	return result, err
}

func (w *connection) stream(ctx context.Context, query string, batchSize int, use func(warehouse.Result) error) error {
	return explain(sqldb.Within(ctx, sqldb.Timeout(w.options), func(ctx context.Context) error {
		//nolint:rowserrcheck // Batches checks it
		rows, err := abandonable(ctx, func() (*sql.Rows, error) { return w.db.QueryContext(ctx, query) })
		if err != nil {
			return err
		}
		return sqldb.Batches(rows, format, batchSize, use)
	}))
}

func (w *connection) Exec(ctx context.Context, statement string) error {
	if !w.options.Writable {
		return warehouse.ErrReadOnly
	}
	return explain(sqldb.Within(ctx, sqldb.Timeout(w.options), func(ctx context.Context) error {
		_, err := abandonable(ctx, func() (sql.Result, error) { return w.db.ExecContext(ctx, statement) })
		return err
	}))
}

func (w *connection) Check(ctx context.Context) []warehouse.Check {
	check := func(name, query, remedy string) warehouse.Check {
		_, err := w.Query(ctx, query)
		return warehouse.Check{Name: name, Err: err, Remedy: remedy}
	}
	view := func(name, databaseRole string) warehouse.Check {
		name = "SNOWFLAKE.ACCOUNT_USAGE." + name
		return check(name, "select 1 from "+name+" limit 0", w.grant(databaseRole))
	}
	compute := warehouse.Check{Name: "virtual warehouse", Remedy: "set warehouse in profiles.yml, and grant the role USAGE on it"}
	result, err := w.Query(ctx, "select current_warehouse()")
	checks := []warehouse.Check{{Name: fmt.Sprint(w.config), Err: err, Remedy: "check the profile with `dbt debug`"}}
	if err != nil {
		return checks
	}
	if len(result.Rows) == 0 || result.Rows[0][0].Null {
		compute.Err = errors.New("none is in use")
	}
	return append(checks, compute,
		check("INFORMATION_SCHEMA", "select 1 from "+informationSchema(w.database())+".tables limit 0",
			"set database in profiles.yml, and grant the role USAGE on it"),
		view("QUERY_HISTORY", "GOVERNANCE_VIEWER"),
		view("QUERY_ATTRIBUTION_HISTORY", "USAGE_VIEWER"),
		view("TABLES", "OBJECT_VIEWER"),
		view("COLUMNS", "OBJECT_VIEWER"),
	)
}

func (w *connection) Close() (err error) {
	w.closing.Do(func() {
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		_, err = abandonable(expired, func() (struct{}, error) {
			return struct{}{}, errors.Join(w.db.Close(), w.session.Close())
		})
		if errors.Is(err, context.Canceled) {
			err = nil // Snowflake ends an idle session by itself
		}
	})
	return err
}

// grant is the remedy for a missing database role.
func (w *connection) grant(databaseRole string) string {
	return fmt.Sprintf("have an administrator run `grant database role SNOWFLAKE.%s to role %s`", databaseRole, cmp.Or(w.config.Role, "<your role>"))
}

// database is the stored name of the profile's database.
func (w *connection) database() string { return stored(w.config.Database) }

func stored(name string) string { return strings.Join(dialect.Snowflake.SplitPath(name), ".") }

func informationSchema(database string) string {
	if database == "" {
		return "information_schema"
	}
	return dialect.Snowflake.Quote(database) + ".information_schema"
}

// abandonable returns what call does, but waits only for a grace period once ctx has ended. The driver answers a
// cancellation with a request that no context bounds, and ignores one altogether while it waits for a browser.
func abandonable[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(grace):
		var zero T
		return zero, ctx.Err()
	}
}

// format mends the values that a JSON result holds as text.
func format(value any, typeName string) string {
	text := sqldb.Format(value, typeName)
	switch typeName {
	case "BOOLEAN":
		if truth, err := strconv.ParseBool(text); err == nil {
			return strconv.FormatBool(truth)
		}
	case "REAL":
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return sqldb.Format(number, typeName)
		}
	}
	return text
}
