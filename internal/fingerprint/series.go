package fingerprint

import "slices"

// Change is the difference between two snapshots of a table.
type Change struct {
	// Active is true when any row differs.
	Active bool
	// RowDelta is the growth in the number of rows.
	RowDelta int64
	// UnchangedShare is the share of the later rows that were already there, unchanged. It is estimated from a sample
	// of rows, or else is a lower bound from whole days and groups. It is nil when nothing shows it.
	UnchangedShare *float64

	before, after Snapshot
	samples       []samplePair
}

// Compare returns what changed between two snapshots, or false when their hashes cannot be compared.
func Compare(before, after Snapshot) (Change, bool) {
	if before.Hash != after.Hash || before.Engine != after.Engine || before.Columns != after.Columns {
		return Change{}, false
	}
	c := Change{
		Active: before.Tally != after.Tally, RowDelta: after.Rows - before.Rows,
		before: before, after: after, samples: pairSamples(before.Samples, after.Samples),
	}
	c.UnchangedShare = c.unchangedShare()
	return c, true
}

func (c Change) unchangedShare() *float64 {
	if c.after.Rows == 0 {
		return nil
	}
	if !c.Active {
		return new(1.0)
	}
	var bounds []float64
	for _, sample := range c.samples {
		if share, ok := sample.unchangedShare(); ok && sample.keyed {
			return &share
		} else if ok {
			bounds = append(bounds, share)
		}
	}
	for _, column := range c.after.Times {
		if days, ok := c.days(column.Name); ok {
			bounds = append(bounds, float64(days.unchangedRows())/float64(c.after.Rows))
		}
	}
	if len(bounds) == 0 {
		return nil
	}
	return new(slices.Max(bounds))
}

// days pairs up the buckets of a time column that both snapshots have.
func (c Change) days(name string) (*dayPair, bool) {
	before, after := c.before.TimeColumn(name), c.after.TimeColumn(name)
	if before == nil || after == nil {
		return nil, false
	}
	return pairDays(before, after), true
}

// Series is the changes between consecutive snapshots of a table. The zero value has none.
type Series struct {
	pairs, active []Change
}

// NewSeries compares each snapshot with the next, oldest first, and leaves out the pairs that are not comparable.
func NewSeries(snapshots []Snapshot) Series {
	var s Series
	for i := 1; i < len(snapshots); i++ {
		if change, ok := Compare(snapshots[i-1], snapshots[i]); ok {
			s.pairs = append(s.pairs, change)
			if change.Active {
				s.active = append(s.active, change)
			}
		}
	}
	return s
}

// Pairs is the number of comparable pairs.
func (s Series) Pairs() int { return len(s.pairs) }

// ActivePairs is the number of pairs in which anything changed. The others prove nothing.
func (s Series) ActivePairs() int { return len(s.active) }

// UnchangedShare is the median of Change.UnchangedShare over the active pairs, or nil.
func (s Series) UnchangedShare() *float64 {
	var shares []float64
	for _, change := range s.active {
		if change.UnchangedShare != nil {
			shares = append(shares, *change.UnchangedShare)
		}
	}
	if len(shares) == 0 {
		return nil
	}
	slices.Sort(shares)
	return new((shares[(len(shares)-1)/2] + shares[len(shares)/2]) / 2)
}

// Advances reports whether a time column's latest value rose in any active pair. It is nil when none has the column.
func (s Series) Advances(column string) *bool {
	var advances *bool
	for _, change := range s.active {
		before, after := change.before.TimeColumn(column), change.after.TimeColumn(column)
		if before == nil || after == nil {
			continue
		}
		if advances = new(after.Latest > before.Latest); *advances {
			break
		}
	}
	return advances
}

// InputDrift says how often a joined input changed.
type InputDrift struct {
	// Pairs counts the pairs that hold the input and in which it or the table changed.
	Pairs int
	// Moved counts those in which the input changed in any way.
	Moved int
	// Updated counts those in which rows left an old day of its ChangeTime, or the old rows there changed.
	Updated int
}

// Input returns the drift of the Input with that ID.
func (s Series) Input(id string) InputDrift {
	var drift InputDrift
	for _, change := range s.pairs {
		before, after := change.before.input(id), change.after.input(id)
		if before == nil || after == nil || before.Columns != after.Columns {
			continue
		}
		moved := before.Tally != after.Tally
		if moved || change.Active {
			drift.Pairs++
		}
		if moved {
			drift.Moved++
		}
		if a, b := before.ChangeTime, after.ChangeTime; a != nil && b != nil && a.Name == b.Name && pairDays(a, b).lostRows() {
			drift.Updated++
		}
	}
	return drift
}
