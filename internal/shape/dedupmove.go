package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// readFilters finds the conditions that apply once the winners are chosen.
func (r *dedupReader) readFilters() {
	for layer, s := range r.steps[:r.kept+1] {
		if s.whole || s.node == nil {
			continue
		}
		clause, bound := s.node.Where, s.where
		if layer == r.ranked {
			clause, bound = s.node.Qualify, s.qualify
		}
		conditions := splitAnd(clause)
		if len(bound) < len(conditions) {
			continue // an incremental model's own filter was left out
		}
		spans, moves := make([]parse.Span, len(conditions)), make([]bool, len(conditions))
		for i, node := range conditions {
			first := firstOf(bound[i])
			picks := layer == r.kept && first != nil && first.lineage.ranks && slices.Contains(first.lineage.marks, r.window.mark)
			if spans[i], moves[i] = node.Span, !picks; !picks {
				r.Filters = append(r.Filters, Term{Span: node.Span, Layer: layer, Text: r.text(node.Span)})
			}
		}
		cuts, ok := r.cuts(spans, moves, "and")
		if r.FilterCuts = append(r.FilterCuts, cuts...); !ok {
			r.entangle(rules.CannotEdit, s.at(clause.Start), "the conditions on the winners are bracketed together")
		}
	}
}

// cuts returns the text to delete to take some items out of a list, separators included. With the whole list goes the
// keyword before it.
func (r *dedupReader) cuts(items []parse.Span, drop []bool, separator string) (cuts []parse.Span, ok bool) {
	firstKept := slices.Index(drop, false)
	if firstKept < 0 && len(items) > 0 {
		keyword := r.tokens[r.token(items[0].Start)-1]
		return []parse.Span{{Start: keyword.Start, End: items[len(items)-1].End}}, strings.EqualFold(keyword.Text, "where")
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
func (r *dedupReader) readClocks() {
	drops := make([][]bool, len(r.steps))
	var clocks []Clock
	for _, c := range r.query.root.columns {
		if !slices.ContainsFunc(c.marks, func(m *mark) bool { return m.kind == clockMark && m.at.Node == r.At.Node }) {
			continue
		}
		clock, ok := r.clock(c.Name, drops)
		if !ok || slices.ContainsFunc(c.marks, func(m *mark) bool { return m.kind == clockMark && slices.Contains(r.query.root.rowMarks, m) }) {
			return
		}
		clocks = append(clocks, clock)
	}
	var all []parse.Span
	for layer, drop := range drops {
		if drop == nil {
			continue
		}
		node := r.steps[layer].node
		cuts, ok := r.cuts(r.itemSpans(node), drop, ",")
		if !ok || len(cuts) == 0 || slices.ContainsFunc(node.DistinctOn, func(e *parse.Expr) bool { return e.Kind == parse.Number }) {
			return
		}
		all = append(all, cuts...)
	}
	r.Clocks, r.ClockCuts = clocks, all
}

// clock follows an output column down to the item that computes it, and marks the items on the way.
func (r *dedupReader) clock(output string, drops [][]bool) (Clock, bool) {
	name := output
	for layer, s := range r.steps {
		if s.whole {
			continue
		}
		if s.node == nil {
			break
		}
		i := slices.IndexFunc(s.node.Items, func(item parse.SelectItem) bool { return strings.EqualFold(writtenName(item), name) })
		if i >= 0 {
			if drops[layer] == nil {
				drops[layer] = make([]bool, len(s.node.Items))
			}
			drops[layer][i] = true
		}
		if name = r.Layers[layer].down(name); name != "" {
			continue
		}
		if i < 0 {
			break
		}
		node := s.node.Items[i].Expr
		operands, ok := r.operands(layer, node)
		return Clock{output, Term{Span: node.Span, Layer: layer, Text: r.text(node.Span)}, operands}, ok
	}
	return Clock{}, false
}

func writtenName(item parse.SelectItem) string {
	if item.Alias.Name == "" && item.Expr != nil && item.Expr.Kind == parse.Column {
		return item.Expr.Path[len(item.Expr.Path)-1].Name
	}
	return item.Alias.Name
}

// operands lists the columns in an expression. It reports false when the expression needs more than one row's columns.
func (r *dedupReader) operands(layer int, node *parse.Expr) (terms []Term, ok bool) {
	s, d := r.steps[layer], r.query.dialect
	var dateParts []*parse.Expr
	ok = true
	parse.Inspect(node, func(e *parse.Expr) bool {
		switch {
		case e.Over != nil || e.Query != nil || e.Op == "lambda":
			ok = false
		case e.Kind == parse.Call:
			for i, arg := range e.Args {
				if _, isPart := datePartArgument(e, i, d); isPart {
					dateParts = append(dateParts, arg)
				}
			}
		case e.Kind == parse.Column && !slices.Contains(dateParts, e):
			last := e.Path[len(e.Path)-1]
			c, found := s.from[0].rel.lookup(d.Stored(last.Name, last.Quoted))
			ok = ok && found && len(s.from) == 1 && !c.has(clockMark) && (len(e.Path) == 1 || len(e.Path) == 2 && s.sourceNamed(e.Path[0].Name) == 0)
			terms = append(terms, Term{Span: e.Span, Layer: layer, Text: r.text(e.Span), Column: c.Name})
		}
		return ok
	})
	return terms, ok
}
