package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// FilterKind is the form of a condition that picks the slice.
type FilterKind uint8

// The kinds of filter.
const (
	// UnreadFilter has a form that is not understood.
	UnreadFilter FilterKind = iota
	// Floor takes the rows at or after a cutoff.
	Floor
	// Listed takes the rows whose value is one of a few cutoffs.
	Listed
	// Lookup takes the rows whose values a query finds.
	Lookup
	// NotStored takes the rows that the model's own table lacks.
	NotStored
)

// Filter is a condition that picks the slice.
type Filter struct {
	parse.Span
	Kind FilterKind
	// Strict is true for a floor that leaves out the cutoff itself.
	Strict bool
	Cutoff Cutoff
	// Operand and Bound are the two sides of a floor.
	Operand, Bound parse.Span
	// Alone is true when the filter is not one of several that are ORed together.
	Alone bool

	values []quantity
}

// Column names what the filter tests.
func (f *Filter) Column() string { return namesOf(f.values) }

func namesOf(quantities []quantity) string {
	var names []string
	for _, q := range quantities {
		if q.name == strings.ToUpper(q.name) {
			q.name = strings.ToLower(q.name)
		}
		names = union(names, []string{q.name})
	}
	return strings.Join(names, ", ")
}

// OnTime reports whether it tests one date or timestamp.
func (f *Filter) OnTime() bool { return len(f.values) == 1 && f.values[0].isTime() }

// OnDate reports whether that is known to be a date.
func (f *Filter) OnDate() bool { return f.OnTime() && f.values[0].Class == dialect.Date }

// Bucket is the step that the tested values keep to.
func (f *Filter) Bucket() Unit {
	if len(f.values) != 1 {
		return Instant
	}
	return f.values[0].first().unit
}

// Truncates reports whether the model makes that bucket itself, out of a finer time.
func (f *Filter) Truncates() bool {
	if len(f.values) != 1 || f.values[0].first().table == nil {
		return false
	}
	s := f.values[0].first()
	c, _ := s.table.lookup(s.column)
	return inputStrand(s.table, c, "").atMost < s.unit
}

func (r *sliceReader) record(f *Filter) *Filter {
	if !slices.ContainsFunc(r.Filters, func(known *Filter) bool { return known.Span == f.Span && known.Cutoff == f.Cutoff }) {
		r.Filters = append(r.Filters, f)
	}
	return f
}

// conditions returns the cuts among a clause's conjuncts.
func (p place) conditions(clause *parse.Expr, bound []*expr) []*cut {
	var cuts []*cut
	for i, node := range splitAnd(clause) {
		text := p.model.SQL[node.Start:node.End]
		switch own := strings.Count(p.model.SQL, text) > strings.Count(p.Full, text); {
		case own || p.looksUp(bound[i]):
			p.classified = append(p.classified, node.Span)
			if filters := p.alternatives(node, bound[i]); len(filters) > 0 {
				cuts = append(cuts, p.cutOf(filters...))
			}
		case p.Unconditional:
			if f := p.filter(node, bound[i]); f != nil && f.Cutoff.From == FromClock {
				f.Alone, p.classified = true, append(p.classified, node.Span)
				cuts = append(cuts, p.cutOf(p.record(f)))
			}
		}
	}
	return cuts
}

// looksUp reports whether a condition that both branches have asks about the target, or about rows that are cut.
func (p place) looksUp(e *expr) bool {
	return e.contains(func(e *expr) bool {
		sub := p.subquery(e)
		return sub != nil && (slices.Contains(sub.sources, p.target) || len(p.aside(sub, below(p.path, -e.offset))) > 0)
	})
}

func (p place) subquery(e *expr) *relation {
	for _, sub := range p.blk.subqueries {
		if e.kind == subqueryExpr && sub.expr.op == e.op && sub.expr.lineage == e.lineage {
			return sub.rel
		}
	}
	return nil
}

func (p place) cutOf(filters ...*Filter) *cut {
	c := &cut{any: filters, path: p.path}
	for i, src := range p.blk.from {
		for _, key := range src.rel.keys {
			var identity []quantity
			for _, name := range key.Columns {
				identity = append(identity, p.column(src.rel, name, below(p.path, i)))
			}
			own := func(q quantity) bool { return q.beside(filters[0].values) }
			if len(identity) > 0 && (len(p.blk.from) == 1 || all(identity, own)) {
				c.identities = append(c.identities, identity)
			}
		}
	}
	return c
}

// alternatives reads a conjunct as filters that are ORed together.
func (p place) alternatives(node *parse.Expr, e *expr) []*Filter {
	nodes, exprs := []*parse.Expr{node}, []*expr{e}
	if e.is("or") {
		nodes, exprs = node.Args, e.args
	}
	var filters []*Filter
	guarded := false
	for i, e := range exprs {
		switch f := p.filter(nodes[i], e); {
		case f == nil:
			guarded = true // as in `or (select count(*) from this) = 0`
		case f.Kind != UnreadFilter || len(exprs) == 1 || !e.is("is null"):
			filters = append(filters, f)
		}
	}
	for _, f := range filters {
		f.Cutoff.Guarded, f.Alone = f.Cutoff.Guarded || guarded, len(filters) == 1
		p.record(f)
	}
	return filters
}

// filter classifies one condition. It returns nil for one that picks no slice: a constant, a guard or a ceiling.
func (p place) filter(node *parse.Expr, e *expr) *Filter {
	f := &Filter{Span: node.Span}
	high, low, bounded := e.bound()
	switch i := p.unmatched(e); {
	case i >= 0 && p.isTarget(p.blk.from[i].rel):
		return p.notStored(i, node.Span)
	case e.is("not") && e.args[0].kind == subqueryExpr && p.isTarget(p.subquery(e.args[0])):
		f.Kind, f.values = NotStored, p.tuple(e.args[0].args)
	case e.kind == subqueryExpr && e.op == "in":
		p.aside(p.subquery(e), below(p.path, -e.offset))
		f.Kind, f.values = Lookup, p.tuple(e.args)
	case !p.varies(e) && !e.contains(func(e *expr) bool { return e.op == "exists" }):
		return nil
	case bounded && p.varies(low) && !p.varies(high):
		p.Capped = p.Capped || !p.Unconditional
		return nil
	case bounded && !p.varies(low), e.is("between") && !p.varies(e.args[1]):
		operand, bound := 0, 1
		if bounded && high != e.args[0] {
			operand, bound = 1, 0
		}
		p.Capped = p.Capped || !bounded
		f.Kind, f.Strict, f.values = Floor, e.is(">") || e.is("<"), p.tuple(e.args[operand:operand+1])
		f.Cutoff, f.Operand, f.Bound = p.cutoff(e.args[bound]), node.Args[operand].Span, node.Args[bound].Span
	case (e.is("=") || e.is("in") || e.is("= any")) && !slices.ContainsFunc(e.args[1:], p.varies):
		f.Kind, f.values, f.Cutoff = Listed, p.tuple(e.args[:1]), p.cutoff(e.args[len(e.args)-1])
		if f.Cutoff.From == FromInput {
			f.Kind = Lookup
		}
	case e.is("=") && len(p.blk.from) > 1:
		return nil // a join that only this branch makes, which passes on the cuts of its inputs
	}
	return f
}

func (p place) notStored(source int, at parse.Span) *Filter {
	keys, _ := p.blk.matched(source)
	return &Filter{Span: at, Kind: NotStored, values: p.quantities(keys)}
}

func (p place) tuple(exprs []*expr) []quantity {
	if len(exprs) == 1 && exprs[0].is("row") {
		exprs = exprs[0].args
	}
	return p.quantities(exprs)
}

// varies reports whether an expression differs from row to row.
func (p place) varies(e *expr) bool {
	return e.contains(func(e *expr) bool {
		switch {
		case isMaxPartition(e):
			return false
		case e.kind == refExpr:
			return !hasOneRow(p.blk.from[e.source].rel)
		}
		return e.kind == unknownExpr || e.kind == aggregateExpr || e.kind == windowExpr
	})
}

func isMaxPartition(e *expr) bool { return strings.EqualFold(e.name, "_dbt_max_partition") }

// Filtering reports whether an offset lies in a condition that has been classified.
func (s *Slice) Filtering(offset int) bool {
	return slices.ContainsFunc(s.reader.classified, func(span parse.Span) bool { return span.Start <= offset && offset < span.End })
}
