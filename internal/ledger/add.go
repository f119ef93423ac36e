package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// What is kept of each model.
const (
	keptSnapshots = 30
	keptTimings   = 400 * 24 * time.Hour
	keptVerdicts  = 100 // of each outcome, so that a run of passes cannot push out a refutation
)

// Add stores a record and prunes the model's old ones. It adds nothing for a build that is already there, except to
// give a snapshot to a recent record that has none. The oldest Builds are dropped if the file would pass MaxFileBytes.
func (l *Ledger) Add(record Record) (added bool, err error) {
	if record.UniqueID == "" || record.BuildID == "" || record.BuiltAt.IsZero() {
		return false, errors.New("cannot record a build without its model, id and time")
	}
	err = l.locked(record.UniqueID, func(dir string) error {
		files, _ := readRecords(dir)
		i := slices.IndexFunc(files, func(f file[Record]) bool { return f.value.BuildID == record.BuildID })
		switch {
		case i < 0:
			i, files = len(files), append(files, file[Record]{freePath(dir, record.BuiltAt, record.BuildID, recordKind), record})
		case files[i].value.Snapshot == nil && record.Snapshot != nil && countSnapshots(files[i:]) < keptSnapshots:
			files[i].value = upgrade(files[i].value, record)
		default:
			return nil
		}
		if err := writeRecord(files[i]); err != nil {
			return err
		}
		added = true
		return pruneRecords(files, record.BuiltAt)
	})
	if err != nil {
		return added, fmt.Errorf("cannot record %s in the ledger: %w", record.UniqueID, err)
	}
	return added, nil
}

func countSnapshots(files []file[Record]) (n int) {
	for _, f := range files {
		if f.value.Snapshot != nil {
			n++
		}
	}
	return n
}

// upgrade keeps what only the earlier record of a build knew.
func upgrade(old, record Record) Record {
	builds := slices.Clone(record.Builds)
	for _, build := range old.Builds {
		if !slices.ContainsFunc(record.Builds, func(b Build) bool { return b.ID == build.ID && b.Start.Equal(build.Start) }) {
			builds = append(builds, build)
		}
	}
	record.Builds = oldestFirst(builds)
	if record.PredictedShare == nil {
		record.PredictedShare = old.PredictedShare
	}
	return record
}

func oldestFirst(builds []Build) []Build {
	return slices.SortedStableFunc(slices.Values(builds), func(a, b Build) int { return a.Start.Compare(b.Start) })
}

func writeRecord(f file[Record]) error {
	record := f.value
	for {
		data, err := encode(recordKind, wireRecordOf(record))
		if errors.Is(err, errTooLarge) && len(record.Builds) > 1 {
			record.Builds = oldestFirst(record.Builds)[(len(record.Builds)+3)/4:]
			continue
		}
		if err != nil {
			return err
		}
		return writeAtomically(f.path, data)
	}
}

// pruneRecords strips the old snapshots and removes the old records. Age is counted from the build just added, so
// that a pause loses nothing early, but never from the future, so that a wrong clock does not empty the ledger.
func pruneRecords(files []file[Record], builtAt time.Time) error {
	if now := time.Now(); builtAt.After(now) {
		builtAt = now
	}
	slices.SortStableFunc(files, byBuildTime)
	var snapshots int
	var errs []error
	for i, f := range slices.Backward(files) {
		if f.value.Snapshot != nil {
			snapshots++
		}
		switch {
		case i < len(files)-keptSnapshots && builtAt.Sub(f.value.BuiltAt) > keptTimings:
			errs = append(errs, os.Remove(f.path))
		case f.value.Snapshot != nil && snapshots > keptSnapshots:
			f.value.Snapshot = nil
			errs = append(errs, writeRecord(f))
		}
	}
	return errors.Join(errs...)
}

// AddVerdict stores a verdict, unless the same one is already there, and prunes the model's old ones.
func (l *Ledger) AddVerdict(verdict Verdict) error {
	if verdict.UniqueID == "" || verdict.At.IsZero() || !slices.Contains([]Outcome{Verified, Diverged, Inconclusive}, verdict.Outcome) {
		return errors.New("cannot record a verdict without its model, time and outcome")
	}
	data, err := encode(verdictKind, wireVerdictOf(verdict))
	if err == nil {
		err = l.locked(verdict.UniqueID, func(dir string) error { return addVerdict(dir, verdict, data) })
	}
	if err != nil {
		return fmt.Errorf("cannot record the verdict on %s in the ledger: %w", verdict.UniqueID, err)
	}
	return nil
}

func addVerdict(dir string, verdict Verdict, data []byte) error {
	files, _ := readVerdicts(dir)
	files = slices.DeleteFunc(files, func(f file[Verdict]) bool { return f.value.Outcome != verdict.Outcome })
	for _, f := range files {
		if !f.value.At.Equal(verdict.At) {
			continue
		}
		if old, err := encode(verdictKind, wireVerdictOf(f.value)); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	if err := writeAtomically(freePath(dir, verdict.At, verdict.PatchHash, verdictKind), data); err != nil {
		return err
	}
	var errs []error
	for _, f := range files[:max(0, len(files)+1-keptVerdicts)] {
		errs = append(errs, os.Remove(f.path))
	}
	return errors.Join(errs...)
}
