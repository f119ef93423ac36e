package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrBranchName reports a name that git does not allow for a branch.
var ErrBranchName = errors.New("not a valid branch name; choose another with --branch")

// BranchExistsError reports that a branch is in the way of the one to create.
type BranchExistsError struct {
	Branch string
	// Existing differs from Branch when one is a folder of the other, as in "dbt" and "dbt/orders".
	Existing string
}

// Error names the branch and the next step.
func (e *BranchExistsError) Error() string {
	if e.Existing != e.Branch {
		return fmt.Sprintf("git cannot create the branch %q beside %q; choose another name with --branch", e.Branch, e.Existing)
	}
	return fmt.Sprintf("the branch %q already exists; choose another name with --branch", e.Branch)
}

// freeBranch returns name, or the first of name-2, name-3 and so on that is no branch, here or on a remote, and no tag.
// Pushing to a remote's branch would overwrite an earlier proposal, and a tag would hide the branch from `git log`.
func (r repository) freeBranch(ctx context.Context, name string) (string, error) {
	local, localErr := r.refs(ctx, 2, "refs/heads", "refs/tags")
	remote, remoteErr := r.refs(ctx, 3, "refs/remotes")
	if err := cmp.Or(localErr, remoteErr); err != nil {
		return "", err
	}
	branches := slices.Concat(local, remote)
	if strings.HasPrefix(name, inTheWay(branches, name)+"/") {
		// A branch has the name of one of its folders, which no number at the end would change.
		name = strings.ReplaceAll(name, "/", "-")
	}
	free := name
	for n := 2; inTheWay(branches, free) != ""; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free, nil
}

// refs returns the names under some folders of refs, each without its first parts.
func (r repository) refs(ctx context.Context, parts int, folders ...string) ([]string, error) {
	names, err := r.git(ctx, append([]string{"for-each-ref", fmt.Sprintf("--format=%%(refname:strip=%d)", parts)}, folders...)...)
	return strings.FieldsFunc(names, func(c rune) bool { return c == '\n' }), err
}

// inTheWay returns the branch that keeps name from being created, or "".
func inTheWay(branches []string, name string) string {
	i := slices.IndexFunc(branches, func(branch string) bool {
		return strings.HasPrefix(name+"/", branch+"/") || strings.HasPrefix(branch, name+"/")
	})
	if i < 0 {
		return ""
	}
	return branches[i]
}

func (r repository) checkNewBranch(ctx context.Context, name string) error {
	_, err := r.git(ctx, "check-ref-format", "refs/heads/"+name)
	if err != nil || name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") {
		return cmp.Or(ctx.Err(), fmt.Errorf("%q is %w", name, ErrBranchName))
	}
	branches, err := r.refs(ctx, 2, "refs/heads")
	if existing := inTheWay(branches, name); existing != "" {
		return &BranchExistsError{Branch: name, Existing: existing}
	}
	return err
}

func (r repository) createBranch(ctx context.Context, name, commit string) error {
	// The empty old value makes git refuse a branch that has appeared since it was checked.
	_, err := r.git(ctx, "update-ref", "-m", "incrementalize: created from HEAD", "refs/heads/"+name, commit, "")
	if err != nil {
		return cmp.Or(r.checkNewBranch(ctx, name), err)
	}
	return nil
}

// createNumberedBranch takes the next free name, and another if a second run gets there first.
func (r repository) createNumberedBranch(ctx context.Context, name, commit string) (string, error) {
	for {
		free, err := r.freeBranch(ctx, name)
		if err != nil {
			return "", err
		}
		err = r.createBranch(ctx, free, commit)
		if _, taken := errors.AsType[*BranchExistsError](err); !taken {
			return free, err
		}
	}
}
