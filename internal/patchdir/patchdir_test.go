package patchdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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

func TestSyncReplacesOnlyItsOwnFiles(t *testing.T) {
	dir, folders := t.TempDir(), []string{".", "sub"}
	always := func(string) bool { return true }
	if err := Sync(dir, folders, []File{{"a.patch", Mark + "\n1"}, {"sub/b.patch", Mark + "\n1"}}, always); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "mine.patch"), []byte("by hand\n"+Mark), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Sync(dir, folders, []File{{"b.patch", Mark + "\n2"}}, always); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"b.patch": Mark + "\n2", "mine.patch": "by hand\n" + Mark}
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Error(diff)
	}

	err := Sync(dir, folders, []File{{"b.patch", Mark + "\n3"}, {"mine.patch", Mark}}, always)
	if err == nil || !strings.Contains(err.Error(), "mine.patch is in the way") {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Errorf("a refused run changed the folder:\n%s", diff)
	}
}
