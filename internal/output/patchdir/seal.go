package patchdir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// mark is in the first line of every file that we write.
const mark = "Written by incrementalize"

// seal ends that line. Its checksum covers the file's path and all the rest of its text.
var seal = regexp.MustCompile(` Checksum ([0-9a-f]{16})\.`)

// File is a file to write.
type File struct {
	// Path is relative to the folder, with forward slashes.
	Path string
	// Subject is what the file is for, such as a model. It goes in the first line, which git and Markdown pass over.
	Subject string
	Body    string
}

func (f File) text(seal string) string {
	line := mark + " for " + strings.Join(strings.Fields(f.Subject), " ") + "." + seal
	if path.Ext(f.Path) == ".md" {
		line = "<!-- " + line + " -->"
	}
	return line + "\n\n" + f.Body
}

func (f File) sealed() string { return f.text(" Checksum " + checksum(f.Path, f.text("")) + ".") }

func checksum(name, text string) string {
	sum := sha256.Sum256([]byte(name + "\x00" + text))
	return hex.EncodeToString(sum[:8])
}

// state is what a path in the folder holds.
type state int

const (
	absent   state = iota
	foreign        // not a file with the mark, or not readable
	unsealed       // the mark, and no checksum
	edited         // or copied, or moved
	intact
)

func inspect(dir, name string) (found state, content string) {
	file := filepath.Join(dir, name)
	info, err := os.Lstat(file)
	var data []byte
	if err == nil && info.Mode().IsRegular() {
		data, err = os.ReadFile(file)
	}
	content = string(data)
	line, _, _ := strings.Cut(content, "\n")
	switch at := seal.FindStringSubmatchIndex(line); {
	case errors.Is(err, fs.ErrNotExist), err != nil && info == nil: // writing says what is wrong with the folder
		return absent, ""
	case err != nil || !strings.Contains(line, mark):
		return foreign, ""
	case at == nil:
		return unsealed, content
	case line[at[2]:at[3]] != checksum(name, content[:at[0]]+content[at[1]:]):
		return edited, content
	}
	return intact, content
}
