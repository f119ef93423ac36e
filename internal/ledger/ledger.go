// Package ledger keeps a dbt project's recorded builds and verdicts in its .incrementalize folder. The format is
// described in docs/ledger.md.
package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Dir is the ledger's folder in a dbt project.
const Dir = ".incrementalize"

// Ledger is one project's ledger. Any number of goroutines and processes may use it at once.
type Ledger struct{ dir string }

// Open returns the ledger of a project, which need not exist. Only adding to it creates anything.
func Open(projectDir string) *Ledger { return &Ledger{filepath.Join(projectDir, Dir)} }

func (l *Ledger) modelsDir() string { return filepath.Join(l.dir, "models") }

func (l *Ledger) modelDir(uniqueID string) string {
	return filepath.Join(l.modelsDir(), folderName(uniqueID))
}

// Models lists, in order, the unique ids that have been written to.
func (l *Ledger) Models() ([]string, error) {
	entries, err := os.ReadDir(l.modelsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the ledger: %w", err)
	}
	var ids []string
	for _, entry := range entries {
		if id := l.idOf(entry.Name()); id != "" && entry.IsDir() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// idOf returns the unique id that a folder is for, or "". Only a name that was shortened needs a file to be read.
func (l *Ledger) idOf(folder string) string {
	if !strings.Contains(folder, shortened) {
		return unescape(folder)
	}
	dir := filepath.Join(l.modelsDir(), folder)
	if records, _ := readAll(dir, recordKind, wireRecord.record); len(records) > 0 {
		return records[0].value.UniqueID
	}
	if verdicts, _ := readAll(dir, verdictKind, wireVerdict.verdict); len(verdicts) > 0 {
		return verdicts[0].value.UniqueID
	}
	return ""
}

// Records returns a model's records, oldest first, and the files that could not be read.
func (l *Ledger) Records(uniqueID string) ([]Record, []Damage) {
	files, damage := readRecords(l.modelDir(uniqueID))
	return values(files), damage
}

// Verdicts returns a model's verdicts, oldest first, and the files that could not be read.
func (l *Ledger) Verdicts(uniqueID string) ([]Verdict, []Damage) {
	files, damage := readVerdicts(l.modelDir(uniqueID))
	return values(files), damage
}

func readRecords(dir string) ([]file[Record], []Damage) {
	files, damage := readAll(dir, recordKind, wireRecord.record)
	slices.SortStableFunc(files, byBuildTime)
	return files, damage
}

func byBuildTime(a, b file[Record]) int {
	return cmp.Or(a.value.BuiltAt.Compare(b.value.BuiltAt), cmp.Compare(a.value.BuildID, b.value.BuildID))
}

func readVerdicts(dir string) ([]file[Verdict], []Damage) {
	files, damage := readAll(dir, verdictKind, wireVerdict.verdict)
	slices.SortStableFunc(files, func(a, b file[Verdict]) int { return a.value.At.Compare(b.value.At) })
	return files, damage
}

// file is a record or verdict and where it is kept.
type file[T any] struct {
	path  string
	value T
}

func values[T any](files []file[T]) (all []T) {
	for _, f := range files {
		all = append(all, f.value)
	}
	return all
}

// readAll reads a folder's files of one kind. It takes no lock, because a file only ever appears or changes whole.
func readAll[Wire, T any](dir string, k kind, convert func(Wire) (T, error)) (files []file[T], damage []Damage) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []Damage{{dir, err}}
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != k.extension() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		f := file[T]{path: filepath.Join(dir, entry.Name())}
		var wire Wire
		if err = decodeFile(f.path, k, &wire); err == nil {
			f.value, err = convert(wire)
		}
		if err == nil {
			files = append(files, f)
		} else if !errors.Is(err, fs.ErrNotExist) { // another run may have just pruned it
			damage = append(damage, Damage{f.path, err})
		}
	}
	return files, damage
}
