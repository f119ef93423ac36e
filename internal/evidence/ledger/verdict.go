package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// keptVerdicts is how many of each outcome a model keeps, so that a run of passes cannot push out a refutation.
const keptVerdicts = 100

// Verdict is the result of checking a patch against a full refresh.
type Verdict struct {
	UniqueID   string
	PatchHash  string
	Definition string
	Outcome    Outcome
	Mode       Mode
	Summary    string
	// Exercised lists the kinds of change that took part. The verdict says nothing of the others.
	Exercised []ChangeKind
	At        time.Time
	Steps     int

	IncrementalSeconds, FullSeconds *float64
	// WorkShare is the incremental run's work as a share of the full one's.
	WorkShare *float64
}

// Outcome is what a verification found.
type Outcome string

// The outcomes.
const (
	Verified     Outcome = "verified"
	Diverged     Outcome = "diverged"
	Inconclusive Outcome = "inconclusive"
)

// Mode is how a verification came by its changes.
type Mode string

// The modes.
const (
	Replay Mode = "replay"
	Shadow Mode = "shadow"
	// Repair takes the place of Replay for an exact patch, which must mend a table that was built on damaged inputs.
	Repair Mode = "repair"
)

// ChangeKind is a kind of change to a model's inputs.
type ChangeKind string

// The kinds of change.
const (
	Inserts  ChangeKind = "inserts"
	LateRows ChangeKind = "late_rows"
	Updates  ChangeKind = "updates"
	Deletes  ChangeKind = "deletes"
	Rerun    ChangeKind = "rerun"
)

// Verdicts returns a model's verdicts, oldest first, and the files that could not be read.
func (l *Ledger) Verdicts(uniqueID string) (verdicts []Verdict, damage []Damage) {
	files, damage := readVerdicts(l.modelDir(uniqueID))
	for _, f := range files {
		verdicts = append(verdicts, f.value)
	}
	return verdicts, damage
}

func readVerdicts(dir string) ([]file[Verdict], []Damage) {
	names, damage := list(dir)
	if damage != nil {
		return nil, damage
	}
	files, damage := readAll(dir, names, verdictKind, wireVerdict.verdict)
	slices.SortStableFunc(files, func(a, b file[Verdict]) int { return a.value.At.Compare(b.value.At) })
	return files, damage
}

// AddVerdict stores a verdict, unless the same one is already there, and prunes the model's old ones.
func (l *Ledger) AddVerdict(verdict Verdict) error {
	if verdict.UniqueID == "" || verdict.At.IsZero() || !slices.Contains([]Outcome{Verified, Diverged, Inconclusive}, verdict.Outcome) {
		return errors.New("cannot record a verdict without its model, time and outcome")
	}
	body, err := zip(wireVerdictOf(verdict))
	if err == nil {
		err = l.locked(verdict.UniqueID, func(dir string) error { return addVerdict(dir, verdict, body) })
	}
	if err != nil {
		return fmt.Errorf("cannot record the verdict on %s in the ledger: %w", verdict.UniqueID, err)
	}
	return nil
}

func addVerdict(dir string, verdict Verdict, body []byte) error {
	files, _ := readVerdicts(dir)
	files = slices.DeleteFunc(files, func(f file[Verdict]) bool { return f.value.Outcome != verdict.Outcome })
	for _, f := range files {
		if !f.value.At.Equal(verdict.At) {
			continue
		}
		if old, err := zip(wireVerdictOf(f.value)); err == nil && bytes.Equal(old, body) {
			return nil
		}
	}
	stem := verdict.At.UTC().Format("20060102T150405Z") + "-" + shortHash(verdict.PatchHash, 4)
	if err := writeAtomically(freePath(dir, stem, verdictKind.extension()), verdictKind.wrap(body)); err != nil {
		return err
	}
	var errs []error
	for _, f := range files[:max(0, len(files)+1-keptVerdicts)] {
		errs = append(errs, os.Remove(f.path))
	}
	return errors.Join(errs...)
}
