// Package patchdir keeps a folder of patch files up to date. It replaces or removes only the files that it wrote and
// that nobody has edited, copied or moved since.
package patchdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Scope is the part of a folder that one run answers for, beyond the files that it writes. Paths are as in [File].
type Scope struct {
	// Paths are where this run would have written, had it had something to write.
	Paths []string
	// Folders are searched for unedited files that Obsolete accepts, such as the patch of a model that is gone.
	// "." is the folder itself.
	Folders  []string
	Obsolete func(path string) bool
}

// Result says what became of the files that were there before, other than being brought up to date.
type Result struct {
	// Edited files stay as they are, and nothing was written in their place.
	Edited []string
	// Removed files were unedited, and out of date.
	Removed []string
	// SetAside holds the files that have no checksum to show whether they were edited.
	SetAside []Move
}

// Move is a file's old and new path.
type Move struct{ From, To string }

// Sync writes the files, and removes the scope's others. Every file is staged before any is replaced, so a failure to
// write leaves the folder as it was. Runs may overlap.
func Sync(dir string, files []File, scope Scope) (Result, error) {
	u := update{dir: dir, seen: map[string]bool{}}
	for _, file := range files {
		if err := u.write(file); err != nil {
			return Result{}, err
		}
	}
	if err := u.clear(scope); err != nil {
		return Result{}, err
	}
	return u.Result, u.apply()
}

// update is what a run is about to do.
type update struct {
	Result
	dir      string
	seen     map[string]bool
	writes   []pendingWrite
	removals []string
}

type pendingWrite struct{ path, content string }

func (u *update) write(file File) error {
	if u.seen[file.Path] {
		return fmt.Errorf("two patches would be called %s; rename a model's file, or --select one at a time", file.Path)
	}
	u.seen[file.Path] = true
	switch found, content := inspect(u.dir, file.Path); found {
	case foreign:
		return fmt.Errorf("%s is in the way, and incrementalize did not write it; move it, or choose another --out", filepath.Join(u.dir, file.Path))
	case edited:
		u.Edited = append(u.Edited, file.Path)
		return nil
	case unsealed:
		if content != file.text("") {
			u.setAside(file.Path, content)
		}
	case absent, intact:
	}
	u.writes = append(u.writes, pendingWrite{file.Path, file.sealed()})
	return nil
}

// setAside keeps a copy under a name that its content decides, so that it never replaces another copy.
func (u *update) setAside(name, content string) {
	to := name + "." + checksum(name, content)[:8] + ".old"
	u.SetAside = append(u.SetAside, Move{name, to})
	u.writes = append(u.writes, pendingWrite{to, content})
}

func (u *update) clear(scope Scope) error {
	for _, name := range scope.Paths {
		u.remove(name, true)
	}
	for _, folder := range scope.Folders {
		entries, err := os.ReadDir(filepath.Join(u.dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot read %s; choose another folder with --out: %w", u.dir, err)
		}
		for _, entry := range entries {
			if name := path.Join(folder, entry.Name()); scope.Obsolete(name) {
				u.remove(name, false)
			}
		}
	}
	return nil
}

// remove passes over a file that may be the user's own copy, unless the scope names it.
func (u *update) remove(name string, named bool) {
	if u.seen[name] {
		return
	}
	u.seen[name] = true
	switch found, content := inspect(u.dir, name); {
	case found == intact:
		u.Removed, u.removals = append(u.Removed, name), append(u.removals, name)
	case found == edited && named:
		u.Edited = append(u.Edited, name)
	case found == unsealed && named:
		u.setAside(name, content)
		u.removals = append(u.removals, name)
	}
}

func (u *update) apply() error {
	staged := make([]string, 0, len(u.writes))
	defer func() {
		for _, temporary := range staged {
			_ = os.Remove(temporary) // already gone, unless something failed
		}
	}()
	for _, w := range u.writes {
		temporary := filepath.Join(u.dir, path.Dir(w.path), ".incrementalize-"+rand.Text())
		staged = append(staged, temporary)
		// The umask decides who may read them.
		err := os.MkdirAll(filepath.Dir(temporary), 0o777)
		if err == nil {
			err = os.WriteFile(temporary, []byte(w.content), 0o666)
		}
		if err != nil {
			return fmt.Errorf("cannot write to %s; choose another folder with --out: %w", u.dir, err)
		}
	}
	for i, w := range u.writes {
		if err := os.Rename(staged[i], filepath.Join(u.dir, w.path)); err != nil {
			return err
		}
	}
	for _, name := range u.removals {
		if err := os.Remove(filepath.Join(u.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
