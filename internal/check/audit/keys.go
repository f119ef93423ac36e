package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit/slice"
	"github.com/incrementalize/incrementalize/internal/plan/follow"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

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
	sound := r.slice.IsUnique(key) || r.write == deletesByKey && r.checkDeleted(key)
	if !sound {
		r.report(rules.UnprovenKey, line, "nothing shows that %s is unique", named)
	}
	var nullable []string
	for _, name := range key {
		// Of a key that nothing vouches for, only a column that an outer join pads is worth a second finding.
		if c, ok := r.slice.Column(name); ok && !c.NotNull && (sound || c.Optional) && !r.slice.Tests(name) {
			nullable = append(nullable, name)
		}
	}
	if len(nullable) > 0 && !r.adapter.MatchesNulls {
		r.report(rules.NullableKey, line, "nothing rules out NULL in %s", strings.Join(nullable, ", "))
	}
}

// checkDeleted judges a delete+insert whose key may stand for many rows. It reports whether that settles the key.
func (r *review) checkDeleted(key []string) bool {
	fit := r.slice.Fit(key, follow.Instant)
	isTime := func(name string) bool { c, ok := r.slice.Column(name); return ok && c.IsTime() }
	coarse := r.slice.GroupsFinerThan(key)
	switch {
	case fit.Verdict == slice.Whole:
		// An id makes rows whole only if it is unique, which is the question.
		return slices.ContainsFunc(key, isTime) || slices.ContainsFunc(r.slice.Bounds(), func(f *slice.Filter) bool { return f.Kind == slice.Lookup })
	case !coarse && slices.ContainsFunc(key, func(name string) bool { return !isTime(name) }):
		return false
	case r.isInstant(key) && fit.Verdict == slice.CutAcross && !coarse:
		return false // an exact time may well identify a row
	case len(r.slice.Splits) == 0:
		r.reportFit(fit, "sets of rows that share "+strings.Join(key, ", "), 0, rules.PartialDelete, rules.PartialDelete)
	}
	return true
}

func (r *review) isInstant(key []string) bool {
	return slices.ContainsFunc(key, func(name string) bool { return r.slice.Bucket(name) == follow.Instant })
}

// checkPredicates asks whether incremental_predicates can keep a stored row from being replaced.
func (r *review) checkPredicates() {
	line := r.settingLine("incremental_predicates")
	for _, predicate := range r.config.IncrementalPredicates {
		reach := r.slice.Reach(predicate, "DBT_INTERNAL_DEST")
		if r.write == deletesByKey && r.adapter.PredicatesFilterSlice {
			reach = min(reach, slice.MayNotReach)
		}
		switch predicate = strings.Join(strings.Fields(predicate), " "); reach {
		case slice.LooksBackFurther:
			r.report(rules.PredicatesHideMatches, line, "the filter reaches further back than `%s`", predicate)
		case slice.ReachesOtherTime:
			r.report(rules.PredicatesHideMatches, line, "the slice takes rows however old their stored version is, and `%s` hides the old ones", predicate)
		case slice.MayNotReach:
			r.report(rules.PredicatesMayHide, line, "the filter is not known to stay within `%s`", predicate)
		case slice.ReachesAll:
		}
	}
}
