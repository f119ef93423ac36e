package probe

import "github.com/incrementalize/incrementalize/internal/warehouse"

// Request holds the questions about one relation. Columns are named as the warehouse stores them.
type Request struct {
	Relation warehouse.Relation
	// Keys are the candidate keys, best first.
	Keys [][]string
	// KeyParts are the columns, best first, to combine when none of Keys holds. The first eight that have no NULLs
	// are tried in twos, threes and fours, never alone.
	KeyParts []string
	// NotNull lists the columns whose NULLs to count.
	NotNull []string
	// Times lists the date and timestamp columns to profile.
	Times    []string
	Lags     []Lag
	Rankings []Ranking
	// RecentBy is a time column whose latest days are the subset that keys are screened on. It is optional, and is
	// profiled as if it were in Times.
	RecentBy string
}

// Lag asks how long after the time in Event rows arrive.
type Lag struct {
	Event, Arrival string
	// ArrivalIsEpochText says that Arrival holds seconds since 1970 as text, as dlt's _dlt_load_id does.
	ArrivalIsEpochText bool
}

// Ranking asks whether Order picks one winner among the rows that share Partition.
type Ranking struct {
	Partition, Order []string
	// Columns are those in which tied rows must differ for the tie to matter. Without any, every tie matters.
	Columns []string
}

// Slice asks how many rows a filter takes, and whether a key holds among them.
type Slice struct {
	Label string
	// From is SQL: a quoted relation, or a query in brackets.
	From string
	// Where is a condition in SQL. It may be empty.
	Where string
	// Key may be empty.
	Key []string
}
