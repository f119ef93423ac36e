// Package git commits patches to a new branch with the user's own git, and leaves the checkout, the index and HEAD alone.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The ways in which a machine or a project can be unready for a commit. Each names the next step.
var (
	ErrNotInstalled = errors.New("git is not on the PATH; install it, or write patch files with `incrementalize patch`")
	ErrNoRepository = errors.New("the project is not in a git checkout; run `git init` and commit it, or write patch files with `incrementalize patch`")
	ErrNoCommits    = errors.New("the current branch has no commits to start from; commit the project first")
	ErrNoIdentity   = errors.New("git does not know who you are; set `git config user.name` and `git config user.email`")
)

// repository runs git in the project's folder.
type repository struct {
	dir string
	// prefix is the folder's path from the root of the checkout: empty, or ending in a slash.
	prefix string
	// env is git's whole environment. A later pair wins.
	env []string
}

func open(ctx context.Context, dir string) (repository, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return repository{}, ErrNotInstalled
	}
	// A hook is given GIT_DIR alone, which would make git take the project's folder for the root of the checkout.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_DIR=") })
	if os.Getenv("GIT_WORK_TREE") == "" {
		if r, err := discover(ctx, dir, env); !errors.Is(err, ErrNoRepository) || os.Getenv("GIT_DIR") == "" {
			return r, err
		}
	}
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE"} {
		// They are relative to our working directory, and git runs in another.
		if absolute, err := filepath.Abs(os.Getenv(name)); err == nil && os.Getenv(name) != "" {
			env = append(env, name+"="+absolute)
		}
	}
	return discover(ctx, dir, env)
}

func discover(ctx context.Context, dir string, env []string) (repository, error) {
	r := repository{dir: dir, env: append(slices.Clip(env), "LANGUAGE=en")}
	answer, err := r.git(ctx, "rev-parse", "--is-inside-work-tree", "--show-prefix")
	// Other failures, such as a checkout that another user owns, come with git's own advice.
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return repository{}, err
	}
	inside, prefix, _ := strings.Cut(answer, "\n")
	if inside != "true" {
		return repository{}, ErrNoRepository
	}
	r.prefix = prefix
	return r, nil
}

// head returns the commit to start from, once it is clear that git can write another.
func (r repository) head(ctx context.Context) (string, error) {
	head, err := r.git(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if err != nil {
		return "", cmp.Or(ctx.Err(), ErrNoCommits)
	}
	for _, identity := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if _, err := r.git(ctx, "var", identity); err != nil {
			return "", cmp.Or(ctx.Err(), ErrNoIdentity)
		}
	}
	return head, nil
}

// git runs a command and returns its output without the final newline.
func (r repository) git(ctx context.Context, args ...string) (string, error) {
	return r.gitWithInput(ctx, "", args...)
}

func (r repository) gitWithInput(ctx context.Context, input string, args ...string) (string, error) {
	output, err := r.run(ctx, input, args...)
	return strings.TrimSuffix(output, "\n"), err
}

func (r repository) run(ctx context.Context, input string, args ...string) (string, error) {
	settings := []string{
		"--literal-pathspecs",
		"-c", "core.splitIndex=false", // A split index would leave its shared half in the repository.
		"-c", "core.filesRefLockTimeout=5000", // Another run may be creating the same branch.
		"-c", "core.fsmonitor=",
		"-c", "core.fileMode=false",
		"-c", "core.ignoreStat=false",
		"-c", "diff.relative=false",
		"-c", "diff.autoRefreshIndex=true",
		"-c", "core.safecrlf=false",
		"-c", "i18n.commitEncoding=UTF-8",
	}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Dir = r.dir
	command.Env = r.env
	command.Stdin = strings.NewReader(input)
	command.WaitDelay = time.Second // A signing program may outlive a cancelled git and hold its pipes.
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return stdout.String(), nil
}
