package git

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/incrementalize/incrementalize/rewrite"
)

const regularMode, executableMode, submoduleMode = "100644", "100755", "160000"

// draft is a line of commits whose index and objects live in a scratch folder.
type draft struct {
	repository
	base, tip string
	signs     bool
	checkout  checkout
	// files holds what the commits so far have made of each path that they changed.
	files map[string]stagedFile
}

// stagedFile is a file's next content, with the line endings of the checkout.
type stagedFile struct {
	path, content, mode string
	// verbatim is true when HEAD holds the checkout's very bytes, so that converting line endings would change every line.
	verbatim bool
}

func newDraft(ctx context.Context, r repository, scratch string, changes []Change) (*draft, error) {
	head, err := r.head(ctx)
	if err != nil {
		return nil, err
	}
	if r.env, err = r.isolate(ctx, scratch); err != nil {
		return nil, err
	}
	if _, err := r.git(ctx, "read-tree", head); err != nil {
		return nil, err
	}
	checkout, err := readCheckout(ctx, r, head, changes)
	if err != nil {
		return nil, err
	}
	signs, err := r.git(ctx, "config", "--type=bool", "--default=false", "commit.gpgSign")
	return &draft{repository: r, base: head, tip: head, signs: signs == "true", checkout: checkout, files: map[string]stagedFile{}}, err
}

// isolate returns the environment in which git reads the repository's objects but writes only to scratch.
func (r repository) isolate(ctx context.Context, scratch string) ([]string, error) {
	objects, err := r.git(ctx, "rev-parse", "--git-path", "objects")
	if err != nil {
		return nil, err
	}
	scratch, scratchErr := filepath.Abs(scratch)
	dir, dirErr := filepath.Abs(r.dir)
	dir, linkErr := filepath.EvalSymlinks(dir) // git's ".." starts from the real folder.
	if err := errors.Join(scratchErr, dirErr, linkErr); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(objects) {
		objects = filepath.Join(dir, objects)
	}
	info := filepath.Join(scratch, "objects", "info")
	if err := os.MkdirAll(info, 0o700); err != nil {
		return nil, err
	}
	env := append(slices.Clip(r.env), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"), "GIT_OBJECT_DIRECTORY="+filepath.Dir(info))
	return env, os.WriteFile(filepath.Join(info, "alternates"), []byte(filepath.ToSlash(objects)+"\n"), 0o600)
}

// commit adds the change to the draft, or returns the reason to skip it.
func (d *draft) commit(ctx context.Context, change Change) (skip string, err error) {
	var staged []stagedFile
	for _, file := range change.Files {
		file.Path = file.RealPath()
		next, problem, err := d.prepare(ctx, file)
		if err != nil {
			return "", err
		}
		if problem != "" {
			return file.Path + " " + problem, nil
		}
		if file.After != file.Before && next != d.files[next.path] {
			staged = append(staged, next)
		}
	}
	if len(staged) == 0 {
		return "it changes nothing", nil
	}
	if problem, err := d.checkout.check(ctx, change.Basis); problem != "" || err != nil {
		return problem, err
	}
	for _, file := range staged {
		if err := d.stage(ctx, file); err != nil {
			return "", err
		}
	}
	// A partial clone lacks some blobs, and checking for them would fetch them.
	tree, err := d.git(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "-p", d.tip, tree}
	if d.signs {
		args = append(args, "-S")
	}
	d.tip, err = d.gitWithInput(ctx, strings.TrimSpace(change.Message)+"\n", args...)
	return "", err
}

// prepare works out the file's next content, on top of what earlier changes did to it.
func (d *draft) prepare(ctx context.Context, file rewrite.File) (next stagedFile, problem string, err error) {
	if !filepath.IsLocal(file.Path) {
		return next, "is outside the project", nil
	}
	file.Path = path.Clean(file.Path)
	if next, problem, err = d.compareWithHead(ctx, file); err != nil || problem != "" {
		return next, problem, err
	}
	earlier, changed := d.files[file.Path]
	if !changed || earlier.content == file.After {
		return next, "", nil
	}
	edits, merged := udiff.Merge(udiff.Lines(file.Before, earlier.content), udiff.Lines(file.Before, file.After))
	if !merged || file.Created {
		return next, "has the same lines changed by an earlier commit; merge the branch, then run this again", nil
	}
	next.content, err = udiff.Apply(file.Before, edits)
	return next, "", err
}

// compareWithHead makes sure that the file's Before is what HEAD holds.
func (d *draft) compareWithHead(ctx context.Context, file rewrite.File) (next stagedFile, problem string, err error) {
	next = stagedFile{path: file.Path, content: file.After, mode: regularMode}
	name := d.prefix + file.Path
	entry, tracked := d.checkout.covering(name)
	switch {
	case entry.mode == submoduleMode:
		return next, "is in the submodule " + entry.path + ", where this branch cannot change it; apply the file from `incrementalize patch` instead", nil
	case tracked && (entry.path != name || entry.mode != regularMode && entry.mode != executableMode):
		return next, "is behind a link in HEAD, but not in the checkout; commit that change first", nil
	case file.Created && tracked:
		return next, "is already in HEAD; restore it, or commit its removal", nil
	case file.Created:
		return next, "", nil
	case !tracked:
		return next, notCommitted, nil
	}
	next.mode = entry.mode
	for _, next.verbatim = range []bool{true, false} {
		hash, err := d.gitWithInput(ctx, file.Before, "hash-object", "--stdin", next.conversion())
		if err != nil || hash == entry.hash {
			return next, "", err
		}
	}
	return next, uncommitted, nil
}

// conversion is the flag that tells hash-object whether to apply the path's filters and line ending rules.
func (f stagedFile) conversion() string {
	if f.verbatim {
		return "--no-filters"
	}
	return "--path=" + f.path
}

func (d *draft) stage(ctx context.Context, file stagedFile) error {
	hash, err := d.gitWithInput(ctx, file.content, "hash-object", "-w", "--stdin", file.conversion())
	if err != nil {
		return err
	}
	d.files[file.path] = file
	_, err = d.git(ctx, "update-index", "--add", "--cacheinfo", file.mode, hash, d.prefix+file.path)
	return err
}
