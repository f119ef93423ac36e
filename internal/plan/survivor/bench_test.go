//go:build cgo

package survivor_test

import (
	"database/sql"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/scoring"
)

// Each input has 50,000 keys with 100 versions each, and ends a week after the seam. They differ in how many keys a
// day's rows touch.
var arrivals = []struct{ name, hoursAgo string }{
	{"few keys a day", "k * 8760 // 50000 + v"},
	{"every key daily", "v * 24"},
}

func quotes(hoursAgo string) string {
	return `create schema if not exists raw;
		create or replace table raw.events as
		select k as id, -v as v, 'curve ' || k % 100 as curve, (k * v) % 997 as price, timestamp '2024-02-08 06:00' - to_hours(` + hoursAgo + `) as _loaded_at
		from range(100) as versions(v), range(50000) as keys(k) order by _loaded_at`
}

// lab runs a patch's models on DuckDB as dbt would.
type lab struct {
	*testing.B
	db      *sql.DB
	project *projecttest.Project
	models  map[string]string
}

func (l lab) timed(statements ...string) time.Duration {
	start := time.Now()
	for _, statement := range statements {
		if _, err := l.db.ExecContext(l.Context(), statement); err != nil {
			l.Fatalf("%v\n%s", err, statement)
		}
	}
	return time.Since(start)
}

func (l lab) build(kind, name string) time.Duration {
	return l.timed("create or replace " + kind + " " + name + " as " + l.project.Compile(name, l.models[name], nil).SQL)
}

func (l lab) refresh(name string) time.Duration {
	var lookup time.Duration
	compiled := l.project.Compile(name, l.models[name], func(query string) []string {
		start, cutoff := time.Now(), ""
		if err := l.db.QueryRowContext(l.Context(), "select ("+query+")::varchar").Scan(&cutoff); err != nil {
			l.Fatal(err)
		}
		lookup = time.Since(start)
		return []string{cutoff}
	})
	return lookup + l.timed("create or replace temp table slice as "+compiled.SQL, "delete from "+name+" where id in (select id from slice)", "insert into "+name+" from slice")
}

// BenchmarkDesigns reports each step's time as a multiple of a rebuild's, and a read of the view as a multiple of a read
// of the table.
func BenchmarkDesigns(b *testing.B) {
	project := writeProject(b, "duckdb", "id bigint, v bigint, curve varchar, price bigint, _loaded_at timestamp", "select id, v, curve, price from EVENTS"+first)
	db, err := sql.Open("duckdb", filepath.Join(b.TempDir(), "warehouse.duckdb"))
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	models := map[string]string{"original": project.ReadFile("models/x.sql")}
	for _, input := range arrivals {
		lab{b, db, project, models}.timed(quotes(input.hoursAgo))
		for _, strategy := range []scoring.Strategy{assess.Survivors, assess.SurvivorsSplit} {
			for _, file := range scan(b, project, plain.Overrides{Strategy: strategy}).Patch.Files {
				models[strings.TrimSuffix(path.Base(file.Path), ".sql")] = withoutVar(file.After)
			}
			b.Run(input.name+"/"+string(strategy), func(b *testing.B) { lab{b, db, project, models}.compare(strategy) })
		}
	}
}

// compare keeps each step's best time, which other work on the machine disturbs least.
func (l lab) compare(strategy scoring.Strategy) {
	var rebuild, initial, steady, table, view []time.Duration
	for l.Loop() {
		rebuild = append(rebuild, l.build("table", "original"))
		winners, history := "x_dedup", time.Duration(0)
		if strategy == assess.SurvivorsSplit {
			winners, history = "x_dedup_live", l.build("table", "x_dedup_hist")
		}
		initial = append(initial, history+l.build("table", winners))
		steady = append(steady, l.refresh(winners)+l.build("view", "x"))
		table = append(table, l.timed("select curve, avg(price) from original group by curve"))
		view = append(view, l.timed("select curve, avg(price) from x group by curve"))
	}
	var differing int
	err := l.db.QueryRowContext(l.Context(), "select count(*) from ((from x except all from original) union all (from original except all from x))").Scan(&differing)
	if err != nil || differing > 0 {
		l.Fatalf("%d rows differ from the original: %v", differing, err)
	}
	ratio := func(a, b []time.Duration) float64 { return slices.Min(a).Seconds() / slices.Min(b).Seconds() }
	l.ReportMetric(ratio(initial, rebuild), "initial/rebuild")
	l.ReportMetric(ratio(steady, rebuild), "steady/rebuild")
	l.ReportMetric(ratio(view, table), "view/table")
}
