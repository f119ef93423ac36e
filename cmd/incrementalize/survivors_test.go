package main

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/projecttest"
)

var survivorUpdate = flag.Bool("update-survivors", false, "rewrite the patches in testdata/survivors")

func survivorRun(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	env := &environment{stdout: &stdout, stderr: &stderr, dir: dir, variables: []string{"HOME=" + dir}}
	if code := run(t.Context(), env, args); code != exitDone {
		t.Fatalf("%v exited with %d:\n%s%s", args, code, &stdout, &stderr)
	}
	return stdout.String()
}

func survivorScan(t *testing.T, dir string, flags ...string) map[string]gjson.Result {
	t.Helper()
	models := map[string]gjson.Result{}
	out := survivorRun(t, dir, append([]string{"scan", "--format", "json", "--ignore-roi"}, flags...)...)
	for _, r := range gjson.Get(out, "recommendations").Array() {
		models[r.Get("model").String()] = r
	}
	return models
}

// TestSurvivorPatches compares the patch for the model x of each archive with its file "want". The archive's first line
// holds the flags.
func TestSurvivorPatches(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../testdata/survivors/patches/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := projecttest.Write(t, string(txtar.Format(archive)))
			flags, _, _ := strings.Cut(string(archive.Comment), "\n")
			out := survivorRun(t, p.Dir, append([]string{"patch", "--offline", "--ignore-roi", "--select", "x"}, strings.Fields(flags)...)...)
			got, err := os.ReadFile(p.Path("target/incrementalize/investigate/x.patch"))
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			want := &archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "want" })]
			if *survivorUpdate {
				want.Data = got
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(want.Data), string(got)); diff != "" {
				t.Errorf("the patch differs (-want +got):\n%s", diff)
			}
		})
	}
}
