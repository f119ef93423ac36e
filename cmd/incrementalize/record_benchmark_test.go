//go:build cgo

package main

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	random "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/project/identity"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// BenchmarkRecordAfterAYear runs the real binary on 200 models, with a ledger of a year of hourly builds and with an
// empty one, and compares their processor time. Every model archives once in 17 runs, which -benchtime 17x covers.
// The models are too quick to pass the ROI gate, so recording their timings does little besides using the ledger.
func BenchmarkRecordAfterAYear(b *testing.B) {
	const models = 200
	binary := compileBinary(b)
	for _, mode := range []struct{ name, flag string }{{"timings", "--offline"}, {"fingerprints", "--ignore-roi"}} {
		b.Run(mode.name, func(b *testing.B) {
			project, names := numberedModels(b, duckDBProfile+eventsSource, models, allEvents)
			statements := []string{"create schema raw", "create table raw.events (event_id bigint, amount bigint, _loaded_at timestamp)"}
			for _, name := range names {
				statements = append(statements, "create view "+name+" as from raw.events")
			}
			execute(b, project, statements...)
			load := func(n, rows int) {
				execute(b, project, fmt.Sprintf("insert into raw.events select %d * 100000 + range, range %% 7, current_date - 2 + to_hours(%[1]d) - to_minutes(range * 7) from range(%d)", n, rows))
				noteBuild(project, n, names...)
			}
			writeYear(b, project, names)
			load(0, 20_000) // more than a sample holds
			processorTime(b, project, binary, "record", "--ignore-roi")
			load(1, 10)
			processorTime(b, project, binary, "record", "--ignore-roi")

			year, aside := project.Path(ledger.Dir), project.Path("aside")
			var full, empty []time.Duration
			for b.Loop() {
				load(2+len(full), 10)
				full = append(full, processorTime(b, project, binary, "record", mode.flag))
				must(b, os.Rename(year, aside))
				empty = append(empty, processorTime(b, project, binary, "record", mode.flag))
				must(b, os.RemoveAll(year))
				must(b, os.Rename(aside, year))
			}
			slices.Sort(full)
			slices.Sort(empty)
			usual := empty[len(empty)/2].Seconds()
			b.ReportMetric(usual, "empty-s")
			b.ReportMetric(full[len(full)/2].Seconds()/usual, "median-x-empty")
			b.ReportMetric(full[len(full)-1].Seconds()/usual, "worst-x-empty")
			var files, bytes float64
			must(b, filepath.Walk(year, func(_ string, info fs.FileInfo, err error) error {
				if err == nil && !info.IsDir() {
					files, bytes = files+1, bytes+float64(info.Size())
				}
				return err
			}))
			b.ReportMetric(files, "files")
			b.ReportMetric(bytes/1e6, "ledger-MB")
		})
	}
}

// writeYear records the 8,760 builds before build 0, each with a random query id. The first model gets them in
// batches of the size that hourly records are archived in. The others get a copy of its archive, and their own last days.
func writeYear(b *testing.B, project *projecttest.Project, names []string) {
	b.Helper()
	const batch = 13
	w := openProject(b, project)
	folder := func(name string) string { return project.Path(ledger.Dir + "/models/model.shop." + name) }
	add := func(name string, from, to int) {
		node := w.Manifest.Node("model.shop." + name)
		for n := from; n < to; n += batch {
			record := ledger.Record{UniqueID: node.UniqueID, Relation: w.Relation(node), BuildID: rand.Text(), Materialized: "table"}
			for i := n; i < min(n+batch, to); i++ {
				start := firstBuild.Add(time.Duration(i)*time.Hour + random.N(time.Minute)).Truncate(time.Microsecond)
				took := 4*time.Second + random.N(time.Second)
				record.BuiltAt = start.Add(took).Truncate(time.Microsecond)
				record.Builds = append(record.Builds, ledger.Build{ID: rand.Text(), Start: start, End: record.BuiltAt, Seconds: took.Seconds(), Rows: new(int64(20_000 + i))})
			}
			_, err := w.Ledger.Add(record)
			must(b, err)
		}
	}
	add(names[0], -8760, -3*batch)
	for _, name := range names[1:] {
		must(b, os.CopyFS(folder(name), os.DirFS(folder(names[0]))))
		must(b, os.Remove(filepath.Join(folder(name), "newest.record")))
	}
	for _, name := range names {
		add(name, -3*batch, 0)
	}
}

// BenchmarkRecordedChain compares scans of chains of 100 and of 1,000 tables, each with a fingerprint in the ledger.
func BenchmarkRecordedChain(b *testing.B) {
	binary := compileBinary(b)
	var chains []*projecttest.Project
	for _, length := range []int{100, 1000} {
		project, _ := numberedModels(b, eventsSource, length, func(i int) string {
			if i == 0 {
				return allEvents(i)
			}
			return fmt.Sprintf("select event_id, amount, _loaded_at from {{ ref('m%d') }}", i-1)
		})
		w := openProject(b, project)
		for _, node := range w.Models("table") {
			_, err := w.Ledger.Add(ledger.Record{
				UniqueID: node.UniqueID, Relation: w.Relation(node), Definition: identity.NewHasher(w).Definition(node), BuildID: "first", BuiltAt: firstBuild,
				Builds: []ledger.Build{{Start: firstBuild, Seconds: 1}}, Snapshot: &fingerprint.Snapshot{},
			})
			must(b, err)
		}
		chains = append(chains, project)
	}
	var short, long time.Duration
	for b.Loop() {
		short += processorTime(b, chains[0], binary, "scan", "--offline")
		long += processorTime(b, chains[1], binary, "scan", "--offline")
	}
	b.ReportMetric(long.Seconds()/float64(b.N), "1000-models-s")
	b.ReportMetric(long.Seconds()/short.Seconds(), "x-100-models")
}

func processorTime(b *testing.B, project *projecttest.Project, binary string, args ...string) time.Duration {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), binary, args...)
	cmd.Dir = project.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %v\n%s", args, err, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
