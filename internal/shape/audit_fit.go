package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Verdict says whether the slice holds all the rows of each group that it touches.
type Verdict uint8

// The verdicts, best first. The last two are certain.
const (
	Whole Verdict = iota
	// MissesEdge leaves out the rows at the very start of the oldest bucket.
	MissesEdge
	Unproven
	// CutShort has a cutoff inside a time bucket.
	CutShort
	// CutAcross filters on something that varies within a group.
	CutAcross
)

// Fit is how the slice meets some groups of rows.
type Fit struct {
	Verdict Verdict
	// Filter is the one to blame, unless the groups are whole.
	Filter *Filter
	// Key names the groups, and Unit is their size when they are cut short.
	Key  string
	Unit Unit
	// Roundable is true when rounding the cutoff down to Unit is known to make them whole.
	Roundable bool
}

// Fit judges the groups that some of the output's columns make, each first cut down to a unit.
func (s *Slice) Fit(columns []string, unit Unit) Fit {
	keys := make([]quantity, len(columns))
	for i, name := range columns {
		keys[i] = s.reader.column(s.root, name, "").truncated(unit, "")
	}
	return s.reader.fit(&junction{keys: keys, cuts: s.cuts, reach: -1})
}

// Bucket is the step that an output column's values are known to keep to.
func (s *Slice) Bucket(column string) Unit { return s.reader.column(s.root, column, "").first().unit }

// fit is the worst that any cut does to a junction's groups, given the other cuts.
func (r *sliceReader) fit(j *junction) Fit {
	worst := Fit{}
	for _, c := range j.cuts {
		fit := c.fit(j.keys)
		for _, other := range r.cuts {
			beside := slices.ContainsFunc(j.cuts, func(own *cut) bool { return own.any[0] == other.any[0] })
			if fit.Verdict != Whole && other.any[0] != c.any[0] && (beside || strings.HasPrefix(j.path, other.path)) {
				fit.Verdict = min(fit.Verdict, j.masked(fit, other, beside))
			}
		}
		if fit.Verdict > worst.Verdict {
			worst = fit
		}
	}
	if worst.Key == "" {
		worst.Key = namesOf(j.keys)
	}
	return worst
}

// masked is the most that can be held against a filter when another cut may drop the groups that it spoils, as when a
// model reads further back than it writes.
func (j *junction) masked(fit Fit, other *cut, beside bool) Verdict {
	own, theirs := fit.Filter, other.any[0]
	if theirs.Kind == UnreadFilter || len(own.values) == 0 || len(theirs.values) == 0 {
		return Unproven
	}
	_, _, sameTime := own.values[0].meet(theirs.values[0])
	whole := other.fit(j.keys).Verdict == Whole
	lead, known := own.Cutoff.lead(theirs.Cutoff)
	switch {
	case beside && !whole:
		return fit.Verdict
	case sameTime && whole && (theirs.Kind == Lookup && own.Cutoff.From == FromInput || known && lead >= float64(fit.Unit.Days())):
		return Whole
	case sameTime && !beside && known && j.reach >= 0 && lead >= float64(j.reach):
		return Whole
	case known && (lead < 0 || lead == 0 && !whole), beside && !sameTime && own.values[0].stamps() && own.Cutoff.Back == 0 && !own.Cutoff.Vague:
		return fit.Verdict
	}
	return Unproven
}

func (c *cut) fit(keys []quantity) Fit {
	fixed := func(values []quantity) bool { return all(values, func(q quantity) bool { return q.fixedBy(keys) }) }
	if slices.ContainsFunc(c.identities, fixed) || len(c.picks) > 0 && fixed(c.picks) {
		return Fit{}
	}
	var worst Fit
	for _, f := range c.any {
		fit := f.fit(keys)
		// What a join matches on may well identify the filtered rows, as an order's id does among its lines.
		joined := slices.ContainsFunc(c.joins, func(q quantity) bool { return !q.isTime() && q.fixedBy(keys) })
		if fit.Verdict > Unproven && (joined || len(c.picks) > 0 && len(c.joins) > 0) {
			fit.Verdict = Unproven
		}
		if fit.Verdict > worst.Verdict {
			worst, worst.Filter = fit, f
		}
	}
	return worst
}

func (f *Filter) fit(keys []quantity) Fit {
	switch {
	case len(f.values) == 0:
		return Fit{Verdict: Unproven}
	case all(f.values, func(q quantity) bool { return q.fixedBy(keys) || q.identifiedBy(keys) }):
		return Fit{}
	case len(f.values) > 1 || !f.values[0].isTime():
		// Keys often fix one another, as an order does its customer. Times alone fix no key.
		_, isKey := naming.KeyRank(f.values[0].name)
		if all(keys, quantity.isTime) && (isKey || len(keys) == 0) {
			return Fit{Verdict: CutAcross}
		}
		return Fit{Verdict: Unproven}
	}
	best := Fit{Verdict: CutAcross}
	for _, key := range keys {
		if fit := f.fitKey(key); fit.Verdict < best.Verdict || fit.Verdict == CutShort && best.Verdict == CutShort && fit.Unit < best.Unit {
			best, best.Key = fit, namesOf([]quantity{key})
		}
	}
	return best
}

// identifiedBy reports whether one of the keys is, by its name, the id of the rows that q belongs to.
func (q quantity) identifiedBy(keys []quantity) bool {
	own := q.first()
	return own.table != nil && slices.ContainsFunc(keys, func(key quantity) bool {
		return slices.ContainsFunc(key.strands, func(s strand) bool {
			_, isKey := naming.KeyRank(s.column)
			return s.path == own.path && isKey && (strings.EqualFold(s.column, "id") || naming.Identifies(s.column, own.table.Name))
		})
	})
}

// fitKey judges a filter on a time against one column of a group's key.
func (f *Filter) fitKey(key quantity) Fit {
	value := f.values[0]
	if own, theirs, ok := value.meet(key); ok {
		fit := Fit{Verdict: f.fitBucket(own, theirs), Unit: theirs.unit}
		fit.Roundable = f.Kind == Floor && own.zone == theirs.zone && theirs.unit >= Day && nests(own.unit, theirs.unit)
		return fit
	}
	entity, _, _ := strings.Cut(strings.ToLower(key.name), "_")
	kin := strings.HasPrefix(strings.ToLower(value.name), entity+"_")
	switch {
	case value.sharesOrigin(key), len(key.Origins) == 0, len(value.Origins) == 0, value.Revised && value.first().table == nil:
		return Fit{Verdict: Unproven}
	case !key.isTime() && kin:
		return Fit{Verdict: Unproven} // session_started_at is the same throughout a session_id
	case !key.isTime() && namesPeriod(key.name):
		return Fit{Verdict: Unproven}
	case !key.isTime(), value.stamps() && !key.stamps():
		return Fit{Verdict: CutAcross}
	case kin && key.first().unit < Day && value.first().unit >= Day:
		return Fit{} // a sample_timestamp has one sample_date
	}
	// Two times of one row are often one time in two forms. A cutoff inside the bucket is wrong even then.
	bucket := key.first()
	return Fit{Verdict: max(f.fitBucket(value.first(), bucket), Unproven), Unit: bucket.unit}
}

// namesPeriod recognises a time that is kept as text or a number: date_key, billing_month.
func namesPeriod(name string) bool {
	unit, _ := grainOf(name, dialect.Unknown)
	return unit > Instant
}

// fitBucket asks whether the edge of the slice falls between buckets.
func (f *Filter) fitBucket(own, bucket strand) Verdict {
	c := f.Cutoff
	edge, atMost := own.unit, own.atMost
	aligned := f.Kind == Floor && nests(bucket.unit, c.align)
	if f.Kind == Floor && (!f.Strict || own.unit == Instant) {
		edge, atMost = max(edge, c.align), max(atMost, c.atMost)
	}
	possible := nests(bucket.unit, edge) || nests(bucket.unit, own.unit) || bucket.unit <= atMost && edge != atMost
	switch {
	case f.Kind == Lookup && bucket.unit > own.unit, f.Kind == Listed && f.Cutoff.From == FromElsewhere:
		return Unproven // the list may hold every day of its months
	case own.zone != bucket.zone && (possible || c.stepped || bucket.unit <= Day && edge > Instant):
		return Unproven
	case nests(bucket.unit, own.unit), aligned && !f.Strict:
		return Whole
	case aligned && own.unit == Instant:
		return MissesEdge
	case possible, f.Strict && (c.stepped || c.atMost == Year && c.align != Year):
		return Unproven
	}
	return CutShort
}
