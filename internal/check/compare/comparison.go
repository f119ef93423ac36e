package compare

import "slices"

// Kind is the verdict of a comparison.
type Kind string

// The verdicts.
const (
	// Equal means the same columns and rows. The columns' order may differ, and so may their types, where
	// both hold the same kind of value and none is lost.
	Equal Kind = "equal"
	// FloatNoise means that the rows pair up, and differ only in the last digits of floating-point columns.
	FloatNoise Kind = "float_noise"
	// RankingTies means that the rows are the same but for ranks that tied rows have swapped.
	RankingTies Kind = "ranking_ties"
	// Incomplete means that some tables of two schemas could not be compared, and that none of the others is Different.
	Incomplete Kind = "incomplete"
	// Different means anything else, including a column that only one side has.
	Different Kind = "different"
)

// Comparison is how table B differs from table A. Missing rows are those that B lacks, and extra rows those that A lacks.
type Comparison struct {
	A    string `json:"a"`
	B    string `json:"b"`
	Kind Kind   `json:"kind"`

	RowsA    int64 `json:"rows_a"`
	RowsB    int64 `json:"rows_b"`
	RowDelta int64 `json:"row_delta"` // B less A
	// MissingRows and ExtraRows count every copy of a row. A changed row is one of each.
	MissingRows int64 `json:"missing_rows"`
	ExtraRows   int64 `json:"extra_rows"`
	HashGroups

	Columns Columns `json:"columns"`
	// Time is nil when the rows are equal or no time column was named or picked.
	Time *Timeline `json:"time"`
	// Key is nil when there is no key.
	Key *KeyComparison `json:"key"`
	// ChangedColumns is nil when it cannot be told: without a key, a lost row changes every column.
	ChangedColumns []ChangedColumn `json:"changed_columns"`
	// Ties is nil unless Kind is RankingTies.
	Ties []Tie `json:"ties"`
	// Samples is nil without Options.ShowValues. No other field holds a cell's value.
	Samples []Sample `json:"samples"`
	// Notes say what the comparison could not do, and why.
	Notes []string `json:"notes"`
}

// HashGroups counts the sets of identical rows that the sides disagree on.
type HashGroups struct {
	GroupsOnlyInA int64 `json:"hash_groups_only_in_a"`
	GroupsOnlyInB int64 `json:"hash_groups_only_in_b"`
	// GroupsWithCountMismatch are on both sides, a different number of times.
	GroupsWithCountMismatch int64 `json:"hash_groups_with_count_mismatch"`
	// RowsInMismatchedGroups counts the rows of both sides in all three sorts of group.
	RowsInMismatchedGroups int64 `json:"rows_in_mismatched_hash_groups"`
}

// Columns is how the two lists of columns differ. Ignored columns take no part in that.
type Columns struct {
	Compared     []string         `json:"compared"`
	Ignored      []string         `json:"ignored"`
	OnlyInA      []string         `json:"only_in_a"`
	OnlyInB      []string         `json:"only_in_b"`
	Types        []TypeDifference `json:"type_differences"`
	OrderDiffers bool             `json:"order_differs"`
}

// differ reports whether the columns alone make two tables Different.
func (c Columns) differ() bool {
	return len(c.OnlyInA)+len(c.OnlyInB) > 0 || slices.ContainsFunc(c.Types, func(t TypeDifference) bool { return t.Conflict })
}

// TypeDifference is a column with another type on each side. Both were cast to ComparedAs.
type TypeDifference struct {
	Column     string `json:"column"`
	A          string `json:"a"`
	B          string `json:"b"`
	ComparedAs string `json:"compared_as"`
	// Conflict is true when the types hold other kinds of value, such as numbers and text. The tables are then Different.
	Conflict bool `json:"conflict"`
}

// Unit is the length of a Period.
type Unit string

// The units.
const (
	Day   Unit = "day"
	Month Unit = "month"
)

// Timeline places the missing and extra rows in time.
type Timeline struct {
	Column string `json:"column"`
	// Picked is true when Options named no column.
	Picked bool `json:"picked"`
	// Days counts the days that differ. FirstDay and LastDay are nil when only rows without a time do.
	Days     int     `json:"days"`
	FirstDay *string `json:"first_day"`
	LastDay  *string `json:"last_day"`
	Unit     Unit    `json:"unit"`
	// Periods lists those that differ, in order. Of very many it keeps the worst, and Omitted counts the rest.
	Periods []Period `json:"periods"`
	Omitted int      `json:"omitted_periods"`
}

// Period is one day or month.
type Period struct {
	// Label is as in 2026-02-16 or 2026-02, and nil for the rows whose time is NULL.
	Label       *string `json:"period"`
	RowsA       int64   `json:"rows_a"`
	RowsB       int64   `json:"rows_b"`
	MissingRows int64   `json:"missing_rows"`
	ExtraRows   int64   `json:"extra_rows"`
}

// KeyComparison matches rows by key. NULL counts as one more value of a key column.
type KeyComparison struct {
	Columns []string `json:"columns"`
	// Unique is true when no key repeats on either side.
	Unique bool `json:"unique"`
	// MissingRows and ExtraRows have a key that the other side lacks.
	MissingRows int64 `json:"missing_rows"`
	ExtraRows   int64 `json:"extra_rows"`
	// DuplicatedInA and DuplicatedInB count the rows after the first of each key.
	DuplicatedInA int64 `json:"duplicated_rows_in_a"`
	DuplicatedInB int64 `json:"duplicated_rows_in_b"`
	// ChangedRows have a key that is once on each side, with other values.
	ChangedRows int64 `json:"changed_rows"`
	// UnpairedKeys are on both sides with other rows, but repeat, so that those rows cannot be paired.
	UnpairedKeys int64 `json:"unpaired_keys"`
}

// ChangedColumn is a column whose values differ. Rows is nil when they were not matched by key.
type ChangedColumn struct {
	Name string `json:"name"`
	Rows *int64 `json:"rows"`
}

// Tie is a rank whose values moved only among rows that agree on the columns TiedOn.
type Tie struct {
	Column string   `json:"column"`
	TiedOn []string `json:"tied_on"`
}

// Sample is one key that differs or, without a key, one row.
type Sample struct {
	// Values holds the key, or else the whole row.
	Values []Value `json:"values"`
	// RowsA and RowsB count the rows that have those values.
	RowsA int64 `json:"rows_a"`
	RowsB int64 `json:"rows_b"`
	// Changes is empty unless the key is once on each side.
	Changes []Change `json:"changes"`
}

// Value is one cell, cut short when it is long. Text is nil for NULL.
type Value struct {
	Column string  `json:"column"`
	Text   *string `json:"value"`
}

// Change is one cell on each side. A side is nil for NULL.
type Change struct {
	Column string  `json:"column"`
	A      *string `json:"a"`
	B      *string `json:"b"`
}

// SchemaComparison is how the tables and views of schema B differ from those of schema A.
type SchemaComparison struct {
	A string `json:"a"`
	B string `json:"b"`
	// Kind is the worst of the tables' kinds, and Different when a table is on one side only.
	Kind     Kind          `json:"kind"`
	OnlyInA  []string      `json:"only_in_a"`
	OnlyInB  []string      `json:"only_in_b"`
	Tables   []*Comparison `json:"tables"`
	Failures []Failure     `json:"failures"`
	// Notes name the options that fitted no table.
	Notes []string `json:"notes"`
}

// Failure is a table that is in both schemas but could not be compared.
type Failure struct {
	Table string `json:"table"`
	Error string `json:"error"`
}

// Report holds the comparison that Run made. One of its fields is nil.
type Report struct {
	Table  *Comparison       `json:"table"`
	Schema *SchemaComparison `json:"schema"`
}
