package fingerprint

import (
	"cmp"
	"slices"
	"time"
)

// Write is what an incremental run does with the rows that pass its filter.
type Write uint8

// The ways of writing.
const (
	// Merge inserts or updates rows by key.
	Merge Write = iota
	// ReplaceTime deletes the rows whose time is present among the new ones, then inserts.
	ReplaceTime
	// ReplaceUnit recomputes each group or bucket whole.
	ReplaceUnit
	// Append inserts the rows that are strictly after the last maximum.
	Append
)

// Filter describes an incremental run that takes what has Stamp >= the cutoff, where the cutoff is the table's greatest
// Anchor that is not in the future, less a lookback, floored to Align.
type Filter struct {
	// Anchor is a time column.
	Anchor string
	// Stamp is the Anchor, or for Merge and ReplaceUnit also a Stamp of the view.
	Stamp string
	// Align is empty, or day, week, month, quarter or year.
	Align string
	// TakesNulls is true when a NULL stamp passes the filter.
	TakesNulls bool
	Write      Write
	// Unit picks the view. ReplaceTime and Append ignore it, and use any view whose units are rows.
	Unit []UnitColumn
}

// Outcome says how a Filter would have fared. Its counts are totals over the builds, and are lower bounds: they hold
// what was seen, and are not scaled up from the sample.
type Outcome struct {
	// Known is false when the snapshots cannot judge the filter.
	Known bool
	Counts
	Lateness
	// Unexplained counts unsampled rows that left their day when the sample has too few updates to say whether they
	// were deleted or only moved. It is for Merge and ReplaceUnit.
	Unexplained int64
	// Unseen counts the builds whose changes got past every filter that was tried, while the Anchor was not recorded.
	// The filter may have missed them too, so later builds cannot clear it.
	Unseen int
}

// Counts are what a filter met, over the builds.
type Counts struct {
	// Builds is the number of active pairs that were used.
	Builds int
	// Rows is the most that one pair compared: sampled units for Merge and ReplaceUnit, otherwise rows.
	Rows int64
	// Changes counts what was new or changed, and Updates the part of it that is known to have existed before.
	Changes, Updates int64
	// Vanished counts what is gone that the write would leave behind. For ReplaceTime it counts days that became empty.
	Vanished int64
	// Untimed counts the changes that the filter would not take because their stamp is NULL.
	Untimed int64
	// StoodStill counts the updates that did not advance the stamp. They count towards Reach too.
	StoodStill int64
	// Moved counts, for ReplaceTime, rows whose time changed or that left a time finer than a day. Each is a change at
	// its old time too.
	Moved int64
	// LateOrTied counts, for Append, rows that arrived at or before the last maximum and any change to old rows.
	LateOrTied int64
}

func (c Counts) faults() int64 { return c.Vanished + c.Untimed + c.Moved + c.LateOrTied }

// Lateness says how far back changes landed.
type Lateness struct {
	// Reach is the smallest lookback that would have caught every change that has a stamp. A change that only the day
	// sums saw is placed at the start of its day. With Filter.Align it is a whole number of days.
	Reach time.Duration
	// Histogram counts the changes that have a stamp by the lookback that they need, shortest first.
	Histogram []Bin
}

// Bin counts the changes that need a lookback of this many whole days.
type Bin struct {
	Days    int
	Changes int64
}

// MissedAt is the number of changes with a stamp that a lookback, rounded down to whole days, would have missed.
func (l Lateness) MissedAt(lookback time.Duration) int64 {
	var missed int64
	for _, bin := range l.Histogram {
		if bin.Days > int(lookback/(24*time.Hour)) {
			missed += bin.Changes
		}
	}
	return missed
}

func (l *Lateness) count(days int, changes int64) {
	i, found := slices.BinarySearchFunc(l.Histogram, days, func(b Bin, days int) int { return cmp.Compare(b.Days, days) })
	if !found {
		l.Histogram = slices.Insert(l.Histogram, i, Bin{Days: days})
	}
	l.Histogram[i].Changes += changes
}
