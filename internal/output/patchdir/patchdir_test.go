package patchdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
)

func contents(t *testing.T, dir string) map[string]string {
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

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func mustSync(t *testing.T, dir string, scope Scope, files ...File) Result {
	t.Helper()
	result, err := Sync(dir, files, scope)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var everything = Scope{Folders: []string{".", "sub"}, Obsolete: func(string) bool { return true }}

func TestSyncReplacesOnlyItsOwnUneditedFiles(t *testing.T) {
	dir := t.TempDir()
	mustSync(t, dir, everything, File{"a.patch", "a", "1"}, File{"sub/b.patch", "b", "1"}, File{"c.patch", "c", "1"}, File{"d.patch", "d", "1"})
	first := contents(t, dir)
	fresh := File{"a.patch", "a", "2"}
	want := map[string]string{
		"mine.patch": "by hand\n" + mark, "copy.patch": first["a.patch"], "c.patch": first["c.patch"] + "2", "d.patch": "OK: " + first["d.patch"],
	}
	for name, text := range want {
		write(t, dir, name, text)
	}
	want["a.patch"] = fresh.sealed()
	got := mustSync(t, dir, everything, fresh, File{"c.patch", "c", "2"})
	if diff := cmp.Diff(Result{Edited: []string{"c.patch"}, Removed: []string{"sub/b.patch"}}, got) + cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Error(diff)
	}

	for problem, file := range map[string]File{"mine.patch is in the way": {Path: "mine.patch"}, "two patches": fresh} {
		if _, err := Sync(dir, []File{{"a.patch", "a", "3"}, file}, everything); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %s", err, problem)
		}
		if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
			t.Errorf("a refused run changed the folder:\n%s", diff)
		}
	}
}

func TestFilesWithoutAChecksumAreNeverLost(t *testing.T) {
	dir := t.TempDir()
	old := map[string]string{}
	for _, name := range []string{"same", "changed", "declined", "copy"} {
		old[name+".patch"] = "Written by incrementalize for " + name + " (actionable_review).\n\n1"
		write(t, dir, name+".patch", old[name+".patch"])
	}
	same, changed := File{"same.patch", "same (actionable_review)", "1"}, File{"changed.patch", "changed (actionable_review)", "2"}
	scope := everything
	scope.Paths = []string{"declined.patch"}
	got := mustSync(t, dir, scope, same, changed)
	want := map[string]string{"same.patch": same.sealed(), "changed.patch": changed.sealed(), "copy.patch": old["copy.patch"]}
	for _, move := range got.SetAside {
		want[move.To] = old[move.From]
	}
	mustSync(t, dir, scope, same, changed)
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" || len(got.SetAside) != 2 {
		t.Errorf("set aside %v\n%s", got.SetAside, diff)
	}
}

func TestARunLeavesAnothersStagedFiles(t *testing.T) {
	dir, file := t.TempDir(), File{"a.patch", "a", "1"}
	write(t, dir, ".incrementalize-staged", file.sealed())
	var runs errgroup.Group
	for i := range 20 {
		runs.Go(func() error {
			_, err := Sync(dir, []File{file, {"sub/b.patch", "b", "1"}}[:1+i%2], everything)
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		t.Error(err)
	}
	if got := contents(t, dir); got["a.patch"] != file.sealed() || got[".incrementalize-staged"] == "" {
		t.Errorf("got %v", got)
	}
}
