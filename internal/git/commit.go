package git

import (
	"context"
	"fmt"
	"os"

	"github.com/incrementalize/incrementalize/rewrite"
)

// Options says what to commit, and where.
type Options struct {
	// Dir is the project's folder, to which the files' paths are relative. It may be a subfolder of the checkout.
	Dir string
	// Branch is the branch to create.
	Branch  string
	Commits []Change
}

// Change is the content of one commit. Each file's Before is its content in the checkout.
type Change struct {
	Message string
	Files   []rewrite.File
}

// Result says what became of each change.
type Result struct {
	// Branch is empty when nothing was committed, and so no branch was made.
	Branch    string
	Committed []Committed
	Skipped   []Skipped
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
// along. It signs when commit.gpgSign is set, and runs no commit hooks. The repository is not written to until every
// commit is ready.
func Commit(ctx context.Context, options Options) (Result, error) {
	r, err := open(ctx, options.Dir)
	if err != nil {
		return Result{}, err
	}
	if err := r.checkNewBranch(ctx, options.Branch); err != nil {
		return Result{}, err
	}
	scratch, err := os.MkdirTemp("", "incrementalize-git-")
	if err != nil {
		return Result{}, fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	d, err := newDraft(ctx, r, scratch)
	if err != nil {
		return Result{}, err
	}

	var result Result
	for i, change := range options.Commits {
		reason, err := d.commit(ctx, change)
		switch {
		case err != nil:
			return Result{}, err
		case reason != "":
			result.Skipped = append(result.Skipped, Skipped{Index: i, Reason: reason})
		default:
			result.Committed = append(result.Committed, Committed{Index: i, Hash: d.tip})
		}
	}
	if len(result.Committed) == 0 {
		return result, nil
	}
	if err := publish(ctx, d, r, options.Branch); err != nil {
		return Result{}, err
	}
	result.Branch = options.Branch
	return result, nil
}

// publish copies the draft's objects into the repository and points the branch at them.
func publish(ctx context.Context, d *draft, r repository, branch string) error {
	pack, err := d.run(ctx, d.tip+"\n^"+d.base+"\n", "pack-objects", "--quiet", "--revs", "--stdout")
	if err != nil {
		return err
	}
	// Stopping git from here on could leave a lock file behind.
	ctx = context.WithoutCancel(ctx)
	if _, err := r.run(ctx, pack, "unpack-objects", "-q"); err != nil {
		return err
	}
	return r.createBranch(ctx, branch, d.tip)
}
