package sqldb

import (
	"os"
	"path/filepath"
	"strings"
)

// Resolve makes a path from a profile absolute. It may start from the home folder, as ~/, or from dir.
func Resolve(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}
