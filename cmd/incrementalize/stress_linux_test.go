//go:build cgo

package main

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
)

var stressRounds = flag.Int("stress-rounds", 0, "how many rounds of TestPostgresUnderStress to play")

// Each round has ten dbt runs beside a writer, some overlapping and some killed, and then one quiet run.
func TestPostgresUnderStress(t *testing.T) {
	if *stressRounds == 0 {
		t.Skip("a round takes minutes; pass -stress-rounds")
	}
	t.Parallel()
	files := dbttest.ReadTxtar(t, "testdata/rides.txtar")
	p := dbttest.NewPostgresProject(t, pgserver.Start(t), files)
	p.Exec(strings.ReplaceAll(files["sources.sql"], "SCALE", "0.01") + "analyze")
	p.Dbt("run")
	p.Exec("analyze")
	succeed(t, p.Dir, "patch", "--ignore-roi")
	patched := applyActionable(p)
	p.Dbt("run")

	random, writes := rand.New(rand.NewPCG(1, 0)), 0
	for round := range *stressRounds {
		var log strings.Builder
		var mutex sync.Mutex
		// Each entry gives the runs that start together, by the model during which each is killed, or 0.
		for _, together := range [][]int{{0}, {1 + random.IntN(patched)}, {0, 0}, {0}, {1 + random.IntN(patched), 0}, {1 + random.IntN(patched)}, {0, 0}} {
			var runs sync.WaitGroup
			for job, fatal := range together {
				delay := time.Duration(random.IntN(300)) * time.Millisecond
				runs.Go(func() {
					out := runUntilKilled(t, p, job, fatal, delay)
					mutex.Lock()
					defer mutex.Unlock()
					log.WriteString(out)
				})
			}
			done := make(chan struct{})
			go func() { runs.Wait(); close(done) }()
			for running := true; running; writes++ {
				p.Exec(strings.ReplaceAll(files["churn.sql"], "STEP", fmt.Sprint(writes)))
				select {
				case <-done:
					running = false
				case <-time.After(200 * time.Millisecond):
				}
			}
		}
		quiet := p.Dbt("run")
		t.Logf("round %d, after %d loads: %d refreshes, %d full builds and %d errors; then %d of %d models refreshed by unit, real adapter: %t",
			round+1, writes, strings.Count(log.String(), ": refreshed "), strings.Count(log.String(), ": full build"), strings.Count(log.String(), "ERROR creating"),
			strings.Count(quiet, ": refreshed "), patched, dbttest.Require(t).RealAdapter)
		if strings.Count(quiet, ": refreshed ") < patched/2 {
			t.Errorf("a full build proves nothing:\n%s", quiet)
		}
		wantRebuiltRows(t, p)
	}
}

// runUntilKilled runs the marts, and kills dbt a moment after it has started the fatal one.
func runUntilKilled(t *testing.T, p *dbttest.Project, job, fatal int, delay time.Duration) string {
	t.Helper()
	cmd := dbttest.Require(t).Command(t.Context(), p.Dir, "run", "--select", "marts", "--target-path", fmt.Sprint("target/job", job))
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Error(err)
		return ""
	}
	var out strings.Builder
	for lines, started := bufio.NewScanner(pipe), 0; lines.Scan(); {
		if out.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), "START sql incremental") {
			if started++; started == fatal {
				time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }) // it may have ended
			}
		}
	}
	_ = cmd.Wait() // a run that overlaps another may fail
	return out.String()
}
