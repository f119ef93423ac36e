package fingerprint

import (
	"math"
	"slices"
	"time"
)

// Snapshot is what is kept of a table after one build.
type Snapshot struct {
	// Clock is the warehouse's wall-clock time.
	Clock Instant
	// WeekStart is the day that the warehouse truncates a week to.
	WeekStart time.Weekday
	// Hash is the name of the dialect.RowHash that made every sum and unit hash. It is empty for those of ledger format 1.
	Hash string
	// Engine is the hash of some constants. It changes when the warehouse's hash function does.
	Engine uint64
	// Salt went into the hash of each unit, so only samples with the same one can be compared.
	Salt int64
	// Columns is a digest of the names of the hashed columns.
	Columns string
	Tally
	Times   []TimeColumn
	Samples []Sample
	Inputs  []InputState
}

// Instant is a wall-clock time in whole seconds since 1970. Times outside the years 1800 to 2199 are moved to the
// nearer end.
type Instant int64

// Null stands for SQL's NULL. It is less than every other Instant.
const Null Instant = math.MinInt64

// Time returns the instant's wall-clock time as UTC, or the zero time for Null.
func (t Instant) Time() time.Time {
	if t == Null {
		return time.Time{}
	}
	return time.Unix(int64(t), 0).UTC()
}

// Tally sums up a set of rows.
type Tally struct {
	Rows int64
	// Sum is the sum of the rows' hashes, modulo 2^32.
	Sum uint32
}

func (t Tally) plus(u Tally) Tally  { return Tally{t.Rows + u.Rows, t.Sum + u.Sum} }
func (t Tally) minus(u Tally) Tally { return Tally{t.Rows - u.Rows, t.Sum - u.Sum} }

// TimeColumn tallies every row by one of its times.
type TimeColumn struct {
	Name string
	Max  Instant
	// Latest is the greatest value that was not in the future.
	Latest Instant
	Nulls  Tally
	// Calendar says how long each of the Buckets is.
	Calendar Calendar
	// Buckets are in order of time, and none is empty.
	Buckets []Bucket
	// Split is the previous snapshot's Latest, or Null. BeforeSplit tallies the rows of that day up to and including it.
	Split       Instant
	BeforeSplit Tally
}

// Calendar divides time into years before Months, months before Days, days before Tail, and one bucket from there on.
type Calendar struct {
	Months, Days, Tail Instant
}

// Bucket tallies the rows of the day, month or year that begins at Start.
type Bucket struct {
	Start Instant
	Tally
}

// Sample holds every unit of a View whose hash is less than Below.
type Sample struct {
	Unit []UnitColumn
	// Times names the values in each Unit.Times: the table's time columns, then the view's stamps.
	Times []string
	Below uint64
	// Units are in order of hash.
	Units []Unit
}

// Unit is one sampled row, group or bucket.
type Unit struct {
	Hash uint64
	Tally
	// Times holds the greatest value of each of Sample.Times.
	Times []Instant
}

// InputState is what is kept of an Input.
type InputState struct {
	ID      string
	Columns string // a digest, as in Snapshot
	Tally
	ChangeTime *TimeColumn
}

// TimeColumn returns the time column of that name, or nil.
func (s Snapshot) TimeColumn(name string) *TimeColumn {
	if i := slices.IndexFunc(s.Times, func(c TimeColumn) bool { return c.Name == name }); i >= 0 {
		return &s.Times[i]
	}
	return nil
}

func (s Snapshot) input(id string) *InputState {
	if i := slices.IndexFunc(s.Inputs, func(in InputState) bool { return in.ID == id }); i >= 0 {
		return &s.Inputs[i]
	}
	return nil
}
