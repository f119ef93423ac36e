package manifest

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

const generatedModel = `"model.shop.m%[1]d": {"database": "db", "schema": "marts", "name": "m%[1]d", "resource_type": "model",
"package_name": "shop", "path": "m%[1]d.sql", "original_file_path": "models/m%[1]d.sql", "unique_id": "model.shop.m%[1]d",
"fqn": ["shop", "marts", "m%[1]d"], "alias": "m%[1]d", "checksum": {"name": "sha256", "checksum": "%064[1]d"},
"config": {"enabled": true, "alias": null, "schema": null, "database": null, "tags": [], "meta": {}, "group": null,
"materialized": "table", "incremental_strategy": null, "batch_size": null, "lookback": 1, "begin": null, "persist_docs": {},
"post-hook": [], "pre-hook": [], "quoting": {}, "column_types": {}, "full_refresh": null, "unique_key": null,
"on_schema_change": "ignore", "grants": {}, "packages": [], "docs": {"show": true, "node_color": null},
"contract": {"enforced": false, "alias_types": true}, "event_time": null, "access": "protected"},
"tags": ["daily"], "description": "One row per order.\nRebuilt nightly.", "columns": {%[3]s}, "meta": {},
"patch_path": "shop://models/schema.yml", "unrendered_config": {"materialized": "table"}, "created_at": 1772352000.5,
"relation_name": "\"db\".\"marts\".\"m%[1]d\"", "raw_code": %[4]q, "language": "sql",
"refs": [{"name": "m%[2]d", "package": null, "version": null}], "depends_on": {"macros": [], "nodes": ["model.shop.m%[2]d"]},
"compiled_path": "target/compiled/shop/models/m%[1]d.sql", "compiled": true, "compiled_code": %[4]q, "constraints": [], "version": null}`

const generatedTest = `"test.shop.%[2]s_m%[1]d": {"database": "db", "schema": "audit", "name": "%[2]s_m%[1]d", "resource_type": "test",
"package_name": "shop", "original_file_path": "models/schema.yml", "fqn": ["shop", "%[2]s_m%[1]d"], "checksum": {"name": "none", "checksum": ""},
"config": {"enabled": true, "alias": null, "schema": "audit", "database": null, "tags": [], "meta": {}, "group": null,
"materialized": "test", "severity": "ERROR", "store_failures": null, "store_failures_as": null, "where": null, "limit": null,
"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}, "tags": [], "description": "", "columns": {}, "meta": {},
"docs": {"show": true, "node_color": null}, "patch_path": null, "unrendered_config": {}, "created_at": 1772352000.5,
"raw_code": "{{ test_%[2]s(**_dbt_generic_test_kwargs) }}", "language": "sql", "refs": [{"name": "m%[1]d", "package": null, "version": null}],
"depends_on": {"macros": ["macro.dbt.test_%[2]s", "macro.dbt.get_where_subquery"], "nodes": ["model.shop.m%[1]d"]},
"compiled": true, "compiled_code": "\n\nselect\n    column_0,\n    count(*)\nfrom \"db\".\"marts\".\"m%[1]d\"\ngroup by 1\nhaving count(*) > 1\n",
"contract": {"enforced": false, "alias_types": true, "checksum": null}, "column_name": "column_0", "attached_node": "model.shop.m%[1]d",
"test_metadata": {"name": "%[2]s", "kwargs": {"column_name": "column_0", "model": "{{ get_where_subquery(ref('m%[1]d')) }}"}, "namespace": null}}`

// generateManifest writes about 17.5 kB a model: SQL, 20 documented columns and three tests.
func generateManifest(models int) string {
	var columns, nodes []string
	for i := range 20 {
		columns = append(columns, fmt.Sprintf(`"column_%[1]d": {"name": "column_%[1]d", "description": "What the order came to, in cents.", `+
			`"meta": {}, "data_type": null, "constraints": [], "quote": null, "config": {"meta": {}, "tags": []}, "tags": [], "doc_blocks": []}`, i))
	}
	sql := "select\n" + strings.Repeat("    coalesce(orders.amount, 0) as amount_in_cents,\n", 64) + `from "db"."staging"."orders"`
	for i := range models {
		nodes = append(nodes, fmt.Sprintf(generatedModel, i, i/2, strings.Join(columns, ", "), sql))
		for _, test := range []string{"unique", "not_null", "accepted_values"} {
			nodes = append(nodes, fmt.Sprintf(generatedTest, i, test))
		}
	}
	return manifestOf(strings.Join(nodes, ", "))
}

func TestManyNodesDecodeInParallel(t *testing.T) {
	m := loadManifest(t, generateManifest(300))
	equal(t, len(m.Nodes), 300)
	for _, node := range m.Nodes {
		equal(t, node.UniqueID, "model.shop."+node.Name)
		equal(t, node.Keys, []Key{{Columns: []string{"column_0"}, Origin: "unique test", Tested: true}})
	}
}

// BenchmarkLoad also reports two ratios: to the time that encoding/json takes
// just to validate the file, and of all memory allocated to the file's size.
func BenchmarkLoad(b *testing.B) {
	for _, models := range []int{100, 1_000, 10_000} {
		b.Run(fmt.Sprint(models, " models"), func(b *testing.B) {
			text := generateManifest(models)
			project := &Project{TargetDir: writeFiles(b, files{"manifest.json": text})}
			data := []byte(text)
			start := time.Now()
			equal(b, json.Valid(data), true)
			baseline := time.Since(start)

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, err := Load(project)
				must(b, err)
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/baseline.Seconds(), "x-json.Valid")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N)/float64(len(text)), "x-file-allocated")
		})
	}
}
