//go:build cgo

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/project/identity"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
)

const duckDBProfile = "-- profiles.yml --\nshop: {target: dev, outputs: {dev: {type: duckdb, path: warehouse.duckdb}}}\n"

func execute(t testing.TB, project *projecttest.Project, statements ...string) {
	t.Helper()
	db, err := duckdb.Open(t.Context(), duckdb.Config{Path: "warehouse.duckdb"}, warehouse.Options{Dir: project.Dir, Writable: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, statement := range statements {
		if err := db.Exec(t.Context(), statement); err != nil {
			t.Fatalf("%v\n%s", err, statement)
		}
	}
}

// feeds is a project in which each model copies a source of the same name. Each source's first load is unusual.
type feeds struct {
	*projecttest.Project
	t *testing.T
	// today is an expression for the day that the data is dated from.
	today string
}

var firstLoads = map[string][]string{
	"corrected": {"update T set amount = 99 where event_id between 800 and 850"},
	"purged":    {"update T set amount = 99 where event_id between 800 and 850", "delete from T where event_id between 900 and 950"},
	"late":      {"insert into T select 5000 + range, 1, TODAY - 9 from range(25)"},
	"plain":     nil,
}

func newFeeds(t *testing.T, today string) feeds {
	t.Helper()
	sources, models := "-- sources --\n", ""
	for name := range firstLoads {
		sources += name + ": event_id bigint unique not_null, amount bigint, _loaded_at timestamp\n"
		models += fmt.Sprintf("-- models/stg_%s.sql --\n{{ config(materialized='ephemeral') }} select * from {{ source('raw', '%[1]s') }}\n"+
			"-- models/%[1]s.sql --\nselect event_id, amount, _loaded_at from {{ ref('stg_%[1]s') }}\n", name)
	}
	return feeds{projecttest.Write(t, duckDBProfile+sources+models), t, today}
}

// build loads the sources for the nth time and rebuilds the models. After the first load, each source but the corrected
// one gets a row on time.
func (f feeds) build(n int) {
	f.t.Helper()
	statements := []string{"create schema if not exists raw"}
	for name, first := range firstLoads {
		var load []string
		if n == 0 {
			load = append(load, "create table T as select range as event_id, range % 7 as amount, TODAY - 3 - to_hours(range) as _loaded_at from range(1000)")
		} else if n == 1 || name != "corrected" {
			load = append(load, fmt.Sprintf("insert into T values (%d, 1, TODAY - 3 + to_minutes(%d))", 2000+n, n))
		}
		if n == 1 {
			load = append(load, first...)
		}
		for _, statement := range append(load, "create or replace table "+name+" as from T") {
			statements = append(statements, strings.NewReplacer(" TODAY", " "+f.today, " T", " raw."+name).Replace(statement))
		}
	}
	execute(f.t, f.Project, statements...)
	noteBuild(f.Project, n, slices.Collect(maps.Keys(firstLoads))...)
}

func (f feeds) want(when string, builds int, flags ...string) {
	f.t.Helper()
	var report struct {
		Recommendations []struct {
			entry
			Lookback int `json:"lookback_days"`
			Recorded int `json:"recorded_builds"`
		}
	}
	if err := json.Unmarshal([]byte(succeed(f.t, f.Dir, append([]string{"scan", "--plain", "--ignore-roi", "--format=json"}, flags...)...)), &report); err != nil {
		f.t.Fatal(err)
	}
	got := map[string]string{}
	for _, r := range report.Recommendations {
		if got[r.Model] = fmt.Sprint(r.Status, " ", r.Lookback); r.Status == "do_not_recommend" {
			got[r.Model] = r.Blocking[0]
		}
		if r.Recorded != builds || r.Builds != builds {
			f.t.Errorf("%s, %s has %d builds, %d with fingerprints", when, r.Model, r.Builds, r.Recorded)
		}
	}
	want := map[string]string{"corrected": "changes_missed", "purged": "rows_vanish", "late": "actionable_review 10", "plain": "actionable_review 1"}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", when, diff)
	}
}

func TestWhatTheLedgerProvedStays(t *testing.T) {
	t.Parallel()
	f := newFeeds(t, "current_date")
	for n := range 34 {
		f.build(n)
		if succeed(t, f.Dir, "record", "--ignore-roi"); n == 4 || n == 33 {
			f.want(fmt.Sprint("after build ", n), n+1)
		}
	}
}

// The release that wrote format 1 made testdata/ledger/v1-feeds from builds 0 to 4.
func TestFormat1KeepsWhatItProved(t *testing.T) {
	t.Parallel()
	f := newFeeds(t, "date '2024-03-01'")
	if err := os.CopyFS(f.Path(ledger.Dir), os.DirFS("../../testdata/ledger/v1-feeds")); err != nil {
		t.Fatal(err)
	}
	f.want("as it was written", 5, "--offline")
	for n := range 5 {
		f.build(n)
	}
	if got := succeed(t, f.Dir, "record", "--ignore-roi", "--select", "plain"); !strings.Contains(got, "already in the ledger") {
		t.Errorf("got %s", got)
	}
	f.want("once migrated", 5, "--offline")
	for n, said := range []string{"plain: 1,005 rows, the first fingerprint", "plain: 1,006 rows, 99.9% unchanged"} {
		f.build(5 + n)
		if got := succeed(t, f.Dir, "record", "--ignore-roi"); !strings.Contains(got, said) {
			t.Errorf("got %s", got)
		}
		f.want("with later builds", 6+n, "--offline")
	}
}

func TestAVerdictOfFormat1StillCounts(t *testing.T) {
	t.Parallel()
	f := newFeeds(t, "current_date")
	w := openProject(t, f.Project)
	scan, err := app.Scan(t.Context(), w, app.Options{Plain: true, Offline: true, IgnoreROI: true})
	if err != nil {
		t.Fatal(err)
	}
	plain := scan.Recommendations[slices.IndexFunc(scan.Recommendations, func(r *assess.Recommendation) bool { return r.Node.Name == "plain" })]
	// The second is the model's definition in testdata/ledger/v1-feeds.
	for i, definition := range []string{"of other SQL", "806b6a411fe84bfa491c68eee12998da"} {
		verdict := ledger.Verdict{
			UniqueID: plain.Node.UniqueID, PatchHash: identity.PatchHash(*plain.Patch), Definition: definition, Outcome: ledger.Diverged, Mode: ledger.Replay, At: firstBuild,
		}
		if err := w.Ledger.AddVerdict(verdict); err != nil {
			t.Fatal(err)
		}
		if got := succeed(t, f.Dir, "scan", "--plain", "--ignore-roi", "--offline", "--format=json"); strings.Contains(got, "verify_diverged") != (i == 1) {
			t.Errorf("with a verdict %s, got %s", definition, got)
		}
	}
}

func TestOnlyTheTimesThatAPlanFollowsAreStored(t *testing.T) {
	t.Parallel()
	models := map[string]struct{ columns, want string }{
		"patients":  {"birth_date, diagnosis_date, updated_at", "updated_at"},
		"admitted":  {"birth_date, diagnosis_date, created_at, updated_at", "updated_at created_at"},
		"diagnosed": {"birth_date, diagnosis_date", "diagnosis_date"},
		"renamed":   {"birth_date as since, diagnosis_date", "diagnosis_date"},
		"born":      {"birth_date", ""},
	}
	archive := []byte(duckDBProfile + "-- sources --\npeople: ?\n")
	statements := []string{"create schema raw", `create table raw.people as select range as person_id, date '1950-01-01' + range::int * 31 as birth_date,
		current_date - range::int as diagnosis_date, current_date - to_days(range::int) as created_at, current_date - to_hours(range * 9) as updated_at from range(1, 501)`}
	for name, model := range models {
		archive = fmt.Appendf(archive, "-- models/%s.sql --\nselect person_id, %s from {{ source('raw', 'people') }}\n", name, model.columns)
		statements = append(statements, fmt.Sprintf("create table %s as select person_id, %s from raw.people", name, model.columns))
	}
	project := projecttest.Write(t, string(archive))
	execute(t, project, statements...)
	noteBuild(project, 0, slices.Collect(maps.Keys(models))...)
	succeed(t, project.Dir, "record", "--ignore-roi")

	hashes := map[uint64]bool{}
	for name, model := range models {
		snapshot := lastSnapshot(t, project, name)
		var times []string
		for _, column := range snapshot.Times {
			times = append(times, column.Name)
		}
		if got := strings.Join(times, " "); got != model.want || strings.Contains(fmt.Sprint(snapshot.Samples[0].Times), "birth") {
			t.Errorf("%s stores %q, and %q beside each key", name, got, snapshot.Samples[0].Times)
		}
		for _, unit := range snapshot.Samples[0].Units {
			hashes[unit.Hash] = true
		}
	}
	if len(hashes) != 500*len(models) {
		t.Errorf("the same 500 keys have only %d hashes in %d models", len(hashes), len(models))
	}
}

func lastSnapshot(t *testing.T, project *projecttest.Project, name string) *fingerprint.Snapshot {
	t.Helper()
	w := openProject(t, project)
	node := w.Manifest.Node("model.shop." + name)
	model := w.Ledger.Read(node.UniqueID)
	snapshot := model.LastSnapshot(model.Evidence(w.Relation(node), identity.NewHasher(w).Definition(node)))
	if snapshot == nil {
		t.Fatalf("%s has no snapshot", name)
	}
	return snapshot
}

func openProject(t testing.TB, project *projecttest.Project) *project.Project {
	t.Helper()
	var options app.Options
	options.ProjectDir, options.Getenv = project.Dir, func(string) (string, bool) { return "", false }
	w, err := app.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	return w
}
