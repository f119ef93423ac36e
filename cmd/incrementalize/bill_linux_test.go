//go:build cgo

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
)

var ridesScale = flag.Float64("rides-scale", 1, "the rows of BenchmarkPostgresBill's sources, as a share of five million")

// BenchmarkPostgresBill reports the server's CPU time for a day's `dbt run` with the actionable patches, as a share of that
// without them. The patched tables must then equal a rebuild.
func BenchmarkPostgresBill(b *testing.B) {
	binary, files := compileBinary(b), dbttest.ReadTxtar(b, "testdata/rides.txtar")
	server := pgserver.Start(b, "shared_buffers=128MB", "jit=on", "log_min_duration_statement=-1")
	p := dbttest.NewPostgresProject(b, server, files)
	load := func(file string, day int) {
		p.Exec(strings.NewReplacer("SCALE", fmt.Sprint(*ridesScale), "DAY", strconv.Itoa(day)).Replace(files[file]))
		p.Exec("vacuum analyze")
	}
	load("sources.sql", 0)
	rebuild, _ := serverTime(b, p)
	p.Exec("analyze")

	measure(b, p.Dir, binary, "patch", "--ignore-roi")
	patched := applyActionable(p)
	p.Dbt("run")

	var refresh time.Duration
	var day int
	for b.Loop() {
		day++
		load("day.sql", day)
		took, log := serverTime(b, p)
		refresh += took
		b.Log(strings.Join(regexp.MustCompile(`refresh_by_unit: .*`).FindAllString(log, -1), "; "))
	}
	b.ReportMetric(rebuild.Seconds(), "rebuild-cpu-s")
	b.ReportMetric(float64(refresh)/float64(day)/float64(rebuild), "x-rebuild-cpu")
	b.ReportMetric(float64(patched), "patches")
	wantRebuiltRows(b, p)
}

// applyActionable returns the number of models that it has patched.
func applyActionable(p *dbttest.Project) int {
	patches, _ := filepath.Glob(p.Path("target/incrementalize/*.patch")) // the pattern is sound
	p.Git(append([]string{"apply"}, patches...)...)
	return len(patches) - 1
}

// wantRebuiltRows compares each incremental model with its own SQL.
func wantRebuiltRows(t testing.TB, p *dbttest.Project) {
	t.Helper()
	p.Dbt("compile")
	for _, node := range gjson.Get(p.Read("target/manifest.json"), "nodes").Map() {
		if node.Get("config.materialized").Str == "incremental" {
			sum := "select count(*), sum(hashtextextended(cast(whole as text), 0)) from %s as whole"
			kept, rebuilt := p.Rows(fmt.Sprintf(sum, node.Get("relation_name").Str)), p.Rows(fmt.Sprintf(sum, "("+node.Get("compiled_code").Str+"\n)"))
			if fmt.Sprint(kept) != fmt.Sprint(rebuilt) {
				t.Errorf("%s has the rows and checksum %v, and a rebuild %v", node.Get("name").Str, kept, rebuilt)
			}
		}
	}
}

// serverTime runs dbt, and returns the CPU time of all the server's processes meanwhile.
func serverTime(b *testing.B, p *dbttest.Project) (took time.Duration, log string) {
	b.Helper()
	postmaster := p.Rows(`select split_part(pg_read_file('postmaster.pid'), e'\n', 1)`)[0][0]
	used := func() (total time.Duration) {
		p.Exec("checkpoint")
		children, err := os.ReadFile("/proc/" + postmaster + "/task/" + postmaster + "/children")
		if err != nil {
			b.Fatal(err)
		}
		for _, process := range append(strings.Fields(string(children)), postmaster) {
			// One that has just ended is counted with the postmaster, which is read last.
			stat, _ := os.ReadFile("/proc/" + process + "/stat")
			if _, after, found := strings.Cut(string(stat), ") "); found {
				const firstTime, tick = 11, 10 * time.Millisecond // its own user and system time, and then its children's
				for _, field := range strings.Fields(after)[firstTime : firstTime+4] {
					ticks, _ := strconv.Atoi(field)
					total += time.Duration(ticks) * tick
				}
			}
		}
		return total
	}
	before := used()
	log = p.Dbt("run")
	return used() - before, log
}
