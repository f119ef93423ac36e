package rewrite

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// File is one file's content on both sides of a patch.
type File struct {
	// Path is relative to the project's folder, with forward slashes.
	Path string
	// Target is where Path leads through symbolic links, in the same form, or empty if it passes none.
	Target        string
	Before, After string
	// Created is true when the file does not exist yet. Before is then empty, and After must not be.
	Created bool
}

// RealPath is the path by which git knows the file.
func (f File) RealPath() string { return cmp.Or(f.Target, f.Path) }

// Patch is a set of changes that belong together.
type Patch struct {
	Files []File
	// FolderName is the last element of the project folder's path. It is optional, and matters only when a file
	// lies in a folder of the same name, as in models/models/orders.sql.
	FolderName string
}

// Diff returns a unified diff that git apply takes from the project's folder, wherever that lies in a repository.
func (p Patch) Diff() string {
	// There is no "diff --git" line: git reads such paths from the repository's root, and in a subfolder skips them silently.
	var diff strings.Builder
	for _, file := range p.Files {
		file.Path = file.RealPath()
		from, to := diffLabel(p.oldName(file)), diffLabel("b/"+file.Path)
		edits := udiff.Lines(file.Before, file.After)
		text, err := udiff.ToUnified(from, to, file.Before, edits, contextLines(file, edits))
		if err != nil {
			text = udiff.Unified(from, to, file.Before, file.After)
		}
		diff.WriteString(text)
	}
	return diff.String()
}

func (p Patch) oldName(file File) string {
	switch {
	case slices.Contains(strings.Split(path.Dir(file.Path), "/"), p.FolderName):
		// When both names start with the current subfolder, git takes them to be from the root. A bare name stops that guess.
		return path.Base(file.Path)
	case file.Created:
		return "/dev/null"
	}
	return "a/" + file.Path
}

// diffLabel writes a name as git does: quoted when it has special characters, and ended by a tab when it has spaces.
func diffLabel(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c == '"' || c == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, c)
		} else {
			escaped.WriteByte(c)
		}
	}
	switch {
	case escaped.Len() > len(name):
		return `"` + escaped.String() + `"`
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}

// contextLines is the usual three, except for YAML. Several models' patches may edit one YAML file, in any order,
// so it gets the fewest lines that leave git no doubt where each change belongs.
func contextLines(file File, edits []udiff.Edit) int {
	if extension := strings.ToLower(path.Ext(file.Path)); extension != ".yml" && extension != ".yaml" {
		return udiff.DefaultContextLines
	}
	lines := 1
	for _, e := range edits {
		lines = max(lines, linesToLocate(file.Before, e.Start, e.End))
	}
	return lines
}

// linesToLocate counts the lines needed on each side of text[start:end] to make it occur only once.
func linesToLocate(text string, start, end int) int {
	for lines := 1; ; lines++ {
		start = strings.LastIndexByte(text[:max(start-1, 0)], '\n') + 1
		line, _, _ := strings.Cut(text[end:], "\n")
		end = min(end+len(line)+1, len(text))
		if strings.Index(text, text[start:end]) == strings.LastIndex(text, text[start:end]) {
			return lines
		}
	}
}
