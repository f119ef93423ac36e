package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// strand is a value as an order-keeping function of one root: an input's column, or something computed.
type strand struct {
	path, root string
	// table and column are set when the root is an input's column.
	table  *Table
	column string
	// unit is the step that the values are known to keep to, and atMost the coarsest that they might.
	unit, atMost Unit
	// zone tells apart the ways in which a time was moved.
	zone string
}

func (s strand) sameRoot(other strand) bool { return s.path == other.path && s.root == other.root }

// quantity is a value, with a strand for each branch of a union and for each value that a join equates it with.
type quantity struct {
	name    string
	strands []strand
	*Lineage
}

const maxStrands = 32

func (q quantity) with(other quantity) quantity {
	q.strands = union(q.strands, other.strands)
	q.strands = q.strands[:min(len(q.strands), maxStrands)]
	return q
}

// widen adds an equal value to those of the quantities that are the given one.
func widen(quantities []quantity, known, equal quantity) {
	for i, q := range quantities {
		if slices.ContainsFunc(q.strands, func(s strand) bool { return slices.Contains(known.strands, s) }) {
			quantities[i] = q.with(equal)
		}
	}
}

// beside reports whether q comes from the same use of a relation as any of the others.
func (q quantity) beside(others []quantity) bool {
	return slices.ContainsFunc(others, func(other quantity) bool {
		return slices.ContainsFunc(q.strands, func(s strand) bool { return len(other.strands) > 0 && s.path == other.strands[0].path })
	})
}

// meet finds strands of two quantities that share a root.
func (q quantity) meet(other quantity) (own, theirs strand, ok bool) {
	for _, s := range q.strands {
		if i := slices.IndexFunc(other.strands, s.sameRoot); i >= 0 {
			return s, other.strands[i], true
		}
	}
	return strand{}, strand{}, false
}

// fixedBy reports whether rows that agree on the keys agree on q.
func (q quantity) fixedBy(keys []quantity) bool {
	return slices.ContainsFunc(keys, func(key quantity) bool {
		own, theirs, ok := q.meet(key)
		return ok && (own.zone == theirs.zone && nests(theirs.unit, own.unit) || theirs.zone == "" && theirs.unit == Instant)
	})
}

// nests reports whether no small bucket straddles the edge of a large one.
func nests(small, large Unit) bool { return small <= large && (small != Week || large == Week) }

func (q quantity) first() strand {
	if len(q.strands) == 0 {
		return strand{atMost: Year}
	}
	return q.strands[0]
}

func (q quantity) isTime() bool {
	return isTime(q.Class, q.name) || q.Class == dialect.Unknown && q.first().unit > Instant
}

// stamps reports whether q is a time that says when a row changed or arrived, not when its event happened.
func (q quantity) stamps() bool {
	stamp := func(o Origin) bool { return o.Source.Role(o.Column) <= naming.ArrivalTime }
	return q.isTime() && slices.ContainsFunc(q.Origins, stamp)
}

func (q quantity) sharesOrigin(other quantity) bool {
	return slices.ContainsFunc(q.Origins, func(o Origin) bool { return slices.ContainsFunc(other.Origins, o.is) })
}

// truncated is q cut down to a bucket.
func (q quantity) truncated(unit Unit, zone string) quantity {
	q.strands = slices.Clone(q.strands)
	for i := range q.strands {
		s := &q.strands[i]
		if s.unit == Week && unit > Week {
			s.zone += "weeks" // a week is counted in the month in which it starts
		}
		s.unit, s.atMost, s.zone = max(s.unit, unit), max(s.atMost, unit), s.zone+zone
	}
	return q
}

// grainOf reads the step between a column's values from its type and its name.
func grainOf(name string, class dialect.Class) (unit, atMost Unit) {
	words := strings.Split(strings.ToLower(name), "_")
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(wanted, w) })
	}
	if class == dialect.Date {
		unit = Day
	}
	named := Instant
	for u := Hour; u <= Year; u++ {
		if has(u.String()) || u == Day && has("date", "dt", "ds") && !has("time") {
			named = u
		}
	}
	switch {
	case class == dialect.Date || class == dialect.Unknown && named > Instant:
		return max(unit, named), max(unit, named)
	case class.IsTime() || has("at", "ts", "time", "timestamp", "tstamp", "datetime"):
		return Instant, named
	}
	return Instant, max(named, Day)
}

// column works out one of a relation's columns.
func (r *sliceReader) column(rel *relation, name, path string) quantity {
	c, ok := rel.lookup(name)
	if r.work++; !ok || r.work > maxSliceWork {
		return quantity{name: name, Lineage: &Lineage{}}
	}
	q := quantity{name: c.Name, Lineage: c.Lineage}
	switch op := rel.op.(type) {
	case *scan:
		q.strands = []strand{inputStrand(op.input.Table, c, path)}
	case *barrier:
		q.strands = r.column(op.inner, name, path).strands
	case *setOp:
		for i, branch := range op.branches {
			if own, ok := op.counterpart(branch, name); ok {
				q = q.with(r.column(branch, own.Name, below(path, i)))
			}
		}
	case *block:
		if c.expr != nil {
			q.strands = place{r, op, path}.quantity(c.expr).strands
		}
	}
	if len(q.strands) == 0 {
		q.strands = []strand{{path: path, root: c.key}}
		q.strands[0].unit, q.strands[0].atMost = grainOf(name, c.Class)
	}
	return q
}

// inputStrand looks into the models upstream, where a bucket may have been made from the time that is filtered here.
func inputStrand(table *Table, c Column, path string) strand {
	s := strand{path: path, root: c.key, table: table, column: c.Name}
	s.unit, s.atMost = grainOf(c.Name, c.Class)
	if c.Revised || len(c.Origins) != 1 || !c.Copied && !c.IsTime() {
		return s
	}
	origin := c.Origins[0].Source.ID + "." + strings.ToLower(c.Origins[0].Column)
	if c.Copied {
		s.root = origin
	} else if trace := table.trace(c.Name); len(trace.Feeds) == 1 && trace.Slack == 0 && !trace.Latest {
		// Where rows are combined, the trace also counts the buckets of windows, which say nothing of this column.
		if s.atMost = max(s.atMost, trace.Align); !trace.Combines {
			s.unit = max(s.unit, trace.Align)
		}
		if s.unit >= trace.Align {
			s.root = origin
		}
	}
	return s
}

func (r *sliceReader) outputs(rel *relation, path string) []quantity {
	quantities := make([]quantity, len(rel.columns))
	for i, c := range rel.columns {
		quantities[i] = r.column(rel, c.Name, path)
	}
	return quantities
}

func (p place) quantities(exprs []*expr) []quantity {
	var quantities []quantity
	for _, e := range exprs {
		if !e.isConstant() {
			quantities = append(quantities, p.quantity(e))
		}
	}
	return quantities
}

// quantity works out an expression, and whatever the block's joins equate it with.
func (p place) quantity(e *expr) quantity {
	q := p.own(e)
	if len(p.blk.from) > 1 {
		for _, equality := range p.blk.equalities() {
			if i := slices.IndexFunc(equality.args, e.equal); i >= 0 {
				q = q.with(p.own(equality.args[1-i]))
			}
		}
	}
	return q
}

func (p place) own(e *expr) quantity {
	// A zoned time's own offset moves a filter and a bucket alike, so the dialect's slack does not apply.
	if step, ok := peel(e, dialect.Generic); ok {
		zone := ""
		if _, constants := soleVariable(e.args); step.shift > 0 || step.parses && len(constants) > 0 {
			zone = spell(constants) + ";"
		}
		q := p.own(step.inner).truncated(step.unit, zone)
		q.Lineage = e.lineage
		return q
	}
	if e.kind == refExpr {
		q := p.column(p.blk.from[e.source].rel, e.name, below(p.path, e.source))
		q.Lineage = e.lineage
		return q
	}
	q := quantity{name: e.name, Lineage: e.lineage}
	if q.name == "" && len(q.Origins) > 0 {
		q.name = q.Origins[0].Column
	}
	s := strand{path: p.path, root: spell([]*expr{e}), unit: unitOf(e), atMost: Year}
	if e.kind == unknownExpr {
		s.unit, s.atMost = grainOf(e.name, e.lineage.Class)
	} else if e.op == "max" || e.op == "min" || e.op == "greatest" || isCoalesce(e) {
		inner := p.own(e.args[0]).first()
		s.unit, s.atMost = inner.unit, inner.atMost
	}
	q.strands = []strand{s}
	return q
}

// spell gives equal expressions of one block equal text.
func spell(exprs []*expr) string {
	var text strings.Builder
	for _, e := range exprs {
		text.WriteString(below(e.op+" "+e.text+" "+strings.ToLower(e.name), e.source))
		if e.kind == windowExpr || e.kind == subqueryExpr {
			text.WriteString(below("", e.offset))
		}
		text.WriteString("(" + spell(e.args) + ")")
	}
	return text.String()
}
