package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

var benchmarkDir = flag.String("project", "", "keep the benchmark's generated projects in this folder")

// BenchmarkScan runs the real binary on generated projects. It reports the time as a ratio to Python's json.load of the
// same manifest, and the peak memory as a ratio to the manifest's size.
func BenchmarkScan(b *testing.B) {
	binary := compileBinary(b)
	for _, models := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(models, "-models"), func(b *testing.B) {
			dir := b.TempDir()
			if *benchmarkDir != "" {
				dir = filepath.Join(*benchmarkDir, fmt.Sprint(models))
			}
			size := generateProject(b, dir, models)
			var ours, python time.Duration
			var peak int64
			for b.Loop() {
				took, memory := measure(b, dir, binary, "scan", "--offline", "--ignore-roi")
				ours, peak = ours+took, max(peak, memory)
				b.StopTimer()
				took, _ = measure(b, dir, "python3", "-c", "import json; json.load(open('target/manifest.json'))")
				python += took
				b.StartTimer()
			}
			b.ReportMetric(float64(size)/1e6, "manifest-MB")
			b.ReportMetric(float64(ours)/float64(python), "x-json.load")
			b.ReportMetric(float64(peak)/float64(size), "x-manifest-memory")
		})
	}
}

func measure(b *testing.B, dir string, command ...string) (took time.Duration, peakBytes int64) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stdout = dir, io.Discard
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v", command, err)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return time.Since(start), usage.Maxrss << 10
}

// generateProject writes families of ten models: three staging views, and seven tables that join, deduplicate, rank and
// aggregate them. Each family also reads a dimension of an earlier one. Columns are documented and keys are tested.
func generateProject(b *testing.B, dir string, models int) (manifestBytes int64) {
	b.Helper()
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	check(os.MkdirAll(filepath.Join(dir, "target"), 0o750))
	check(os.MkdirAll(filepath.Join(dir, "models"), 0o750))
	check(os.WriteFile(filepath.Join(dir, "dbt_project.yml"), []byte("name: big\n"), 0o600))
	file, err := os.Create(filepath.Join(dir, "target", "manifest.json"))
	check(err)
	out := bufio.NewWriter(file)
	fmt.Fprint(out, `{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "dbt_version": "1.11.7", `+
		`"adapter_type": "snowflake", "project_name": "big", "generated_at": "2024-03-01T06:00:00Z"}, "nodes": {`)
	var sources []string
	for i := range models {
		m := newGeneratedModel(i)
		check(os.WriteFile(filepath.Join(dir, "models", m.name+".sql"), []byte(m.raw+"\n"), 0o600))
		if i > 0 {
			fmt.Fprint(out, ", ")
		}
		fmt.Fprint(out, m.entries())
		if m.source != "" {
			sources = append(sources, fmt.Sprintf(`"source.big.raw.%s": {"unique_id": "source.big.raw.%[1]s", "resource_type": "source", "name": %[1]q, `+
				`"source_name": "raw", "package_name": "big", "relation_name": "lake.raw.%[1]s", "columns": {}}`, m.source))
		}
	}
	fmt.Fprintf(out, `}, "sources": {%s}, "macros": {}}`, strings.Join(sources, ", "))
	check(out.Flush())
	info, err := file.Stat()
	check(err)
	check(file.Close())
	return info.Size()
}

const attributes = 20

// eachAttribute repeats a line, in which # is the attribute's number.
func eachAttribute(line string) string {
	var text strings.Builder
	for i := range attributes {
		text.WriteString("        " + strings.ReplaceAll(line, "#", fmt.Sprint(i)) + ",\n")
	}
	return text.String()
}

var (
	stagingSQL = "with source as (\n    select * from <source>\n),\n\nrenamed as (\n    select\n        id,\n        customer_id,\n" +
		eachAttribute("cast(raw_attribute_# as number(38, 2)) as attribute_#") +
		"        cast(created as timestamp_ntz) as created_at,\n        cast(modified as timestamp_ntz) as updated_at\n    from source\n)\n\nselect * from renamed"
	tableSQL = []string{
		"with orders as (\n    select * from <0>\n),\n\ncustomers as (\n    select * from <dimension>\n),\n\njoined as (\n    select\n        orders.id,\n        orders.customer_id,\n" +
			eachAttribute("coalesce(orders.attribute_#, customers.attribute_#, 0) as attribute_#") +
			"        orders.created_at,\n        orders.updated_at\n    from orders\n    left join customers on customers.id = orders.customer_id\n)\n\nselect * from joined",
		"with numbered as (\n    select\n        id,\n        customer_id,\n" + eachAttribute("nullif(attribute_#, 0) as attribute_#") +
			"        created_at,\n        updated_at,\n        row_number() over (partition by id order by updated_at desc) as position\n    from <1>\n)\n\nselect * exclude (position) from numbered where position = 1",
		"with facts as (\n    select * from <3>\n)\n\nselect\n        date_trunc('day', created_at) as created_day,\n" +
			eachAttribute("sum(case when attribute_# > 0 then attribute_# else 0 end) as attribute_#") + "        count(distinct customer_id) as customers\nfrom facts\ngroup by 1",
		"select\n        customer_id as id,\n" + eachAttribute("round(avg(attribute_#), 2) as attribute_#") + "        max(updated_at) as updated_at\nfrom <2>\ngroup by customer_id",
		"select\n        id,\n" + eachAttribute("attribute_#") + "        'first' as origin,\n        updated_at\nfrom <1>\nwhere attribute_0 > 0\n\nunion all\n\nselect\n        id,\n" +
			eachAttribute("attribute_# * -1") + "        'second',\n        updated_at\nfrom <2>",
		"select\n        created_day,\n" + eachAttribute("attribute_# / nullif(customers, 0) as attribute_#") +
			"        sum(customers) over (order by created_day rows between 6 preceding and current row) as customers\nfrom <5>",
		"select\n        id,\n" + eachAttribute("case when attribute_# between 10 and 100 then 'middle' else 'edge' end as attribute_#") +
			"        rank() over (order by attribute_0 desc) as position,\n        updated_at\nfrom <4>",
	}
)

type generatedModel struct {
	name, source, materialized, raw, compiled string
	parents                                   []string
}

func newGeneratedModel(i int) generatedModel {
	const views, family = 3, 10
	name := func(n int) string { return fmt.Sprintf("model_%05d", n) }
	m := generatedModel{name: name(i), materialized: "view", raw: stagingSQL}
	if i%family >= views {
		m.materialized, m.raw = "table", tableSQL[i%family-views]
	}
	m.compiled = m.raw
	refer := func(mark, id, jinja, relation string) {
		if strings.Contains(m.raw, mark) {
			m.raw, m.compiled, m.parents = strings.ReplaceAll(m.raw, mark, jinja), strings.ReplaceAll(m.compiled, mark, relation), append(m.parents, id)
		}
	}
	referToModel := func(mark string, n int) {
		refer(mark, "model.big."+name(n), "{{ ref('"+name(n)+"') }}", "analytics.marts."+name(n))
	}
	if m.materialized == "view" {
		m.source = fmt.Sprint("table_", i)
		refer("<source>", "source.big.raw."+m.source, "{{ source('raw', '"+m.source+"') }}", "lake.raw."+m.source)
	}
	for n := range family {
		referToModel(fmt.Sprintf("<%d>", n), i-i%family+n)
	}
	referToModel("<dimension>", i/family/2*family+4)
	m.raw = "{{ config(materialized='" + m.materialized + "') }}\n\n" + m.raw
	return m
}

// entries is the model's node and its two tests, with the fields that dbt writes and we do not read.
func (m generatedModel) entries() string {
	quote := func(value any) string { text, _ := json.Marshal(value); return string(text) }
	const config = `"enabled": true, "alias": null, "schema": null, "database": null, "tags": [], "meta": {}, "group": null, "persist_docs": {}, "post-hook": [], ` +
		`"pre-hook": [], "quoting": {}, "column_types": {}, "full_refresh": null, "unique_key": null, "on_schema_change": "ignore", "grants": {}, "packages": [], ` +
		`"docs": {"show": true, "node_color": null}, "contract": {"enforced": false, "alias_types": true}, "access": "protected"`
	common := func(id, kind, name string) string {
		return fmt.Sprintf(`%q: {"unique_id": %[1]q, "resource_type": %q, "name": %q, "alias": %[3]q, "package_name": "big", "database": "analytics", "schema": "marts", `+
			`"fqn": ["big", %[3]q], "checksum": {"name": "sha256", "checksum": "%064[4]d"}, "tags": [], "meta": {}, "created_at": 1709272800.123456, "language": "sql", `+
			`"refs": [], "sources": [], "metrics": [], "extra_ctes_injected": true, "extra_ctes": [], "compiled": true, `, id, kind, name, 0)
	}
	var columns []string
	for i := range attributes {
		columns = append(columns, fmt.Sprintf(`"attribute_%d": {"name": "attribute_%[1]d", "description": %q, "meta": {}, "data_type": null, "constraints": [], `+
			`"quote": null, "config": {"meta": {}, "tags": []}, "tags": [], "granularity": null, "doc_blocks": []}`, i, strings.Repeat("What this column holds, and how exactly it is worked out here. ", 5)[:297]))
	}
	id := "model.big." + m.name
	var text strings.Builder
	text.WriteString(common(id, "model", m.name) + fmt.Sprintf(`"original_file_path": "models/%s.sql", "relation_name": "analytics.marts.%[1]s", "config": {"materialized": %q, %s}, `+
		`"columns": {%s}, "raw_code": %s, "compiled_code": %s, "depends_on": {"macros": [], "nodes": %s}}`,
		m.name, m.materialized, config, strings.Join(columns, ", "), quote(m.raw), quote(m.compiled), quote(m.parents)))
	for _, test := range []string{"unique", "not_null"} {
		name := test + "_" + m.name + "_id"
		text.WriteString(", " + common("test.big."+name, "test", name) + fmt.Sprintf(`"column_name": "id", "attached_node": %q, "depends_on": {"macros": [], "nodes": [%[1]q]}, `+
			`"test_metadata": {"name": %q, "kwargs": {"column_name": "id"}, "namespace": null}, "config": {"materialized": "test", "severity": "ERROR", %s}, `+
			`"raw_code": "{{ test_%[2]s(**_dbt_generic_test_kwargs) }}", "compiled_code": "select id, count(*) from analytics.marts.%[4]s group by id"}`, id, test, config, m.name))
	}
	return text.String()
}
