package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
	"github.com/incrementalize/incrementalize/rewrite"
)

func changeTo(path, before, after string) Change {
	return Change{Message: "Change " + path + "\n\n# Évidence", Files: []rewrite.File{{Path: path, Before: before, After: after}}}
}

func mustCommit(t *testing.T, dir string, changes ...Change) Result {
	t.Helper()
	result, err := Commit(t.Context(), Options{Dir: dir, Branch: "new", Commits: changes})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantOutput(t *testing.T, dir, want string, args ...string) {
	t.Helper()
	if got := gittest.Run(t, dir, args...); got != want {
		t.Errorf("git %s printed %q, want %q", args, got, want)
	}
}

// watch fails the test if, by its end, a file under dir has changed, other than those that start with an allowed path.
func watch(t *testing.T, dir string, allowed ...string) {
	t.Helper()
	read := func() map[string]string {
		files := map[string]string{}
		err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			for _, prefix := range allowed {
				if strings.HasPrefix(path, prefix) {
					return err
				}
			}
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return files
	}
	before := read()
	t.Cleanup(func() {
		if diff := cmp.Diff(before, read()); diff != "" {
			t.Errorf("files changed:\n%s", diff)
		}
	})
}

func TestCommitInSubfolderOfDirtyCheckout(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"my dbt/ä [1].sql": "a\n", "my dbt/t.yml": "1\n2\n3\n", "staged": "a", "edited": "a"})
	gittest.Run(t, root, "update-index", "--chmod=+x", "my dbt/ä [1].sql")
	gittest.Run(t, root, "commit", "-m", "Mode")
	gittest.Run(t, root, "config", "core.splitIndex", "true")
	gittest.Write(t, root, map[string]string{"staged": "b", "edited": "b", "untracked": "b"})
	gittest.Run(t, root, "add", "staged")
	watch(t, root, ".git/objects", ".git/refs/heads/new", ".git/logs/refs/heads/new")

	first, second := changeTo("ä [1].sql", "a\n", "b"), changeTo("t.yml", "1\n2\n3\n", "1\nx\n2\ny\n3\n")
	first.Files = append(first.Files, rewrite.File{Path: "t.yml", Before: "1\n2\n3\n", After: "1\n2\ny\n3\nz\n"})
	second.Files = append(second.Files, rewrite.File{Path: "m/new.sql", After: "n\n", Created: true})
	result := mustCommit(t, filepath.Join(root, "my dbt"), first, second)

	hashes := strings.Fields(gittest.Run(t, root, "rev-list", "--reverse", "HEAD..new"))
	if diff := cmp.Diff(Result{Branch: "new", Revision: "new", Committed: []Committed{{0, hashes[0]}, {1, hashes[1]}}}, result); diff != "" {
		t.Error(diff)
	}
	wantOutput(t, root, "Change t.yml\n\n# Évidence\n\n", "log", "-1", "--format=%B", "new")
	wantOutput(t, root, "my dbt/m/new.sql\x00my dbt/t.yml\x00my dbt/ä [1].sql\x00", "diff-tree", "-r", "-z", "--name-only", "HEAD", "new")
	wantOutput(t, root, " create mode 100644 my dbt/m/new.sql\n", "diff-tree", "-r", "--summary", "HEAD", "new")
	wantOutput(t, root, "1\nx\n2\ny\n3\nz\n", "show", "new:my dbt/t.yml")
	wantOutput(t, root, "b", "show", "new:my dbt/ä [1].sql")
	wantOutput(t, root, "", "fsck", "--no-progress")
}

func TestCommitInDetachedWorktree(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"a.sql": "a\n"})
	worktree := filepath.Join(t.TempDir(), "worktree")
	gittest.Run(t, root, "worktree", "add", "--detach", worktree)
	gittest.Run(t, worktree, "commit", "--allow-empty", "-m", "Detached")
	mustCommit(t, worktree, changeTo("a.sql", "a\n", "b\n"))
	wantOutput(t, root, "Change a.sql\nDetached\nStart\n", "log", "--format=%s", "new")
}

func TestCommitKeepsLineEndingsOfRepository(t *testing.T) {
	for name, test := range map[string]struct{ autocrlf, attributes, stored, want string }{
		"autocrlf":       {"true", "", "a\n", "a\nb\n"},
		"eol attribute":  {"false", "/dbt/*.sql text eol=crlf", "a\n", "a\nb\n"},
		"stored as CRLF": {"true", "", "a\r\n", "a\r\nb\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Repository(t, map[string]string{"dbt/a.sql": test.stored, ".gitattributes": test.attributes})
			gittest.Run(t, root, "config", "core.autocrlf", test.autocrlf)
			mustCommit(t, filepath.Join(root, "dbt"), changeTo("a.sql", "a\r\n", "a\r\nb\r\n"))
			wantOutput(t, root, test.want, "show", "new:dbt/a.sql")
		})
	}
}

func TestCommitSkipsWhatIsNotInHead(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"a.sql": "a\n", "b.sql": "b\n", "folder/c.sql": "c\n"})
	halfDirty := changeTo("b.sql", "b\n", "B\n")
	halfDirty.Files = append(halfDirty.Files, rewrite.File{Path: "a.sql", Before: "edited\n", After: "A\n"})
	result := mustCommit(t, root,
		halfDirty,
		changeTo("untracked.sql", "a", "b"),
		changeTo("../a.sql", "a", "b"),
		changeTo("folder", "a", "b"),
		Change{Files: []rewrite.File{{Path: "a.sql", After: "b", Created: true}}},
		changeTo("a.sql", "a\n", "A\n"),
		changeTo("a.sql", "a\n", "A\n"),
		changeTo("a.sql", "a\n", "other\n"),
	)
	want := []Skipped{
		{0, "a.sql has uncommitted changes; commit them, or stash them and run dbt again"},
		{1, "untracked.sql is not committed to this repository; commit it first"},
		{2, "../a.sql is outside the project"},
		{3, "folder is not committed to this repository; commit it first"},
		{4, "a.sql is already in HEAD; restore it, or commit its removal"},
		{6, "it changes nothing"},
		{7, "a.sql has the same lines changed by an earlier commit; merge the branch, then run this again"},
	}
	if diff := cmp.Diff(want, result.Skipped); diff != "" {
		t.Error(diff)
	}
	wantOutput(t, root, "a.sql\n", "diff-tree", "--name-only", "HEAD", "new")
}

func TestNothingCommittedMakesNoBranch(t *testing.T) {
	root := gittest.Repository(t, nil)
	watch(t, root)
	if result := mustCommit(t, root, changeTo("a.sql", "a", "b")); result.Branch != "" || len(result.Skipped) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestFailureLeavesNothingBehind(t *testing.T) {
	type gitCommands [][]string
	for name, test := range map[string]struct {
		branch, message, want string
		setUp                 gitCommands
	}{
		"branch exists":   {branch: "main", want: `"main" already exists`},
		"branch in path":  {branch: "main/a", want: `beside "main"`},
		"invalid name":    {branch: "a..b", want: ErrBranchName.Error()},
		"name like flag":  {branch: "-f", want: ErrBranchName.Error()},
		"no name":         {want: ErrBranchName.Error()},
		"second commit":   {branch: "new", message: "a\x00b", want: "git commit-tree"},
		"no commits":      {branch: "new", want: ErrNoCommits.Error(), setUp: gitCommands{{"switch", "--orphan", "empty"}}},
		"no identity":     {branch: "new", want: ErrNoIdentity.Error(), setUp: gitCommands{{"config", "user.name", ""}}},
		"signing refused": {branch: "new", want: "sign", setUp: gitCommands{{"config", "commit.gpgSign", "yes"}, {"config", "gpg.program", "false"}}},
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Repository(t, map[string]string{"a.sql": "a", "b.sql": "b"})
			for _, args := range test.setUp {
				gittest.Run(t, root, args...)
			}
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			watch(t, root)
			watch(t, temporary)
			changes := []Change{changeTo("a.sql", "a", "A"), changeTo("b.sql", "b", "B")}
			changes[1].Message += test.message
			_, err := Commit(t.Context(), Options{Dir: root, Branch: test.branch, Commits: changes})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestCommitCannotStart(t *testing.T) {
	options := Options{Dir: gittest.Folder(t), Branch: "new"}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Commit(cancelled, options); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	if _, err := Commit(t.Context(), options); !errors.Is(err, ErrNoRepository) {
		t.Errorf("no repository: got %v", err)
	}
	t.Setenv("PATH", "")
	if _, err := Commit(t.Context(), options); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("no git: got %v", err)
	}
}

func TestBranchThatAppearsLateIsKept(t *testing.T) {
	root := gittest.Repository(t, nil)
	gittest.Run(t, root, "branch", "new")
	gittest.Run(t, root, "commit", "--allow-empty", "-m", "Later")
	err := repository{dir: root}.createBranch(t.Context(), "new", "HEAD")
	if exists, ok := errors.AsType[*BranchExistsError](err); !ok || exists.Existing != "new" {
		t.Errorf("got %v", err)
	}
	wantOutput(t, root, "Start\n", "log", "--format=%s", "new")
}

func TestNumberedBranchAvoidsRemotesAndTags(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"a.sql": "a"})
	gittest.Run(t, root, "branch", "main-2/a")
	gittest.Run(t, root, "update-ref", "refs/remotes/origin/pushed", "HEAD")
	gittest.Run(t, root, "tag", "tagged")
	options := Options{Dir: root, Numbered: true, Commits: []Change{changeTo("a.sql", "a", "b")}}
	for name, want := range map[string]string{"new": "new", "main": "main-3", "main/a": "main-a", "pushed": "pushed-2", "tagged": "tagged-2"} {
		options.Branch = name
		if got, err := Commit(t.Context(), options); err != nil || got.Branch != want {
			t.Errorf("%s: got %q, %v; want %q", name, got.Branch, err, want)
		}
	}
	options.Branch, options.Numbered = "tagged", false
	if got, err := Commit(t.Context(), options); err != nil || got.Revision != "heads/tagged" {
		t.Errorf("a name that was asked for: got %+v, %v", got, err)
	}
}

func TestOverlappingRunsEachGetABranch(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"a.sql": "a"})
	var runs errgroup.Group
	for range 3 {
		runs.Go(func() error {
			_, err := Commit(t.Context(), Options{Dir: root, Branch: "new", Numbered: true, Commits: []Change{changeTo("a.sql", "a", "b")}})
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, root, "  new\n  new-2\n  new-3\n", "branch", "--list", "new*")
}

func TestCommitUnderGitsOwnVariables(t *testing.T) {
	for name, variables := range map[string]map[string]string{
		"a hook in a linked worktree": {"GIT_DIR": "", "GIT_INDEX_FILE": "index"},
		"a work tree named outright":  {"GIT_DIR": "", "GIT_WORK_TREE": "."},
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Repository(t, map[string]string{"sub/p/a.sql": "a"})
			worktree := filepath.Join(t.TempDir(), "linked")
			gittest.Run(t, root, "worktree", "add", "--detach", worktree)
			t.Chdir(worktree)
			variables["GIT_DIR"] = filepath.Join(root, ".git", "worktrees", "linked")
			for variable, value := range variables {
				t.Setenv(variable, value)
			}
			mustCommit(t, filepath.Join(worktree, "sub", "p"), changeTo("a.sql", "a", "b"))
			wantOutput(t, worktree, "b", "show", "new:sub/p/a.sql")
		})
	}
}

func TestFirstChangeComesFirstAndNeverAlone(t *testing.T) {
	root := gittest.Repository(t, map[string]string{"a.sql": "a", "macro.sql": "1"})
	commit := func(first, change Change) Result {
		result, err := Commit(t.Context(), Options{Dir: root, Branch: "new", First: &first, Commits: []Change{change}})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	if got := commit(changeTo("macro.sql", "edited", "2"), changeTo("a.sql", "a", "b")); got.Branch != "" || !strings.Contains(got.Skipped[0].Reason, "macro.sql") {
		t.Errorf("without what it needs: %+v", got)
	}
	if got := commit(changeTo("macro.sql", "1", "2"), changeTo("a.sql", "edited", "b")); got.Branch != "" || got.First != "" {
		t.Errorf("with nothing that needs it: %+v", got)
	}
	got := commit(changeTo("macro.sql", "1", "2"), changeTo("a.sql", "a", "b"))
	wantOutput(t, root, got.First+"\n", "rev-parse", "new^")
	wantOutput(t, root, "Change a.sql\nChange macro.sql\nStart\n", "log", "--format=%s", "new")
}
