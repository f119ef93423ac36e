package fingerprint

import "slices"

// recentShares is how many of the newest active pairs the unchanged share is the median of.
const recentShares = 30

// Series sums up the changes between consecutive snapshots of a table. Each pair is added once and is then no longer
// needed, so a series forgets nothing and does not grow with the builds. The zero value has seen none.
type Series struct {
	// Pairs counts the comparable pairs, and ActivePairs those in which anything changed. The others prove nothing.
	Pairs, ActivePairs int
	// Escapes counts the pairs that no filter would have got right with a day's lookback.
	Escapes int
	// Shares holds Change.UnchangedShare of the newest active pairs.
	Shares []float64
	Times  []TimeTrend
	Inputs []InputDrift
	// Trials holds every filter that the snapshots could judge, whether or not a plan uses it.
	Trials []Trial
}

// TimeTrend is what the active pairs that hold a time column show of it.
type TimeTrend struct {
	Column string
	// Advanced is true once its latest value has risen.
	Advanced bool
	// Escapes counts those of Series.Escapes in which it was recorded.
	Escapes int
}

// InputDrift says how often a joined input changed.
type InputDrift struct {
	ID string
	// Pairs counts the pairs that hold the input and in which it or the table changed.
	Pairs int
	// Moved counts those in which the input changed in any way.
	Moved int
	// Updated counts those in which rows left an old day of its ChangeTime, or the old rows there changed.
	Updated int
}

// Add takes the change from one snapshot to the next.
func (s *Series) Add(c Change) {
	s.Pairs++
	s.addInputs(c)
	if !c.Active {
		return
	}
	s.ActivePairs++
	if c.UnchangedShare != nil {
		s.Shares = append(s.Shares[max(0, len(s.Shares)+1-recentShares):], *c.UnchangedShare)
	}
	var anyUsed, anyCaught bool
	for _, empty := range trialsOf(c) {
		used, caught := entry(&s.Trials, empty, empty.sameFilter).try(c)
		anyUsed, anyCaught = anyUsed || used, anyCaught || caught
	}
	escaped := anyUsed && !anyCaught
	if escaped {
		s.Escapes++
	}
	for _, before := range c.before.Times {
		after := c.after.TimeColumn(before.Name)
		if after == nil {
			continue
		}
		trend := entry(&s.Times, TimeTrend{Column: before.Name}, func(t TimeTrend) bool { return t.Column == before.Name })
		trend.Advanced = trend.Advanced || after.Latest > before.Latest
		if escaped {
			trend.Escapes++
		}
	}
}

func (s *Series) addInputs(c Change) {
	for _, before := range c.before.Inputs {
		after := c.after.input(before.ID)
		if after == nil || before.Columns != after.Columns {
			continue
		}
		drift := entry(&s.Inputs, InputDrift{ID: before.ID}, func(d InputDrift) bool { return d.ID == before.ID })
		moved := before.Tally != after.Tally
		if moved || c.Active {
			drift.Pairs++
		}
		if moved {
			drift.Moved++
		}
		if a, b := before.ChangeTime, after.ChangeTime; a != nil && b != nil && a.Name == b.Name && pairDays(a, b).lostRows() {
			drift.Updated++
		}
	}
}

// Replay says whether a filter would have caught every recorded change.
func (s Series) Replay(filter Filter) Outcome {
	align := slices.Index(periods[:], filter.Align)
	if align < 0 {
		return Outcome{}
	}
	trial := trialOf(filter)
	if i := slices.IndexFunc(s.Trials, trial.sameFilter); i >= 0 {
		trial = s.Trials[i]
	}
	trend, _ := s.trend(filter.Anchor)
	o := Outcome{Counts: trial.Counts, Lateness: trial.Lateness[align], Unexplained: trial.unexplained(), Unseen: s.Escapes - trend.Escapes}
	o.Known = o.Builds > 0 && o.Unseen == 0 && (!trial.Blind || o.LateOrTied > 0)
	if filter.TakesNulls {
		o.Untimed = 0
	}
	// A unit that vanished is left behind whichever time the filter follows.
	for _, other := range s.Trials {
		if trial.Write == Merge && other.Write == Merge && slices.Equal(other.Unit, trial.Unit) && other.Vanished > o.Vanished {
			o.Vanished, o.Builds = other.Vanished, max(o.Builds, other.Builds)
		}
	}
	return o
}

// UnchangedShare is the median of Shares, or nil.
func (s Series) UnchangedShare() *float64 {
	if len(s.Shares) == 0 {
		return nil
	}
	shares := slices.Sorted(slices.Values(s.Shares))
	return new((shares[(len(shares)-1)/2] + shares[len(shares)/2]) / 2)
}

// Advances reports whether a time column's latest value rose in any active pair. It is nil when none has the column.
func (s Series) Advances(column string) *bool {
	if trend, ok := s.trend(column); ok {
		return &trend.Advanced
	}
	return nil
}

func (s Series) trend(column string) (TimeTrend, bool) {
	if i := slices.IndexFunc(s.Times, func(t TimeTrend) bool { return t.Column == column }); i >= 0 {
		return s.Times[i], true
	}
	return TimeTrend{}, false
}

// Input returns the drift of the Input with that ID.
func (s Series) Input(id string) InputDrift {
	if i := slices.IndexFunc(s.Inputs, func(d InputDrift) bool { return d.ID == id }); i >= 0 {
		return s.Inputs[i]
	}
	return InputDrift{ID: id}
}
