package manifest

import (
	"strings"
	"testing"
	"time"
)

func resultsOf(metadata, args, results string) string {
	return artifact("run-results/v6", metadata, `"args": {`+args+`}, "results": [`+results+`]`)
}

func TestResultsHoldSuccessfulBuilds(t *testing.T) {
	artifacts, err := load(t, files{"manifest.json": shopManifest, "run_results.json": resultsOf(
		`"invocation_id": "run-1", "generated_at": "2026-03-01T09:00:00Z"`, `"which": "build", "empty": false`, `
		{"unique_id": "model.shop.revenue", "status": "success", "execution_time": 2.5, "relation_name": "db.revenue", "timing": [
			{"name": "compile", "started_at": "2026-03-01T08:00:01Z", "completed_at": "2026-03-01T08:00:02Z"},
			{"name": "execute", "started_at": "2026-03-01T08:00:02Z", "completed_at": "2026-03-01T08:00:03.000000001Z"}]},
		{"unique_id": "model.shop.stg_orders", "status": "error"},
		{"unique_id": "model.shop.orders.v2", "status": "partial success"},
		{"unique_id": "operation.shop.hook", "status": "success"}`)})
	must(t, err)
	equal(t, artifacts.Notes, nil)
	equal(t, artifacts.Results, &RunResults{
		InvocationID: "run-1", Command: "build", GeneratedAt: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		Results: []Result{{
			UniqueID: "model.shop.revenue", Seconds: 2.5, RelationName: "db.revenue",
			Start: time.Date(2026, 3, 1, 8, 0, 1, 0, time.UTC), End: time.Date(2026, 3, 1, 8, 0, 3, 1, time.UTC),
		}},
	})
}

func TestNotesOnTimings(t *testing.T) {
	for _, tt := range []struct {
		args, note string
		kept       bool
	}{
		{args: `"which": "compile"`, note: "`dbt compile`"},
		{args: `"which": "generate"`, note: "`dbt docs generate`"},
		{args: `"which": "run", "empty": true`, note: "`dbt run --empty`"},
		{args: `"which": "build", "sample": {"start": "2026-01-01"}`, note: "`dbt build --sample`"},
		{args: ``, note: "unknown command"},
		{args: `"which": "retry", "sample": null`, note: "different dbt runs", kept: true},
	} {
		artifacts, err := load(t, files{"manifest.json": shopManifest, "run_results.json": resultsOf(`"invocation_id": "older"`, tt.args, "")})
		must(t, err)
		if kept := artifacts.Results != nil; kept != tt.kept || len(artifacts.Notes) != 1 || !strings.Contains(artifacts.Notes[0], tt.note) {
			t.Errorf("%s: kept %v with notes %q, want %v and %q", tt.args, kept, artifacts.Notes, tt.kept, tt.note)
		}
	}
}

func TestAdapterResponses(t *testing.T) {
	n := func(count int64) *int64 { return &count }
	for _, tt := range []struct {
		name, adapter, version, config, response string
		want                                     Result
	}{
		{"old CTAS", "snowflake", "1.7.3", "", `"rows_affected": 1, "query_id": "q"`, Result{QueryID: "q"}},
		{"CTAS of one row", "snowflake", "1.11.7", "", `"rows_affected": 1, "rows_inserted": 1`, Result{Rows: n(1)}},
		{"old merge", "snowflake", "1.7.3", "", `"rows_affected": 40`, Result{Rows: n(40)}},
		{"merge", "snowflake", "1.11.7", "", `"rows_affected": 5, "rows_inserted": 5, "rows_updated": 7`, Result{Rows: n(12)}},
		{"trailing ALTER", "snowflake", "1.11.7", `"cluster_by": "day"`, `"rows_affected": 1, "query_id": "q"`, Result{}},
		{"table", "bigquery", "1.9.0", "", `"rows_affected": 0, "job_id": "j", "bytes_processed": 1, "bytes_billed": 2, "slot_ms": 3`,
			Result{QueryID: "j", Rows: n(0), BytesProcessed: n(1), BytesBilled: n(2), SlotMillis: n(3)}},
		{"script", "bigquery", "1.9.0", "", `"code": "SCRIPT", "rows_affected": 0`, Result{}},
		{"Fusion's zero", "bigquery", "2.0.0-beta.2", "", `"rows_affected": 0`, Result{}},
		{"view", "bigquery", "1.9.0", `"materialized": "view"`, `"rows_affected": 0`, Result{}},
		{"CTAS", "postgres", "1.9.0", "", `"code": "SELECT", "rows_affected": 9`, Result{Rows: n(9)}},
		{"unknown count", "postgres", "1.9.0", "", `"rows_affected": -1`, Result{}},
		{"CTAS", "redshift", "1.9.0", "", `"rows_affected": 9`, Result{}},
		{"query", "databricks", "1.9.0", "", `"query_id": "q", "job_id": "j"`, Result{QueryID: "q"}},
		{"no query", "databricks", "1.9.0", "", `"query_id": "N/A", "job_id": "j"`, Result{}},
	} {
		t.Run(tt.adapter+" "+tt.name, func(t *testing.T) {
			artifacts, err := load(t, files{
				"manifest.json": artifact("manifest/v12", `"adapter_type": "`+tt.adapter+`"`, `"nodes": {"model.shop.a": {"config": {`+tt.config+`}}}`),
				"run_results.json": resultsOf(`"dbt_version": "`+tt.version+`"`, `"which": "run"`,
					`{"unique_id": "model.shop.a", "status": "success", "adapter_response": {`+tt.response+`}}`),
			})
			must(t, err)
			tt.want.UniqueID = "model.shop.a"
			equal(t, artifacts.Results.Results, []Result{tt.want})
		})
	}
}

func TestCatalog(t *testing.T) {
	artifacts, err := load(t, files{"manifest.json": shopManifest, "catalog.json": artifact("catalog/v1", "", `"nodes": {
		"snowflake": {"columns": {"B": {"type": "DATE", "index": 10}, "A.x": {"type": "TEXT", "index": 2}},
			"stats": {"row_count": {"value": 5, "include": true}, "bytes": {"value": 1024}}},
		"redshift blocks": {"stats": {"rows": {"value": 4.0}, "size": {"value": 8}}},
		"redshift bytes": {"stats": {"size": {"value": 8000000.0}}},
		"view": {"stats": {"num_rows": {"value": 0, "include": false}}}
	}, "sources": {"bigquery": {"stats": {"num_rows": {"value": "7"}, "num_bytes": {"value": 1e3}}}}`)})
	must(t, err)
	for id, want := range map[string]*CatalogTable{
		"snowflake":       {Columns: []Column{{Name: "A.x", Type: "TEXT"}, {Name: "B", Type: "DATE"}}, Rows: new(int64(5)), Bytes: new(int64(1024))},
		"redshift blocks": {Rows: new(int64(4)), Bytes: new(int64(8e6))},
		"redshift bytes":  {Bytes: new(int64(8e6))},
		"bigquery":        {Rows: new(int64(7)), Bytes: new(int64(1000))},
		"view":            {},
		"absent":          nil,
	} {
		t.Run(id, func(t *testing.T) { equal(t, artifacts.Catalog.Table(id), want) })
	}
	equal(t, (*Catalog)(nil).Table("snowflake"), nil)
}
