//go:build cgo

package survivor_test

import (
	"database/sql"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/plan"
	"github.com/incrementalize/incrementalize/internal/projecttest"
	"github.com/incrementalize/incrementalize/scoring"
)

// quotes has 50,000 keys, each quoted on each of 100 days.
const quotes = `create schema raw;
	create table raw.events as
	select k as id, d as v, 'curve ' || k % 100 as curve, (k * d) % 997 as price, timestamp '2023-11-01 06:00' + to_days(d::int) as _loaded_at
	from range(100) as days(d), range(50000) as keys(k) order by d, k`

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
	return lookup + l.timed("create or replace table slice as "+compiled.SQL, "delete from "+name+" where id in (select id from slice)", "insert into "+name+" from slice")
}

// BenchmarkDesigns reports each step's time as a multiple of a rebuild's, and a read of the view as a multiple of a read
// of the table.
func BenchmarkDesigns(b *testing.B) {
	const model = "select id, v, curve, price from EVENTS" + first
	project := writeProject(b, "duckdb", "id bigint, v bigint, curve varchar, price bigint, _loaded_at timestamp", model)
	db, err := sql.Open("duckdb", filepath.Join(b.TempDir(), "warehouse.duckdb"))
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	l := lab{b, db, project, map[string]string{"original": project.ReadFile("models/x.sql")}}
	l.timed(quotes)
	for _, strategy := range []scoring.Strategy{pipeline.Survivors, pipeline.SurvivorsSplit} {
		for _, file := range scan(b, project, plan.Overrides{Strategy: strategy}).Patch.Files {
			l.models[strings.TrimSuffix(path.Base(file.Path), ".sql")] = regexp.MustCompile(`var\(.*, false\)`).ReplaceAllString(file.After, "false")
		}
		b.Run(string(strategy), func(b *testing.B) {
			l.B = b
			var rebuild, initial, steady, table, view time.Duration
			for b.Loop() {
				rebuild += l.build("table", "original")
				winners := "x_dedup"
				if strategy == pipeline.SurvivorsSplit {
					winners, initial = "x_dedup_live", initial+l.build("table", "x_dedup_hist")
				}
				initial += l.build("table", winners)
				steady += l.refresh(winners) + l.build("view", "x")
				table += l.timed("select curve, avg(price) from original group by curve")
				view += l.timed("select curve, avg(price) from x group by curve")
			}
			var differing int
			err := db.QueryRowContext(b.Context(), "select count(*) from ((from x except all from original) union all (from original except all from x))").Scan(&differing)
			if err != nil || differing > 0 {
				b.Fatalf("%d rows differ from the original: %v", differing, err)
			}
			b.ReportMetric(initial.Seconds()/rebuild.Seconds(), "initial/rebuild")
			b.ReportMetric(steady.Seconds()/rebuild.Seconds(), "steady/rebuild")
			b.ReportMetric(view.Seconds()/table.Seconds(), "view/table")
		})
	}
}
