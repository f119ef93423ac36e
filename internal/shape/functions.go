package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

func words(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// The functions of all warehouses share these lists: a name means much the same wherever it exists.
var (
	aggregates = words(`count sum avg min max mean median mode product count_if countif count_star sum_if fsum favg
		kahan_sum sumkahan try_sum try_avg geomean weighted_avg wavg any_value arbitrary first last any some every
		bool_and bool_or logical_and logical_or booland_agg boolor_agg boolxor_agg bit_and bit_or bit_xor checksum
		stddev stddev_pop stddev_samp std variance variance_pop variance_samp var_pop var_samp corr covar_pop covar_samp
		skew skewness kurtosis kurtosis_pop entropy mad sem histogram histogram_exact histogram_numeric hll minhash
		percentile percentile_cont percentile_disc percentile_approx quantile quantile_cont quantile_disc reservoir_quantile
		min_by max_by arg_min arg_max argmin argmax arg_min_null arg_max_null list listagg group_concat collect_list
		collect_set xmlagg arrayagg grouping grouping_id st_collect st_extent json_group_array json_group_object
		json_group_structure json_arrayagg json_objectagg geometric_mean hll_accumulate hll_combine hll_create_sketch
		minhash_combine count_min_sketch first_value last_value`)
	// skipsNulls are the aggregates that have a value as soon as any one row has.
	skipsNulls     = words(`count sum avg min max`)
	listAggregates = words(`list listagg string_agg array_agg arrayagg group_concat collect_list collect_set json_agg
		jsonb_agg array_concat_agg json_group_array first last`)
	rankFunctions = words(`row_number rank dense_rank`)
	// positional functions give a row a value that depends on which of two tied rows comes first.
	positional = words(`row_number lag lead first_value last_value nth_value ntile first last conditional_true_event
		conditional_change_event`)
	// wholePartition functions ignore the frame, and depend on how many rows there are.
	wholePartition = words(`ntile percent_rank cume_dist ratio_to_report`)

	clockFunctions = words(`current_date current_timestamp current_datetime current_time localtimestamp localtime now
		today getdate getutcdate sysdate systimestamp curdate clock_timestamp statement_timestamp transaction_timestamp
		timeofday get_current_timestamp get_current_time current_localtimestamp current_localtime utc_timestamp ago`)
	clockWords      = words(`now today yesterday tomorrow`)
	randomFunctions = words(`random rand randn randstr uuid uuidv4 uuidv7 uuid_string generate_uuid gen_random_uuid
		uuid_generate_v1 uuid_generate_v4 nextval seq1 seq2 seq4 seq8 monotonically_increasing_id shuffle`)
	builtInSchemas = words(`safe net hll_count kll_quantiles keys aead pg_catalog`)

	generators = words(`unnest flatten explode explode_outer posexplode posexplode_outer inline stack generator
		generate_series range split_to_table strtok_split_to_table generate_array generate_date_array sequence
		generate_timestamp_array generate_subscripts inline_outer variant_explode variant_explode_outer json_each
		json_each_text jsonb_each jsonb_each_text json_tree json_array_elements json_array_elements_text
		jsonb_array_elements jsonb_array_elements_text json_object_keys jsonb_object_keys json_to_recordset
		jsonb_to_recordset json_populate_recordset jsonb_populate_recordset jsonb_path_query regexp_split_to_table
		regexp_matches string_to_table unlist`)
	elementColumns = words(`value index key path seq this`)
	hashes         = words(`md5 md5_hex md5_binary sha1 sha2 sha256 to_hex hex farm_fingerprint hash xxhash64`)

	dateParts = words(`microsecond millisecond second minute hour day week isoweek month quarter year isoyear dayofweek
		dayofyear dow doy epoch date seconds minutes hours days weeks months years d dd mm yy yyyy hh mi ss wk`)
	partFirst = words(`dateadd datediff date_diff date_part datepart date_trunc timeadd timediff timestampadd timestampdiff`)
	partLast  = words(`date_trunc timestamp_trunc datetime_trunc date_diff timestamp_diff datetime_diff last_day`)

	dateResults = words(`date to_date try_to_date current_date today curdate last_day make_date date_from_parts parse_date
		date_from_unix_date`)
	timestampResults = words(`timestamp datetime to_timestamp to_timestamp_ntz try_to_timestamp try_to_timestamp_ntz
		timestamp_seconds timestamp_millis timestamp_micros make_timestamp timestamp_from_parts parse_timestamp
		parse_datetime strptime from_utc_timestamp to_utc_timestamp getdate sysdate current_datetime localtimestamp`)
	zonedResults    = words(`current_timestamp now to_timestamp_tz to_timestamp_ltz convert_timezone timezone`)
	zonedOnBigQuery = words(`timestamp timestamp_trunc timestamp_seconds timestamp_millis timestamp_micros parse_timestamp`)
	// sameType functions return the type of their first argument that has one.
	sameType = words(`coalesce ifnull nvl nullif greatest greatest_ignore_nulls least min max any_value first_value last_value
		lag lead min_by max_by arg_min arg_max`)
	timeShifts = words(`date_trunc timestamp_trunc datetime_trunc trunc dateadd date_add date_sub timestamp_add
		timestamp_sub timestampadd datetime_add datetime_sub add_months time_bucket time_slice`)
	advancing     = words(`+ dateadd date_add timestamp_add timestampadd datetime_add add_months last_day next_day`)
	numberResults = words(`count sum avg datediff date_diff timestamp_diff extract date_part year month day hour week
		row_number rank dense_rank round * /`)
	textResults = words(`to_char to_varchar format_date format_timestamp strftime date_format concat || lower upper trim
		md5 substring substr left right replace dayname monthname`)
)

func isAggregate(call *parse.Expr) bool {
	name := call.Op
	if len(call.Path) > 1 && strings.EqualFold(call.Path[0].Name, "hll_count") {
		return name != "extract"
	}
	return aggregates[name] || strings.HasSuffix(name, "_agg") || strings.HasPrefix(name, "approx") ||
		strings.HasPrefix(name, "regr_") || call.Filter != nil || call.Distinct || len(call.OrderBy) > 0
}

func readsClock(call *parse.Expr) bool {
	return clockFunctions[call.Op] || call.Op == "age" && len(call.Args) == 1 ||
		call.Op == "unix_timestamp" && len(call.Args) == 0
}

// datePartArgument recognises the bare word in dateadd(day, ...) or date_trunc(x, month), which is not a column.
func datePartArgument(call *parse.Expr, i int, d *dialect.Dialect) (string, bool) {
	arg := call.Args[i]
	expected := partFirst[call.Op] && i == 0 && len(call.Args) > 1
	if d.StrictTimeTypes {
		expected = partLast[call.Op] && i > 0
	}
	switch {
	case !expected:
	case arg.Kind == parse.Call && arg.Op == "week":
		return "isoweek", true
	case arg.Kind == parse.Column && len(arg.Path) == 1:
		part := strings.ToLower(arg.Path[0].Name)
		return part, dateParts[part]
	}
	return "", false
}

// resultClass infers as much of an expression's type as is needed to tell times from other values.
func resultClass(e *expr) dialect.Class {
	switch {
	case dateResults[e.op]:
		return dialect.Date
	case timestampResults[e.op]:
		return dialect.Timestamp
	case zonedResults[e.op] || e.op == "at time zone":
		return dialect.ZonedTimestamp
	case numberResults[e.op]:
		return dialect.Decimal
	case textResults[e.op]:
		return dialect.String
	case sameType[e.op]:
		return firstClass(e.args, func(c dialect.Class) bool { return c != dialect.Unknown })
	case timeShifts[e.op]:
		if class := firstClass(e.args, dialect.Class.IsTime); class != dialect.Unknown || e.op == "trunc" {
			return class
		}
		return dialect.Timestamp
	case (e.op == "+" || e.op == "-") && len(e.args) == 2 && e.args[1].isConstant():
		return firstClass(e.args[:1], dialect.Class.IsTime)
	}
	return dialect.Unknown
}

func firstClass(args []*expr, wanted func(dialect.Class) bool) dialect.Class {
	for _, arg := range args {
		if wanted(arg.lineage.Class) {
			return arg.lineage.Class
		}
	}
	return dialect.Unknown
}

func neverNull(e *expr) bool {
	notNull := func(arg *expr) bool { return arg.lineage.NotNull }
	switch {
	case isCoalesce(e):
		return slices.ContainsFunc(e.args, notNull)
	case e.op == "count" || rankFunctions[e.op]:
		return true
	}
	return (hashes[e.op] || timeShifts[e.op] || e.op == "date" || e.op == "max" || e.op == "concat") && all(e.args, notNull)
}

func isCoalesce(e *expr) bool {
	return len(e.args) > 0 && (e.op == "coalesce" || e.op == "ifnull" || e.op == "nvl")
}

// wider is the class of a column in which two classes meet.
func wider(a, b dialect.Class) dialect.Class {
	if a == dialect.Unknown || a.IsTime() && b.IsTime() && b > a {
		return b
	}
	return a
}
