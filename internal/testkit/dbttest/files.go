package dbttest

import (
	"testing"

	"golang.org/x/tools/txtar"
)

// Files maps slash-separated paths in a project to their contents.
type Files map[string]string

// Txtar returns the files of a txtar archive given as text.
func Txtar(archive string) Files {
	return filesOf(txtar.Parse([]byte(archive)))
}

// ReadTxtar returns the files of the txtar archive at path.
func ReadTxtar(t testing.TB, path string) Files {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return filesOf(archive)
}

func filesOf(archive *txtar.Archive) Files {
	files := make(Files, len(archive.Files))
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}
