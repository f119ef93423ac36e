//go:build cgo

package main

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

// survivorData has 40 keys, each quoted daily through January and February. Deliveries lie centuries ahead.
const survivorData = `create schema raw;
	create table raw.quotes as
		select 'curve ' || k % 4 as curve, (k // 4)::int as slot, (k + d)::int as price, (100 + d)::int as version,
			case when (k + d) % 7 = 0 then 'withdrawn' else 'firm' end as status,
			date '2400-01-01' + (k // 4)::int as delivery_start,
			timestamp '2024-01-01' - to_days((k % 9)::int) + to_days(d::int) as quoted_at,
			timestamp '2024-01-01 06:00' + to_days(d::int) as _loaded_at
		from range(40) as keys(k), range(60) as days(d)
		where k < 30 or d < 20;
	create table raw.ticks as from raw.quotes;
	create table raw.readings as
		select i as reading_id, nullif(i % 10, 0) as sensor, i % 3 as site, timestamp '2024-01-01' + to_seconds(i * 30) as _loaded_at
		from range(120000) as rows(i)`

// survivorLoads are rows of curve, slot, price, version, status and arrival. Slots 8 and 9 were last quoted in January.
var survivorLoads = []string{
	// Late duplicates and old versions that must lose, or win only where the first version does.
	`('curve 0', 0, 1, 50, 'firm', '2024-03-01 06:00'), ('curve 1', 9, 2, 51, 'firm', '2024-03-01 06:00'), ('curve 1', 0, 60, 159, 'firm', '2024-03-01 06:00'),
	 ('curve 2', 9, 3, 500, 'firm', '2024-03-01 06:00'), ('curve 3', 9, 4, 500, 'withdrawn', '2024-03-01 06:00'), ('new', 1, 5, 1, 'firm', '2024-03-01 06:00')`,
	// After an outage, with a row stamped just before the last cutoff and a winner that is withdrawn.
	`('curve 2', 9, 6, 499, 'firm', '2024-04-20 06:00'), ('new', 1, 7, 2, 'withdrawn', '2024-04-10 06:00'), ('curve 0', 1, 8, 600, 'firm', '2024-02-29 23:00'),
	 ('curve 0', 2, -1, 700, 'firm', '2024-04-20 06:00'), ('NEW', 1, 9, 0, 'firm', '2024-04-20 06:00')`,
	// A withdrawn winner keeps out a worse row that is firm, and a row with no arrival time still counts.
	`('new', 1, 10, -1, 'firm', '2024-04-25 06:00'), ('curve 3', 9, 11, 501, 'firm', '2024-04-25 06:00'), ('curve 0', 8, 12, 800, 'firm', null)`,
}

func survivorLoad(p *dbttest.Project, rows string) {
	values := `select curve, slot, price, version, status, date '2400-01-01' + slot, timestamp '2024-01-01', arrival::timestamp
		from (values ` + rows + `) as load(curve, slot, price, version, status, arrival)`
	p.Exec("insert into raw.quotes " + values + "; insert into raw.ticks " + values + " where arrival is not null")
}

// TestSurvivorsEqualTheOriginal has dbt build both topologies of each shape, load after load.
func TestSurvivorsEqualTheOriginal(t *testing.T) {
	t.Parallel()
	dbttest.Require(t)
	files := dbttest.ReadTxtar(t, "../../testdata/survivors/loads.txtar")
	for name, text := range maps.Clone(files) {
		if path.Dir(name) == "models/simple" {
			files["models/split/split_"+path.Base(name)] = text
		}
	}
	p := dbttest.NewProject(t, files)
	p.Exec(survivorData)
	p.Dbt("run")
	survivorCheckPlans(t, p)
	survivorCheckRefusals(t, p)

	originals := survivorOriginals(p)
	for folder, strategy := range map[string]string{"simple": "survivors", "split": "survivors-split"} {
		succeed(t, p.Dir, "patch", "--ignore-roi", "--select", "path:models/"+folder, "--strategy", strategy,
			"--accept", "clock_in_view", "--accept", "ranking_ties", "--accept", "group_may_be_null", "--out", p.Path("target/"+folder))
	}
	patches, _ := filepath.Glob(p.Path("target/s*/*.patch"))
	if len(patches) != len(originals) {
		t.Fatalf("%d actionable patches for %d models: %v", len(patches), len(originals), patches)
	}
	p.Git(append([]string{"apply"}, patches...)...)

	build := func(step string, flags ...string) {
		t.Helper()
		p.Dbt(append([]string{"build", "--exclude", "path:models/refused"}, flags...)...)
		for _, model := range slices.Sorted(maps.Keys(originals)) {
			if missing, extra := p.Difference(originals[model], model); missing+extra > 0 {
				t.Errorf("%s: %s has %d rows missing and %d extra", step, model, missing, extra)
			}
		}
	}
	build("promoted")
	for i, rows := range survivorLoads {
		survivorLoad(p, rows)
		build(fmt.Sprint("load ", i+1))
	}
	both := p.Rows("select count(*) from split_qualified_dedup_hist join split_qualified_dedup_live using (curve, slot)")[0][0]
	if both == "0" {
		t.Error("no key is on both sides of the seam")
	}
	succeed(t, p.Dir, "audit") // an error in any added model would exit 1
	survivorCheckFrozen(t, p)
}

// survivorOriginals returns each model's compiled SQL, with its table's columns in order.
func survivorOriginals(p *dbttest.Project) map[string]string {
	originals := map[string]string{}
	for _, node := range gjson.Get(p.Read("target/manifest.json"), "nodes").Map() {
		if name := node.Get("name").String(); strings.HasPrefix(node.Get("original_file_path").String(), "models/s") && name != "stg_quotes" && node.Get("resource_type").String() == "model" {
			columns := p.Rows("select string_agg(column_name, ', ' order by ordinal_position) from information_schema.columns where table_name = '" + name + "'")
			originals[name] = "(select " + columns[0][0] + " from (\n" + node.Get("compiled_code").String() + "\n))"
		}
	}
	return originals
}

func survivorCheckPlans(t *testing.T, p *dbttest.Project) {
	models := survivorScan(t, p.Dir)
	const fields = "survivor_plan.[key,winner_order,seam_column,ties,survivor_share,read_amplification,survivor_share_basis,design,initial_cost.basis,steady_state_cost.basis]"
	for model, want := range map[string]string{
		"qualified": `[["curve","slot"],"version desc nulls last","_loaded_at",0,0.02,50,"measured","simple","measured","estimated"]`,
		"sparse":    `[["reading_id"],"_loaded_at desc","_loaded_at",0,1,1,"measured","none","measured","estimated"]`,
		"tied":      `[["curve"],"status","_loaded_at",8,0.002,500,"measured","simple","measured","estimated"]`,
	} {
		if got := models[model].Get(fields + "|@ugly").Raw; got != want {
			t.Errorf("the plan for %s is\n%s, want\n%s", model, got, want)
		}
	}
	if strategy := models["sparse"].Get("proposed_strategy").String(); strategy != "merge" {
		t.Errorf("the sparse table's strategy is %q, want the ordinary merge", strategy)
	}
	costly := survivorScan(t, p.Dir, "--select", "qualified", "--vars", "{incremental_survivor_split_rows: 1000}")["qualified"]
	if got := costly.Get("survivor_plan.[design,seam_date]|@ugly").Raw; got != `["split","2024-02-26"]` {
		t.Errorf("a costly table's design is %s", got)
	}
}

func survivorCheckRefusals(t *testing.T, p *dbttest.Project) {
	for _, c := range []struct{ flags, code, detail string }{
		{"sparse --strategy survivors", "duplicate_sparse", "120,000 of 120,000 rows survive"},
		{"qualified --strategy survivors-split --watermark delivery_start", "seam_in_future", "up to 2400-01-10"},
		{"qualified --strategy survivors-split --watermark quoted_at", "seam_not_arrival", "8.2 days behind the arrival time _loaded_at"},
		{"qualified --strategy survivors --lookback 90d", "nothing_to_save", "within the lookback"},
		{"null_key --strategy survivors", "null_survivor_key", "the key sensor is NULL"},
		{"unit_tested --strategy survivors", "unit_tests_need_inputs", "keeps_the_latest"},
		{"loses_nulls --strategy survivors", "winners_dropped", "sensor is NULL in 12,000"},
	} {
		flags := strings.Fields(c.flags)
		r := survivorScan(t, p.Dir, append([]string{"--select"}, flags...)...)[flags[0]]
		detail := r.Get(`findings.#(code=="` + c.code + `").detail`).String()
		if r.Get("recommendation_status").String() != "do_not_recommend" || !strings.Contains(detail, c.detail) {
			t.Errorf("%s was not refused for %s (%s):\n%s", c.flags, c.code, c.detail, r.Get("findings").Raw)
		}
	}
}

// survivorCheckFrozen breaks each property of a split, which the generated tests must notice, and then mends one.
func survivorCheckFrozen(t *testing.T, p *dbttest.Project) {
	p.Exec(`insert into raw.quotes values ('behind the seam', 0, 1, 1, 'firm', '2400-01-01', '2024-01-01', '2024-01-15');
		update split_by_macro_dedup_hist set _loaded_at = '2024-03-01' where slot = 0`)
	p.Write("models/split/split_by_macro.sql", "{{ config(materialized='view') }}\n"+
		"select curve, slot from {{ ref('split_by_macro_dedup_hist') }} union all select curve, slot from {{ ref('split_by_macro_dedup_live') }}")
	p.Dbt("run", "--full-refresh", "--select", "+split_qualified", "+split_by_macro", "+split_contracted", "--vars", "{rebuild_split_contracted_dedup_hist: true}")
	for history, want := range map[string]string{"split_qualified_dedup_hist": "0", "split_contracted_dedup_hist": "1"} {
		if got := p.Rows("select count(*) from " + history + " where curve = 'behind the seam'")[0][0]; got != want {
			t.Errorf("after --full-refresh %s has %s rows from behind the seam, want %s", history, got, want)
		}
	}
	out, _ := p.TryDbt("test", "--select", "path:checks")
	for _, want := range []string{
		"FAIL 1 split_qualified_dedup_covers_input", "FAIL 4 split_by_macro_dedup_covers_input", "Failure in test split_by_macro_dedup_has_one_winner",
		"PASS split_contracted_dedup_covers_input", "PASS split_qualified_dedup_has_one_winner",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("dbt test did not print %q:\n%s", want, out)
		}
	}
}
