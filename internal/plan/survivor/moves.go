package survivor

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// clock is an output column that is computed from the clock and from some operands.
type clock struct {
	name       string
	expression term
	operands   []term
}

// readFilters finds the conditions that apply once the winners are chosen.
func (r *reader) readFilters() {
	for layer, s := range r.contest.steps[:r.ranked+1] {
		clause := s.Written.Where
		if layer == r.ranked {
			clause = s.Written.Qualify
		}
		for _, node := range operators(s.Select) {
			filter, ok := node.(*rel.Filter)
			// DISTINCT ON chooses among the rows that QUALIFY leaves.
			if !ok || s.whole || clause == nil || filter.At != clause.Start || layer == r.ranked && r.form == byDistinctOn {
				continue
			}
			spans, moves := make([]parse.Span, len(filter.Conditions)), make([]bool, len(filter.Conditions))
			for i, condition := range filter.Conditions {
				window := rel.FirstOnly(condition)
				if spans[i], moves[i] = condition.Written.Span, window == nil || window != r.contest.window; moves[i] {
					r.filters = append(r.filters, term{Span: spans[i], layer: layer})
				}
			}
			cuts, ok := r.cuts(spans, moves, "and")
			if r.filterCuts = append(r.filterCuts, cuts...); !ok {
				r.entangle(rules.CannotEdit, clause.Start, "the conditions on the winners are bracketed together")
			}
		}
	}
}

// cuts returns the text to delete to take some items out of a list, separators included. With the whole list goes the
// keyword before it.
func (r *reader) cuts(items []parse.Span, drop []bool, separator string) (cuts []parse.Span, ok bool) {
	firstKept := slices.Index(drop, false)
	if firstKept < 0 && len(items) > 0 {
		keyword := r.tokens[r.token(items[0].Start)-1]
		return []parse.Span{{Start: keyword.Start, End: items[len(items)-1].End}}, hasName([]string{"where", "qualify"}, keyword.Text)
	}
	for i, item := range items {
		if !drop[i] {
			continue
		}
		beside := r.tokens[r.token(item.Start)-1]
		if i < firstKept {
			beside = r.tokens[r.token(item.End)]
		}
		if !strings.EqualFold(beside.Text, separator) {
			return nil, false
		}
		cuts = append(cuts, parse.Span{Start: min(item.Start, beside.Start), End: max(item.End, beside.End)})
	}
	return cuts, true
}

// readClocks finds the output columns that a view could compute instead. It finds none unless it finds all.
func (r *reader) readClocks() {
	isOwn := func(m lineage.Mark) bool { return m.Kind == lineage.Clock && m.At.Node == r.query.Node.UniqueID }
	decidesRows := func(m lineage.Mark) bool { return isOwn(m) && slices.Contains(r.query.RowMarks(r.query.Root), m) }
	drops := make([][]bool, len(r.layers))
	var clocks []clock
	for _, field := range r.query.Output {
		marks := r.query.Value(rel.RefTo(field.Column)).Marks
		if !slices.ContainsFunc(marks, isOwn) {
			continue
		}
		found, ok := r.clock(field, drops)
		if !ok || slices.ContainsFunc(marks, decidesRows) {
			return
		}
		clocks = append(clocks, found)
	}
	var all []parse.Span
	for layer, drop := range drops {
		if drop == nil {
			continue
		}
		cuts, ok := r.cuts(r.layers[layer].items, drop, ",")
		if !ok || len(cuts) == 0 || slices.ContainsFunc(r.contest.steps[layer].Written.DistinctOn, func(e *parse.Expr) bool { return e.Kind == parse.Number }) {
			return
		}
		all = append(all, cuts...)
	}
	r.clocks, r.clockCuts = clocks, all
}

// clock follows an output column down to the item that computes it, and marks the items on the way.
func (r *reader) clock(output rel.Field, drops [][]bool) (clock, bool) {
	name := output.Name
	for layer, s := range r.contest.steps {
		if s.whole {
			continue
		}
		items := s.Written.Items
		i := slices.IndexFunc(items, func(item parse.SelectItem) bool { return strings.EqualFold(writtenName(item), name) })
		if i >= 0 {
			if drops[layer] == nil {
				drops[layer] = make([]bool, len(items))
			}
			drops[layer][i] = true
		}
		if name = r.layers[layer].down(name); name != "" {
			continue
		}
		if i < 0 || output.Column.Value == nil || output.Column.Value.Written != items[i].Expr {
			break
		}
		operands, ok := r.operands(layer, output.Column.Value)
		return clock{output.Name, term{Span: items[i].Expr.Span, layer: layer}, operands}, ok
	}
	return clock{}, false
}

func writtenName(item parse.SelectItem) string {
	if item.Alias.Name == "" && item.Expr != nil && item.Expr.Kind == parse.Column {
		return item.Expr.Path[len(item.Expr.Path)-1].Name
	}
	return item.Alias.Name
}

// operands lists the columns in an expression. It reports false when the expression needs more than one row's columns.
func (r *reader) operands(layer int, value *rel.Expr) (terms []term, ok bool) {
	s := r.contest.steps[layer]
	needsMore := value.Has(func(e *rel.Expr) bool {
		if e.Kind != rel.Ref {
			return e.Kind == rel.Derived
		}
		name := nameIn(s.Select, e.Column)
		if name == "" || e.Written == nil || r.query.Value(e).Has(lineage.Clock) {
			return true
		}
		terms = append(terms, term{Span: e.Written.Span, layer: layer, column: name})
		return false
	})
	return terms, !needsMore && (len(terms) == 0 || len(s.Written.From) == 1)
}
