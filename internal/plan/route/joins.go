package route

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// The operators in this file find the rows of one input through those of another.

// equality says that a value of the rows being sought equals one of the rows that are known to matter.
type equality struct {
	known, sought *rel.Expr
	nulls         Nulls
}

// equalities picks out the conditions that equate one node's values with another's. Ranges are dropped, which only asks for more rows.
func equalities(conditions []*rel.Expr, known, sought rel.Node) []equality {
	var found []equality
	for _, condition := range conditions {
		nulls := NeverMatch
		switch {
		case condition.Is("not") && condition.Args[0].Is("is distinct from"):
			condition, nulls = condition.Args[0], MatchEachOther
		case !condition.Is("="):
			continue
		}
		// An explicit collation belongs to the comparison, and would be lost with it.
		if !all(condition.Args, (*rel.Expr).Portable) || slices.ContainsFunc(condition.Args, (*rel.Expr).IsConstant) ||
			condition.Has(func(e *rel.Expr) bool { return e.Is("collate") || e.Is("row") }) {
			continue
		}
		for i, side := range condition.Args {
			if other := condition.Args[1-i]; rel.Computes(known, side) && rel.Computes(sought, other) {
				found = append(found, equality{side, other, nulls})
			}
		}
	}
	return found
}

// lookup turns as many equalities as can be traced together into keys, and the links that they must equal.
func lookup(pairs []equality, trace tracer) (keys []*rel.Expr, links []Link) {
	var known []*rel.Expr
	nulls := NeverMatch
	for _, pair := range pairs {
		if slices.ContainsFunc(keys, pair.sought.Equal) || pair.nulls == MatchAnything && keys != nil || nulls == MatchAnything {
			continue
		}
		if found, ok := trace(append(slices.Clip(known), pair.known), max(nulls, pair.nulls)); ok {
			known, keys, links, nulls = append(known, pair.known), append(keys, pair.sought), found, max(nulls, pair.nulls)
		}
	}
	return keys, links
}

// join routes the side that holds the keys, and looks the other up through it.
func (r *router) join(n *rel.Join, d demand) tracer {
	// A side is optional when the wanted rows may include some that it had no part in.
	leftOptional := n.Kind == rel.Full && !d.rejectsNullsOf(n.Left)
	rightOptional := n.Kind != rel.Inner && (n.Kind != rel.Left && n.Kind != rel.Full || !d.rejectsNullsOf(n.Right))
	if leftOptional && rightOptional {
		return r.fullJoin(n, d)
	}
	first, second, optional := n.Left, n.Right, rightOptional
	if leftOptional || !rightOptional && d.prefers(n.Right, n.Left) {
		first, second, optional = n.Right, n.Left, leftOptional
	}

	// What is known of the result holds of both sides only where both had a part in it.
	conditions := n.On
	own := r.keep(d, n, computedBy(first))
	if !optional {
		conditions, own = slices.Concat(n.On, d.given), own.assuming(n.On)
	}
	traceFirst := r.route(first, own)
	if n.Kind == rel.Lateral {
		own.outer = append(slices.Clip(d.outer), correlation{first, traceFirst})
	}
	traceSecond := r.sought(n, second, own, equalities(conditions, first, second), traceFirst, conditions)

	return func(values []*rel.Expr, nulls Nulls) ([]Link, bool) {
		if all(values, computedBy(first)) {
			return traceFirst(values, nulls)
		}
		if optional && (nulls != NeverMatch || !slices.ContainsFunc(values, strict)) {
			return nil, false
		}
		return traceSecond(values, nulls)
	}
}

// sought routes the side of a join, or the subquery, whose rows are found by equalities with those of a demand.
func (r *router) sought(n, side rel.Node, d demand, pairs []equality, trace tracer, given []*rel.Expr) tracer {
	if keys, links := lookup(r.comparable(pairs), trace); links != nil {
		return r.follow(side, d, keys, links, given)
	}
	// Generated rows, such as a date spine's, are in no watch. Keys that are joined as they are can still pass.
	generated := !slices.ContainsFunc(n.Inputs(), func(input rel.Node) bool { return input != side && reads(input) })
	keys := make([]*rel.Expr, len(d.keys))
	for i, key := range d.keys {
		j := slices.IndexFunc(pairs, func(p equality) bool {
			typed := p.known.Class != dialect.Unknown && p.sought.Class != dialect.Unknown
			return (generated || typed) && p.nulls != MatchAnything && p.known.Equal(key) && comparesAlike(p.known, p.sought)
		})
		if j < 0 {
			return r.route(side, d.everything(n))
		}
		keys[i] = pairs[j].sought
	}
	if len(keys) == 0 {
		return r.route(side, d.everything(n))
	}
	return r.route(side, d.by(keys, d.link).assuming(given))
}

// fullJoin passes on a key that is the coalesce of both sides of an equality. Any other is NULL, or some default, in
// unmatched rows, and which rows are unmatched depends on all of both sides.
func (r *router) fullJoin(n *rel.Join, d demand) tracer {
	pairs := equalities(n.On, n.Left, n.Right)
	sides := func(key *rel.Expr) (left, right *rel.Expr) {
		parts := coalesced(key)
		for _, pair := range pairs {
			l, r := coalesced(pair.known), coalesced(pair.sought)
			merges := slices.EqualFunc(parts, slices.Concat(l, r), (*rel.Expr).Equal) || slices.EqualFunc(parts, slices.Concat(r, l), (*rel.Expr).Equal)
			if merges && all(parts, isRef) && comparesAlike(pair.known, pair.sought) {
				return pair.known, pair.sought
			}
		}
		return nil, nil
	}
	merged := func(key *rel.Expr) bool { left, _ := sides(key); return left != nil }
	onLeft := func(key *rel.Expr) *rel.Expr { left, _ := sides(key); return left }
	onRight := func(key *rel.Expr) *rel.Expr { _, right := sides(key); return right }

	d = r.keep(d, n, merged).unconditional()
	left, right := d, d
	left.keys, right.keys = mapped(d.keys, onLeft), mapped(d.keys, onRight)
	traceLeft, traceRight := r.route(n.Left, left), r.route(n.Right, right)
	return func(values []*rel.Expr, nulls Nulls) ([]Link, bool) {
		switch {
		case all(values, merged):
			l, okLeft := traceLeft(mapped(values, onLeft), nulls)
			r, okRight := traceRight(mapped(values, onRight), nulls)
			return slices.Concat(l, r), okLeft && okRight
		case nulls != NeverMatch || !slices.ContainsFunc(values, strict):
			return nil, false
		case all(values, computedBy(n.Left)):
			return traceLeft(values, nulls)
		}
		return traceRight(values, nulls)
	}
}

// coalesced lists the values of which an expression takes the first that is not NULL.
func coalesced(e *rel.Expr) []*rel.Expr {
	if !e.Is("coalesce") && !e.Is("ifnull") && !e.Is("nvl") {
		return []*rel.Expr{e}
	}
	var parts []*rel.Expr
	for _, arg := range e.Args {
		parts = append(parts, coalesced(arg)...)
	}
	return parts
}

// apply looks a subquery's rows up by the comparison of an IN, or leaves that to a filter inside that reads the outer row.
func (r *router) apply(n *rel.Apply, d demand) tracer {
	d = r.keep(d, n, computedBy(n.Input))
	trace := r.route(n.Input, d)
	if !r.used.Columns.Has(n.Result) {
		return trace
	}
	var pairs []equality
	for i, needle := range n.Needles {
		pair := equality{known: needle, sought: n.Haystack[i], nulls: MatchAnything}
		if n.OnlyTrue {
			pair.nulls = NeverMatch
		} else if len(n.Needles) > 1 {
			break // DuckDB answers NULL once any row has one, even a row that differs in another column
		}
		if computedBy(n.Input)(needle) && !needle.IsConstant() && !needle.Has(func(e *rel.Expr) bool { return e.Is("collate") }) {
			pairs = append(pairs, pair)
		}
	}
	d.outer = append(slices.Clip(d.outer), correlation{n.Input, trace})
	r.sought(n, n.Subquery, d, pairs, trace, nil)
	return trace
}

// rejectsNullsOf reports whether no wanted row can be one in which all of a side's columns are NULL.
func (d demand) rejectsNullsOf(side rel.Node) bool {
	nullWith := func(e *rel.Expr) bool { return strictIn(e, side) }
	if d.link.Through != nil && d.link.Nulls == NeverMatch && slices.ContainsFunc(d.keys, nullWith) {
		return true
	}
	return slices.ContainsFunc(d.given, func(condition *rel.Expr) bool {
		if condition.Is("not") && condition.Args[0].Is("is null") {
			return nullWith(condition.Args[0].Args[0])
		}
		return nullWith(condition)
	})
}

// prefers reports whether one side holds more of the keys than the other.
func (d demand) prefers(side, other rel.Node) bool {
	held := 0
	for _, key := range d.keys {
		if rel.Computes(side, key) {
			held++
		}
		if rel.Computes(other, key) {
			held--
		}
	}
	return held > 0
}
