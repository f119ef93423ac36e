//go:build cgo

package bigquery_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	fake "github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakebigquery"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/bigquery"
	"github.com/incrementalize/incrementalize/telemetry"
)

var lastMonth = telemetry.HistoryQuery{
	Since:   time.Now().AddDate(0, 0, -30),
	Targets: []telemetry.Target{{UniqueID: "model.shop.orders", Relation: warehouse.Relation{Database: fake.Project, Schema: "marts", Name: "fct_sales"}}},
}

func TestHistoryFilters(t *testing.T) {
	project, w := start(t, warehouse.Options{}, `insert into info.jobs (job_id, statement_type, query, user_email) values
		('name',    'CREATE_TABLE_AS_SELECT', 'create or replace table marts.FCT_SALES as select 1', 'ci'),
		('comment', 'MERGE',  'merge into other_alias ' || repeat('x', 90000) || '/* {"node_id": "model.shop.orders"} */', 'me'),
		('label',   'INSERT', 'insert into other_alias select 1', 'me'),
		('too old', 'DELETE', 'delete from fct_sales', 'me'),
		('failed',  'DELETE', 'delete from fct_sales', 'me'),
		('read',    'SELECT', 'select * from fct_sales', 'me'),
		('incrementalize_1', 'INSERT', 'insert into scratch.fct_sales select 1', 'me')`,
		"update info.jobs set labels = [row('node_id', 'model_shop_orders')] where job_id = 'label'",
		"update info.jobs set creation_time = creation_time - interval 40 day where job_id = 'too old'",
		"update info.jobs set error_result = row('invalidQuery') where job_id = 'failed'")

	for denied, want := range map[string]string{"": "comment label name", `JOBS\b`: "comment label"} {
		project.SetFaults(fake.Faults{Denied: denied})
		statements, notes := warehousetest.History(t, w, lastMonth)
		var ids []string
		for _, s := range statements {
			if ids = append(ids, s.ID); s.ID == "comment" && (len(s.Text) > 8100 || !strings.HasSuffix(s.Text, `orders"} */`)) {
				t.Errorf("a long text lost its end, or kept its middle (%d bytes)", len(s.Text))
			}
		}
		if slices.Sort(ids); strings.Join(ids, " ") != want || strings.Contains(strings.Join(notes, ""), "resourceViewer") != (denied != "") {
			t.Errorf("without %q: got %q and the notes %q, want %s", denied, ids, notes, want)
		}
	}

	project.SetFaults(fake.Faults{Denied: "JOBS"})
	_, err := w.History(t.Context(), lastMonth, nil)
	warehousetest.WantError(t, err, "resourceViewer")

	project.SetFaults(fake.Faults{})
	if exported := warehousetest.Rows(t, w, bigquery.HistorySQL(30, fake.Project, strings.ToUpper(fake.Location))); len(exported) != 4 {
		t.Errorf("the export has %d rows, want those of every table", len(exported))
	}
}

func TestScriptCountsOnce(t *testing.T) {
	const (
		stage = "'create or replace table marts.fct_sales__dbt_tmp as select ' || repeat('x', 9000)"
		merge = "'merge into marts.fct_sales as DBT_INTERNAL_DEST using marts.fct_sales__dbt_tmp as DBT_INTERNAL_SOURCE on false ' || repeat('x', 9000)"
	)
	_, w := start(t, warehouse.Options{}, `insert into info.jobs
		(job_id, parent_job_id, statement_type, total_bytes_billed, total_slot_ms, dml_statistics, query) values
		('script', null,     'SCRIPT',                 300, 30, null, '/* {"node_id": "model.shop.orders"} */ ' || `+stage+` || '; ' || `+merge+`),
		('stage',  'script', 'CREATE_TABLE_AS_SELECT', 100, 10, null, `+stage+`),
		('merge',  'script', 'MERGE',                  200, 20, row(7, 0, 2), `+merge+`)`)
	collector := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "bigquery", Targets: lastMonth.Targets})
	if _, err := w.History(t.Context(), lastMonth, collector.Add); err != nil {
		t.Fatal(err)
	}
	builds := collector.Histories()["model.shop.orders"].Builds
	if len(builds) != 1 {
		t.Fatalf("got %+v, want one build", builds)
	}
	if b := builds[0]; b.ID != "script" || !b.Incremental || b.Seconds != 60 || *b.Usage.BytesBilled != 300 || *b.Usage.SlotMillis != 30 || *b.Rows != 7 {
		t.Errorf("got %+v, want the script's costs and the merge's rows", b)
	}
}
