//go:build unix

package patchdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestTheUmaskDecidesTheMode(t *testing.T) {
	for umask, want := range map[int]fs.FileMode{0o077: 0o600, 0o002: 0o664} {
		dir := t.TempDir()
		earlier := syscall.Umask(umask)
		mustSync(t, dir, Scope{}, File{"a.patch", "a", "1"})
		syscall.Umask(earlier)
		if info, err := os.Stat(filepath.Join(dir, "a.patch")); err != nil || info.Mode() != want {
			t.Errorf("umask %o: got %v, %v", umask, info, err)
		}
	}
}
