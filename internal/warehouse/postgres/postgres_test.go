package postgres_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
	"github.com/incrementalize/incrementalize/telemetry"
)

func run(t *testing.T, server *pgserver.Server, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if err := server.Run(t.Context(), sql); err != nil {
			t.Fatalf("%v\n%s", err, sql)
		}
	}
}

func TestProfile(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t, "standard_conforming_strings=off", "datestyle=German")
	run(t, server, "create role reporter", `create schema "My Marts" authorization reporter`)
	var config postgres.Config
	if err := yaml.Unmarshal(fmt.Appendf(nil, `{type: postgres, host: 127.0.0.1, port: %d, user: dbt, pass: %q, dbname: postgres, threads: 4,
  role: Reporter, search_path: '"My Marts", public', sslmode: verify-full, sslrootcert: cert.pem}`, server.Config().Port, pgserver.Password), &config); err != nil {
		t.Fatal(err)
	}
	if printed := fmt.Sprintf("%v|%#[1]v|%+v", config, &config); printed != strings.Repeat("|Postgres database postgres on 127.0.0.1 as dbt", 3)[1:] {
		t.Errorf("printed %s", printed)
	}
	w := warehousetest.Connect(t, postgres.Open, config, warehouse.Options{Dir: filepath.Dir(server.RootCert)})
	got := warehousetest.Rows(t, w, `select current_user, current_schema(), current_setting('application_name'), 'a\b', date '2024-02-01', '{"a": 1}'::jsonb`)
	if diff := cmp.Diff([][]string{{"reporter", "My Marts", "incrementalize", `a\b`, "2024-02-01", `{"a": 1}`}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	for want, change := range map[string]func(*postgres.Config){
		"check user, password": func(c *postgres.Config) { c.Password = "wrong-secret" },
		"check dbname":         func(c *postgres.Config) { c.Database = "no such 'db'" },
		"sslmode is invalid":   func(c *postgres.Config) { c.SSLMode = "sometimes" },
		"certificate":          func(c *postgres.Config) { c.SSLMode = "verify-full" },
		"absent.pem":           func(c *postgres.Config) { c.SSLMode, c.SSLRootCert = "verify-ca", "absent.pem" },
		`role "nobody"`:        func(c *postgres.Config) { c.Role = "nobody" },
	} {
		config := server.Config()
		change(&config)
		_, err := postgres.Open(t.Context(), config, warehouse.Options{})
		warehousetest.WantError(t, err, want, config.Password)
	}

	server.Stop()
	warehousetest.WantError(t, w.Check(t.Context())[0].Err, "", pgserver.Password)
}

func TestQueryIsReadOnlyOnAWritableConnection(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	run(t, server, "create table t as select 1 as n", "create sequence s")
	w := warehousetest.Connect(t, postgres.Open, server.Config(), warehouse.Options{Writable: true})
	for _, sql := range []string{"with gone as (delete from t returning n) select * from gone", "select nextval('s')", "select * into u from t"} {
		_, err := w.Query(t.Context(), sql)
		warehousetest.WantError(t, err, "read-only transaction")
	}
}

func TestSizes(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	run(t, server,
		"create table fresh as select generate_series(1, 1000) as n",
		"create table analyzed as select * from fresh",
		"create materialized view stored as select * from fresh limit 10",
		"create domain amount as numeric(9, 2)",
		"create table parted (gone text, n integer, price amount) partition by range (n)",
		"alter table parted drop column gone",
		"create table low partition of parted for values from (0) to (300)",
		"create table high partition of parted for values from (300) to (2000)",
		"insert into parted select * from fresh",
		"analyze analyzed, stored, low, high")
	relations := []warehouse.Relation{{Name: "fresh"}, {Name: "analyzed"}, {Name: "stored"}, {Name: "parted"}}
	tables, err := warehousetest.Connect(t, postgres.Open, server.Config(), warehouse.Options{}).Describe(t.Context(), relations)
	if err != nil || len(tables) != len(relations) {
		t.Fatalf("got %v, %v", tables, err)
	}
	for i, want := range []*int64{nil, new(int64(1000)), new(int64(10)), new(int64(1000))} {
		if diff := cmp.Diff(want, tables[i].Rows); diff != "" || tables[i].Bytes == nil || *tables[i].Bytes < 8192 {
			t.Errorf("%+v: rows (-want +got):\n%s", tables[i], diff)
		}
	}
	if columns := tables[3].Columns; len(columns) != 2 || columns[1].Type != "numeric(9,2)" || dialect.Classify(columns[1].Type) != dialect.Decimal {
		t.Errorf("got the columns %v", columns)
	}
}

var orders = telemetry.Target{UniqueID: "model.shop.orders", Relation: warehouse.Relation{Database: "postgres", Schema: "public", Name: "orders"}}

// build is what dbt-postgres sends for a table model, with a query too long to be read whole.
var build = []string{
	`/* {"app": "dbt", "target_name": "prod", "node_id": "model.shop.orders"} */
create table "postgres"."public"."orders__dbt_tmp" as (
  -- "quoted", and ` + strings.Repeat("long, ", 2000) + `
  select generate_series(1, 500) as id
);`,
	"drop table if exists orders",
	`alter table "postgres"."public"."orders__dbt_tmp" rename to "orders"`,
}

func TestHistory(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	run(t, server, "create schema tools", "alter extension pg_stat_statements set schema tools", "create user analyst password 'analyst-secret'",
		"grant usage on schema tools to analyst")
	run(t, server, append(build, build...)...)
	query := telemetry.HistoryQuery{Targets: []telemetry.Target{orders}}

	w := warehousetest.Connect(t, postgres.Open, server.Config(), warehouse.Options{})
	statements, notes := warehousetest.History(t, w, query)
	if len(statements) != 1 || len(notes) != 1 {
		t.Fatalf("got %d statements and the notes %q", len(statements), notes)
	}
	if s := statements[0]; s.Calls != 2 || s.Execution <= 0 || s.RowsInserted == nil || *s.RowsInserted != 500 || len(s.Text) > 8100 {
		t.Errorf("got %+v, want two calls of 500 rows", s)
	}

	config := server.Config()
	config.SearchPath = "tools"
	result, err := warehousetest.Connect(t, postgres.Open, config, warehouse.Options{}).Query(t.Context(), postgres.HistorySQL(30))
	var exported []telemetry.Statement
	if err == nil {
		err = telemetry.Statements(result, func(s telemetry.Statement) {
			if s.ID == statements[0].ID {
				exported = append(exported, s)
			}
		})
	}
	if diff := cmp.Diff(statements, exported); err != nil || diff != "" {
		t.Errorf("the export: %v (-live +exported):\n%s", err, diff)
	}

	config.User, config.Password = "analyst", "analyst-secret"
	analyst := warehousetest.Connect(t, postgres.Open, config, warehouse.Options{})
	if statements, notes := warehousetest.History(t, analyst, query); len(statements) != 0 || !strings.Contains(notes[len(notes)-1], "pg_read_all_stats") {
		t.Errorf("another user got %d statements and the notes %q", len(statements), notes)
	}
	warehousetest.WantError(t, analyst.Check(t.Context())[2].Err, "hidden")
}

func TestNoHistory(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t, "shared_preload_libraries=")
	w := warehousetest.Connect(t, postgres.Open, server.Config(), warehouse.Options{})
	for _, cause := range []string{"has not loaded", "is not installed"} {
		_, err := w.History(t.Context(), telemetry.HistoryQuery{}, nil)
		if !errors.Is(err, telemetry.ErrNoHistory) || !strings.Contains(err.Error(), "shared_preload_libraries") {
			t.Errorf("got %v, want ErrNoHistory with the remedy", err)
		}
		warehousetest.WantError(t, w.Check(t.Context())[1].Err, cause)
		run(t, server, "drop extension if exists pg_stat_statements")
	}
}

func TestCSVLog(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	run(t, server, append(build, build...)...)
	if server.Run(t.Context(), "create table orders__dbt_tmp as select 1 / 0") == nil {
		t.Fatal("the failed build succeeded")
	}
	run(t, server, "select * from orders", "delete from orders where id = 1")
	server.Stop()

	collector := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "postgres", Targets: []telemetry.Target{orders}})
	if _, err := telemetry.ReadExport(t.Context(), server.CSVLog(), collector.Add); err != nil {
		t.Fatal(err)
	}
	history := collector.Histories()[orders.UniqueID]
	if len(history.Builds) != 2 || history.Relation != orders.Relation || history.Environment != "prod" || history.DML.Deletes != 1 {
		t.Fatalf("got %+v, want two builds and a delete", history)
	}
	if b := history.Builds[0]; b.Seconds <= 0 || b.Start.IsZero() {
		t.Errorf("got %+v, want a start and a duration", b)
	}
}
