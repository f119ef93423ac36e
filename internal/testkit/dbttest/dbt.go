// Package dbttest runs real dbt, on DuckDB or Postgres, in tests.
//
// [Require] finds dbt. NewProject, which needs cgo, makes a throwaway project with
// its own database and git repository, and NewPostgresProject one on a server.
// All are safe in parallel tests: none changes the process's environment or working directory.
package dbttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	defaultName    = "shop"
	defaultProject = "name: " + defaultName + "\nprofile: " + defaultName + "\n"
)

// Dbt is an installed dbt that can use DuckDB and Postgres.
type Dbt struct {
	// Path is the executable's absolute path.
	Path string
	// Env holds the KEY=value pairs to add to the environment when running Path.
	Env []string
	// RealAdapter tells dbt-duckdb and dbt-postgres from the minimal adapters in testdata/adapter.
	RealAdapter bool
}

// Require returns the dbt on PATH. Without one it skips the test, or fails it when CI=true.
func Require(t testing.TB) Dbt {
	t.Helper()
	dbt, err := installed()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") != "true" {
		t.Skip("dbt is not on PATH; install dbt-core, dbt-duckdb and dbt-postgres to run this test")
	}
	if err != nil {
		t.Fatalf("this test needs dbt, which .ci/run installs: %v", err)
	}
	dbt.Env = slices.Clone(dbt.Env)
	return dbt
}

// Command prepares dbt to run in dir, deaf to the developer's own DBT_* variables.
func (d Dbt) Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.Path, args...)
	cmd.Dir = dir
	cmd.Env = append(environWithout("DBT_"), d.Env...)
	return cmd
}

var (
	installed = sync.OnceValues(find)

	// packageDir is where go test started us, noted before any test can leave it.
	packageDir, _ = filepath.Abs(".")
)

func find() (Dbt, error) {
	path, err := exec.LookPath("dbt")
	if err != nil {
		return Dbt{}, err
	}
	dbt := Dbt{Path: path, Env: []string{
		"DO_NOT_TRACK=1",
		"DBT_SEND_ANONYMOUS_USAGE_STATS=false",
		"DBT_VERSION_CHECK=false",
		"DBT_LOG_LEVEL_FILE=none",
		"DBT_USE_COLORS=false",
	}}
	if dbt.RealAdapter, err = dbt.hasAdapter(); err != nil || dbt.RealAdapter {
		return dbt, err
	}
	pythonPath, err := minimalAdapter()
	if err != nil {
		return Dbt{}, err
	}
	if inherited := os.Getenv("PYTHONPATH"); inherited != "" {
		pythonPath += string(os.PathListSeparator) + inherited
	}
	dbt.Env = append(dbt.Env, "PYTHONPATH="+pythonPath, "PYTHONDONTWRITEBYTECODE=1")
	return dbt, nil
}

// hasAdapter asks dbt to connect to an in-memory database. Only dbt can tell: the
// executable may be a shim that hides its Python, and `dbt --version` uses the network.
func (d Dbt) hasAdapter() (bool, error) {
	dir, err := os.MkdirTemp("", "dbttest")
	if err != nil {
		return false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, text := range (Files{"dbt_project.yml": defaultProject, "profiles.yml": profile(defaultName, ":memory:")}) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return false, err
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	out, err := d.Command(ctx, dir, "debug", "--connection").CombinedOutput()
	switch {
	case strings.Contains(string(out), "Could not find adapter type duckdb"):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%s debug: %w\n%s", d.Path, err, out)
	}
	return true, nil
}

// minimalAdapter finds testdata/adapter above the package under test.
func minimalAdapter() (string, error) {
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		adapter := filepath.Join(dir, "testdata", "adapter")
		if _, err := os.Stat(filepath.Join(adapter, "dbt")); err == nil {
			return adapter, nil
		}
	}
	return "", fmt.Errorf("dbt-duckdb is not installed, and no folder above %s holds testdata/adapter", packageDir)
}

// profile is a profiles.yml whose only target is the DuckDB database at path.
func profile(name, path string) string {
	return fmt.Sprintf(`%q:
  target: dev
  outputs:
    dev: {type: duckdb, path: %q, schema: main, threads: 1}
`, name, path)
}

func environWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, prefix) })
}
