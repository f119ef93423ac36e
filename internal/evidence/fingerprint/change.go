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
		before: before, after: after,
	}
	if before.Salt == after.Salt {
		c.samples = pairSamples(before.Samples, after.Samples)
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
