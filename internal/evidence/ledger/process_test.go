package ledger

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// TestMain turns this binary into a writer when it is given a project and a number of builds. The writer prints each
// build that it added.
func TestMain(m *testing.M) {
	project := os.Getenv("LEDGER_TEST_PROJECT")
	if project == "" {
		os.Exit(m.Run())
	}
	for n := range must(strconv.Atoi(os.Getenv("LEDGER_TEST_BUILDS"))) {
		if must(Open(project).Add(hourly(n))) {
			fmt.Println(n)
		}
	}
}

func startWriter(t *testing.T, project string, builds int) (*exec.Cmd, *bufio.Scanner) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env = append(os.Environ(), "LEDGER_TEST_PROJECT="+project, fmt.Sprint("LEDGER_TEST_BUILDS=", builds))
	cmd.Stderr = os.Stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, lines
}

func TestRunsAtOnceAddEachBuildOnce(t *testing.T) {
	const builds = 40
	project := t.TempDir()
	writers := map[*exec.Cmd]*bufio.Scanner{}
	for range 3 {
		cmd, lines := startWriter(t, project, builds)
		writers[cmd] = lines
	}
	var added []string
	for cmd, lines := range writers {
		for lines.Scan() {
			added = append(added, lines.Text())
			intact(t, Open(project))
		}
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, builds, len(added))
	equal(t, builds, len(contentOf(t, Open(project)).Builds))
	equal(t, builds-1, contentOf(t, Open(project)).Evidence.Series.Pairs)
}

func TestAKilledRunLosesNothing(t *testing.T) {
	project := t.TempDir()
	for round := range 20 {
		cmd, lines := startWriter(t, project, 1000)
		var reported int
		for range 3 {
			lines.Scan()
			reported = must(strconv.Atoi(lines.Text()))
		}
		time.Sleep(time.Duration(round) * 700 * time.Microsecond) // to land on each step of a write
		if err := cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait()
		got := contentOf(t, Open(project))
		if len(got.Builds) <= reported {
			t.Fatalf("build %d was reported, but only %d are there", reported, len(got.Builds))
		}
		for n, build := range got.Builds {
			equal(t, hourly(n).Builds[0], build)
		}
		// The evidence is written first, so it may be one build ahead.
		last := got.Evidence.Snapshots - 1
		if ahead := last + 1 - len(got.Builds); ahead != 0 && ahead != 1 || got.Evidence.Series.Pairs != last {
			t.Fatalf("%d builds have %d snapshots and %d pairs", len(got.Builds), last+1, got.Evidence.Series.Pairs)
		}
		equal(t, hourly(last).Snapshot, got.Last)
	}
}
