package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

type exprKind uint8

const (
	refExpr     exprKind = iota // a column of one of the block's sources
	literalExpr                 // a constant, in text
	scalarExpr                  // an operator, function or cast of one row's values
	aggregateExpr
	windowExpr
	subqueryExpr
	unknownExpr // a name that cannot be pinned to one of the block's sources
)

// expr is an expression whose names are resolved.
type expr struct {
	kind    exprKind
	op      string
	text    string
	args    []*expr
	source  int    // of a ref
	name    string // of a ref or an unknown
	window  *window
	lineage *Lineage
	offset  int
	size    int // the nodes below it, counting one that is reached twice as two
}

// window is one window function, or a DISTINCT ON.
type window struct {
	function  string
	partition []*expr
	order     []sortKey
	frame     *parse.Frame
	reach     *expr // how far back a RANGE frame starts
	mark      *mark
}

type sortKey struct {
	*expr
	desc bool
}

func combine(op string, offset int, args ...*expr) *expr {
	e := &expr{kind: scalarExpr, op: op, args: args, lineage: &Lineage{Advanced: advancing[op]}, offset: offset}
	for _, arg := range args {
		e.lineage.absorb(arg.lineage)
		e.size += 1 + arg.size
	}
	return e
}

func (e *expr) equal(other *expr) bool {
	if e == other {
		return true
	}
	if e.kind != other.kind || e.kind == subqueryExpr {
		return false
	}
	return e.op == other.op && e.text == other.text && e.source == other.source && e.window == other.window &&
		strings.EqualFold(e.name, other.name) && slices.EqualFunc(e.args, other.args, (*expr).equal)
}

func (e *expr) among(list []*expr) bool { return slices.ContainsFunc(list, e.equal) }

// fixedBy reports whether rows that agree on all of the given expressions must agree on e.
func (e *expr) fixedBy(given []*expr) bool {
	if e.kind == literalExpr || e.among(given) {
		return true
	}
	return e.kind == scalarExpr && all(e.args, func(arg *expr) bool { return arg.fixedBy(given) })
}

// contains reports whether e or anything inside it matches.
func (e *expr) contains(matches func(*expr) bool) bool {
	return matches(e) || slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.contains(matches) })
}

func (e *expr) isConstant() bool { return e.fixedBy(nil) && len(e.lineage.marks) == 0 }

func (e *expr) is(op string) bool { return e.kind == scalarExpr && e.op == op }

// bound reads a comparison as a floor or a ceiling: for `a >= b` and `b < a`, high is a and low is b.
func (e *expr) bound() (high, low *expr, ok bool) {
	switch {
	case e.is(">") || e.is(">="):
		return e.args[0], e.args[1], true
	case e.is("<") || e.is("<="):
		return e.args[1], e.args[0], true
	}
	return nil, nil, false
}

// notNull returns x for the condition `x is not null`, and otherwise nil.
func (e *expr) notNull() *expr {
	if e.is("not") && e.args[0].is("is null") {
		return e.args[0].args[0]
	}
	return nil
}

func columnOf(name string, e *expr) Column {
	c := newColumn(name, e.lineage)
	c.expr = e
	return c
}
