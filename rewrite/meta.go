package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// MetaChange gives a new value to a key of the meta that a model's own config() sets.
type MetaChange struct {
	// Value is Jinja source.
	Key, Value string
	// Comment is written as Convert writes it, in place of the Jinja comment that holds Mark. Where the author has removed
	// that, it comes back only if it states something more than the summary.
	Comment Plan
	Mark    string
}

// ChangeMeta returns the patch that makes the change.
func (e *Editor) ChangeMeta(change MetaChange) (Patch, error) {
	source := e.model.Source
	for _, call := range slices.Backward(ConfigCalls(source, e.tokens)) {
		meta, _ := call.Entry("meta")
		i := slices.IndexFunc(meta.Entries, func(entry jinja.Argument) bool { return entry.Name == change.Key })
		if i < 0 {
			continue
		}
		value := meta.Entries[i].Value
		after, err := Apply(source, []Edit{e.commentEdit(change, call), {value.Start, value.End, change.Value}})
		return Patch{Files: []File{{Path: e.model.Path, Before: source, After: after}}}, err
	}
	return Patch{}, fmt.Errorf("no config() in %s spells out meta.%s; write it there, as the first patch did", e.model.Path, change.Key)
}

func (e *Editor) commentEdit(change MetaChange, call ConfigCall) Edit {
	text, at := comment(change.Comment), 0
	for _, token := range e.tokens {
		if token.Kind == jinja.Comment && strings.Contains(strings.Join(strings.Fields(token.In(e.model.Source)), " "), change.Mark) {
			return Edit{token.Start, token.End, strings.TrimSuffix(text, "\n")}
		}
		if token.Start <= call.Start {
			at = token.Start
		}
	}
	if len(change.Comment.Assumptions)+len(change.Comment.Warnings) == 0 {
		text = ""
	}
	return Edit{at, at, text}
}
