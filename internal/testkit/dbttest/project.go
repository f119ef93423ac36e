//go:build cgo

package dbttest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
)

// Project is a dbt project in a temporary folder. Its methods fail the test that made it.
type Project struct {
	// Dir holds dbt_project.yml and profiles.yml, and is the root of the git repository.
	Dir string
	// Database is the DuckDB file, warehouse.duckdb in Dir. Models are built in "warehouse"."main".
	// It is empty for a project on Postgres.
	Database string
	// Server is nil for a project on DuckDB. Models are built in "postgres"."main".
	Server *pgserver.Server

	t testing.TB
}

// NewProject writes files and an empty database to a new folder, and commits the files
// on branch main. It supplies dbt_project.yml (for a project called shop), profiles.yml
// and .gitignore where files has none. dbt is not needed until the project runs it.
func NewProject(t testing.TB, files Files) *Project {
	t.Helper()
	p := newFolder(t)
	p.Database = p.Path("warehouse.duckdb")
	p.Exec("checkpoint")
	p.start(files, profile(profileName(files["dbt_project.yml"]), p.Database))
	return p
}

// NewPostgresProject is [NewProject] for the server's database, to which dbt logs in as the superuser.
func NewPostgresProject(t testing.TB, server *pgserver.Server, files Files) *Project {
	t.Helper()
	p := newFolder(t)
	p.Server = server
	p.Exec("create schema if not exists main")
	c := server.Config()
	p.start(files, fmt.Sprintf(`%q:
  target: dev
  outputs:
    dev: {type: postgres, host: %q, port: %d, user: %q, password: %q, dbname: %q, sslmode: disable, schema: main, threads: 1}
`, profileName(files["dbt_project.yml"]), c.Host, c.Port, c.User, c.Password, c.Database))
	return p
}

func newFolder(t testing.TB) *Project {
	t.Helper()
	// git and dbt report real paths, and on macOS the temporary folder is behind a link.
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &Project{Dir: dir, t: t}
}

// start writes the files and commits them.
func (p *Project) start(files Files, profiles string) {
	p.t.Helper()
	all := Files{
		"dbt_project.yml": defaultProject,
		"profiles.yml":    profiles,
		".gitignore":      "/target/\n/logs/\n/.user.yml\n*.duckdb\n*.duckdb.wal\n",
	}
	maps.Copy(all, files)
	for name, text := range all {
		p.Write(name, text)
	}

	p.Git("init", "--quiet", "--initial-branch=main", "--template=")
	// These are in the repository so that they also hold when the code under test runs git.
	p.Git("config", "user.name", "dbttest")
	p.Git("config", "user.email", "dbttest@example.com")
	p.Git("config", "commit.gpgSign", "false")
	p.Git("config", "core.autocrlf", "false")
	p.Git("add", "--all")
	p.Git("commit", "--quiet", "--message=Start the project")
}

// profileName is the profile that a dbt_project.yml asks for.
func profileName(projectYAML string) string {
	var project struct{ Profile string }
	_ = yaml.Unmarshal([]byte(projectYAML), &project) // a test may break this file on purpose
	return cmp.Or(project.Profile, defaultName)
}

// Path returns the absolute path of a slash-separated name in the project.
func (p *Project) Path(name string) string {
	return filepath.Join(p.Dir, filepath.FromSlash(name))
}

// Write creates or replaces a file, and any folders above it. It commits nothing.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	if err := os.MkdirAll(filepath.Dir(p.Path(name)), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(p.Path(name), []byte(text), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

// Read returns a file's contents.
func (p *Project) Read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(p.Path(name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

// Dbt runs dbt in the project and returns all that it printed. dbt must succeed.
func (p *Project) Dbt(args ...string) string {
	p.t.Helper()
	out, err := p.TryDbt(args...)
	if err != nil {
		p.t.Fatalf("dbt %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

// TryDbt is [Project.Dbt] for a run that may fail.
func (p *Project) TryDbt(args ...string) (string, error) {
	p.t.Helper()
	out, err := Require(p.t).Command(p.t.Context(), p.Dir, args...).CombinedOutput()
	return string(out), err
}

// Git runs git in the project, without the developer's configuration, and returns
// its standard output untrimmed. git must succeed.
func (p *Project) Git(args ...string) string {
	p.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(p.t.Context(), "git", args...)
	cmd.Dir = p.Dir
	cmd.Stderr = &stderr
	cmd.Env = append(environWithout("GIT_"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL="+os.DevNull,
		"XDG_CONFIG_HOME="+p.Path(".git"), // else git reads the developer's ignore and attributes files
	)
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("git %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}
