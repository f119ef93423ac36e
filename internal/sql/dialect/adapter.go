package dialect

// Adapter is what a dbt adapter makes of a model's incremental settings.
type Adapter struct {
	// DefaultStrategy is empty when it is not known.
	DefaultStrategy string
	Rejects         []string
	Overwrites      Overwrite
	// MatchesNulls is true when a NULL in a unique_key matches another.
	MatchesNulls bool
	// PredicatesFilterSlice is true when delete+insert applies incremental_predicates to the new rows too.
	PredicatesFilterSlice bool
	// NeedsLiteral is true when a subquery's result does not let a scan skip partitions.
	NeedsLiteral bool
	// MergesBatches is true when microbatch merges each batch by unique_key, and does not replace it.
	MergesBatches bool
	// Parent is the adapter whose macros this one falls back on.
	Parent string
}

// Overwrite is what insert_overwrite replaces in a table that has partitions.
type Overwrite uint8

// The extents of an overwrite. The zero value is unknown.
const (
	WholeTable Overwrite = iota + 1
	Partitions
)

// AdapterFor describes a dbt adapter type, which may be one that has no dialect here.
func AdapterFor(name string) Adapter {
	if adapter, ok := otherAdapters[name]; ok {
		return adapter
	}
	d, _ := For(name)
	return d.Adapter
}
