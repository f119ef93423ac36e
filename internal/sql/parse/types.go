package parse

import "strings"

func (p *parser) castOf(value *Expr, typeName string, start int) *Expr {
	e := p.node(Cast, start)
	e.Args, e.Text = p.exprs.of(value), typeName
	return e
}

// cast reads CAST(x AS type). BigQuery's FORMAT is a second argument.
func (p *parser) cast() *Expr {
	start := p.start()
	p.skip(2)
	value := p.expr()
	p.expect("as")
	e := p.castOf(value, p.typeName(), start)
	if p.accept("format") {
		e.Args = append(e.Args, p.expr())
	}
	p.expect(")")
	e.End = p.lastEnd
	return e
}

func (p *parser) convert() *Expr {
	start := p.start()
	p.skip(2)
	typeName := p.typeName()
	p.expect(",")
	value := p.expr()
	p.expect(")")
	return p.castOf(value, typeName, start)
}

// atTypedLiteral reports whether something like DATE '2024-01-01' starts here.
func (p *parser) atTypedLiteral(following string) bool {
	switch following {
	case "with", "without":
		return (p.word == "timestamp" || p.word == "time") && p.peek(2) == "time"
	case "precision":
		return p.word == "double" && p.peekKind(2) == TokenString
	case "<":
		return p.word == "range" && p.syntax.TypedValues
	}
	return p.peekKind(1) == TokenString && isLiteralType(p.word)
}

// typeName reads a type and returns it in lower case, with one space wherever it had space or a comment.
func (p *parser) typeName() string {
	first, word := p.pos, p.word
	if !p.isNameAt(0) {
		p.expected("a type")
	}
	p.next()
	for p.word == "." && p.isNameAt(1) && p.peek(2) != "(" {
		p.skip(2)
	}
	switch word {
	case "double":
		p.accept("precision")
	case "character", "char", "nchar", "bit", "binary":
		p.accept("varying")
	case "interval":
		p.intervalUnit()
	case "array", "struct", "map", "range":
		if p.word == "<" {
			p.typeParameters()
			return p.joinTokens(first)
		}
	}
	if p.word == "(" {
		p.typeParameters()
	}
	_ = p.acceptAll("with", "time", "zone") || p.acceptAll("without", "time", "zone") ||
		p.acceptAll("with", "local", "time", "zone")
	if p.syntax.ArrayTypes {
		p.arrayDimensions()
	}
	return p.joinTokens(first)
}

func (p *parser) arrayDimensions() {
	p.accept("array")
	for p.word == "[" && (p.peek(1) == "]" || p.peekKind(1) == TokenNumber && p.peek(2) == "]") {
		p.next()
		if p.tok.kind == TokenNumber {
			p.next()
		}
		p.next()
	}
}

// typeParameters reads a type's (...) or <...>, which may hold only sizes, labels and other types.
func (p *parser) typeParameters() {
	for depth := 0; ; {
		switch {
		case p.word == "(", p.word == "<", p.word == "[":
			depth++
		case p.word == ")", p.word == "]":
			depth--
		case strings.HasPrefix(p.word, ">"):
			if depth--; len(p.word) > 1 { // the lexer took >> or >= for one operator
				p.splitToken(1)
				if depth == 0 {
					return
				}
				continue
			}
		case p.tok.kind == tokenEnd, p.word == "select",
			p.tok.kind == TokenSymbol && p.word != "," && p.word != ":" && p.word != "-":
			p.expected("a type's parameters")
			return
		}
		if p.next(); depth == 0 {
			return
		}
	}
}

// joinTokens returns the lower-case text from the token at first to the last byte read.
func (p *parser) joinTokens(first int) string {
	if p.err != nil {
		return ""
	}
	text := p.lower[p.tokens[first].start:p.lastEnd]
	if p.pos == first+1 && p.tokens[first].kind == TokenQuoted {
		return text[1 : len(text)-1]
	}
	if p.pos == first+1 || !strings.ContainsAny(text, "\t\n\r/-#") && !strings.Contains(text, "  ") {
		return text
	}
	tokens, _ := lex(text, p.dialect, nil) // again, because typeParameters may have split some
	var joined strings.Builder
	for i, t := range tokens {
		if i > 0 && t.start > tokens[i-1].end {
			joined.WriteByte(' ')
		}
		joined.WriteString(text[t.start:t.end])
	}
	return joined.String()
}
