package audit

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

// wrap puts text on both sides of a span of the model's file. Since no fix removes anything, any set of them combines.
type wrap struct {
	jinja.Span
	before, after string
}

// mend makes one patch of the findings' fixes. Only a file that the manifest describes is patched.
func mend(m *Model, findings []Finding) *rewrite.Patch {
	var edits []wrap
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
	after, err := rewrite.Apply(m.Source, nest(edits))
	if err != nil {
		panic(err) // insertions cannot overlap, and the spans are the file's own
	}
	return &rewrite.Patch{Files: []rewrite.File{{Path: m.Node.Path, Before: m.Source, After: after}}}
}

// nest orders the insertions so that, at any offset, the narrower wrap closes first and the wider one opens first.
func nest(wraps []wrap) []rewrite.Edit {
	slices.SortStableFunc(wraps, func(a, b wrap) int { return (b.End - b.Start) - (a.End - a.Start) })
	var edits []rewrite.Edit
	for _, w := range slices.Backward(wraps) {
		edits = append(edits, rewrite.Edit{Start: w.End, End: w.End, Text: w.after})
	}
	for _, w := range wraps {
		edits = append(edits, rewrite.Edit{Start: w.Start, End: w.Start, Text: w.before})
	}
	return edits
}
