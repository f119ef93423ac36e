package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockWait = time.Minute
	// scratchName is where a file is written before it is renamed. The lock's holder owns it, so what a killed run left
	// there is simply overwritten.
	scratchName = ".writing"
	// shortened separates the start of a long folder name from its hash.
	shortened     = "~"
	longestFolder = 100

	privateFolder, privateFile, othersAccess fs.FileMode = 0o700, 0o600, 0o077
)

// locked runs write, given the model's folder, while no other writer can. The system frees the lock of a killed run.
func (l *Ledger) locked(uniqueID string, write func(dir string) error) error {
	dir := l.modelDir(uniqueID)
	if err := os.MkdirAll(dir, privateFolder); err != nil {
		return err
	}
	l.restricted.Do(l.restrict)
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, ".lock"), flock.SetPermissions(privateFile))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another run has held %s for a minute; try again when it has finished", lock.Path())
	} else if err != nil {
		return err
	}
	defer lock.Close()
	ignore := filepath.Join(l.dir, ".gitignore")
	if _, err := os.Lstat(ignore); errors.Is(err, fs.ErrNotExist) {
		if err := writeVia(filepath.Join(dir, scratchName), ignore, []byte("*\n")); err != nil {
			return err
		}
	}
	return write(dir)
}

// restrict closes a ledger that others can read, as format 1 and some caches leave it. What belongs to another user
// cannot be changed, and what is written from here on is private regardless.
func (l *Ledger) restrict() {
	root, err := os.Stat(l.dir)
	if err != nil || root.Mode()&othersAccess == 0 || runtime.GOOS == "windows" {
		return
	}
	_ = os.Chmod(l.dir, root.Mode()&^othersAccess)
	_ = filepath.WalkDir(l.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil //nolint:nilerr // the others can still be restricted
		}
		if info, err := entry.Info(); err == nil {
			_ = os.Chmod(path, info.Mode()&^othersAccess)
		}
		return nil
	})
}

// writeAtomically leaves path either as it was or whole. The caller holds the folder's lock.
func writeAtomically(path string, data []byte) error {
	return writeVia(filepath.Join(filepath.Dir(path), scratchName), path, data)
}

func writeVia(scratch, path string, data []byte) error {
	f, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		_ = os.Remove(scratch)
		return err
	}
	// Syncing the folder makes the rename outlast a power cut. Not every system can.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}

// freePath names a new file, passing over any that is there: it may be damaged, or of a newer format.
func freePath(dir, stem, extension string) string {
	stem = filepath.Join(dir, stem)
	path := stem + extension
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

func shortHash(text string, size int) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:size])
}

// device matches the names that Windows keeps for itself, with any extension.
var device = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// folderName is a name for a unique id that every file system accepts, and keeps apart from others even if it ignores case.
func folderName(uniqueID string) string {
	var name strings.Builder
	for i, c := range []byte(uniqueID) {
		plain := c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '_' || c == '-' || c == '.' && i > 0 && i < len(uniqueID)-1
		if plain && (i > 0 || !device.MatchString(uniqueID)) {
			name.WriteByte(c)
		} else {
			fmt.Fprintf(&name, "%%%02x", c)
		}
	}
	if name.Len() > longestFolder {
		suffix := shortened + shortHash(uniqueID, 16)
		return name.String()[:longestFolder-len(suffix)] + suffix
	}
	return name.String()
}

// unescape undoes folderName for a name that was not shortened. It returns "" for a name that is not ours.
func unescape(folder string) string {
	id, err := url.PathUnescape(folder)
	if err != nil || folderName(id) != folder {
		return ""
	}
	return id
}
