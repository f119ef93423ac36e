package parse

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// callOrMethod reads the call after path. Where a.b.f() may be f(a.b), it is taken to be, so that no column is missed.
func (p *parser) callOrMethod(start int, path []Ident) *Expr {
	last := len(path) - 1
	if last == 0 || !p.syntax.MethodCalls || slices.Contains(p.syntax.Namespaces, strings.ToLower(path[last-1].Name)) {
		return p.call(start, path, nil)
	}
	receiver := p.node(Column, start)
	receiver.End, receiver.Path = int(p.tokens[p.pos-3].end), path[:last:last]
	return p.call(start, path[last:], receiver)
}

// call reads a function's bracketed arguments and the clauses after them. A method's receiver is its first argument.
func (p *parser) call(start int, path []Ident, receiver *Expr) *Expr {
	e := p.node(Call, start)
	e.Op = p.functionName(path[len(path)-1].Name)
	if len(path) > 1 {
		e.Path = path
	}
	mark := p.exprs.mark()
	if receiver != nil {
		p.exprs.push(receiver)
	}
	p.expect("(")
	if p.word != ")" {
		p.arguments(e)
	}
	p.expect(")")
	e.Args = p.exprs.cut(mark)
	for more := true; more && p.tok.kind == TokenWord; {
		more = p.callClause(e)
	}
	e.End = p.lastEnd
	return e
}

// functionName lowers a name, without a copy when it is the word just read.
func (p *parser) functionName(name string) string {
	if start := p.lastEnd - len(name); start >= 0 && p.sql[start:p.lastEnd] == name {
		return p.lower[start:p.lastEnd]
	}
	return strings.ToLower(name)
}

func (p *parser) arguments(call *Expr) {
	if call.Distinct = p.accept("distinct"); !call.Distinct && p.word == "all" && p.peek(1) != ")" && p.peek(1) != "," {
		p.next()
	}
	if p.leadingArgument(call) {
		for ok := true; ok; ok = p.argumentSeparator(call.Op) {
			p.exprs.push(p.argument(call.Op))
		}
	}
	for more := true; more && p.word != ")"; {
		more = p.aggregateClause(call)
	}
}

// leadingArgument reads the start of a call that has syntax of its own, and reports whether an argument follows.
func (p *parser) leadingArgument(call *Expr) bool {
	switch call.Op {
	case "extract":
		p.exprs.push(p.datePart())
		p.expect("from", ",")
	case "position":
		p.exprs.push(p.binary(dialect.BindMatch))
		p.expect("in", ",")
	case "trim":
		if side := p.word; (p.operandFollows() || p.peek(1) == "from") && p.acceptAny("both", "leading", "trailing") {
			call.Text = side
		}
		p.accept("from")
	case "xmltable":
		p.xmlTable()
		return false
	case "week":
		if p.syntax.WeekStarts && p.tok.kind == TokenWord && p.peek(1) == ")" {
			p.exprs.push(p.datePart())
			return false
		}
	}
	return p.word != "order"
}

// xmlTable reads Postgres' XMLTABLE. Its arguments are the row path, the document, and each column's path and default.
func (p *parser) xmlTable() {
	p.exprs.push(p.expr())
	p.expect("passing")
	_ = p.acceptAll("by", "ref") || p.acceptAll("by", "value")
	p.exprs.push(p.expr())
	p.expect("columns")
	for ok := true; ok; ok = p.more() {
		if p.label(); p.acceptAll("for", "ordinality") {
			continue
		}
		p.typeName()
		for p.acceptAny("path", "default") {
			p.exprs.push(p.binary(dialect.BindMatch))
		}
		_ = p.accept("null") || p.acceptAll("not", "null")
	}
}

// datePart reads YEAR, 'year' or WEEK(MONDAY) as a string in lower case.
func (p *parser) datePart() *Expr {
	start := p.start()
	var part string
	if p.tok.kind == TokenString {
		part = strings.ToLower(p.stringLiteral().Text)
	} else if part = p.functionName(p.label().Name); p.accept("(") {
		part += "(" + p.functionName(p.label().Name) + ")"
		p.expect(")")
	}
	e := p.node(String, start)
	e.Text = part
	return e
}

func (p *parser) argumentSeparator(function string) bool {
	if p.word == ")" {
		return false
	}
	if p.accept(",") {
		return p.word != ")"
	}
	switch function {
	case "substring", "substr", "overlay", "trim":
		return p.acceptAny("from", "for", "placing")
	case "json_object", "json_objectagg":
		return p.acceptAny("value", ":")
	}
	return false
}

func (p *parser) argument(function string) *Expr {
	if following := p.peek(1); p.tok.isName() && (following == "=>" || following == ":=") {
		p.skip(2)
	}
	start := p.start()
	switch {
	case p.startsQuery(p.pos), p.word == "model" && p.syntax.ModelArguments && p.isNameAt(1):
		return p.queryArgument(start)
	case p.atLambda(function):
		return p.lambda()
	case p.word == "variadic" && p.operandFollows():
		p.next()
	}
	e := p.exprOrStar()
	if p.word == "as" && (function == "struct" || function == "row") {
		p.alias()
	}
	return e
}

// queryArgument reads a query with no brackets of its own. BigQuery's MODEL m is an input, just as TABLE t is.
func (p *parser) queryArgument(start int) *Expr {
	var q *Query
	if p.word == "model" {
		body := p.wholeTable()
		q = &Query{Span: body.Span, Body: body}
	} else {
		q = p.query()
	}
	e := p.node(Subquery, start)
	e.Query = q
	return e
}

// aggregateClause reads one of the clauses inside an aggregate's brackets.
func (p *parser) aggregateClause(call *Expr) bool {
	switch {
	case p.nullTreatment(call):
	case call.OrderBy == nil && p.acceptAll("order", "by"):
		call.OrderBy = p.orderItems()
	case p.accept("limit"), p.acceptAll("having", "max"), p.acceptAll("having", "min"):
		p.exprs.push(p.expr())
	case p.acceptAll("on", "overflow", "error"):
	case p.acceptAll("on", "overflow", "truncate"):
		if p.tok.kind == TokenString {
			p.exprs.push(p.stringLiteral())
		}
		_ = p.acceptAll("with", "count") || p.acceptAll("without", "count")
	default:
		return false
	}
	return true
}

func (p *parser) nullTreatment(call *Expr) bool {
	if p.acceptAll("ignore", "nulls") {
		call.IgnoreNulls = true
		return true
	}
	return p.acceptAll("respect", "nulls")
}

// callClause reads one of the clauses after a call's brackets.
func (p *parser) callClause(call *Expr) bool {
	switch {
	case call.Over != nil:
		return false
	case p.word == "over" && (p.peek(1) == "(" || p.isNameAt(1)):
		p.next()
		call.Over = p.over()
	case p.acceptAll("within", "group", "("):
		p.expect("order")
		p.expect("by")
		call.OrderBy = append(call.OrderBy, p.orderItems()...)
		p.expect(")")
	case call.Filter == nil && p.acceptAll("filter", "("):
		p.accept("where")
		call.Filter = p.expr()
		p.expect(")")
	case call.Op == "nth_value" && p.word == "from" && (p.peek(1) == "first" || p.peek(1) == "last"):
		call.Text = "from " + p.peek(1)
		p.skip(2)
	default:
		return p.nullTreatment(call)
	}
	return true
}
