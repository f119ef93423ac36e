package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// subset is some of a table's rows, each at most once. A duplicate among them is a duplicate in the table.
type subset struct{ about, from string }

// recentRows takes the fewest latest days that fill a sample, by a literal that the warehouse can prune on.
func (t *table) recentRows(column string) subset {
	if t.dry() && column != "" {
		return subset{"a few rows (when run, those of the latest days of " + column + ")", t.from}
	}
	if times := t.profile.Time(column); times != nil && *t.profile.Rows > int64(t.sampleTo) {
		var rows int64
		for i, s := range times.steps {
			// One day alone would hide a key that repeats daily.
			if rows += s.rows; i > 0 && rows >= int64(t.sampleTo) {
				day := t.dialect.Literal(utc(s.lastDay * secondsPerDay).Format(time.DateOnly))
				return subset{"recent rows", t.from + "\nwhere " + t.column(column) + " >= " + day}
			}
		}
	}
	return subset{"a few rows", t.from}
}

// screen sorts the keys that are new into those that fail on the subset and those left standing.
func (t *table) screen(ctx context.Context, keys [][]string, rows subset) {
	var fresh []candidate
	for _, key := range keys {
		unreadable := !t.dry() && slices.ContainsFunc(key, func(column string) bool { return t.profile.nulls[column] == nil })
		if set := setOf(key); !t.screened[set] && !unreadable {
			t.screened[set], t.standing[set] = true, t.dry()
			fresh = append(fresh, key)
		}
	}
	together(ctx, t, fresh, func(ctx context.Context, keys []candidate) error { return t.sample(ctx, keys, rows) })
}

// screenOnDuplicates tries the keys still standing on rows that share a value of one that failed. Keys that survived
// the same sample tend to fail on the same rows, as every key without the date does in a daily snapshot.
func (t *table) screenOnDuplicates(ctx context.Context, keys [][]string, failed []string) {
	var standing []candidate
	for _, key := range keys {
		if t.standing[setOf(key)] {
			standing = append(standing, key)
		}
	}
	if len(standing) < 3 {
		return // counting them costs no more
	}
	columns := t.columns(failed)
	// Few values, so that the sample has room for many rows of each.
	repeated := fmt.Sprintf("%s\ngroup by %s\nhaving count(*) > 1\nlimit %d",
		selectFrom(aliased("key_", columns), t.from), commas(columns), max(1, t.sampleTo/500))
	matches := mapped(columns, func(i int, column string) string { return fmt.Sprintf("%s = repeated.key_%d", column, i) })
	from := t.from + "\njoin " + subquery(repeated, "repeated") + " on " + strings.Join(matches, " and ")
	t.fail("duplicates of "+commas(failed), t.sample(ctx, standing, subset{"the duplicates of " + commas(failed), from}))
}

// sample counts the NULLs and distinct values of each key in one query.
func (t *table) sample(ctx context.Context, keys []candidate, rows subset) error {
	columns := union(slices.Concat(keys...))
	names := numbered("column_", len(columns))
	aggregates := []string{"count(*)"}
	for _, key := range keys {
		own := mapped(key, func(_ int, column string) string { return names[slices.Index(columns, column)] })
		aggregates = append(aggregates, countIf(anyNull(own)),
			"count(distinct case when not ("+anyNull(own)+") then "+t.keyValue(own)+" end)")
	}
	limited := fmt.Sprintf("%s\nlimit %d", selectFrom(aliased("column_", t.columns(columns)), rows.from), t.sampleTo)
	values, err := t.totals(ctx, t.label+": screen keys on "+rows.about, aggregates, subquery(limited, "sampled"))
	if err != nil {
		return err
	}
	for i, key := range keys {
		nulls, distinct := values[1+2*i], values[2+2*i]
		t.judge(key, keyCounts{rows: values[0], nulls: nulls, duplicates: values[0] - nulls - distinct})
	}
	return nil
}

// judge fails a key on the counts of a sample and those of the summary, or leaves it standing.
func (t *table) judge(key []string, counts keyCounts) {
	set, rows := setOf(key), *t.profile.Rows
	result := KeyResult{Columns: key, Nulls: counts.nulls, Duplicates: counts.duplicates, Screened: counts.rows < rows}
	for _, column := range key {
		result.Nulls = max(result.Nulls, *t.profile.nulls[column])
	}
	if estimate, ok := t.estimates[set]; ok && result.Screened && result.Nulls == 0 {
		result.Duplicates = max(result.Duplicates, int64(t.options.ApproxThreshold*float64(rows))-estimate)
	}
	if t.standing[set] = result.Nulls == 0 && result.Duplicates == 0; !t.standing[set] {
		t.profile.keys[set] = &result
	}
}

// keyValue is one value that stands for a key. A collision of hashes can only fail a good key, never pass a bad one.
func (t *table) keyValue(columns []string) string {
	if len(columns) == 1 {
		return columns[0]
	}
	return t.dialect.Hash(columns...)
}
