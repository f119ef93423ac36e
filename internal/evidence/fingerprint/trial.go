package fingerprint

import "slices"

// Trial is the running account of one filter, whatever its alignment, its lookback and its way with NULLs. Merge stands
// for ReplaceUnit too, since a row is a unit.
type Trial struct {
	Anchor, Stamp string
	Write         Write
	Unit          []UnitColumn

	Counts
	// Lateness has an entry for each alignment: none, day, week, month, quarter and year.
	Lateness [len(periods)]Lateness
	// Blind is set when Append met rows on the day of the last maximum, and could not tell on which side of it.
	Blind bool
	// SampledUpdates counts the updates that Motions rests on.
	SampledUpdates int64
	Motions        []Motion
}

// Motion is what is known of whether a time column changes with its row.
type Motion struct {
	Column string
	// Moves is true once a sampled update has changed the time.
	Moves bool
	// Departed counts the unsampled rows that left their day, and are not yet known to have been deleted.
	Departed int64
	// Complete is true when every unsampled row was seen to have the time, so that any delete would show in it.
	Complete bool
}

// trialsOf lists the filters that a pair can judge. A time that the earlier table had no value of anchors none, since
// such a run reads everything.
func trialsOf(c Change) (trials []Trial) {
	for _, sample := range c.samples {
		if len(c.before.Times) == 0 { // with no time to follow, it can still be seen that units vanish
			trials = append(trials, Trial{Write: Merge, Unit: sample.before.Unit})
		}
	}
	for _, column := range c.before.Times {
		anchor := column.Name
		if column.Latest == Null {
			continue
		}
		trials = append(trials, Trial{Anchor: anchor, Stamp: anchor, Write: ReplaceTime}, Trial{Anchor: anchor, Stamp: anchor, Write: Append})
		for _, sample := range c.samples {
			for _, stamp := range sample.before.Times {
				trial := Trial{Anchor: anchor, Stamp: stamp, Write: Merge, Unit: sample.before.Unit}
				if (stamp == anchor || c.before.TimeColumn(stamp) == nil) && sample.has(stamp) && !slices.ContainsFunc(trials, trial.sameFilter) {
					trials = append(trials, trial)
				}
			}
		}
	}
	return trials
}

// trialOf returns the empty trial that answers for a filter.
func trialOf(f Filter) Trial {
	if f.Write == Merge || f.Write == ReplaceUnit {
		return Trial{Anchor: f.Anchor, Stamp: f.Stamp, Write: Merge, Unit: sortedUnit(f.Unit)}
	}
	return Trial{Anchor: f.Anchor, Stamp: f.Stamp, Write: f.Write}
}

func (t *Trial) sameFilter(u Trial) bool {
	return t.Anchor == u.Anchor && t.Stamp == u.Stamp && t.Write == u.Write && slices.Equal(t.Unit, u.Unit)
}

func (t *Trial) motion(column string) *Motion {
	return entry(&t.Motions, Motion{Column: column}, func(m Motion) bool { return m.Column == column })
}

// unexplained is the least that left any time which may be still. A deleted row leaves its day in every column, where
// an updated one stays in some.
func (t *Trial) unexplained() int64 {
	var suspects []int64
	for _, m := range t.Motions {
		if !m.Moves && m.Complete {
			suspects = append(suspects, m.Departed)
		}
	}
	if len(suspects) == 0 {
		return 0
	}
	return slices.Min(suspects)
}

// entry returns the item of a list that matches, after appending empty if none does.
func entry[T any](list *[]T, empty T, matches func(T) bool) *T {
	i := slices.IndexFunc(*list, matches)
	if i < 0 {
		i, *list = len(*list), append(*list, empty)
	}
	return &(*list)[i]
}
