// Package patchdir keeps a folder of patch files up to date. It replaces the files that it wrote before, and no others.
package patchdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Mark is in the first line of every file that we write, which is how a later run knows them.
const Mark = "Written by incrementalize"

// File is a file to write. Its Path is relative to the folder, and its first line must hold Mark.
type File struct {
	Path    string
	Content string
}

// Sync writes the files, then removes our earlier ones for which stale is true. Every file is staged before any is
// replaced, so a failure leaves the folder as it was. Only the given subfolders are searched; "." is the folder itself.
func Sync(dir string, subfolders []string, files []File, stale func(path string) bool) error {
	for _, file := range files {
		path := filepath.Join(dir, file.Path)
		if _, err := os.Lstat(path); err == nil && !isOurs(path) {
			return fmt.Errorf("%s is in the way, and incrementalize did not write it; move it, or choose another --out", path)
		}
	}
	staged := make([]string, 0, len(files))
	defer func() {
		for _, temporary := range staged {
			_ = os.Remove(temporary) // already gone, unless something failed
		}
	}()
	for _, file := range files {
		temporary, err := stage(filepath.Join(dir, file.Path), file.Content)
		if temporary != "" {
			staged = append(staged, temporary)
		}
		if err != nil {
			return fmt.Errorf("cannot write to %s; choose another folder with --out: %w", dir, err)
		}
	}
	for i, file := range files {
		if err := os.Rename(staged[i], filepath.Join(dir, file.Path)); err != nil {
			return err
		}
	}
	return removeStale(dir, subfolders, files, stale)
}

func stage(path, content string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".incrementalize-*")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Chmod(0o644), file.Close())
}

func removeStale(dir string, subfolders []string, kept []File, stale func(path string) bool) error {
	current := make(map[string]bool, len(kept))
	for _, file := range kept {
		current[filepath.Clean(file.Path)] = true
	}
	for _, subfolder := range slices.Backward(subfolders) {
		entries, err := os.ReadDir(filepath.Join(dir, subfolder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			relative := filepath.Join(subfolder, entry.Name())
			if path := filepath.Join(dir, relative); !current[relative] && stale(relative) && isOurs(path) {
				if err := os.Remove(path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func isOurs(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // what cannot be read is not ours
	line, _, _ := bytes.Cut(head, []byte("\n"))
	return bytes.Contains(line, []byte(Mark))
}
