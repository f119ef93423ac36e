//go:build cgo

package survivor_test

import (
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// toDuckDB respells what the other warehouses' patches use, and stops the clock.
var toDuckDB = strings.NewReplacer(
	"`", `"`, "current_timestamp()", "timestamp '2025-01-01'", "sysdate()", "timestamp '2025-01-01'", "date_sub(", "days_before(",
	" limit 1)[offset(0)] unique", ")[1] winner", "unique.*", "winner.*",
)

// arrivedBy has every column that a case names. Of each key's rows, one arrives every few hours, in no order of version.
const arrivedBy = `create or replace table warehouse.raw.%s as
	select i %% 37 as id, id as event_id, 'curve ' || id %% 3 as curve, date '2030-01-01' + id::int as delivery_start,
		i as price, i as amount, 'row ' || i as payload, if(i %% 5 = 0, 'delete', 'update') as op,
		(i * 389) %% 1009 as seq, seq as revision, timestamp '2023-01-01' + to_hours(seq) as updated_at,
		timestamp '2024-01-20' + to_hours(i) as _loaded_at, _loaded_at as _ingested_at
	from range(1000) as rows (i) where _loaded_at < '%s'`

// TestGoldenPatchesGiveTheSameRows applies each expected patch, and runs it on DuckDB as dbt would, load after load. A
// dynamic table is rebuilt, which is what a refresh must equal.
func TestGoldenPatchesGiveTheSameRows(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../../../testdata/survivors/patches/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := projecttest.Write(t, string(txtar.Format(archive)))
			db, err := sql.Open("duckdb", "")
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			r := runner{t, db, p}
			original := p.Compile("x", p.ReadFile("models/x.sql"), nil).SQL
			models, tests := r.apply()
			source, _, _ := strings.Cut(string(archive.Files[1].Data), ":")
			r.exec("attach ':memory:' as warehouse; create schema warehouse.raw; create macro days_before(day, length) as day - length")
			for load, day := range []string{"2024-02-03", "2024-02-04", "2024-02-12", "2024-03-15"} {
				r.exec(fmt.Sprintf(arrivedBy, source, day))
				for _, name := range append(models, "x") {
					r.run(name, load > 0)
				}
				differing := fmt.Sprintf("(from (%s\n) except all from warehouse.main.x) union all (from warehouse.main.x except all from (%[1]s\n))", original)
				if n := r.count(differing); n != "0" || r.count("from warehouse.main.x") == "0" {
					t.Errorf("by %s, %s rows differ from a rebuild, or there are none", day, n)
				}
				for _, test := range tests {
					if n := r.count(p.Compile("test", p.ReadFile(test), nil).SQL); n != "0" {
						t.Errorf("by %s, %s finds %s rows", day, test, n)
					}
				}
			}
		})
	}
}

type runner struct {
	*testing.T
	db      *sql.DB
	project *projecttest.Project
}

// apply returns the names of the models that the patch adds, and the paths of its tests.
func (r runner) apply() (models, tests []string) {
	git := exec.CommandContext(r.Context(), "git", "apply", "want")
	git.Dir = r.project.Dir
	if out, err := git.CombinedOutput(); err != nil {
		r.Fatalf("%v\n%s", err, out)
	}
	for _, added := range regexp.MustCompile(`--- /dev/null\n\+\+\+ b/((\w+)/(\w+)\.sql)`).FindAllStringSubmatch(r.project.ReadFile("want"), -1) {
		if added[2] == "models" {
			models = append(models, added[3])
		} else {
			tests = append(tests, added[1])
		}
	}
	return models, tests
}

func (r runner) exec(statement string) {
	if _, err := r.db.ExecContext(r.Context(), toDuckDB.Replace(statement)); err != nil {
		r.Fatalf("%v\n%s", err, statement)
	}
}

func (r runner) value(query string) (text string) {
	if err := r.db.QueryRowContext(r.Context(), toDuckDB.Replace("select ("+query+")::varchar")).Scan(&text); err != nil {
		r.Fatalf("%v\n%s", err, query)
	}
	return text
}

func (r runner) count(query string) string { return r.value("select count(*) from (" + query + "\n)") }

func (r runner) run(name string, exists bool) {
	source, table := withoutVar(r.project.ReadFile("models/"+name+".sql")), "warehouse.main."+name
	model := r.project.Compile(name, strings.ReplaceAll(source, "target.warehouse", "'wh'"), nil)
	if !exists || model.Materialized != "incremental" {
		r.exec("create or replace table " + table + " as " + model.SQL)
		return
	}
	slice := r.project.Compile(name, source, func(query string) []string { return []string{r.value(query)} }).SQL
	r.exec("create or replace table slice as " + slice)
	if key := strings.Join(model.UniqueKey, ", "); key != "" {
		r.exec(fmt.Sprintf("delete from %s where (%s) in (select %[2]s from slice)", table, key))
	}
	r.exec("insert into " + table + " by name from slice")
}
