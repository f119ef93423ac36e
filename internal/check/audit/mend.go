package audit

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

// edit puts text on both sides of a span of the model's file. Since no fix removes anything, any set of them combines.
type edit struct {
	jinja.Span
	before, after string
}

// mend makes one patch of the findings' fixes. Only a file that the manifest describes is patched.
func mend(m *Model, findings []Finding) *rewrite.Patch {
	var edits []edit
	for i := range findings {
		f := &findings[i]
		if !m.OnDisk || m.Stale || f.Silenced {
			f.fix = nil
		}
		for _, e := range f.fix {
			if !slices.Contains(edits, e) {
				edits = append(edits, e)
			}
		}
	}
	if len(edits) == 0 {
		return nil
	}
	return &rewrite.Patch{Files: []rewrite.File{{Path: m.Node.Path, Before: m.Source, After: apply(m.Source, edits)}}}
}

// apply makes the edits, nesting them: at any offset, what closes comes before what opens.
func apply(source string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return (b.End - b.Start) - (a.End - a.Start) })
	opening, closing := map[int]string{}, map[int]string{}
	for _, e := range edits {
		opening[e.Start] += e.before
		closing[e.End] = e.after + closing[e.End]
	}
	var text strings.Builder
	for i := range len(source) {
		text.WriteString(closing[i] + opening[i] + source[i:i+1])
	}
	return text.String() + closing[len(source)]
}
