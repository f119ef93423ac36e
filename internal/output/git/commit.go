package git

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/incrementalize/incrementalize/rewrite"
)

// Options says what to commit, and where.
type Options struct {
	// Dir is the project's folder, to which the files' paths are relative. It may be a subfolder of the checkout.
	Dir string
	// Branch is the branch to create.
	Branch string
	// Numbered lets a number be added to Branch when that name is taken.
	Numbered bool
	// First, if set, is a change that all the others need. It gets the first commit, and a branch to itself only if FirstAlone.
	First      *Change
	FirstAlone bool
	Commits    []Change
}

// Change is the content of one commit. Each file's Before is its content in the checkout.
type Change struct {
	Message string
	Files   []rewrite.File
	Basis   Basis
}

// Result says what became of each change.
type Result struct {
	// Branch is empty when nothing was committed, and so no branch was made.
	Branch string
	// Revision names the branch for a git command, even beside a tag of the same name.
	Revision string
	// First is the hash of the commit of Options.First, if there is one.
	First string
	// FirstSkipped says why there is none.
	FirstSkipped string
	Committed    []Committed
	Skipped      []Skipped
}

// Committed is a change that is on the branch.
type Committed struct {
	// Index is the change's place in Options.Commits.
	Index int
	Hash  string
}

// Skipped is a change that was left out whole.
type Skipped struct {
	// Index is the change's place in Options.Commits.
	Index int
	// Reason names the file, the cause and any next step.
	Reason string
}

// Commit creates a branch from HEAD with one commit per change. It skips a change that would carry uncommitted work
// along, or that rests on any.
// It signs when commit.gpgSign is set, and runs no commit hooks. The repository is not written to until every
// commit is ready.
func Commit(ctx context.Context, options Options) (Result, error) {
	r, err := open(ctx, options.Dir)
	if err != nil {
		return Result{}, err
	}
	if err := r.checkNewBranch(ctx, options.Branch); err != nil {
		if _, taken := errors.AsType[*BranchExistsError](err); !taken || !options.Numbered {
			return Result{}, err
		}
	}
	scratch, err := os.MkdirTemp("", "incrementalize-git-")
	if err != nil {
		return Result{}, fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	d, err := newDraft(ctx, r, scratch, options.Commits)
	if err != nil {
		return Result{}, err
	}
	result, err := d.commitAll(ctx, options)
	if err != nil || len(result.Committed) == 0 && (!options.FirstAlone || result.First == "") {
		return Result{Skipped: result.Skipped, FirstSkipped: result.FirstSkipped}, err
	}
	if result.Branch, err = publish(ctx, d, r, options); err != nil {
		return Result{}, err
	}
	result.Revision, err = r.git(context.WithoutCancel(ctx), "rev-parse", "--abbrev-ref=strict", "refs/heads/"+result.Branch)
	return result, err
}

func (d *draft) commitAll(ctx context.Context, options Options) (result Result, err error) {
	if options.First != nil {
		if result.FirstSkipped, err = d.commit(ctx, *options.First); err != nil {
			return Result{}, err
		}
		if result.FirstSkipped == "" {
			result.First = d.tip
		}
	}
	for i, change := range options.Commits {
		reason := result.FirstSkipped
		if reason == "" {
			reason, err = d.commit(ctx, change)
		}
		switch {
		case err != nil:
			return Result{}, err
		case reason != "":
			result.Skipped = append(result.Skipped, Skipped{Index: i, Reason: reason})
		default:
			result.Committed = append(result.Committed, Committed{Index: i, Hash: d.tip})
		}
	}
	return result, nil
}

// publish copies the draft's objects into the repository, and returns the branch that it points at them.
func publish(ctx context.Context, d *draft, r repository, options Options) (string, error) {
	pack, err := d.run(ctx, d.tip+"\n^"+d.base+"\n", "pack-objects", "--quiet", "--revs", "--stdout")
	if err != nil {
		return "", err
	}
	// Stopping git from here on could leave a lock file behind.
	ctx = context.WithoutCancel(ctx)
	if _, err := r.run(ctx, pack, "unpack-objects", "-q"); err != nil {
		return "", err
	}
	if options.Numbered {
		return r.createNumberedBranch(ctx, options.Branch, d.tip)
	}
	return options.Branch, r.createBranch(ctx, options.Branch, d.tip)
}
