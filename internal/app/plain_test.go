package app_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/scoring"
)

const loans = `-- sources --
loans: loan_id bigint unique not_null, days bigint, lent_on date not_null, updated_at timestamp not_null
scans: scan_id bigint unique not_null, created_at timestamp not_null
-- models/all_loans.sql --
select * from {{ source('raw', 'loans') }}
`

var offlinePlain = app.Options{Plain: true, Offline: true, IgnoreROI: true}

func named(t *testing.T, result *assess.Scan, name string) *assess.Recommendation {
	t.Helper()
	i := slices.IndexFunc(result.Recommendations, func(r *assess.Recommendation) bool { return r.Node.Name == name })
	if i < 0 {
		t.Fatalf("no model %s", name)
	}
	return result.Recommendations[i]
}

func standing(r *assess.Recommendation) string { return fmt.Sprint(r.Status, " ", r.Blocking) }

// editNode changes a model's entry in the manifest.
func editNode(t *testing.T, project *projecttest.Project, name string, edit func(node map[string]any)) {
	t.Helper()
	var document map[string]map[string]any
	if err := json.Unmarshal([]byte(project.ReadFile("target/manifest.json")), &document); err != nil {
		t.Fatal(err)
	}
	edit(document["nodes"]["model.shop."+name].(map[string]any))
	text, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	project.WriteFile("target/manifest.json", string(text))
}

func TestHistoryOfASourceOpensOrClosesARisk(t *testing.T) {
	t.Parallel()
	const copyIn, closed, open = "copy into warehouse.raw.scans from @stage", "actionable_review []", "investigate [rows_may_change rows_may_leave]"
	for _, c := range []struct{ statement, want string }{
		{"select 1", closed},
		{"create table if not exists warehouse.raw.scans (scan_id bigint)", closed},
		{"delete from warehouse.raw.scans where scan_id = 4", open},
		{"truncate table warehouse.raw.scans", open},
		{"create or replace table warehouse.raw.scans (scan_id bigint)", open},
		{"create or replace table warehouse.raw.scans as select 1", open},
		{"create or replace table warehouse.raw.scans clone warehouse.raw.fresh", open},
		{"alter table warehouse.raw.fresh swap with warehouse.raw.scans", open},
	} {
		project := projecttest.Write(t, loans+"-- adapter --\nsnowflake\n-- models/all_scans.sql --\nselect * from {{ source('raw', 'scans') }}\n")
		var history strings.Builder
		history.WriteString("query_id,query_text,execution_status,start_time,execution_time\n")
		for month := 1; month <= 2; month++ {
			for day := 10; day <= 25; day += 5 {
				fmt.Fprintf(&history, "a%d%d,%s,SUCCESS,2024-0%[1]d-%[2]d 01:00:00,10\nb%[1]d%[2]d,%[4]s,SUCCESS,2024-0%[1]d-%[2]d 01:01:00,10\n", month, day, c.statement, copyIn)
			}
		}
		project.WriteFile("history.csv", history.String())
		options := offlinePlain
		options.History = []string{"history.csv"}
		if got := standing(named(t, scan(t, project, options), "all_scans")); got != c.want {
			t.Errorf("%s: got %s, want %s", c.statement, got, c.want)
		}
	}
}

func TestAnotherProjectsModelIsASource(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, loans+"-- models/hub.sql --\n{{ config(materialized='view') }}\n-- models/from_hub.sql --\nselect loan_id, updated_at from {{ ref('hub') }}\n")
	editNode(t, project, "hub", func(node map[string]any) {
		node["package_name"], node["original_file_path"], node["raw_code"], node["compiled_code"], node["relation_name"] = "elsewhere", "", "", "", ""
	})
	r := named(t, scan(t, project, offlinePlain), "from_hub")
	if got, want := standing(r), "investigate [watermark_type_unknown key_pending_exact_validation]"; got != want || !r.Work.ReachesScan {
		t.Errorf("got %s and %+v, want %s, which a connection closes", got, r.Work, want)
	}
}

func TestABranchInAMacroIsSeen(t *testing.T) {
	t.Parallel()
	for condition, want := range map[string]string{
		"is_incremental()":      "do_not_recommend [cannot_edit]",
		"target.name == 'prod'": "investigate [sql_varies]",
		"false":                 "actionable_review []",
	} {
		// The fixture cannot call a macro, so a comment stands for a call that rendered nothing.
		project := projecttest.Write(t, loans+"-- models/m.sql --\nselect * from {{ source('raw', 'loans') }} {# recent() #}\n")
		editNode(t, project, "m", func(node map[string]any) {
			node["depends_on"].(map[string]any)["macros"] = []string{"macro.shop.recent"}
		})
		macro := fmt.Sprintf(`"macros":{"macro.shop.recent":{"unique_id":"macro.shop.recent","name":"recent","package_name":"shop","macro_sql":%q}}`,
			"{% macro recent() %}{% if "+condition+" %}where days < 60{% endif %}{% endmacro %}")
		project.WriteFile("target/manifest.json", strings.Replace(project.ReadFile("target/manifest.json"), `"macros":{}`, macro, 1))
		if got := standing(named(t, scan(t, project, offlinePlain), "m")); got != want {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

func TestSQLCompiledWithEmptyIsNotJudged(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, loans+"-- models/cut.sql --\nselect * from (select * from {{ source('raw', 'loans') }} where false limit 0) as t\n")
	project.WriteFile("target/run_results.json", `{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
		"invocation_id": "first"}, "results": [], "args": {"which": "build", "empty": true}}`)
	if got := verdict(named(t, scan(t, project, offlinePlain), "cut")); !strings.Contains(got, "stale_manifest: dbt last compiled it with --empty") || strings.Contains(got, "row_limit") {
		t.Errorf("got %s", got)
	}
}

func TestSQLThatIsTooDeepIsAnOpenRisk(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, loans+"-- models/deep.sql --\nselect loan_id, updated_at, days"+strings.Repeat(" + 1", 2010)+" as n from {{ source('raw', 'loans') }}\n")
	if got, want := standing(named(t, scan(t, project, offlinePlain), "deep")), "do_not_recommend [not_planned sql_not_understood]"; got != want {
		t.Errorf("with no columns known, got %s, want %s", got, want)
	}
	editNode(t, project, "deep", func(node map[string]any) {
		node["columns"] = map[string]any{"loan_id": map[string]string{"name": "loan_id"}, "updated_at": map[string]string{"name": "updated_at", "data_type": "timestamp"}}
	})
	if got := standing(named(t, scan(t, project, offlinePlain), "deep")); !strings.HasPrefix(got, "investigate [sql_not_understood") {
		t.Errorf("with its columns described, got %s", got)
	}
}

func TestDeleteInsertTakesAKeyThatRepeats(t *testing.T) {
	t.Parallel()
	options := offlinePlain
	options.Overrides = plain.Overrides{Strategy: scoring.DeleteInsert, Key: []string{"lent_on"}, Watermark: "lent_on"}
	r := named(t, scan(t, projecttest.Write(t, loans), options), "all_loans")
	if r.Plan != (scoring.Plan{Strategy: scoring.DeleteInsert, Match: scoring.MatchTime}) || !slices.Equal(r.Match, []string{"lent_on"}) || !r.HasPatch() {
		t.Errorf("got %s", verdict(r))
	}
}

func TestPlainPatchesParseUnderSqlfluff(t *testing.T) {
	t.Parallel()
	sqlfluff, err := exec.LookPath("sqlfluff")
	if err != nil {
		t.Skip("sqlfluff is not installed")
	}
	project := projecttest.Write(t, loans+`-- models/by_day.sql --
select lent_on, count(*) as n from {{ source('raw', 'loans') }} group by 1
-- models/running.sql --
select lent_on, sum(days) over (order by lent_on) as n from {{ source('raw', 'loans') }}
-- models/by_length.sql --
select days, max(updated_at) as updated_at from {{ source('raw', 'loans') }} group by 1
`)
	editNode(t, project, "all_loans", func(node map[string]any) {
		node["config"].(map[string]any)["contract"] = map[string]bool{"enforced": true}
	})
	for _, r := range scan(t, project, offlinePlain).Recommendations {
		project.WriteFile(r.Node.Path, r.Patch.Files[0].After)
	}
	if !strings.Contains(project.ReadFile("models/all_loans.sql"), "stored_columns") {
		t.Error("the patch under a contract does not look for new columns")
	}
	if out, err := exec.CommandContext(t.Context(), sqlfluff, "parse", "--dialect", "postgres", "--templater", "jinja", project.Path("models")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out[max(0, len(out)-3000):])
	}
}
