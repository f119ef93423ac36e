package rewrite

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

func gitApplyPatch(t *testing.T, dir string, patch Patch, flags ...string) {
	t.Helper()
	scratch := t.TempDir()
	gittest.Write(t, scratch, map[string]string{"p.patch": patch.Diff()})
	gittest.Run(t, dir, append([]string{"apply", filepath.Join(scratch, "p.patch")}, flags...)...)
}

func wantFileContent(t *testing.T, dir, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, path)); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

// checkGitApplies applies the files' diff in dir, and takes it back.
func checkGitApplies(t *testing.T, dir string, files []File) {
	t.Helper()
	for _, file := range files {
		if !file.Created {
			gittest.Write(t, dir, map[string]string{file.Path: file.Before})
		}
	}
	patch := Patch{Files: files, FolderName: filepath.Base(dir)}
	gitApplyPatch(t, dir, patch)
	for _, file := range files {
		wantFileContent(t, dir, file.Path, file.After)
	}
	gitApplyPatch(t, dir, patch, "--reverse")
	for _, file := range files {
		if !file.Created {
			wantFileContent(t, dir, file.Path, file.Before)
		}
	}
}

func TestDiffText(t *testing.T) {
	got := Patch{Files: []File{{Path: "models/a.sql", Before: "a\nb", After: "A\nb"}, {Path: "same.sql", Before: "a", After: "a"}}}.Diff()
	if want := "--- a/models/a.sql\n+++ b/models/a.sql\n@@ -1,2 +1,2 @@\n-a\n+A\n b\n\\ No newline at end of file\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGitAppliesDiffAnywhere(t *testing.T) {
	files := []File{
		{Path: "models/crlf.sql", Before: "\uFEFFa\r\n\xe9\r\nc", After: "\uFEFFA\r\n\xe9\r\nc\r\nd"},
		{Path: "models/größe 2024-01-01.sql", Before: "-- a\n++ b\n", After: "++ c\n"},
		{Path: "models/new folder/new.yml", After: "a: 1", Created: true},
		{Path: "top.sql", Before: "", After: "a\n"},
	}
	if runtime.GOOS != "windows" {
		files = append(files, File{Path: "models/\"a\\b\"\t\n.sql", Before: "a\n", After: "b\n"})
	}
	t.Run("no repository", func(t *testing.T) { checkGitApplies(t, gittest.Folder(t), files) })
	for _, folder := range []string{".", "data/dbt", "a", "b", "models", "my project"} {
		t.Run(folder, func(t *testing.T) { checkGitApplies(t, filepath.Join(gittest.Repository(t, nil), folder), files) })
	}
	t.Run("autocrlf", func(t *testing.T) {
		dir := gittest.Repository(t, map[string]string{"a.sql": "a\nb\n"})
		gittest.Run(t, dir, "config", "core.autocrlf", "true")
		checkGitApplies(t, dir, []File{{Path: "a.sql", Before: "a\r\nb\r\n", After: "a\r\nc\r\nb\r\n"}})
	})
}

func TestGitAppliesRandomDiffs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a\n", "a\n", "b\n", "c\r\n", "\n", "d", "\r", "\xe9", "-- e\n", "\\ f\n", "@@ \n", " "}
	text := func(most int) string {
		var b strings.Builder
		for range random.IntN(most) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	files := make([]File, 400)
	for i := range files {
		file := File{Path: fmt.Sprintf("models/%d.%s", i, []string{"sql", "yml"}[i%2])}
		for range 1 + random.IntN(4) {
			kept := text(16)
			file.Before += kept + text(3)
			file.After += kept + text(3)
		}
		files[i] = file
	}
	checkGitApplies(t, filepath.Join(gittest.Repository(t, nil), "dbt"), files)
}

func TestPatchesToOneYAMLFileApplyInAnyOrder(t *testing.T) {
	bodies := []string{
		"    model: m\n",
		"    model: m\n    overrides:\n      vars:\n        a: 1\n",
		"    model: m\n    overrides:\n      macros:\n        a: 1\n    given: []\n",
		"    model: m\n    overrides:\n",
	}
	source, names := "unit_tests:\n", []string(nil)
	for i := range 2 * len(bodies) {
		names = append(names, fmt.Sprint("test_", i))
		source += "  - name: " + names[i] + "\n" + bodies[i/2]
	}
	mend := func(names ...string) string {
		mended, err := mendUnitTests(source, names)
		if err != nil {
			t.Fatal(err)
		}
		return mended
	}
	dir, random := gittest.Folder(t), rand.New(rand.NewPCG(3, 4))
	for range 6 {
		gittest.Write(t, dir, map[string]string{"tests.yml": source})
		order := slices.Clone(names)
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, name := range order {
			gitApplyPatch(t, dir, Patch{Files: []File{{Path: "tests.yml", Before: source, After: mend(name)}}})
		}
		wantFileContent(t, dir, "tests.yml", mend(names...))
	}
}
