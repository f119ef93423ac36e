package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit/slice"
	"github.com/incrementalize/incrementalize/internal/plan/follow"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// checkWrite asks whether what dbt replaces is exactly what the slice holds.
func (r *review) checkWrite() {
	if r.write == merges || r.write == deletesByKey {
		r.checkKey()
		r.checkPredicates()
	}
	switch {
	case r.write == batches:
		r.checkBatches()
	case len(r.slice.Bounds()) == 0:
		r.checkUnfiltered()
	case r.write == appends:
		r.checkAppend()
	case r.write == overwritesPartitions:
		r.checkPartitions()
	case r.write == overwritesTable && !r.slice.Unconditional:
		r.report(rules.OverwriteErasesTable, r.filterLine(r.slice.Bounds()[0]), "the model is filtered, and on %s insert_overwrite replaces all of this table", r.dialect.Title)
	}
}

// mayClearFirst reports whether a hook may remove the rows that the slice then puts back.
func (r *review) mayClearFirst() bool {
	return slices.ContainsFunc(slices.Concat(r.config.PreHooks, r.config.PostHooks), func(hook string) bool {
		hook = strings.ToLower(hook)
		return strings.Contains(hook, "delete") || strings.Contains(hook, "truncate") || strings.HasPrefix(strings.TrimSpace(hook), "{{")
	})
}

// logsRuns reports whether each run's rows are meant to be new ones, as in a snapshot stamped with the day.
func (r *review) logsRuns() bool {
	return slices.ContainsFunc(r.slice.Findings(), func(f rules.Finding) bool {
		return f.At.Node == r.Node.UniqueID && f.Code == rules.BuildTimeStamp
	})
}

// runTimeWords are the signs that Jinja gives each run other SQL.
var runTimeWords = []string{"var(", "run_started_at", "invocation_id", "modules.datetime", "run_query", "load_result"}

func (r *review) checkUnfiltered() {
	line := r.settingLine("materialized")
	switch {
	case r.doubted:
	case len(r.slice.Filters) > 0:
		r.report(rules.SliceUnproven, r.filterLine(r.slice.Filters[0]), "the filter on %s does not limit the model's output", r.slice.Filters[0].Column())
	case len(r.slice.Sources(r.slice.Root)) == 0:
	case r.write == appends && r.sameInBothBranches() && !r.mayClearFirst() && !r.logsRuns() && !r.variesByRun():
		r.report(rules.AppendOverlap, line, "there is no filter and no key, so each run adds every row again")
	default:
		r.report(rules.NoFilter, line, "nothing limits the rows of an incremental run")
	}
}

// variesByRun is true unless the model is known to select the same rows each time that its inputs hold them.
func (r *review) variesByRun() bool {
	hasMacro := slices.ContainsFunc(r.Node.Macros, func(id string) bool { return !strings.HasPrefix(id, "macro.dbt") })
	mentions := func(word string) bool { return strings.Contains(r.Source, word) }
	byClock := func(f rules.Finding) bool { return f.Code == rules.ClockFilter }
	return hasMacro || slices.ContainsFunc(runTimeWords, mentions) || slices.ContainsFunc(r.slice.Findings(), byClock)
}

func (r *review) checkAppend() {
	f := r.slice.Overlap()
	switch {
	case f != nil && !r.mayClearFirst() && (!r.slice.Unconditional || !r.logsRuns()):
		why := "reaches back before the newest stored row"
		if f.Cutoff.From == slice.FromTarget && f.Cutoff.Back == 0 && !f.Strict {
			why = "takes the newest stored rows again"
		}
		r.report(rules.AppendOverlap, r.filterLine(f), "rows are only appended, and the filter on %s %s", f.Column(), why)
	case !r.slice.Disjoint() && !r.doubted && !r.slice.Unconditional:
		f = r.slice.Bounds()[0]
		r.report(rules.SliceUnproven, r.filterLine(f), "rows are only appended, and the filter on %s is not known to leave out those already stored", f.Column())
	}
}

func (r *review) checkPartitions() {
	column, partition := r.partitionColumn(), r.config.PartitionBy
	if column == "" {
		r.report(rules.NotAudited, r.settingLine("partition_by"), "the partitions are not those of a plain column")
		return
	}
	unit, _ := follow.ParsePeriod(partition.Granularity)
	if isTimestamp := partition.DataType == "timestamp" || partition.DataType == "datetime"; isTimestamp && unit == follow.Instant {
		unit = follow.Day
	} else if !isTimestamp && unit == follow.Day {
		unit = follow.Instant // a date is its own partition
	}
	fit := r.slice.Fit([]string{column}, unit)
	if fit.Verdict == slice.Whole && partition.DataType == "int64" {
		r.report(rules.NotAudited, r.settingLine("partition_by"), "ranges of integers are not compared with the cutoff")
	}
	if !r.hasOnePartitionColumn() {
		fit.Verdict = min(fit.Verdict, slice.Unproven)
	}
	r.reportFit(fit, "partitions of "+column, 0, rules.PartitionCutShort, rules.PartitionFilteredByOther)
}

// hasOnePartitionColumn is false where there may be more than the first, which is all that the manifest gives.
func (r *review) hasOnePartitionColumn() bool {
	span, given := r.setting("partition_by")
	return r.dialect.Partitioned || given && !strings.Contains(span.In(r.Source), ",")
}

// reportFit reports groups that the slice may not hold whole. With no line of their own they take the filter's.
func (r *review) reportFit(fit slice.Fit, groups string, line int, cutShort, cutAcross rules.Code) {
	f := fit.Filter
	if fit.Verdict == slice.Whole || f.Kind == slice.UnreadFilter {
		return
	}
	if line == 0 {
		line = r.filterLine(f)
	}
	switch fit.Verdict {
	case slice.CutShort:
		finding := r.report(cutShort, line, "the cutoff on %s can fall inside one of the %s, each of which spans %s", f.Column(), groups, oneOf(fit.Unit))
		if finding.Code == cutShort && fit.Roundable && r.write != appends {
			finding.fix = r.roundDown(f, fit.Unit)
		}
	case slice.CutAcross:
		r.report(cutAcross, line, "the filter on %s selects only some rows of the %s", f.Column(), groups)
	case slice.MissesEdge:
		r.report(rules.StrictCutoff, r.filterLine(f), "> leaves out the rows at the very start of the oldest of the %s", groups).fix = r.includeCutoff(f)
	case slice.Unproven, slice.Whole:
		r.report(rules.SliceUnproven, line, "the filter on %s may select only some rows of the %s", f.Column(), groups)
	}
}

func oneOf(unit follow.Period) string {
	if unit == follow.Hour {
		return "up to an hour"
	}
	return "a " + unit.String()
}

// checkSplits reports the operators that the filter comes before.
func (r *review) checkSplits() {
	for _, split := range r.slice.Splits {
		line, column := r.lineOf(split.Offset), split.Filter.Column()
		switch {
		case split.Filter.Kind == slice.UnreadFilter:
		case split.Kind == slice.GroupSplit:
			r.reportFit(split.Fit, "groups by "+split.Key, 0, rules.PartialBucket, rules.PartialBucket)
		case split.Kind == slice.WindowSplit && split.Key == "":
			r.reportFit(split.Fit, "table, and "+split.Name+" has no PARTITION BY", line, rules.WindowOverSlice, rules.WindowOverSlice)
		case split.Kind == slice.WindowSplit:
			r.reportFit(split.Fit, "partitions of "+split.Name+" by "+split.Key, line, rules.WindowOverSlice, rules.WindowOverSlice)
		case split.Kind == slice.TotalSplit && split.Verdict > slice.Unproven:
			r.report(rules.ResultOverSlice, line, "%s comes after the filter on %s", split.Name, column)
		case split.Kind == slice.UnionSplit:
			r.report(rules.SliceUnproven, line, "only some branches of the union are filtered")
		default:
			r.report(rules.SliceUnproven, line, "%s sees only the rows that pass the filter on %s", split.Name, column)
		}
	}
}

// checkBatches looks at a microbatch model, whose filters dbt itself puts on the parents that declare an event_time.
func (r *review) checkBatches() {
	line := r.settingLine("incremental_strategy")
	timed := func(id string) bool {
		parent := r.Manifest.Node(id)
		return parent != nil && parent.Config.EventTime != ""
	}
	if !slices.ContainsFunc(r.Node.Parents, timed) {
		r.report(rules.NoFilter, line, "no parent declares an event_time, so every batch reads everything")
		return
	}
	for _, hazard := range r.slice.BatchHazards(r.config.EventTime) {
		r.report(rules.SliceUnproven, r.lineOf(hazard.At.Offset), "each batch is computed alone, and %s", hazard.Detail)
	}
}
