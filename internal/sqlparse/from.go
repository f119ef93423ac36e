package sqlparse

func (p *parser) from(s *Select) {
	start := p.start()
	p.next()
	s.From = p.joins()
	s.FromSpan = p.since(start)
}

func (p *parser) joins() []Source {
	defer p.leave(p.enter())
	mark := p.sources.mark()
	p.sources.push(p.source())
	for {
		switch {
		case p.accept(","):
			if p.endsList() || p.word == "select" {
				return p.sources.cut(mark)
			}
			p.sources.push(p.source())
		case p.acceptAll("lateral", "view"):
			p.sources.push(p.lateralView())
		case p.atJoinCondition():
			p.lateCondition(mark)
		default:
			kind, natural, ok := p.joinOperator()
			if !ok {
				return p.sources.cut(mark)
			}
			s := p.source()
			s.Join, s.Natural = kind, natural
			p.joinCondition(&s)
			p.sources.push(s)
		}
	}
}

func (p *parser) joinOperator() (kind JoinKind, natural, ok bool) {
	start := p.pos
	natural = p.accept("natural")
	asOf := p.acceptAny("asof", "positional")
	kind = JoinInner
	switch {
	case p.accept("cross"):
		kind = JoinCross
	case p.accept("left"):
		kind = JoinLeft
	case p.accept("right"):
		kind = JoinRight
	case p.accept("full"):
		kind = JoinFull
	default:
		p.accept("inner")
	}
	keepsLeft := kind == JoinInner || kind == JoinLeft
	switch {
	case keepsLeft && p.accept("semi"):
		kind = JoinSemi
	case keepsLeft && p.accept("anti"):
		kind = JoinAnti
	case kind != JoinInner && kind != JoinCross:
		p.accept("outer")
	}
	if p.pos == start && p.word != "join" {
		return kind, false, false
	}
	if asOf {
		kind = JoinAsOf
	}
	p.accept("directed")
	p.expect("join")
	return kind, natural, true
}

func (p *parser) atJoinCondition() bool {
	return p.word == "on" || p.word == "using" && p.peek(1) == "("
}

func (p *parser) joinCondition(s *Source) {
	if p.accept("match_condition") {
		s.On = p.primary()
	}
	switch {
	case !p.atJoinCondition():
	case p.accept("using"):
		s.Using = p.names()
	case s.On == nil:
		p.next()
		s.On = p.expr()
	default:
		p.next()
		mark := p.exprs.mark()
		p.exprs.push(s.On)
		if on := p.expr(); on.Op == "and" && on.Kind == Operator && !on.Bracketed {
			p.exprs.stack = append(p.exprs.stack, on.Args...)
		} else {
			p.exprs.push(on)
		}
		p.sink(1)
		s.On = p.operator("and", s.On.Start, p.exprs.cut(mark))
	}
}

// lateCondition reads the last ON of "a join b join c on x on y", which joins a to (b join c on x).
func (p *parser) lateCondition(mark int) {
	for i := p.sources.mark() - 1; i > mark; i-- {
		s := p.sources.stack[i]
		if s.Join == JoinCross || s.Natural || s.On != nil || s.Using != nil {
			continue
		}
		p.sink(1)
		group := Source{Span: p.since(s.Start), Join: s.Join, Nested: p.sources.cut(i)}
		group.Nested[0].Join = JoinCross
		p.joinCondition(&group)
		p.sources.push(group)
		return
	}
	p.fail(p.start(), "this condition follows no join")
}

func (p *parser) lateralView() Source {
	s := Source{Lateral: true, Outer: p.accept("outer")}
	start := p.start()
	s.Function = p.call(start, p.path(), nil)
	s.Span = p.since(start)
	if p.word != "as" {
		s.Alias = p.sourceAlias()
	}
	if p.accept("as") || p.isNameAt(0) && !p.atClause() && !p.continuesFrom() {
		for ok := true; ok; ok = p.accept(",") {
			s.Columns = append(s.Columns, p.label())
		}
	}
	return s
}

func (p *parser) source() Source {
	alias := p.prefixAlias()
	s := p.relation()
	s.Alias = alias
	for p.sourceModifier(&s) {
	}
	return s
}

// relation reads a source without its alias and modifiers.
func (p *parser) relation() (s Source) {
	s.Lateral = p.accept("lateral")
	if p.word == "only" && p.isNameAt(1) && p.peek(2) == "." {
		p.next()
	}
	start := p.start()
	switch {
	case p.opensQuery():
		s.Query = p.subquery()
	case p.accept("("):
		s.Nested = p.joins()
		p.expect(")")
	case p.word == "values" && p.startsQuery(p.pos):
		values := p.values()
		s.Query = &Query{Span: values.Span, Body: values}
	case p.word == "table" && p.peek(1) == "(" && p.peekKind(2) == TokenString:
		s.Table = p.identifier()
	case p.acceptAll("table", "("):
		s.Function = p.expr()
		p.expect(")")
	case p.word == "unpivot" && p.syntax.SuperPaths:
		p.next()
		args := p.exprs.of(p.expr())
		s.Function = p.node(Call, start)
		s.Function.Op, s.Function.Args = "unpivot", args
	default:
		p.namedRelation(&s)
	}
	s.Span = p.since(start)
	return s
}

func (p *parser) namedRelation(s *Source) {
	start := p.start()
	path := p.tablePath()
	switch {
	case p.word == "(":
		s.Function = p.call(start, path, nil)
	case p.word == "[" && p.syntax.SuperPaths, p.word == "[" && p.syntax.ProjectPaths:
		defer p.leave(p.enter())
		column := p.node(Column, start)
		column.Path = path
		args := p.exprs.of(p.postfix(column))
		s.Function = p.node(Call, start)
		s.Function.Op, s.Function.Args = "unnest", args
	default:
		s.Table = path
	}
}

func (p *parser) sourceAlias() Ident {
	if p.continuesFrom() {
		return Ident{}
	}
	return p.alias()
}

// sourceModifier reads an alias or one of the clauses that go before or after it.
func (p *parser) sourceModifier(s *Source) bool {
	start := p.start()
	switch {
	case p.tok.kind == TokenSymbol && p.word != "@", p.tok.kind == tokenEnd:
		return false
	case s.TimeTravel == nil && p.atTimeTravel():
		p.timeTravel(s)
	case p.acceptAll("with", "ordinality"):
		s.Ordinality = true
	case p.acceptAll("with", "offset"), p.syntax.SuperPaths && s.Alias.Name != "" && p.accept("at"):
		name := p.sourceAlias()
		if name.Name == "" {
			name.Name = "offset"
		}
		s.Ordinality, s.Columns = true, append(s.Columns, name)
	case !p.continuesFrom():
		return s.Alias.Name == "" && p.aliasSource(s)
	case s.Sample == nil && p.acceptAny("tablesample", "sample"):
		s.Sample = p.sample(start)
	case p.word == "pivot", p.word == "unpivot", p.word == "match_recognize":
		s.Reshapes = append(s.Reshapes, p.reshape())
		p.aliasSource(s)
	default:
		return false
	}
	return true
}

// aliasSource reads an optional alias with its column names, in place of any earlier one.
func (p *parser) aliasSource(s *Source) bool {
	start := p.pos
	if alias := p.sourceAlias(); p.pos != start {
		s.Alias, s.Columns = alias, p.columnNames()
	}
	return p.pos != start
}

func (p *parser) atTimeTravel() bool {
	switch p.word {
	case "at", "before", "changes":
		return p.peek(1) == "(" && p.peek(3) == "=>"
	case "version", "timestamp":
		return p.peek(1) == "as" && p.peek(2) == "of"
	case "for":
		return p.peek(2) == "as" && p.peek(3) == "of" || p.peek(1) == "system" && p.peek(2) == "time"
	case "@":
		return p.start() == p.lastEnd
	}
	return false
}

func (p *parser) timeTravel(s *Source) {
	start := p.start()
	switch {
	case p.accept("@"):
		if p.tok.kind != TokenNumber {
			p.label()
		} else {
			p.next()
		}
	case p.peek(1) == "(":
		if p.acceptAll("changes", "(", "information", "=>") {
			p.label()
			p.expect(")")
		}
		for p.peek(1) == "(" && p.acceptAny("at", "before", "end") {
			p.next()
			p.label()
			p.expect("=>")
			s.Extra = append(s.Extra, p.expr())
			p.expect(")")
		}
	default:
		p.accept("for")
		if !p.acceptAll("system", "time") {
			p.expect("system_time", "system_version", "version", "timestamp")
		}
		p.expect("as")
		p.expect("of")
		s.Extra = append(s.Extra, p.expr())
	}
	if p.start() == start {
		p.expected("a point in time")
	}
	s.TimeTravel = new(p.since(start))
}

// sample reads what follows the keyword of a sampling clause that began at start.
func (p *parser) sample(start int) *Span {
	if isSampleMethod(p.word) {
		p.next()
	}
	bracketed := p.accept("(")
	if p.accept("bucket") {
		p.expectKind(TokenNumber, "a bucket")
		p.expect("out")
		p.expect("of")
	}
	p.expectKind(TokenNumber, "a sample size")
	p.acceptAny("%", "percent", "rows")
	if bracketed {
		p.expect(")")
	}
	if p.word == "(" && isSampleMethod(p.peek(1)) {
		p.skip(2)
		if p.accept(",") {
			p.expectKind(TokenNumber, "a seed")
		}
		p.expect(")")
	}
	if p.acceptAll("repeatable", "(") || p.acceptAll("seed", "(") {
		p.expectKind(TokenNumber, "a seed")
		p.expect(")")
	}
	return new(p.since(start))
}
