// Package warehousetest lets one test run against every back end:
//
//	for _, b := range warehousetest.Backends() {
//		t.Run(b.Name, func(t *testing.T) {
//			s := b.Open(t)
//			orders := s.Create(t, "orders", "id integer, placed_at timestamp", "1, '2024-01-31 09:00:00'")
//			... s.Warehouse, orders, b.Dialect ...
//		})
//	}
//
// DuckDB and Postgres are real; a hosted warehouse is its real driver on a fake. Open starts a server, which can take
// a second or two, so share one Session among subtests.
package warehousetest

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Backend is one kind of warehouse.
type Backend struct {
	Name         string
	Dialect      *dialect.Dialect
	KeepsHistory bool

	start func(testing.TB) server
	// types respells the portable column types that the warehouse lacks. It may be nil.
	types *strings.Replacer
}

// server is a running warehouse that has no tables yet.
type server struct {
	database string
	connect  func(context.Context, warehouse.Options) (telemetry.Source, error)
	// run takes a statement as from another client. It is nil where there can be only one client.
	run func(ctx context.Context, sql string) error
}

// Backends lists the back ends that this build can test. Without cgo that is Postgres and Redshift.
func Backends() []Backend { return append(embedded(), Postgres, Redshift) }

// Postgres is a private cluster. Opening it skips the test when Postgres is not installed, except under CI.
var Postgres = Backend{Name: "postgres", Dialect: dialect.Postgres, KeepsHistory: true, start: func(t testing.TB) server {
	cluster := pgserver.Start(t)
	return server{database: pgserver.Database, run: cluster.Run, connect: func(ctx context.Context, options warehouse.Options) (telemetry.Source, error) {
		return postgres.Open(ctx, cluster.Config(), options)
	}}
}}

// Session is a private, empty schema on one back end, in the time zone UTC.
type Session struct {
	// Warehouse is writable until Reopen says otherwise.
	Warehouse telemetry.Source

	backend Backend
	server  server
	schema  string
}

// Open starts a Session that lasts as long as the test.
func (b Backend) Open(t testing.TB) *Session {
	t.Helper()
	s := &Session{backend: b, server: b.start(t), schema: b.Dialect.Stored("marts", false)}
	s.Reopen(t, warehouse.Options{Writable: true})
	t.Cleanup(func() {
		if err := s.Warehouse.Close(); err != nil {
			t.Error(err)
		}
	})
	s.Run(t, "create schema "+b.Dialect.Quote(s.schema))
	return s
}

// Reopen closes Warehouse and connects again with other options. The tables stay.
func (s *Session) Reopen(t testing.TB, options warehouse.Options) {
	t.Helper()
	if s.Warehouse != nil {
		if err := s.Warehouse.Close(); err != nil {
			t.Fatal(err)
		}
	}
	conn, err := s.server.connect(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	s.Warehouse = conn
}

// Relation is the table that an unquoted name means in the session's schema.
func (s *Session) Relation(name string) warehouse.Relation {
	return warehouse.Relation{Database: s.server.database, Schema: s.schema, Name: s.backend.Dialect.Stored(name, false)}
}

// Quote writes a relation's name in SQL.
func (s *Session) Quote(r warehouse.Relation) string {
	return s.backend.Dialect.QuotePath(r.Database, r.Schema, r.Name)
}

// Run runs one statement as dbt would, so that it shows in the history. On DuckDB it needs Warehouse to be writable.
func (s *Session) Run(t testing.TB, sql string) {
	t.Helper()
	run := s.server.run
	if run == nil {
		run = s.Warehouse.Exec
	}
	if err := run(t.Context(), sql); err != nil {
		t.Fatalf("%v\n%s", err, sql)
	}
}

// quotedName matches a name in standard quotes, or in the backticks that may hold one.
var quotedName = regexp.MustCompile("`[^`]*`|(?:\"[^\"]*\")+")

// Create makes a table, or makes it anew. Its columns are written as in "id integer, name text", with the types
// integer, bigint, decimal(p, s), double precision, text, boolean, date, timestamp and timestamptz. Each row is a
// list of values, as in "1, 'tea'"; a time may be a plain string.
func (s *Session) Create(t testing.TB, name, columns string, rows ...string) warehouse.Relation {
	t.Helper()
	if s.backend.types != nil {
		columns = s.backend.types.Replace(columns)
	}
	columns = quotedName.ReplaceAllStringFunc(columns, func(name string) string {
		if name[0] == '`' {
			return name
		}
		return s.backend.Dialect.QuotePath(dialect.Postgres.SplitPath(name)...)
	})
	relation := s.replace(t, name, "("+columns+")")
	if len(rows) > 0 {
		s.Run(t, "insert into "+s.Quote(relation)+" values ("+strings.Join(rows, "), (")+")")
	}
	return relation
}

// CreateAs makes a table from a query, or makes it anew.
func (s *Session) CreateAs(t testing.TB, name, query string) warehouse.Relation {
	t.Helper()
	return s.replace(t, name, "as "+query)
}

func (s *Session) replace(t testing.TB, name, definition string) warehouse.Relation {
	t.Helper()
	relation := s.Relation(name)
	s.Run(t, "drop table if exists "+s.Quote(relation))
	s.Run(t, "create table "+s.Quote(relation)+" "+definition)
	return relation
}

// Connect calls a back end's Open, and closes the connection when the test ends.
func Connect[Config any](
	t testing.TB, open func(context.Context, Config, warehouse.Options) (telemetry.Source, error), config Config, options warehouse.Options,
) telemetry.Source {
	t.Helper()
	conn, err := open(t.Context(), config, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := conn.Close(); err != nil {
			t.Error(err)
		}
	})
	return conn
}

// Null stands for NULL in what Rows returns.
const Null = "<null>"

// Rows runs a query on a warehouse and returns its cells as text.
func Rows(t testing.TB, conn telemetry.Source, sql string) [][]string {
	t.Helper()
	result, err := conn.Query(t.Context(), sql)
	if err != nil {
		t.Fatalf("%v\n%s", err, sql)
	}
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, cell := range row {
			if cell.Null {
				cell.Text = Null
			}
			rows[i] = append(rows[i], cell.Text)
		}
	}
	return rows
}

// History returns all that a warehouse's History passes on.
func History(t testing.TB, conn telemetry.Source, query telemetry.HistoryQuery) (statements []telemetry.Statement, notes []string) {
	t.Helper()
	notes, err := conn.History(t.Context(), query, func(s telemetry.Statement) { statements = append(statements, s) })
	if err != nil {
		t.Fatal(err)
	}
	return statements, notes
}

// WantError fails the test unless err mentions want and none of the secrets.
func WantError(t testing.TB, err error, want string, secrets ...string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one that mentions %q", err, want)
	}
	for _, secret := range secrets {
		if secret != "" && strings.Contains(err.Error(), secret) {
			t.Errorf("the error shows the secret %q: %v", secret, err)
		}
	}
}
