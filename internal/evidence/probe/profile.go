package probe

import (
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Profile holds the answers about one relation. An answer is nil when it is unknown: it was not asked for, not needed,
// or its probe failed. The zero Profile knows nothing.
type Profile struct {
	Relation warehouse.Relation
	Rows     *int64
	// Now is the warehouse's clock. Like every time here, it is a wall-clock time read as UTC.
	Now time.Time
	// Errors says why answers are missing.
	Errors []error

	bestKey  []string
	keys     map[columnSet]*KeyResult
	nulls    map[string]*int64
	times    map[string]*TimeProfile
	lags     map[[2]string]*Lateness
	rankings map[[2]columnSet]*RankingResult
}

// KeyResult says whether some columns identify a row.
type KeyResult struct {
	Columns []string
	// Exact is true when the whole table was counted, has rows, and has neither a NULL nor a duplicate in Columns.
	Exact bool
	// Nulls counts the rows with a NULL in any of Columns.
	Nulls int64
	// Duplicates counts, among the other rows, those beyond the first of each value.
	Duplicates int64
	// Screened is true when the key failed on a subset or an estimate, so that the counts are lower bounds.
	Screened bool
}

// RankingResult says how many rows compete in a ranking, and how often the winner could be arbitrary.
type RankingResult struct {
	Rows int64
	// Groups counts the distinct partitions.
	Groups int64
	// Ties counts the values of partition and order shared by rows that differ, whether or not they rank first.
	Ties int64
}

// SliceResult answers a Slice. Its key counts, which mean what those of KeyResult do, are known only when Rows is.
type SliceResult struct {
	Rows                    *int64
	NullKeys, DuplicateKeys int64
	Err                     error
}

// Key returns what is known of a key, whatever the order of its columns. A candidate that passed the screen but ranks
// below a proven key is not counted, and stays unknown.
func (p Profile) Key(columns []string) *KeyResult { return p.keys[setOf(columns)] }

// BestKey returns the first of the request's Keys that is exact, or else the smallest, best-ranked exact combination of
// its KeyParts, or else nil.
func (p Profile) BestKey() []string { return p.bestKey }

// Nulls returns the number of NULLs in a column of NotNull, Keys, KeyParts or Times.
func (p Profile) Nulls(column string) *int64 { return p.nulls[column] }

// Time returns the profile of a time column.
func (p Profile) Time(column string) *TimeProfile { return p.times[column] }

// Lag returns how late rows arrive. It is nil, with no error, when no row arrived after the initial backfill.
func (p Profile) Lag(event, arrival string) *Lateness { return p.lags[[2]string{event, arrival}] }

// Ranking returns the groups and ties of a ranking.
func (p Profile) Ranking(partition, order []string) *RankingResult {
	return p.rankings[rankingID(partition, order)]
}

// columnSet is a comparable form of some columns that ignores their order.
type columnSet string

func setOf(columns []string) columnSet {
	return columnSet(strings.Join(slices.Compact(slices.Sorted(slices.Values(columns))), "\x00"))
}

func rankingID(partition, order []string) [2]columnSet {
	return [2]columnSet{setOf(partition), setOf(order)}
}
