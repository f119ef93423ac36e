package git

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// What can be wrong with a file, and the next step.
const (
	notCommitted = "is not committed to this repository; commit it first"
	uncommitted  = "has uncommitted changes; commit them, or stash them and run dbt again"
)

// Basis is what a change was worked out from. Where the checkout and HEAD differ in it, the change was judged on code
// that the branch would not have. Paths are relative to the project's folder. Those outside the repository do not count.
type Basis struct {
	// Files must be in HEAD as they are in the checkout.
	Files []string
	// IfTracked need not be in HEAD at all.
	IfTracked []string
	// WasIn, if set, reports whether an edited or deleted file, as HEAD has it, would have been part of the basis.
	// It is asked only about files that MayBeIn accepts.
	WasIn   func(path, committed string) bool
	MayBeIn func(path string) bool
}

// checkout is how the working tree stands to HEAD. Its paths are from the repository's root.
type checkout struct {
	repository
	entries map[string]treeEntry
	// edited is sorted, and includes what was deleted.
	edited []string
	blobs  map[string]string
}

type treeEntry struct{ path, mode, hash string }

// readCheckout needs an index that was just read from head, so that no flag in the user's own hides an edit.
func readCheckout(ctx context.Context, r repository, head string, changes []Change) (checkout, error) {
	c := checkout{repository: r, entries: map[string]treeEntry{}, blobs: map[string]string{}}
	listing, err := r.run(ctx, "", "ls-tree", "-r", "-z", "--full-tree", head)
	if err != nil {
		return c, err
	}
	for line := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 3 { // mode, type, hash
			c.entries[name] = treeEntry{path: name, mode: fields[0], hash: fields[2]}
		}
	}
	args := []string{"diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none", head, "--"}
	names, err := r.run(ctx, "", append(args, c.places(changes)...)...)
	c.edited = strings.FieldsFunc(names, func(c rune) bool { return c == 0 })
	slices.Sort(c.edited)
	return c, err
}

// places returns the project's folder and those outside it that hold some of the basis, which spares reading the
// rest of a large repository.
func (c checkout) places(changes []Change) []string {
	places := map[string]bool{".": true}
	up := strings.Repeat("../", strings.Count(c.prefix, "/"))
	for _, change := range changes {
		for _, file := range slices.Concat(change.Basis.Files, change.Basis.IfTracked) {
			if entry, tracked := c.covering(path.Join(c.prefix, file)); tracked && !strings.HasPrefix(entry.path, c.prefix) {
				places[path.Clean(up+path.Dir(entry.path))] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(places))
}

// covering returns HEAD's entry for a path, or for the link or submodule that the path lies behind.
func (c checkout) covering(name string) (treeEntry, bool) {
	for ; name != path.Dir(name); name = path.Dir(name) {
		if entry, ok := c.entries[name]; ok {
			return entry, true
		}
	}
	return treeEntry{}, false
}

// check returns why HEAD is not the basis, or "".
func (c checkout) check(ctx context.Context, basis Basis) (string, error) {
	for i, file := range slices.Concat(basis.Files, basis.IfTracked) {
		name := path.Join(c.prefix, file)
		entry, tracked := c.covering(name)
		if _, edited := slices.BinarySearch(c.edited, entry.path); edited {
			return "it depends on " + c.shown(entry.path) + ", which " + uncommitted, nil
		}
		if !tracked && i < len(basis.Files) && filepath.IsLocal(name) {
			return "it depends on " + file + ", which " + notCommitted, nil
		}
	}
	for _, name := range c.edited {
		if basis.WasIn == nil || c.entries[name].mode == submoduleMode || !basis.MayBeIn(c.shown(name)) {
			continue
		}
		committed, err := c.blob(ctx, c.entries[name].hash)
		if err != nil {
			return "", err
		}
		if basis.WasIn(c.shown(name), committed) {
			return "in HEAD it depends on " + c.shown(name) + ", which " + uncommitted, nil
		}
	}
	return "", nil
}

// shown is a path as the project's folder sees it.
func (c checkout) shown(name string) string {
	relative, _ := filepath.Rel("/"+c.prefix, "/"+name) // both start at one root
	return filepath.ToSlash(relative)
}

func (c checkout) blob(ctx context.Context, hash string) (content string, err error) {
	content, known := c.blobs[hash]
	if !known {
		content, err = c.run(ctx, "", "cat-file", "blob", hash)
		c.blobs[hash] = content
	}
	return content, err
}
