package parse

import "github.com/incrementalize/incrementalize/internal/sql/dialect"

// node makes an expression that runs from start to the last token read.
func (p *parser) node(kind ExprKind, start int) *Expr {
	e := &p.nodes.take(1)[0]
	e.Kind, e.Span = kind, p.since(start)
	return e
}

// leaf makes an expression of the current token.
func (p *parser) leaf(kind ExprKind) *Expr {
	start := p.start()
	p.next()
	return p.node(kind, start)
}

func (p *parser) operator(op string, start int, args []*Expr) *Expr {
	e := p.node(Operator, start)
	e.Op, e.Args = op, args
	return e
}

// apply makes an operator whose first operand is written before it.
func (p *parser) apply(op string, args ...*Expr) *Expr {
	return p.operator(op, args[0].Start, p.exprs.of(args...))
}

func (p *parser) expr() *Expr { return p.binary(0) }

func (p *parser) exprList() []*Expr {
	mark := p.exprs.mark()
	p.pushExprs()
	return p.exprs.cut(mark)
}

func (p *parser) pushExprs() {
	for ok := true; ok; ok = p.more() {
		p.exprs.push(p.expr())
	}
}

func (p *parser) bracketedList() []*Expr {
	p.expect("(")
	list := p.exprList()
	p.expect(")")
	return list
}

// binary reads an expression whose operators all bind more tightly than floor.
func (p *parser) binary(floor dialect.Binding) *Expr {
	outer := p.enter()
	left := p.prefix()
	for binding := p.binding(); binding > floor; binding = p.binding() {
		p.sink(1)
		left = p.infix(left, binding)
	}
	p.leave(outer)
	return left
}

func (p *parser) prefix() *Expr {
	start, op := p.start(), p.word
	binding := dialect.BindSign
	switch op {
	case "not", "!":
		op, binding = "not", dialect.BindNot
	case "-", "+", "~", "@", "|/", "||/":
		if op == "@" && !p.syntax.AbsoluteSign {
			p.expected("an expression")
		}
	case "prior", "connect_by_root":
		if !p.isNameAt(1) || !p.syntax.Prior {
			return p.postfix(p.primary())
		}
	default:
		return p.postfix(p.primary())
	}
	p.next()
	return p.operator(op, start, p.exprs.of(p.binary(binding)))
}

// binding returns how tightly the current token binds as an infix operator, or 0 when it is not one.
func (p *parser) binding() dialect.Binding {
	switch p.word {
	case ",", ")", "as":
		return 0
	case "or":
		return dialect.BindOr
	case "and":
		return dialect.BindAnd
	case "is", "isnull", "notnull":
		return dialect.BindIs
	case "=", "==", "<>", "!=", "<", "<=", ">", ">=":
		return dialect.BindCompare
	case "not", "in", "between", "like", "ilike":
		return dialect.BindMatch
	case "rlike", "regexp", "glob", "overlaps":
		return bindIf(p.operandFollows(), dialect.BindMatch)
	case "similar":
		return bindIf(p.peek(1) == "to", dialect.BindMatch)
	case "+", "-":
		return dialect.BindAdd
	case "*", "/", "%":
		return dialect.BindMultiply
	case "div":
		return bindIf(p.operandFollows(), dialect.BindMultiply)
	case "at":
		return bindIf(p.peek(1) == "time" && p.peek(2) == "zone", dialect.BindZone)
	case "collate":
		return dialect.BindZone
	}
	if p.tok.kind == TokenSymbol {
		return p.syntax.Operators[p.word]
	}
	return 0
}

func bindIf(isOperator bool, binding dialect.Binding) dialect.Binding {
	if isOperator {
		return binding
	}
	return 0
}

func (p *parser) infix(left *Expr, binding dialect.Binding) *Expr {
	op := p.word
	switch op {
	case "and", "or", "||":
		mark := p.exprs.mark()
		p.exprs.push(left)
		for p.accept(op) {
			p.exprs.push(p.binary(binding))
		}
		return p.operator(op, left.Start, p.exprs.cut(mark))
	case "is", "isnull", "notnull":
		return p.is(left)
	case "not":
		p.next()
		if p.accept("null") {
			return p.negate(p.apply("is null", left))
		}
		if p.word == "not" || p.binding() != dialect.BindMatch {
			p.expected(`"IN", "LIKE" or "BETWEEN"`)
		}
		return p.negate(p.infix(left, binding))
	case "in":
		return p.in(left)
	case "between":
		return p.between(left)
	case "collate":
		return p.collate(left)
	case "at":
		op = "at time zone"
		p.skip(2)
	case "similar":
		op = "similar to"
		p.next()
	case "!=":
		op = "<>"
	case "==":
		op = "="
	}
	p.next()
	return p.rightOperand(left, op, binding)
}

func (p *parser) rightOperand(left *Expr, op string, binding dialect.Binding) *Expr {
	if (p.word == "any" || p.word == "some" || p.word == "all") && (p.peek(1) == "(" || p.peek(1) == "unnest") {
		return p.quantified(left, op)
	}
	right := p.binary(binding)
	if binding == dialect.BindMatch && p.word == "escape" && p.peekKind(1) == TokenString {
		p.next()
		return p.apply(op, left, right, p.primary())
	}
	return p.apply(op, left, right)
}

func (p *parser) negate(e *Expr) *Expr {
	p.sink(1)
	return p.apply("not", e)
}

func (p *parser) is(left *Expr) (e *Expr) {
	if word := p.word; p.acceptAny("isnull", "notnull") {
		if e = p.apply("is null", left); word == "notnull" {
			return p.negate(e)
		}
		return e
	}
	p.next()
	negated := p.accept("not")
	switch {
	case p.acceptAny("null", "unknown"):
		e = p.apply("is null", left)
	case p.accept("true"):
		e = p.apply("is true", left)
	case p.accept("false"):
		e = p.apply("is false", left)
	case p.accept("json"):
		p.acceptAny("value", "scalar", "array", "object")
		e = p.apply("is json", left)
	case p.acceptAll("distinct", "from"):
		e = p.apply("is distinct from", left, p.binary(dialect.BindIs))
	default:
		p.expected(`"NULL", "TRUE", "FALSE" or "DISTINCT FROM"`)
		return left
	}
	if negated {
		return p.negate(e)
	}
	return e
}

func (p *parser) between(left *Expr) *Expr {
	op := "between"
	p.next()
	if p.accept("symmetric") {
		op = "between symmetric"
	}
	low := p.binary(dialect.BindMatch)
	p.expect("and")
	return p.apply(op, left, low, p.binary(dialect.BindMatch))
}

func (p *parser) collate(left *Expr) *Expr {
	p.next()
	var collation string
	if p.tok.kind == TokenString {
		collation = p.primary().Text
	} else {
		collation = p.lastName().Name
	}
	e := p.apply("collate", left)
	e.Text = collation
	return e
}

func (p *parser) in(left *Expr) *Expr {
	p.next()
	switch {
	case p.opensQuery():
		return p.compareWithQuery(left, "in")
	case p.word == "(":
		return p.compareWithList(left, "in")
	case p.word == "unnest":
		p.next()
		return p.compareWithList(left, "= any")
	case !p.syntax.InLists:
		p.expected(`"("`)
	}
	return p.apply("= any", left, p.binary(dialect.BindMatch))
}

// quantified reads the ANY (...) or ALL (...) after the comparison op.
func (p *parser) quantified(left *Expr, op string) *Expr {
	quantifier := "any"
	if p.word == "all" {
		quantifier = "all"
	}
	p.next()
	if p.opensQuery() {
		e := p.compareWithQuery(left, quantifier)
		e.Text = op
		return e
	}
	p.accept("unnest")
	e := p.compareWithList(left, op+" "+quantifier)
	if p.accept("escape") {
		e.Args = append(e.Args, p.primary())
		e.End = p.lastEnd
	}
	return e
}

func (p *parser) compareWithQuery(left *Expr, op string) *Expr {
	e := p.subqueryExpr(op, left.Start)
	e.Args = p.exprs.of(left)
	return e
}

func (p *parser) compareWithList(left *Expr, op string) *Expr {
	mark := p.exprs.mark()
	p.exprs.push(left)
	p.expect("(")
	p.pushExprs()
	p.expect(")")
	return p.operator(op, left.Start, p.exprs.cut(mark))
}
