package main

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(os.DirFS(dir), path)
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestPatchKeepsWhatWasNotSelectedOrWasEdited(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, smallShop)
	patch := func(args ...string) string {
		got := invoke(t, project.Dir, append([]string{"patch", "--plain", "--offline", "--ignore-roi", "--out", "p"}, args...)...)
		if got.code != exitDone {
			t.Fatalf("%v: %+v", args, got)
		}
		return got.stderr
	}
	patch()
	project.WriteFile("p/quick.patch", project.ReadFile("p/quick.patch")+"+ a longer lookback\n")
	project.WriteFile("p/reviewed.patch", project.ReadFile("p/fct_orders.patch"))
	project.WriteFile("p/notes.md", project.ReadFile("p/summary.md")+"A note.\n")
	want := filesIn(t, project.Path("p"))
	check := func(after string) {
		t.Helper()
		if diff := cmp.Diff(want, filesIn(t, project.Path("p"))); diff != "" {
			t.Errorf("after %s:\n%s", after, diff)
		}
	}

	if said := patch("--select", "fct_order"); !strings.Contains(said, "matches nothing") {
		t.Errorf("a typo got %q", said)
	}
	check("a typo")
	if said := patch(); !strings.Contains(said, "quick.patch has been edited") {
		t.Errorf("an edited patch got %q", said)
	}
	check("a whole run")
	patch("--select", "fct_orders")
	if want["summary.md"] = project.ReadFile("p/summary.md"); strings.Contains(want["summary.md"], "open_orders") {
		t.Error("the summary was not rewritten")
	}
	check("a selection")

	project.WriteFile("models/fct_orders.sql", "select 'edited since the build'")
	if said := patch("--select", "fct_orders"); !strings.Contains(said, "fct_orders has no patch: models/fct_orders.sql has changed") || !strings.Contains(said, "Removed p") {
		t.Errorf("a stale model got %q", said)
	}
	delete(want, "fct_orders.patch")
	want["summary.md"] = project.ReadFile("p/summary.md")
	check("a model lost its patch")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	project := newShop(t)
	for _, command := range []string{"scan", "scan --dry-run", "record --dry-run", "doctor", "patch"} {
		var stderr strings.Builder
		env := &environment{stdout: fullDisk{}, stderr: &stderr, dir: project.Dir}
		code := run(t.Context(), env, append(strings.Fields(command), fromHistory...))
		if said := stderr.String(); code != exitFailed || !strings.Contains(said, "cannot write the output") || strings.Contains(said, "probe") {
			t.Errorf("%s exited %d: %s", command, code, said)
		}
	}
}
