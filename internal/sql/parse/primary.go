package parse

import "github.com/incrementalize/incrementalize/internal/sql/dialect"

func (p *parser) primary() *Expr {
	start := p.start()
	switch p.tok.kind {
	case TokenWord:
		if e := p.keywordForm(); e != nil {
			return e
		}
		if !isReserved(p.word) || p.word == "like" && p.peek(1) == "(" {
			return p.columnOrCall()
		}
	case TokenQuoted:
		return p.columnOrCall()
	case TokenNumber:
		text := p.text()
		e := p.leaf(Number)
		e.Text = text
		return e
	case TokenString:
		return p.stringLiteral()
	case TokenSymbol:
		switch p.word {
		case "(":
			return p.bracketed()
		case "[":
			return p.list(start)
		case "{":
			return p.braces("struct", start)
		}
	case tokenEnd:
	}
	p.expected("an expression")
	return p.node(Keyword, start)
}

// keywordForm reads an expression that a keyword introduces. It returns nil when the word is only a name.
func (p *parser) keywordForm() *Expr {
	start, word, following := p.start(), p.word, p.peek(1)
	switch word {
	case "null", "true", "false":
		e := p.leaf(Keyword)
		e.Op = word
		return e
	case "case":
		return p.caseExpr()
	case "interval":
		return p.interval()
	case "cast", "try_cast", "safe_cast":
		if following == "(" {
			return p.cast()
		}
	case "convert":
		if following == "(" && p.syntax.ConvertCasts {
			return p.convert()
		}
	case "exists", "array", "struct", "row", "map":
		return p.constructor()
	case "approximate":
		if p.syntax.Approximate && p.isNameAt(1) && p.peek(2) == "(" {
			p.next()
			return p.call(start, p.path(), nil)
		}
	}
	switch {
	case p.atTypedLiteral(following):
		typeName := p.typeName()
		if p.tok.kind != TokenString {
			p.expected("a string")
		}
		return p.castOf(p.stringLiteral(), typeName, start)
	case following != "(" && following != "." && p.isBareCall(word):
		e := p.leaf(Call)
		e.Op = word
		return e
	}
	return nil
}

func (p *parser) columnOrCall() *Expr {
	start := p.start()
	var path []Ident
	if p.atIdentifier() {
		path = p.identifier()
	} else {
		path = p.path()
	}
	if p.word == "(" {
		return p.callOrMethod(start, path)
	}
	e := p.node(Column, start)
	e.Path = path
	return e
}

// stringLiteral reads a string, joined with any that follow it directly.
func (p *parser) stringLiteral() *Expr {
	start := p.start()
	var value string
	if p.tok.kind == TokenString {
		value = stringValue(p.text(), p.dialect)
		p.next()
	}
	if p.tok.kind == TokenString {
		joined := []byte(value)
		for ; p.tok.kind == TokenString; p.next() {
			joined = append(joined, stringValue(p.text(), p.dialect)...)
		}
		value = string(joined)
	}
	e := p.node(String, start)
	e.Text = value
	return e
}

// bracketed reads a scalar subquery, a row or an expression in brackets.
func (p *parser) bracketed() *Expr {
	start := p.start()
	if p.opensQuery() {
		return p.subqueryExpr("", start)
	}
	p.next()
	e := p.expr()
	if p.word != "," {
		if p.acceptAll(".", "*") {
			e = p.starOf(e)
		}
		p.expect(")")
		e.Span, e.Bracketed = p.since(start), true
		return e
	}
	mark := p.exprs.mark()
	p.exprs.push(e)
	if p.more() {
		p.pushExprs()
	}
	p.expect(")")
	return p.operator("row", start, p.exprs.cut(mark))
}

func (p *parser) subqueryExpr(op string, start int) *Expr {
	q := p.subquery()
	e := p.node(Subquery, start)
	e.Op, e.Query = op, q
	return e
}

func (p *parser) caseExpr() *Expr {
	start, mark := p.start(), p.exprs.mark()
	p.next()
	if p.word != "when" {
		p.exprs.push(p.expr())
	}
	for ok := true; ok; ok = p.word == "when" {
		p.expect("when")
		p.exprs.push(p.expr())
		p.expect("then")
		p.exprs.push(p.expr())
	}
	if p.accept("else") {
		p.exprs.push(p.expr())
	}
	p.expect("end")
	e := p.node(Case, start)
	e.Args = p.exprs.cut(mark)
	return e
}

// interval returns nil when the word is a column's name. INTERVAL 1 DAY 2 HOURS is a sum of two intervals.
func (p *parser) interval() *Expr {
	literal := p.peekKind(1) == TokenString || p.peekKind(1) == TokenNumber
	signed := p.peek(1) == "-" || p.peek(1) == "+"
	computed := signed || p.operandFollows() && p.peek(1) != "end"
	if !literal && (!computed || !p.syntax.IntervalAmounts) {
		return nil
	}
	start := p.start()
	p.next()
	e := p.intervalPart(start)
	for p.tok.kind == TokenNumber || p.tok.kind == TokenString {
		p.sink(1)
		e = p.apply("+", e, p.intervalPart(p.start()))
	}
	return e
}

func (p *parser) intervalPart(start int) *Expr {
	var amount *Expr
	literal := p.tok.kind == TokenString
	if literal {
		amount = p.stringLiteral()
	} else {
		amount = p.binary(dialect.BindMatch)
	}
	unit := p.intervalUnit()
	if unit == "" && !literal {
		p.expected("a unit of time")
	}
	e := p.node(Interval, start)
	e.Args, e.Text = p.exprs.of(amount), unit
	return e
}

// intervalUnit reads an optional DAY or DAY TO SECOND.
func (p *parser) intervalUnit() string {
	unit := p.word
	if !isIntervalUnit(unit) {
		return ""
	}
	p.next()
	if p.word == "to" && isIntervalUnit(p.peek(1)) {
		unit += " to " + p.peek(1)
		p.skip(2)
	}
	return unit
}

// postfix reads the casts, fields, subscripts and method calls after an operand.
func (p *parser) postfix(e *Expr) *Expr {
	for p.tok.kind == TokenSymbol {
		switch {
		case p.word == "::", p.word == "?::":
			p.sink(1)
			p.next()
			e = p.castOf(e, p.typeName(), e.Start)
		case p.word == "[":
			p.sink(1)
			e = p.subscript(e)
		case p.word == "." && p.peek(1) != "*", p.word == ":" && p.syntax.ColonPaths:
			p.sink(1)
			p.next()
			if p.word != "[" {
				e = p.field(e)
			}
		default:
			return e
		}
	}
	return e
}

func (p *parser) field(of *Expr) *Expr {
	name := p.label()
	if p.word == "(" && p.syntax.MethodCalls {
		return p.call(of.Start, []Ident{name}, of)
	}
	e := p.apply("field", of)
	e.Text = name.Name
	return e
}

// subscript reads [i], [a:b] or [*]. BigQuery's OFFSET or ORDINAL around the index goes in Text.
func (p *parser) subscript(of *Expr) *Expr {
	op, mode, mark := "index", "", p.exprs.mark()
	p.exprs.push(of)
	p.next()
	switch word := p.word; {
	case p.peek(1) == "(" && p.acceptAny("offset", "safe_offset", "ordinal", "safe_ordinal"):
		mode = word
		p.next()
		p.exprs.push(p.expr())
		p.expect(")")
	case p.accept("*"):
		op = "slice"
	default:
		if p.word != ":" && p.word != "::" {
			p.exprs.push(p.expr())
		}
		for p.acceptAny(":", "::") {
			if op = "slice"; p.word != ":" && p.word != "]" {
				p.exprs.push(p.expr())
			}
		}
	}
	p.expect("]")
	e := p.operator(op, of.Start, p.exprs.cut(mark))
	e.Text = mode
	return e
}
