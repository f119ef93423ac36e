package scoring

// Strategy is a dbt incremental strategy.
type Strategy string

// The strategies. NoStrategy means that none is safe.
const (
	NoStrategy      Strategy = ""
	Merge           Strategy = "merge"
	Append          Strategy = "append"
	DeleteInsert    Strategy = "delete+insert"
	InsertOverwrite Strategy = "insert_overwrite"
	Microbatch      Strategy = "microbatch"
	// RefreshByUnit is that of an exact patch, whose rows are written by a hook and not by dbt.
	RefreshByUnit Strategy = "refresh_by_unit"
)

// Match says what a write replaces stored rows by.
type Match uint8

// The ways of matching stored rows.
const (
	MatchNothing Match = iota
	MatchKey
	MatchTime
	MatchGroup
)

// Plan is how a slice is written.
type Plan struct {
	Strategy Strategy
	Match    Match
}

// Unit says what a slice is made of.
type Unit uint8

// The units of a slice.
const (
	// RecentTimes is every row whose time is past a cutoff.
	RecentTimes Unit = iota
	// ChangedRows is the rows whose input changed, whatever their time.
	ChangedRows
	// ChangedBuckets is every row of the days or months in which an input changed.
	ChangedBuckets
	// ChangedGroups is every row of the entities for which an input changed.
	ChangedGroups
)

// Slice describes the rows that an incremental run recomputes.
type Slice struct {
	Unit Unit
	// HasKey is true when some candidate key has not been ruled out, and KeyFailed when all of them have.
	HasKey, KeyFailed bool
	// KeySuffices is true when no key can drop out of a group: it is the group itself, or rows are only joined.
	KeySuffices bool
	// KeyHoldsTime is true when the time is part of the key.
	KeyHoldsTime bool
	// Combines is true when rows are grouped or windowed within the unit.
	Combines bool
	// Evicts is true when a stored row can drop out of a unit that is recomputed.
	Evicts bool
	// TimeMoves is true when a stored row's time changes with the row.
	TimeMoves bool
	// Coarse is true for a date, or a time that is known to repeat. Probed is true once the data has been looked at.
	Coarse, Probed bool
	// Changing is true when history or the sources show updates or deletes.
	Changing bool
}

// Warehouse says what the adapter can do.
type Warehouse struct {
	Merge, Append, DeleteInsert, InsertOverwrite bool
	// PrefersDeleteInsert is true where a merge is the slower or less safe way to match a key, as for a Redshift table
	// that is large or has outside deletes.
	PrefersDeleteInsert bool
}

// Choose picks the strategy that writes a slice safely.
func Choose(s Slice, w Warehouse) Plan {
	byKey := Plan{}
	if s.HasKey && !s.Evicts {
		byKey = w.byKey()
	}
	switch {
	case s.Unit == ChangedGroups && (s.KeySuffices || !w.DeleteInsert):
		return byKey
	case s.Unit == ChangedGroups:
		return Plan{DeleteInsert, MatchGroup}
	case s.Unit == ChangedRows || s.TimeMoves:
		return byKey
	case s.Unit == ChangedBuckets || s.Combines || s.KeyHoldsTime || w.InsertOverwrite:
		// Where only partitions prune, replacing them also spares the scan of the whole target that a merge makes.
		return w.byTime()
	case byKey.Strategy != NoStrategy:
		return byKey
	case w.Append && !s.HasKey && !s.KeyFailed && !s.Coarse && !s.Probed && !s.Changing && !s.Evicts:
		return Plan{Append, MatchNothing}
	}
	return w.byTime()
}

func (w Warehouse) byKey() Plan {
	if w.DeleteInsert && (w.PrefersDeleteInsert || !w.Merge) {
		return Plan{DeleteInsert, MatchKey}
	}
	return Plan{Merge, MatchKey}
}

func (w Warehouse) byTime() Plan {
	switch {
	case w.InsertOverwrite:
		return Plan{InsertOverwrite, MatchTime}
	case w.DeleteInsert:
		return Plan{DeleteInsert, MatchTime}
	}
	return Plan{}
}
