package rules

func fault(code Code, consequence, remedy string) Code {
	return declare(Rule{Code: code, Effect: Error, Consequence: consequence, Remedy: remedy})
}

func warning(code Code, consequence, remedy string) Code {
	return declare(Rule{Code: code, Effect: Warning, Consequence: consequence, Remedy: remedy})
}

// Errors of `audit`: wrong rows or a failed build in ordinary running.
var (
	PartitionFilteredByOther = fault("partition_filtered_by_other_column",
		"insert_overwrite replaces each partition that the slice touches, so the partition's other rows are deleted.",
		"Find the partitions in which a row changed, and select all of their rows.")
	PartitionCutShort = fault("partition_cut_short",
		"The oldest partition of the slice is replaced by only its later rows, so its earlier rows are deleted.",
		"Round the cutoff down to the start of a partition, and compare with >=.")
	PartitionColumnMissing = fault("partition_column_missing",
		"The build fails, because the table is partitioned by a column that it does not have.",
		"Add the column to the final select, or partition by one that is there.")
	OverwriteErasesTable = fault("overwrite_erases_table",
		"Here insert_overwrite replaces the whole table, so each incremental run erases everything outside its slice.",
		"Use delete+insert or merge with a unique_key, then run once with --full-refresh.")
	AppendOverlap = fault("append_overlap",
		"Nothing replaces stored rows, so those that are selected again are duplicated on every run.",
		"Set a unique_key with merge or delete+insert, or select only the rows strictly after the exact maximum.")
	PartialBucket = fault("partial_bucket",
		"A group is computed from only some of its rows, and that result is stored as the whole group's.",
		"Round the cutoff down to the start of a bucket, or find the groups that changed and read all of their rows.")
	PartialDelete = fault("partial_delete",
		"delete+insert removes every stored row that shares a key with the slice, and puts back only the slice's.",
		"Select all the rows of each key, or use a key that identifies one row.")
	WindowOverSlice = fault("window_over_slice",
		"The window sees only the slice, so it gives other values than a full refresh does.",
		"Read all the rows of each window partition, and filter after the window.")
	ResultOverSlice = fault("result_over_slice",
		"A limit or a figure over all rows is computed from the slice alone, and the rows of earlier runs keep theirs.",
		"Move that step to a view or a table downstream.")
	BucketNeverCompleted = fault("bucket_never_completed",
		"The newest bucket is stored while it is still filling, and no later run selects it again.",
		"Compare with >=, and let a unique_key or insert_overwrite replace the bucket.")
	PredicatesHideMatches = fault("predicates_hide_matches",
		"A stored row outside incremental_predicates is not matched, so its new version is inserted beside it.",
		"Remove the predicate, or make it cover every row that the filter can select.")
	ColumnMissing = fault("column_missing",
		"The model relies on a column of its own table that it does not output, so incremental runs fail or select nothing.",
		"Add the column to the final select, or name one that is there.")
	StrategyRejected = fault("strategy_rejected",
		"The adapter refuses this configuration when the model runs.",
		"Choose a strategy that the adapter has, with the settings that it needs.")
)

// Warnings of `audit`: what needs bad luck, or only costs money.
var (
	UnstableRanking = warning("unstable_ranking",
		"Tied rows can come in any order, so two builds of the same data can differ.",
		"End the ORDER BY with a unique column.")
	NullableKey = warning("nullable_key",
		"NULL matches nothing, so a row with NULL in its key is inserted again each time it is selected.",
		"Coalesce the column or hash the key; if it is never NULL, add a not_null test.")
	UnprovenKey = warning("unproven_key",
		"If the key repeats, a merge fails or loses rows, and delete+insert removes rows that the slice lacks.",
		"Add a unique test on the key, or deduplicate by it in the SQL.")
	EmptyTarget = warning("empty_target",
		"The cutoff of an empty table is NULL, so once the table is empty, as after `dbt run --empty`, it never fills.",
		"Coalesce the cutoff with an early value, or skip the filter when there is none.")
	ClockWindow = warning("clock_window",
		"After an outage longer than the window, the rows in between are never loaded.",
		"Read the cutoff from the table itself: max(column) of {{ this }}, less a lookback.")
	CutoffCannotPrune = warning("cutoff_cannot_prune",
		"The warehouse skips partitions only for a constant, so each run may still scan the whole input.",
		"Fetch the cutoff with run_query, and compare the bare column with it as a literal.")
	NoFilter = warning("no_filter",
		"Each incremental run reads and writes everything, which costs more than rebuilding a table.",
		"Add an is_incremental() filter, or make the model a table.")
	StrictCutoff = warning("strict_cutoff",
		"A row that arrives later with the same time as the newest stored one, or an earlier time, is never loaded.",
		"Compare with >= and a lookback, and let a unique_key replace the overlap.")
	StaleRows = warning("stale_rows",
		"New rows can change or remove stored ones outside the slice, and no incremental run revisits those.",
		"Recompute the affected rows too, move that step downstream, or schedule a --full-refresh.")
	PredicatesMayHide = warning("predicates_may_hide",
		"If the slice ever holds a row whose stored version lies outside incremental_predicates, that row is duplicated.",
		"Derive the predicate and the filter from one cutoff.")
	SliceUnproven = warning("slice_unproven",
		"The filter could not be shown to select whole partitions or groups. Where it does not, rows are lost or wrong.",
		"Filter on the partition or group column itself, or compare an incremental run with a full refresh.")
	NotAudited = warning("not_audited",
		"Part of the model was not understood, so it may hide anything that the other rules look for.",
		"Run `dbt compile` once the table exists and audit again, or review that part by eye.")
)
