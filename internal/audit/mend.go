package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

// edit replaces a span of the model's file.
type edit struct {
	jinja.Span
	text string
	// closes is true for the end of a wrapper. Of two around one span, the one that opened last closes first.
	closes bool
}

// mend makes one patch of the findings' fixes. A finding whose fix cannot be part of it loses that fix.
func mend(m *Model, findings []Finding) *rewrite.Patch {
	var edits []edit
	collides := func(e edit) bool {
		return slices.ContainsFunc(edits, func(other edit) bool { return other != e && other.Start < e.End && e.Start < other.End })
	}
	for i := range findings {
		f := &findings[i]
		if !m.OnDisk || m.Stale || f.Silenced || slices.ContainsFunc(f.fix, collides) {
			f.fix = nil
		}
		opened := false
		for _, e := range f.fix {
			switch {
			case slices.Contains(edits, e) && (!e.closes || !opened):
			case e.closes:
				edits = slices.Insert(edits, 0, e)
			default:
				edits, opened = append(edits, e), true
			}
			opened = opened && !e.closes
		}
	}
	if len(edits) == 0 {
		return nil
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.Start + a.End - b.Start - b.End })
	var after strings.Builder
	copied := 0
	for _, e := range edits {
		after.WriteString(m.Source[copied:e.Start] + e.text)
		copied = e.End
	}
	after.WriteString(m.Source[copied:])
	return &rewrite.Patch{Files: []rewrite.File{{Path: m.Node.Path, Before: m.Source, After: after.String()}}}
}
