package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// Overlap returns a filter that is sure to select stored rows again, when no other cut keeps them out.
func (s *Slice) Overlap() *Filter {
	var overlapping *Filter
	for _, c := range s.cuts {
		i := slices.IndexFunc(c.any, s.overlaps)
		if i < 0 {
			return nil
		}
		overlapping = c.any[i]
	}
	return overlapping
}

func (s *Slice) overlaps(f *Filter) bool {
	c := f.Cutoff
	switch {
	case f.Kind != Floor || c.Vague || c.Back < 0:
		return false
	case c.From == FromClock:
		return c.Back > 1 && !s.Capped
	case c.From != FromTarget:
		return false
	}
	own, stored, same := f.values[0].meet(s.reader.column(s.root, c.Column, ""))
	return c.Back > 0 || same && (!f.Strict || own.zone == stored.zone && c.align > own.atMost)
}

// Disjoint reports whether some cut is sure to keep every stored row out of the slice.
func (s *Slice) Disjoint() bool {
	fresh := func(f *Filter) bool {
		c := f.Cutoff
		return f.Kind == NotStored || f.Kind == Floor && c.From == FromTarget && !c.Vague && (c.Back < 0 || c.Back == 0 && f.Strict)
	}
	return slices.ContainsFunc(s.cuts, func(c *cut) bool { return all(c.any, fresh) })
}

// Tests reports whether the slice only has rows in which an output column is not NULL, because a filter compares it.
func (s *Slice) Tests(column string) bool {
	output := s.reader.column(s.root, column, "")
	return slices.ContainsFunc(s.cuts, func(c *cut) bool {
		return all(c.any, func(f *Filter) bool {
			return slices.ContainsFunc(f.values, func(q quantity) bool { _, _, same := q.meet(output); return same })
		})
	})
}

// Reach says whether a condition on the stored rows lets through all those that the slice must replace.
type Reach uint8

// The answers.
const (
	ReachesAll Reach = iota
	MayNotReach
	// LooksBackFurther means that the slice starts before the condition does.
	LooksBackFurther
	// ReachesOtherTime means that the slice has old rows because they changed, or has every row.
	ReachesOtherTime
)

// Reach judges one of incremental_predicates, in which the target goes by the given alias.
func (s *Slice) Reach(predicate, alias string) Reach {
	p, ok := s.predicate(predicate, alias)
	if !ok || p.Kind != Floor || !p.OnTime() || p.Cutoff.From == FromElsewhere {
		return MayNotReach
	}
	stored := s.reader.column(s.root, p.values[0].name, "")
	if stored.stamps() && slices.ContainsFunc(stored.Origins, changes) || len(s.Filters) == 0 {
		return ReachesOtherTime
	}
	best := ReachesOtherTime
	for _, c := range s.cuts {
		worst := ReachesAll
		for _, f := range c.any {
			worst = max(worst, f.reach(p, stored))
		}
		best = min(best, worst)
	}
	if !s.Bounded() {
		return MayNotReach
	}
	return best
}

func changes(o Origin) bool {
	return o.Source.Role(o.Column) == naming.ChangeTime || naming.IsLoaderStamp(o.Column)
}

func (f *Filter) reach(predicate *Filter, stored quantity) Reach {
	if f.Kind != Floor {
		return MayNotReach
	}
	if _, _, same := f.values[0].meet(stored); !same {
		if slices.ContainsFunc(f.values[0].Origins, changes) {
			return ReachesOtherTime
		}
		return MayNotReach
	}
	own, theirs := f.Cutoff, predicate.Cutoff
	lead, known := own.lead(theirs)
	// The target's newest time is never after the clock, so reckoning from it reaches at least as far back.
	behind := own.From == FromTarget && theirs.From == FromClock && !own.Vague && !theirs.Vague
	switch {
	case (known || behind) && lead >= max(1, float64(theirs.atMost.Days())) && (theirs.atMost <= Day || own.align >= theirs.atMost):
		return LooksBackFurther
	case known && (lead <= -float64(own.atMost.Days()) && lead < 0 || lead <= 0 && own.atMost <= theirs.align && (f.Strict || !predicate.Strict)):
		return ReachesAll
	}
	return MayNotReach
}

func (s *Slice) predicate(sql, alias string) (*Filter, bool) {
	inner := *s.reader
	inner.Slice = &Slice{Query: s.Query, reader: &inner}
	inner.model.SQL = "select 1 from " + s.dialect.QuotePath(inner.model.Relation...) + " as " + alias + " where " + sql
	blk, ok := build(&inner.model).root.op.(*block)
	if !ok || len(blk.where) != 1 {
		return nil, false
	}
	f := place{&inner, blk, "predicate"}.filter(blk.node.Where, blk.where[0])
	return f, f != nil
}

// Hazards lists the ways in which new rows reach stored ones that the slice leaves alone. The query is the model's
// full refresh.
func (s *Slice) Hazards(full *Query) []rules.Finding {
	var findings []rules.Finding
	for _, f := range s.Bounds() {
		if request, ok := s.request(f); ok {
			findings = union(findings, full.Follow(request).Findings)
		}
	}
	return findings
}

// request is the trace that slices the model as a filter does.
func (s *Slice) request(f *Filter) (Request, bool) {
	var columns, times []string
	for _, c := range s.Table.Columns() {
		output := s.reader.column(s.root, c.Name, "")
		if c.Name != "" && c.IsTime() && !c.Revised {
			times = append(times, c.Name)
		}
		if len(columns) < len(f.values) {
			if _, _, same := f.values[len(columns)].meet(output); same {
				columns = append(columns, c.Name)
			}
		}
	}
	stamp := func(input *Table) string {
		for _, f := range s.Filters {
			if own := f.firstValue().first(); f.Kind == Floor && f.Cutoff.From != FromInput && own.table == input {
				return own.column
			}
		}
		return ""
	}
	switch {
	case len(columns) == 0 && f.Kind == Floor && len(times) > 0:
		return Request{Mode: Rows, Columns: times[:1], Stamp: stamp}, true
	case len(columns) == 0 || len(columns) < len(f.values) || f.Kind == NotStored:
		return Request{}, false
	case f.Kind != Lookup:
		return Request{Mode: Since, Columns: columns}, true
	case f.OnTime():
		return Request{Mode: Buckets, Columns: columns, Stamp: stamp}, true
	}
	return Request{Mode: Groups, Columns: columns, Stamp: stamp}, true
}
