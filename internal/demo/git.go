package demo

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Commit makes the project a git repository, and commits its sources unless they already are. Without git it returns
// an error that matches [exec.ErrNotFound].
func (s *Shop) Commit(ctx context.Context) error {
	files, err := sources()
	if err != nil {
		return err
	}
	paths := append([]string{"--"}, slices.Sorted(maps.Keys(files))...)
	for _, args := range [][]string{
		{"init", "--quiet", "--template="},
		// These stay in the repository, so that `incrementalize commit` works there for anyone.
		{"config", "user.name", "incrementalize demo"},
		{"config", "user.email", "demo@example.com"},
		{"config", "commit.gpgSign", "false"},
		{"config", "core.autocrlf", "false"},
		append([]string{"add", "--force"}, paths...),
	} {
		if _, err := s.git(ctx, args...); err != nil {
			return err
		}
	}
	if changed, err := s.git(ctx, append([]string{"diff", "--cached", "--name-only"}, paths...)...); err != nil || len(changed) == 0 {
		return err
	}
	_, err = s.git(ctx, append([]string{"commit", "--quiet", "--message=Unpack the bookshop"}, paths...)...)
	return err
}

// git is deaf to the user's settings, hooks and GIT_DIR.
func (s *Shop) git(ctx context.Context, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "init.defaultBranch=main"}, args...)...)
	command.Dir = s.Dir
	command.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GIT_") }),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := command.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(output))
	}
	return output, nil
}
