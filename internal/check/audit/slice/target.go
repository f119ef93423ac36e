package slice

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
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
	own, stored, same := f.values[0].meet(s.widen(s.output(c.Column), s.Root))
	return c.Back > 0 || same && (!f.Strict || own.zone == stored.zone && c.align > own.atMost)
}

// Disjoint reports whether some cut is sure to keep every stored row out of the slice.
func (s *Slice) Disjoint() bool {
	fresh := func(f *Filter) bool {
		c := f.Cutoff
		return f.Kind == NotStored || f.Kind == Floor && c.From == FromTarget && !c.Vague && (c.Back < 0 || c.Back == 0 && f.Strict)
	}
	return slices.ContainsFunc(s.cuts, func(c cut) bool { return every(c.any, fresh) })
}

// Tests reports whether the slice only has rows in which an output column is not NULL, because a filter compares it.
func (s *Slice) Tests(column string) bool {
	output := s.widen(s.output(column), s.Root)
	return slices.ContainsFunc(s.cuts, func(c cut) bool {
		return every(c.any, func(f *Filter) bool { return slices.ContainsFunc(f.values, output.meets) })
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
	p := s.predicate(predicate, alias)
	if p == nil || p.Kind != Floor || !p.OnTime() || p.Cutoff.From == FromElsewhere {
		return MayNotReach
	}
	stored := s.widen(s.output(p.values[0].Name), s.Root)
	if stored.stamps() && stored.moves() || len(s.Filters) == 0 {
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
	if len(s.cuts) == 0 {
		return MayNotReach
	}
	return best
}

func (f *Filter) reach(predicate *Filter, stored quantity) Reach {
	if f.Kind != Floor {
		return MayNotReach
	}
	if !f.values[0].meets(stored) {
		if f.values[0].moves() {
			return ReachesOtherTime
		}
		return MayNotReach
	}
	own, theirs := f.Cutoff, predicate.Cutoff
	lead, known := own.lead(theirs)
	// The target's newest time is never after the clock, so reckoning from it reaches at least as far back.
	behind := own.From == FromTarget && theirs.From == FromClock && !own.Vague && !theirs.Vague
	switch {
	case (known || behind) && lead >= max(1, float64(theirs.atMost.Days())) && (theirs.atMost <= follow.Day || own.align >= theirs.atMost):
		return LooksBackFurther
	case known && (lead <= -float64(own.atMost.Days()) && lead < 0 || lead <= 0 && own.atMost <= theirs.align && (f.Strict || !predicate.Strict)):
		return ReachesAll
	}
	return MayNotReach
}

func (s *Slice) predicate(sql, alias string) *Filter {
	q, err := s.Project.Bind(s.Node, "select 1 from "+s.Project.Dialect.QuotePath(s.Project.Path(s.Node)...)+" as "+alias+" where "+sql)
	if err != nil {
		return nil
	}
	if where := conditions(q.Root.Inputs()[0]); len(where) == 1 {
		return s.open(q).filter(where[0])
	}
	return nil
}

// GroupsFinerThan reports whether the rows are the groups of a GROUP BY that has some output columns among its keys.
func (s *Slice) GroupsFinerThan(columns []string) bool {
	return slices.ContainsFunc(rel.Nodes(s.Root), func(node rel.Node) bool {
		n, ok := node.(*rel.Aggregate)
		if !ok || len(n.Calls) == 0 || !rel.Derive(s.Root).IsKey(n.Keys) {
			return false
		}
		keys := s.quantities(rel.RefsTo(n.Keys))
		return every(columns, func(name string) bool { return s.output(name).fixedBy(keys) })
	})
}
