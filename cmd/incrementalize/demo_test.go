package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/demo"
	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

// demoShop unpacks the demo's project as of its last build, with nothing recorded.
func demoShop(t *testing.T) string {
	t.Helper()
	shop, err := demo.Unpack(t.TempDir(), time.Now())
	if err == nil {
		err = shop.Build(t.Context(), demo.Nights)
	}
	if err != nil {
		t.Fatal(err)
	}
	return shop.Dir
}

// demoRun runs a command in dir, and returns all that it printed.
func demoRun(t *testing.T, dir string, wantCode int, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := run(t.Context(), &environment{stdout: &out, stderr: &out, dir: dir}, args); code != wantCode {
		t.Fatalf("%v exited %d, want %d:\n%s", args, code, wantCode, &out)
	}
	return out.String()
}

func demoWant(t *testing.T, output string, phrases ...string) {
	t.Helper()
	squeezed := strings.Join(strings.Fields(output), " ")
	for _, phrase := range phrases {
		if !strings.Contains(squeezed, phrase) {
			t.Errorf("want %q in:\n%s", phrase, output)
		}
	}
}

// demoTour runs the demo under settings that would lead any other command astray. It returns the output, and the
// parts that must not depend on the date.
func demoTour(t *testing.T, dir string, now time.Time) (output string, stable map[string]string) {
	t.Helper()
	var stdout, stderr strings.Builder
	env := &environment{stdout: &stdout, stderr: &stderr, variables: []string{"DBT_PROJECT_DIR=missing", "DBT_PROFILES_DIR=missing", "DBT_TARGET=missing"}}
	if err := env.demo(t.Context(), dir, now); err != nil || stderr.Len() > 0 {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	_, scan, _ := strings.Cut(stdout.String(), "$ incrementalize scan")
	scan, _, _ = strings.Cut(scan, "$ incrementalize")
	stable = map[string]string{"scan": scan}
	patches, _ := filepath.Glob(filepath.Join(dir, "target", "incrementalize", "*.patch"))
	for _, patch := range patches {
		content, err := os.ReadFile(patch)
		if err != nil {
			t.Fatal(err)
		}
		stable[filepath.Base(patch)] = string(content)
	}
	return stdout.String(), stable
}

func TestDemo(t *testing.T) {
	dir := filepath.Join(gittest.Folder(t), "it's a #1 shop")
	_, earlier := demoTour(t, dir, time.Now().AddDate(0, 0, -200))
	output, stable := demoTour(t, dir, time.Now())
	if diff := cmp.Diff(earlier, stable); diff != "" {
		t.Errorf("the demo depends on the date (-then +now):\n%s", diff)
	}
	demoWant(t, output, "history is simulated", "order_summaries actionable", "order_deciles declined", "line 4: every row depends on",
		"shop.customers by id, through customer_id of stg_orders", "+ pre_hook=", "+{% set cutoff", "_macros.patch (apply this first)", "Already converted", "Try next:")
	if demo.HasWarehouse {
		// The builds were recorded without --plain, and still make the plain patches actionable.
		demoWant(t, output, "scan_id, proved by a probe", "4.6 days", "4 builds fingerprinted")
		demoWant(t, demoRun(t, dir, exitDone, "scan", "--plain", "--history", demo.HistoryFile), "fct_order_lines investigate", "fct_parcel_scans actionable",
			"daily_searches actionable", "current_stock actionable", "fct_reviews investigate", "order_summaries declined")
	} else {
		demoWant(t, output, "--offline", "This build has no DuckDB")
	}

	demoWant(t, demoRun(t, dir, exitDone, "commit", "--history", demo.HistoryFile), "Created the branch incrementalize")
	demoWant(t, gittest.Run(t, dir, "log", "main..incrementalize"), "Add the refresh_by_unit macros", "Make fct_orders incremental", "What each run watches:")
}

func TestDemoRefusesAFolderInUse(t *testing.T) {
	dir := t.TempDir()
	gittest.Write(t, dir, map[string]string{"dbt_project.yml": "name: mine"})
	demoWant(t, demoRun(t, dir, exitFailed, "demo", "."), "is not empty, and is not an earlier demo")
}
