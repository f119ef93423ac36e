package rules

// What rules out storing a deduplication's winners.
var (
	NotADeduplication = refutes("not_a_deduplication",
		"Survivors store one winning row for each key, and this model does not pick one.",
		"Leave out --strategy for the ordinary recommendation.")
	DuplicateSparse = refutes("duplicate_sparse",
		"The table is large and has few duplicates, so the winners are the wrong side to store: they are nearly all of it.",
		"Leave out --strategy, and keep the ordinary recommendation.")
	NotRowByRow = refutes("not_row_by_row",
		"The winners depend on more than each key's own rows, so new rows cannot be judged against the stored winners alone.",
		"Deduplicate the one raw table in a model of its own, and do the rest in a model above it.")
	NoSeam = refutes("no_seam",
		"Nothing says when a row arrived, so new rows cannot be told from those already judged.",
		"Have the loader stamp each row, or name the input's arrival time with --watermark.")
	SeamInFuture = refutes("seam_in_future",
		"The seam runs into the future, so it is a business time. Each refresh would revisit every row dated ahead, and miss those dated behind.",
		"Name the time at which rows reach the warehouse with --watermark.")
	SeamNotArrival = refutes("seam_not_arrival",
		"The seam is not in step with arrival, so a row can land behind it and never be read.",
		"Name the time at which rows reach the warehouse with --watermark.")
	NullSurvivorKey = refutes("null_survivor_key",
		"dbt cannot match a NULL, so each run would add another winner for a key that has one.",
		"Filter those rows out upstream, or coalesce the key in the PARTITION BY.")
	WinnersDropped = refutes("winners_dropped",
		"The natural join loses a winner that has a NULL in any column, so a key can vanish while its stored winner stays.",
		"Deduplicate with row_number() in place of the natural join, which also brings the lost rows back.")
	BelowReplacedModel = refutes("below_replaced_model",
		"dbt replaces tables and views on every run, and each replacement reinitialises the dynamic tables below them.",
		"Read the source directly, or make the parent ephemeral, incremental or a dynamic table.")
	FullRefreshOnly = refutes("full_refresh_only",
		"A dynamic table cannot refresh this SQL incrementally, so it would fail to be created or recompute everything each time.",
		"Move the construct to a view above the deduplication.")
	UnitTestsNeedInputs = refutes("unit_tests_need_inputs",
		"The unit tests mock inputs that the view would no longer read, so they would fail.",
		"Disable them, apply the patch, then point them at the model that holds the SQL.")
)

// What is open when winners are stored.
var (
	SurvivorShareUnknown = risk("survivor_share_unknown",
		"Nothing has measured how many rows are duplicates. With few of them, storing the winners saves little.",
		"Run `incrementalize scan` with a warehouse connection to probe it.",
		"the input is small, or mostly duplicates")
	SeamUnproven = risk("seam_unproven",
		"Nothing shows that the seam follows arrival. A row that lands behind it is never read.",
		"Scan with a warehouse connection and name the column in the source's loaded_at_field, or pass --accept seam_unproven.",
		"the seam column is the time at which a row reaches the warehouse")
	InputMayChange = risk("input_may_change",
		"There are signs that the input's rows are updated or deleted. A winner that worsens or leaves would stay stored.",
		"Leave out --strategy, or pass --accept input_may_change if the input is only ever added to.",
		"the signs that the input's rows change are harmless")
	WinnersMayDrop = risk("winners_may_drop",
		"The natural join loses a winner that has a NULL in any column, and nothing shows that there are none.",
		"Run `incrementalize scan` with a warehouse connection, or deduplicate with row_number() in place of the natural join.",
		"no column of the input is ever NULL")
	ClockInView = risk("clock_in_view",
		"A column that read the clock at the build moves to the view, where it reads the clock at each query.",
		"Pass --accept clock_in_view if that meaning will do.",
		"the clock columns may show the time of the query")
	NothingToFreeze = signal("nothing_to_freeze",
		"No row is older than the seam, so the history would be empty.",
		"Use --strategy survivors until there is history to freeze.")
)

// What `audit` holds against dynamic tables and splits.
var (
	DynamicTableRejected = fault("dynamic_table_rejected",
		"Snowflake refuses to create a dynamic table whose refresh_mode is INCREMENTAL over this SQL.",
		"Move the construct to a view above the dynamic table.")
	SeamGap = fault("seam_gap",
		"Some rows fall on neither side of the seam, so they are lost.",
		"Bound history with < and live with >=, on the same column and date, then rebuild both.")
	KeyOnBothSides = fault("key_on_both_sides",
		"A key with rows on both sides of the seam has a winner on each, and the view returns both.",
		"Rank the union again in the view, by the same key and order.")
	SeamIsBusinessTime = fault("seam_is_business_time",
		"A row that arrives dated before the seam is lost, and each refresh revisits all those dated after it.",
		"Split on the time at which rows reach the warehouse, then rebuild both sides.")

	DynamicTableRefreshesFully = warning("dynamic_table_refreshes_fully",
		"Each refresh may recompute the whole table: AUTO settles on FULL without saying so.",
		"Set refresh_mode='INCREMENTAL', and move what that cannot refresh to a view.")
	DynamicTableReinitialised = warning("dynamic_table_reinitialised",
		"dbt replaces that model on every run, and each replacement reinitialises the dynamic table.",
		"Read the source directly, or make the parent ephemeral, incremental or a dynamic table.")
	WinnerOrderUnstated = warning("winner_order_unstated",
		"Nothing says which of a key's rows wins, so any refresh may pick another.",
		"Order the ranking by a version or a time, and then by a unique column.")
	ViewLosesGrants = warning("view_loses_grants",
		"dbt replaces the view on every run, which drops the grants made on it.",
		"Set copy_grants=true, or list the grants in the model's config.")
	SeamOverlap = warning("seam_overlap",
		"Some rows fall on both sides of the seam, so they are stored and ranked twice.",
		"Bound history with < and live with >=, on the same column and date, then rebuild both.")
	SeamMayNotBeArrival = warning("seam_may_not_be_arrival",
		"If the seam is a business time, a row that arrives dated before it is lost.",
		"Split on the time at which rows reach the warehouse, or name this column in the source's loaded_at_field.")
	HistoryNotFrozen = warning("history_not_frozen",
		"The history is built again, which is the cost that the split was made to avoid.",
		"Make it an incremental model that selects nothing when is_incremental(), with full_refresh=false.")
)
