package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
)

func within(small, large []string) bool {
	return !slices.ContainsFunc(small, func(name string) bool {
		return !slices.ContainsFunc(large, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// isUnique reports whether the SQL or a test shows that no two rows share the key.
func (r *review) isUnique(key []string) bool {
	return slices.ContainsFunc(r.slice.Table.Keys(), func(k shape.Key) bool { return k.Proof != shape.ByConstraint && within(k.Columns, key) })
}

// replacesSafely reports whether selecting a stored row again is known to do no harm.
func (r *review) replacesSafely() bool {
	sound := !r.doubted && len(r.config.IncrementalPredicates) == 0 && !slices.ContainsFunc(r.findings, func(f Finding) bool {
		return f.IsError() || f.Code == rules.SliceUnproven || f.Code == rules.NullableKey || f.Code == rules.UnprovenKey
	})
	return sound && (r.write == overwritesPartitions || r.write == merges || r.write == deletesByKey)
}

func (r *review) checkKey() {
	line, named := r.settingLine("unique_key"), strings.Join(r.config.UniqueKey, ", ")
	key, plain := columnsOf(r.config.UniqueKey...)
	if !plain {
		r.report(rules.UnprovenKey, line, "the key %s is an expression, which no test or GROUP BY vouches for", named)
		return
	}
	sound := r.isUnique(key) || r.write == deletesByKey && r.checkDeleted(key)
	if !sound {
		r.report(rules.UnprovenKey, line, "nothing shows that %s is unique", named)
	}
	var nullable []string
	for _, name := range key {
		// Of a key that nothing vouches for, only a column that an outer join pads is worth a second finding.
		if c, ok := r.slice.Table.Column(name); ok && !c.NotNull && (sound || c.Optional) && !r.slice.Tests(name) {
			nullable = append(nullable, name)
		}
	}
	if len(nullable) > 0 && !r.adapter().nullSafe {
		r.report(rules.NullableKey, line, "nothing rules out NULL in %s", strings.Join(nullable, ", "))
	}
}

// checkDeleted judges a delete+insert whose key may stand for many rows. It reports whether that settles the key.
func (r *review) checkDeleted(key []string) bool {
	fit := r.slice.Fit(key, shape.Instant)
	isTime := func(name string) bool { c, ok := r.slice.Table.Column(name); return ok && c.IsTime() }
	coarse := slices.ContainsFunc(r.slice.Table.Keys(), func(k shape.Key) bool { return k.Proof == shape.ByGrouping && within(key, k.Columns) })
	switch {
	case fit.Verdict == shape.Whole:
		// An id makes rows whole only if it is unique, which is the question.
		return slices.ContainsFunc(key, isTime) || slices.ContainsFunc(r.slice.Bounds(), func(f *shape.Filter) bool { return f.Kind == shape.Lookup })
	case !coarse && slices.ContainsFunc(key, func(name string) bool { return !isTime(name) }):
		return false
	case r.isInstant(key) && fit.Verdict == shape.CutAcross && !coarse:
		return false // an exact time may well identify a row
	case len(r.slice.Splits) == 0:
		r.reportFit(fit, "sets of rows that share "+strings.Join(key, ", "), 0, rules.PartialDelete, rules.PartialDelete)
	}
	return true
}

func (r *review) isInstant(key []string) bool {
	return slices.ContainsFunc(key, func(name string) bool { return r.slice.Bucket(name) == shape.Instant })
}

// checkPredicates asks whether incremental_predicates can keep a stored row from being replaced.
func (r *review) checkPredicates() {
	line := r.settingLine("incremental_predicates")
	for _, predicate := range r.config.IncrementalPredicates {
		reach := r.slice.Reach(predicate, "DBT_INTERNAL_DEST")
		if r.write == deletesByKey && r.Manifest.Adapter == "databricks" {
			reach = min(reach, shape.MayNotReach) // there they filter the slice too
		}
		switch predicate = strings.Join(strings.Fields(predicate), " "); reach {
		case shape.LooksBackFurther:
			r.report(rules.PredicatesHideMatches, line, "the filter reaches further back than `%s`", predicate)
		case shape.ReachesOtherTime:
			r.report(rules.PredicatesHideMatches, line, "the slice takes rows however old their stored version is, and `%s` hides the old ones", predicate)
		case shape.MayNotReach:
			r.report(rules.PredicatesMayHide, line, "the filter is not known to stay within `%s`", predicate)
		case shape.ReachesAll:
		}
	}
}
