package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

const eventsSource = "-- sources --\nevents: event_id bigint unique not_null, amount bigint, _loaded_at timestamp\n"

func allEvents(int) string {
	return "select event_id, amount, _loaded_at from {{ source('raw', 'events') }}"
}

func timedProject(t *testing.T, models int) (*projecttest.Project, []string) {
	t.Helper()
	project, names := numberedModels(t, eventsSource, models, allEvents)
	noteBuild(project, 0, names...)
	return project, names
}

func TestAModelThatCannotBeStoredDoesNotStopTheRest(t *testing.T) {
	t.Parallel()
	project, names := timedProject(t, 10)
	project.WriteFile(ledger.Dir+"/models/model.shop.m1", "a file in the folder's place stops any user")
	got := invoke(t, project.Dir, "record", "--offline")
	if got.code != exitFailed || !strings.Contains(got.stdout, "9 models") || !strings.Contains(got.stderr, "cannot record model.shop.m1 ") {
		t.Errorf("got %+v", got)
	}
	for _, name := range names {
		if stored := ledger.Open(project.Dir).Read("model.shop." + name).Has("build-0"); stored != (name != "m1") {
			t.Errorf("%s stored: %t", name, stored)
		}
	}
}

type fullDevice struct{}

func (fullDevice) Write([]byte) (int, error) { return 0, errors.New("no space left on device") }

func TestRecordFailsWhenItCannotPrint(t *testing.T) {
	t.Parallel()
	project, _ := timedProject(t, 1)
	for _, flag := range []string{"--dry-run", "--format=text", "--format=json"} {
		var stderr strings.Builder
		env := &environment{stdout: fullDevice{}, stderr: &stderr, dir: project.Dir}
		if code := run(t.Context(), env, []string{"record", "--offline", "--ignore-roi", flag}); code != exitFailed || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s exited %d:\n%s", flag, code, &stderr)
		}
	}
}

func TestSkippedFilesAreOneWarningOfEachKind(t *testing.T) {
	t.Parallel()
	project, names := timedProject(t, 3)
	old, err := os.ReadFile("../../testdata/ledger/v1/models/model.shop.orders/20240302T060100Z-4e65d3fb.record")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		for i := range 20 {
			stem := filepath.Join(ledger.Dir, "models", "model.shop."+name, fmt.Sprint(i))
			project.WriteFile(stem+"-newer.record", string(bytes.Replace(old, []byte(" 1 "), []byte(" 2 "), 1)))
			project.WriteFile(stem+"-cut.record", string(old[:200]))
		}
	}
	for _, command := range []string{"scan", "record"} {
		got := invoke(t, project.Dir, command, "--offline")
		if got.code != exitDone || strings.Count(got.stderr, "upgrade incrementalize") != 1 || strings.Count(got.stderr, "cut short") != 1 || !strings.Contains(got.stderr, "60 of") {
			t.Errorf("%s exited %d:\n%s", command, got.code, got.stderr)
		}
	}
}

func TestScanCountsEveryRecordedBuild(t *testing.T) {
	t.Parallel()
	project, names := timedProject(t, 1)
	for n := range 72 {
		noteBuild(project, n-72-6, names...)
		succeed(t, project.Dir, "record", "--offline")
	}
	got := succeed(t, project.Dir, "scan", "--offline", "--format", "json")
	if !strings.Contains(got, `"build_count": 72,`) || !strings.Contains(got, `"builds_per_day": 24,`) {
		t.Errorf("got %s", got)
	}
}
