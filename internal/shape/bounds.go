package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// A model inherits everything that is known of its ancestors, so in a densely joined project the lists would grow with
// the project, and the analysis with its cube. A summary whose list is too long keeps a few entries and says so, which
// is an open risk for every model downstream.
const (
	maxInherited = 100
	keptOverflow = 8
)

// clipper shortens lists, and remembers whether it had to.
type clipper struct{ clipped bool }

func clip[T any](c *clipper, items []T) []T {
	if len(items) <= maxInherited && (!c.clipped || len(items) <= keptOverflow) {
		return items
	}
	c.clipped = true
	return slices.Clone(items[:keptOverflow])
}

func (c *clipper) trace(t *Trace) {
	t.Feeds, t.hazards, t.sides, t.gates = clip(c, t.Feeds), clip(c, t.hazards), clip(c, t.sides), clip(c, t.gates)
}

// bound keeps a summary's size independent of the project's.
func (t *Table) bound() {
	tooMany := func(f rules.Finding) bool { return f.Code == rules.TooManyInputs }
	c := &clipper{clipped: slices.ContainsFunc(t.gaps, tooMany)}
	known := c.clipped
	t.sources, t.rowMarks = clip(c, t.sources), clip(c, t.rowMarks)
	for i, column := range t.columns {
		if len(column.Origins) > keptOverflow || len(column.marks) > keptOverflow {
			lineage := *column.Lineage
			lineage.Origins, lineage.marks = clip(c, lineage.Origins), clip(c, lineage.marks)
			t.columns[i].Lineage = &lineage
		}
	}
	for _, column := range t.columns {
		if trace := t.traces[column.key]; trace != nil {
			c.trace(trace)
		}
	}
	if c.clipped && !known {
		t.gaps = union(t.gaps, []rules.Finding{{Code: rules.TooManyInputs, At: rules.Place{Node: t.ID, Offset: -1}, Detail: "the limit is passed at " + t.Name}})
	}
	if len(t.gaps) > keptOverflow {
		// A few places for each rule say as much as all of them.
		seen := map[rules.Code]int{}
		t.gaps = slices.DeleteFunc(slices.Clone(t.gaps), func(f rules.Finding) bool {
			seen[f.Code]++
			return seen[f.Code] > keptOverflow/2
		})
	}
}
