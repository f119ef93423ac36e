package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type files = map[string]string

func writeFiles(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func environment(variables map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		text, ok := variables[name]
		return text, ok
	}
}

// artifact wraps sections in the metadata of a schema such as "manifest/v12".
func artifact(schema, metadata, sections string) string {
	if metadata != "" {
		metadata = ", " + metadata
	}
	return `{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/` + schema + `.json"` + metadata + `}, ` + sections + `}`
}

func manifestOf(nodes string) string {
	return artifact("manifest/v12", `"project_name": "shop"`, `"nodes": {`+nodes+`}`)
}

func load(t testing.TB, target files) (*Artifacts, error) {
	t.Helper()
	return Load(&Project{Name: "declared", TargetDir: writeFiles(t, target)})
}

func loadManifest(t testing.TB, text string) *Manifest {
	t.Helper()
	artifacts, err := load(t, files{"manifest.json": text})
	must(t, err)
	return artifacts.Manifest
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func failsWith(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}
