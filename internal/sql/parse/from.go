package parse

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
			join, ok := p.joinOperator()
			if !ok {
				return p.sources.cut(mark)
			}
			s := p.source()
			s.Join, s.Natural, s.KeepsRight = join.Join, join.Natural, join.KeepsRight
			p.joinCondition(&s)
			p.sources.push(s)
		}
	}
}

// joinOperator returns a source that says only how it is joined.
func (p *parser) joinOperator() (join Source, ok bool) {
	start := p.pos
	join.Natural = p.accept("natural")
	positional := p.accept("positional")
	asOf := positional || p.accept("asof")
	kind := JoinInner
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
		return join, false
	}
	if join.Join = kind; asOf {
		join.Join, join.KeepsRight = JoinAsOf, positional || kind == JoinRight || kind == JoinFull
	}
	p.accept("directed")
	p.expect("join")
	return join, true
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
		group := Source{Span: p.since(s.Start), Join: s.Join, KeepsRight: s.KeepsRight, Nested: p.sources.cut(i)}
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
	for more := true; more; {
		more = p.sourceModifier(&s)
	}
	return s
}

// relation reads a source without its alias and modifiers.
func (p *parser) relation() (s Source) {
	s.Lateral = p.accept("lateral")
	if p.word == "only" && p.isNameAt(1) && p.syntax.Only {
		s.Only = p.accept("only")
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
	case p.word == "[" && p.syntax.ArraySources:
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
