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

func hourly(n int) Record {
	r := nth(n)
	r.BuiltAt = nth(0).BuiltAt.Add(time.Duration(n) * time.Hour)
	return r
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
	equal(t, builds, len(intact(t, Open(project))))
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
		records := intact(t, Open(project))
		if len(records) <= reported {
			t.Fatalf("build %d was reported, but only %d are there", reported, len(records))
		}
		for n, record := range records {
			equal(t, hourly(n).BuildID, record.BuildID)
		}
		equal(t, hourly(len(records)-1), records[len(records)-1])
	}
}
