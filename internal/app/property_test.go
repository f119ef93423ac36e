//go:build cgo

package app_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/scoring"
	"github.com/incrementalize/incrementalize/telemetry"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the property tests")
	queries = flag.Int("queries", 300, "how many random models the property tests compose")
)

const randomSources = `-- sources --
events: id bigint, user_id bigint, kind bigint, amount bigint, event_time timestamp, loaded_at timestamp
orders: id bigint, user_id bigint, kind bigint, amount bigint, event_time timestamp, updated_at timestamp
hits: user_id bigint, kind bigint, amount bigint, event_time timestamp
users: user_id bigint unique, region bigint
`

// buildDays are the days on which the models are built: daily, twice, with no new data, and after an outage.
var buildDays = []float64{26, 27, 27.4, 27.4, 33, 34, 48}

func TestIncrementalEqualsFullWheneverItsAssumptionsHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var trials []*trial
	for _, r := range w.scan.Recommendations {
		if r.Status != scoring.DoNotRecommend && assumptionsHold(r) {
			trials = append(trials, &trial{Recommendation: r})
		}
	}
	w.run(trials)
	checked := map[string]int{}
	for _, trial := range trials {
		if trial.difference != "" && !trial.void {
			t.Errorf("%s (-seed %d): %s\n%s%s", trial.Node.Name, *seed, trial.difference, trial.Patch.Files[0].After, w.parentsOf(trial.Node.Name))
		} else if !trial.void {
			checked[fmt.Sprint(trial.Plan.Strategy, " filter ", trial.Rewrite.Filter.Kind)]++
		}
	}
	t.Logf("of %d models, these stayed equal: %v", *queries, checked)
	// Merges and replacements by time, changed buckets and changed groups, at the least.
	if len(checked) < 4 {
		t.Errorf("too few kinds of patch were put to the test: %v", checked)
	}
}

// The test above must be able to fail. A refuted plan still has its template, so switching a rule off means running the
// templates that only that rule forbids.
func TestSwitchingARuleOffGivesWrongRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const enough = 6
	trials := map[rules.Code][]*trial{}
	for _, r := range w.scan.Recommendations {
		if len(r.Blocking) == 1 && r.Status == scoring.DoNotRecommend && r.Patch != nil && assumptionsHold(r) {
			if code := rules.Code(r.Blocking[0]); len(trials[code]) < enough {
				trials[code] = append(trials[code], &trial{Recommendation: r})
			}
		}
	}
	codes := []rules.Code{rules.WindowCrossesSlice, rules.RowLimit, rules.DependsOnTotal, rules.AntiJoin}
	var all []*trial
	for _, code := range codes {
		all = append(all, trials[code]...)
	}
	w.run(all)
	for _, code := range codes {
		if !slices.ContainsFunc(trials[code], func(trial *trial) bool { return trial.difference != "" && !trial.void }) {
			t.Errorf("with %s switched off, none of %d models went wrong", code, len(trials[code]))
		}
	}
}

// assumptionsHold reads a plan's stated assumptions against the world: users never changes, events arrive up to ten days
// late and hits up to two, and an order's kind and amount change at any age. Keys are checked on the data.
func assumptionsHold(r *app.Recommendation) bool {
	for _, assumption := range r.Assumptions {
		says := func(text string) bool { return strings.Contains(assumption, text) }
		switch {
		case says("each arrives with a later") && (says("orders") || says("hits") || says("event_time")),
			says("arrive, and stop changing") && (says("orders") && !says("updated_at") || says("events") && !says("loaded_at") || says("event_time") && says(" or ")),
			says("what a row takes from") && !says("takes from users does") && !says("takes from users stops"):
			return false
		}
	}
	readsOrders := slices.ContainsFunc(r.Origins, func(o shape.Origin) bool { return o.Source.Name == "orders" })
	return !slices.ContainsFunc(r.Findings, func(f rules.Finding) bool {
		return f.Code == rules.BucketCanEmpty || readsOrders && (f.Code == rules.MutableFilter || f.Code == rules.GroupCanEmpty || f.Code == rules.KeyMayChange)
	})
}

// trial is one patch being run. It is void when the data breaks one of its assumptions.
type trial struct {
	*app.Recommendation
	difference string
	void       bool
}

// world is a project of random models, and a warehouse whose sources have a random history.
type world struct {
	t       *testing.T
	db      telemetry.Source
	project *projecttest.Project
	files   map[string]string
	views   []string
	scan    *app.Scan
}

func newWorld(t *testing.T) *world {
	t.Helper()
	random := rand.New(rand.NewPCG(*seed, 0))
	w := &world{t: t, files: map[string]string{}}
	for i := range *queries {
		g := &generator{Rand: random, name: fmt.Sprint("model_", i), files: w.files}
		g.model()
		w.views = append(w.views, g.views...)
	}
	var archive strings.Builder
	archive.WriteString(randomSources)
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		archive.WriteString("-- models/" + name + ".sql --\n" + w.files[name])
	}
	w.project = projecttest.Write(t, archive.String())
	w.scan = scan(t, w.project, app.Options{Plain: true, Offline: true, IgnoreROI: true})

	var err error
	config := duckdb.Config{Path: "warehouse.duckdb", Settings: map[string]string{"threads": "1"}}
	if w.db, err = duckdb.Open(t.Context(), config, warehouse.Options{Dir: w.project.Dir, Writable: true}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.db.Close() })
	w.exec("create schema raw")
	w.exec("create table raw.users as select range as user_id, range % 4 as region from range(36)")
	w.exec("create table raw.versions as select * from (values " + history(random) + ") as v (source, id, user_id, kind, amount, event_time, written, replaced)")
	return w
}

func dayTime(day float64) string {
	return time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(day * 24 * float64(time.Hour))).Format("timestamp '2006-01-02 15:04:05'")
}

// history lists every version of every row, with the times between which it is current.
func history(random *rand.Rand) string {
	const rows, days, never = 300, 48.0, 1000.0
	var versions []string
	for id := range rows {
		for _, source := range []string{"events", "orders", "hits"} {
			born, user := days*(float64(id)+random.Float64())/rows, random.IntN(40)
			written := born
			if random.IntN(4) == 0 {
				written += random.Float64() * map[string]float64{"events": 10, "hits": 2}[source]
			}
			for written < never {
				replaced := never
				if source == "orders" && random.IntN(3) == 0 {
					replaced = written + random.Float64()*30
				}
				versions = append(versions, fmt.Sprintf("('%s', %d::bigint, %d::bigint, %d::bigint, %d::bigint, %s, %s, %s)",
					source, id, user, random.IntN(3), random.IntN(10), dayTime(born), dayTime(written), dayTime(replaced)))
				written = replaced
			}
		}
	}
	return strings.Join(versions, ",\n")
}

func (w *world) exec(sql string) {
	w.t.Helper()
	if err := w.db.Exec(w.t.Context(), sql); err != nil {
		w.t.Fatalf("%v\n%s", err, sql)
	}
}

func (w *world) column(sql string) []string {
	w.t.Helper()
	result, err := w.db.Query(w.t.Context(), sql)
	if err != nil {
		w.t.Fatalf("%v\n%s", err, sql)
	}
	values := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		values[i] = row[0].Text
	}
	return values
}

func (w *world) run(trials []*trial) {
	for build, day := range buildDays {
		for source, columns := range map[string]string{
			"events": "id, user_id, kind, amount, event_time, written as loaded_at",
			"orders": "id, user_id, kind, amount, event_time, written as updated_at",
			"hits":   "user_id, kind, amount, event_time",
		} {
			w.exec(fmt.Sprintf("create or replace table raw.%s as select %s from raw.versions where source = '%[1]s' and written <= %[3]s and %[3]s < replaced", source, columns, dayTime(day)))
		}
		if build == 0 {
			for _, view := range w.views {
				w.exec("create view " + view + " as " + w.project.Compile(view, w.files[view], nil).SQL)
			}
		}
		for _, trial := range trials {
			if build == 0 {
				w.exec("create table " + trial.Node.Name + " as " + w.project.Compile(trial.Node.Name, trial.Patch.Files[0].After, nil).SQL)
			} else if !trial.void {
				w.build(trial, build)
			}
		}
	}
}

// build runs a patched model as dbt would. For a key that holds, a merge is a delete and an insert.
func (w *world) build(trial *trial, build int) {
	name := trial.Node.Name
	full := "(\n" + trial.Node.CompiledCode + "\n)"
	compiled := w.project.Compile(name, trial.Patch.Files[0].After, w.column)
	key := strings.Join(compiled.UniqueKey, ", ")
	broken := "bool_or(" + strings.Join(compiled.UniqueKey, " is null or ") + " is null)"
	if trial.Plan.Match == scoring.MatchKey && trial.KeyProof != scoring.KeyDeclared {
		broken += " or count(*) > count(distinct (" + key + "))"
	}
	if key != "" && w.column("select " + broken + " from " + full)[0] == "true" {
		trial.void = true
		return
	}
	w.exec("create or replace table slice as " + compiled.SQL)
	if key != "" {
		w.exec(fmt.Sprintf("delete from %s where (%s) in (select %[2]s from slice)", name, key))
	}
	w.exec("insert into " + name + " from slice")
	counts := w.column(fmt.Sprintf("with rebuilt as materialized %s select (select count(*) from (from rebuilt except all from %s)) || ' missing, ' || "+
		"(select count(*) from (from %[2]s except all from rebuilt)) || ' extra'", full, name))[0]
	if counts != "0 missing, 0 extra" && trial.difference == "" {
		trial.difference = fmt.Sprintf("after build %d, %s", build, counts)
	}
}

func (w *world) parentsOf(model string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		if strings.HasPrefix(name, model+"_") {
			text.WriteString("-- " + name + "\n" + w.files[name])
		}
	}
	return text.String()
}
