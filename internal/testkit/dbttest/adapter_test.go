//go:build cgo

package dbttest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
)

// TestAdapter holds whichever adapter is in use to the same results.
func TestAdapter(t *testing.T) {
	t.Parallel()
	t.Logf("dbt-duckdb installed: %t", dbttest.Require(t).RealAdapter)
	p := dbttest.NewProject(t, dbttest.ReadTxtar(t, "testdata/features.txtar"))
	p.Exec(`create schema raw;
		create table raw.orders (id int, "Order Code" varchar, amount decimal(12,2), updated_at timestamp);
		insert into raw.orders values (1, 'a', 10, '2024-03-01'), (2, 'b', 20, '2024-03-02')`)

	wantOutput(t, p.Dbt("build"), "PASS later::takes_only_later_rows", "ERROR=0 SKIP=0")
	wantRows(t, p, "from marts.hooked order by code", "1 O'Hare 2024-01-31 0.5", "2 NULL 2024-02-29 1.25")
	wantRows(t, p, "from hook_log", "pre", "post")

	checkIncrementalRun(t, p)
	checkEmptyFullRefresh(t, p)
	checkCatalog(t, p)
	wantOutput(t, p.Dbt("run-operation", "print_times"), "2024-02-29|2024-02-29 10:00:00.000123|2024-02-29 08:00:00+00:00|None")
	if status := p.Git("status", "--porcelain"); status != "" {
		t.Errorf("dbt left files that git sees:\n%s", status)
	}
}

func checkIncrementalRun(t *testing.T, p *dbttest.Project) {
	p.Exec(`update raw.orders set amount = 25, updated_at = '2024-03-03' where id = 2;
		insert into raw.orders values (3, 'c', 30, '2024-03-04')`)
	out, err := p.TryDbt("run", "--vars", "{second: true}")
	if err == nil {
		t.Error("a new column passed on_schema_change='fail'")
	}
	wantOutput(t, out, "out of sync", "ERROR=1 ")

	for _, model := range []string{"merged", "merged_on_list", "replaced", "replaced_on_list"} {
		if missing, extra := p.Difference("raw.orders", model); missing != 0 || extra != 0 {
			t.Errorf("%s: %d rows missing, %d extra", model, missing, extra)
		}
	}
	wantRows(t, p, "select id, amount from appended order by all", "1 10.00", "2 20.00", "2 25.00", "3 30.00")
	wantRows(t, p, "from contracted order by id", "10.00 1", "25.00 2", "30.00 3")
	wantRows(t, p, "from null_key", "1 NULL", "1 NULL")
	wantRows(t, p, "from widened order by label", "1 x 1.5", "1 NULL NULL")
	wantRows(t, p, swappedRelations, "table_then_view VIEW", "view_then_table BASE TABLE")
}

const swappedRelations = "select table_name, table_type from information_schema.tables where table_name like '%then%' order by all"

func checkEmptyFullRefresh(t *testing.T, p *dbttest.Project) {
	out, err := p.TryDbt("run", "--full-refresh", "--empty", "--vars", "{break_contract: true}")
	if err == nil {
		t.Error("a wrong type passed an enforced contract")
	}
	wantOutput(t, out, "data type mismatch", "ERROR=1 ")
	wantRows(t, p, "select count(*) from merged", "0")
	wantRows(t, p, "select count(*) from contracted", "3")
	wantRows(t, p, swappedRelations, "table_then_view BASE TABLE", "view_then_table VIEW")
}

func checkCatalog(t *testing.T, p *dbttest.Project) {
	p.Dbt("docs", "generate")
	catalog := p.Read("target/catalog.json")
	for path, want := range map[string]string{
		`sources.source\.features\.raw\.orders.columns.amount.type`: "DECIMAL(12,2)",
		`nodes.model\.features\.merged.columns.updated_at.index`:    "4",
		`nodes.model\.features\.hooked.metadata.database`:           "warehouse",
		`nodes.model\.features\.hooked.metadata.schema`:             "marts",
	} {
		if got := gjson.Get(catalog, path).String(); got != want {
			t.Errorf("catalog.json: %s = %q, want %q", path, got, want)
		}
	}
}

// A hook is undone with the model that fails after it, unless the profile turns transactions off.
func TestDuckDBTransactions(t *testing.T) {
	t.Parallel()
	p := dbttest.NewProject(t, dbttest.Files{
		"models/fails.sql": `{{ config(materialized='incremental', pre_hook='insert into hook_log values (1)') }} select error('no') as a`,
		"models/works.sql": `{{ config(materialized='table') }}
			select '{{ adapter.get_column_schema_from_query("select 1.5 as a") | map(attribute="dtype") | join }}' as type`,
	})
	p.Exec("create table hook_log (n int)")
	for _, kept := range []string{"0", "1"} {
		out, _ := p.TryDbt("run")
		wantOutput(t, out, "PASS=1 ", "ERROR=1 ")
		wantRows(t, p, "select count(*) from hook_log", kept)
		wantRows(t, p, "from works", "DECIMAL(2,1)")
		p.Write("profiles.yml", strings.Replace(p.Read("profiles.yml"), "threads", "disable_transactions: true, threads", 1))
	}
}

func TestPostgresAdapter(t *testing.T) {
	t.Parallel()
	p := dbttest.NewPostgresProject(t, pgserver.Start(t), dbttest.ReadTxtar(t, "testdata/postgres.txtar"))
	p.Exec(`create role reporter; create table hook_log (hook text);
		create table orders (id int, amount numeric(12,2)); insert into orders values (1, 10), (2, 20)`)
	wantOutput(t, p.Dbt("build"), "ERROR=0 SKIP=0")

	p.Exec("update orders set amount = 25 where id = 2; insert into orders values (3, null)")
	out, _ := p.TryDbt("run", "--vars", "{second: true}")
	wantOutput(t, out, "division by zero", "data type mismatch", "ERROR=2 ")
	for _, model := range []string{"merged", "replaced", "indexed", "viewed"} {
		if missing, extra := p.Difference("orders", model); missing != 0 || extra != 0 {
			t.Errorf("%s: %d rows missing, %d extra", model, missing, extra)
		}
	}
	wantRows(t, p, "select * from merged order by id", "1 10.00", "2 25.00", "3 NULL")
	wantRows(t, p, "select * from contracted order by id", "10.00 1", "20.00 2")
	wantRows(t, p, "select * from hook_log", "inside")
	wantRows(t, p, "select * from described", "id INTEGER, amount DECIMAL")
	wantRows(t, p, "select count(*), has_table_privilege('reporter', 'indexed', 'select') from pg_indexes where tablename = 'indexed'", "1 true")
}

func wantOutput(t *testing.T, out string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			t.Errorf("dbt did not print %q:\n%s", part, out)
		}
	}
}

// wantRows compares a query's rows, each written as its values with spaces between.
func wantRows(t *testing.T, p *dbttest.Project, query string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range p.Rows(query) {
		got = append(got, strings.Join(row, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}
