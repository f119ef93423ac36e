//go:build cgo

package dbttest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

func TestNewProjectIgnoresTheDevelopersGit(t *testing.T) {
	config := filepath.Join(t.TempDir(), "gitconfig")
	if err := os.WriteFile(config, []byte("not a configuration"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv("GIT_AUTHOR_NAME", "developer")

	p := dbttest.NewProject(t, dbttest.Txtar("-- models/a.sql --\nselect 1\n"))
	want := "dbttest HEAD -> main\n\n.gitignore\ndbt_project.yml\nmodels/a.sql\nprofiles.yml\n"
	if got := p.Git("log", "--format=%an %D", "--name-only"); got != want {
		t.Errorf("git log = %q, want %q", got, want)
	}
}

func TestDifferenceCountsDuplicatesAndNulls(t *testing.T) {
	t.Parallel()
	p := dbttest.NewProject(t, nil)
	p.Exec("create table a as from (values (1), (1), (1), (null))")
	if missing, extra := p.Difference("a", "(values (1), (2), (null))"); missing != 2 || extra != 1 {
		t.Errorf("Difference = %d missing, %d extra; want 2, 1", missing, extra)
	}
}
