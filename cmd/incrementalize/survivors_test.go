package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

var survivorUpdate = flag.Bool("update-survivors", false, "rewrite the patches in testdata/survivors")

func survivorScan(t *testing.T, dir string, flags ...string) map[string]gjson.Result {
	t.Helper()
	models := map[string]gjson.Result{}
	out := succeed(t, dir, append([]string{"scan", "--plain", "--format", "json", "--ignore-roi"}, flags...)...)
	for _, r := range gjson.Get(out, "recommendations").Array() {
		models[r.Get("model").String()] = r
	}
	return models
}

// TestSurvivorPatches compares the patch for the model x of each archive with its file "want". The archive's first line
// holds the flags.
func TestSurvivorPatches(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../testdata/survivors/patches/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := projecttest.Write(t, string(txtar.Format(archive)))
			flags, _, _ := strings.Cut(string(archive.Comment), "\n")
			out := succeed(t, p.Dir, append([]string{"patch", "--offline", "--ignore-roi", "--select", "x"}, strings.Fields(flags)...)...)
			got, err := os.ReadFile(p.Path("target/incrementalize/investigate/x.patch"))
			got = regexp.MustCompile(` Checksum \w+\.`).ReplaceAll(got, nil)
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			want := &archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "want" })]
			if *survivorUpdate {
				want.Data = got
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(want.Data), string(got)); diff != "" {
				t.Errorf("the patch differs (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSurvivorsRefreshAsOftenAsTheModelWasBuilt(t *testing.T) {
	t.Parallel()
	p := projecttest.Write(t, `-- adapter --
snowflake
-- sources --
events: id number, _loaded_at timestamp_ntz
-- models/x.sql --
select * from {{ source('raw', 'events') }} qualify row_number() over (partition by id order by _loaded_at desc) = 1
`)
	history := []byte("QUERY_ID,QUERY_TEXT,QUERY_TYPE,WAREHOUSE_SIZE,EXECUTION_STATUS,START_TIME,END_TIME,EXECUTION_TIME,ROWS_INSERTED\n")
	for build := range 80 {
		start := time.Date(2024, 2, 10, 6*build, 0, 0, 0, time.UTC)
		history = fmt.Appendf(history, "q%d,create or replace table warehouse.main.x as select 1,CREATE_TABLE_AS_SELECT,Small,SUCCESS,%s,%s,3600000,1000\n",
			build, start.Format(time.RFC3339), start.Add(time.Hour).Format(time.RFC3339))
	}
	p.WriteFile("history.csv", string(history))

	// An hour is too long for one initialisation.
	plan := survivorScan(t, p.Dir, fromHistory...)["x"].Get("survivor_plan.[design,strategy,incremental_refresh,survivor_share,initial_cost.seconds,initial_cost.basis]|@ugly")
	if want := `["split","survivors-split",true,null,3600,"estimated"]`; plan.Raw != want {
		t.Errorf("the plan is %s, want %s", plan.Raw, want)
	}
	explained := succeed(t, p.Dir, append([]string{"explain", "x", "--strategy", "survivors"}, fromHistory...)...)
	for _, want := range []string{"target_lag='6 hours'", "Promote:", "Roll back:", "winner rule needs a rebuild"} {
		if !strings.Contains(explained, want) {
			t.Errorf("explain does not say %q:\n%s", want, explained)
		}
	}
}

func TestSurvivorsHeedDeletesOnTheSource(t *testing.T) {
	t.Parallel()
	p := projecttest.Write(t, `-- adapter --
postgres
-- sources --
events: id bigint, _loaded_at timestamp
-- models/x.sql --
select distinct on (id) * from {{ source('raw', 'events') }} order by id, _loaded_at desc
`)
	for statement, want := range map[string]bool{"insert into warehouse.raw.events select 1": false, "delete from warehouse.raw.events": true} {
		p.WriteFile("history.csv", "QUERY_ID,QUERY_TEXT,START_TIME,END_TIME\nq1,"+statement+",2024-02-28T00:00:00Z,2024-02-28T00:01:00Z\n")
		findings := survivorScan(t, p.Dir, append([]string{"--select", "x", "--strategy", "survivors"}, fromHistory...)...)["x"].Get("findings")
		if got := findings.Get(`#(code=="input_may_change")`).Exists(); got != want {
			t.Errorf("after `%s`, the findings are %s", statement, findings.Raw)
		}
	}
}
