package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// expression evaluates ranges of one tag's lexemes, by splitting each at its loosest operator.
type expression struct {
	tag
	f *frame
}

func (f *frame) expression(token int) expression {
	return expression{newTag(f.source, f.tokens[token]), f}
}

func (e expression) word(i int) string {
	if i >= len(e.lexemes) {
		return ""
	}
	return e.text(i)
}

func (e expression) from(first int) value { return e.eval(first, len(e.lexemes)) }

// last returns the last of some infix operators that is outside brackets, or -1.
func (e expression) last(first, end int, operators ...string) int {
	found := -1
	for i := e.partner[first] + 1; i < end; i = e.partner[i] + 1 {
		afterOperand := e.lexemes[i-1].Class != Operator || strings.ContainsAny(e.text(i-1), ")]}")
		if afterOperand && slices.Contains(operators, e.text(i)) {
			found = i
		}
	}
	return found
}

// parts returns the ranges of lexemes that commas separate inside the bracket at open.
func (e expression) parts(open int) []Span {
	var parts []Span
	for first, closing := open+1, e.partner[open]; first < closing; {
		end := e.find(",", first, closing)
		parts, first = append(parts, Span{first, end}), end+1
	}
	return parts
}

func (e expression) eval(first, end int) value {
	e.f.work += stepWork + end - first
	e.f.depth++
	defer func() { e.f.depth-- }()
	if first >= end || e.f.depth > maxDepth || e.f.work > maxWork {
		return opaque("")
	}
	if v, ok := e.logic(first, end); ok {
		return v
	}
	for _, level := range [][]string{{"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%", "**"}} {
		switch at := e.last(first, end, level...); {
		case at < 0:
		case e.text(at-1) == "not":
			return e.f.negate(e.f.apply("in", e.eval(first, at-1), e.eval(at+1, end)))
		default:
			return e.f.apply(e.text(at), e.eval(first, at), e.eval(at+1, end))
		}
	}
	switch at := e.last(first, end, "|", "is"); {
	case at >= 0 && e.text(at) == "|":
		return e.f.filter(e.word(at+1), e.eval(first, at), e.arguments(at+2, end))
	case at >= 0 && e.word(at+1) == "not":
		return e.f.negate(e.f.test(e.word(at+2), e.eval(first, at)))
	case at >= 0:
		return e.f.test(e.word(at+1), e.eval(first, at))
	case e.text(first) == "-":
		return e.f.apply("-", numberOf(0), e.eval(first+1, end))
	}
	return e.postfix(first, end)
}

// logic evaluates the operators that may leave an operand unevaluated.
func (e expression) logic(first, end int) (value, bool) {
	if at := e.find("if", first, end); at < end {
		otherwise := e.find("else", at, end)
		switch holds, known := e.f.truth(e.eval(at+1, otherwise)); {
		case !known:
			return opaque(e.span(first, end).In(e.source)), true
		case holds:
			return e.eval(first, at), true
		case otherwise < end:
			return e.eval(otherwise+1, end), true
		}
		return value{kind: undefined}, true
	}
	for _, operator := range []string{"or", "and"} {
		at := e.find(operator, first, end)
		if at == end {
			continue
		}
		left := e.eval(first, at)
		holds, known := e.f.truth(left)
		if known && holds == (operator == "or") {
			return left, true
		}
		right := e.eval(at+1, end)
		if holds, rightKnown := e.f.truth(right); known || rightKnown && holds == (operator == "or") && right.kind == boolean {
			return right, true
		}
		return left, true
	}
	if e.text(first) == "not" {
		return e.f.negate(e.eval(first+1, end)), true
	}
	return value{}, false
}

// postfix evaluates an atom and the calls, indexes and attributes after it.
func (e expression) postfix(first, end int) value {
	last := first
	for e.partner[last]+1 < end {
		last = e.partner[last] + 1
	}
	switch {
	case last == first:
		return e.atom(first)
	case e.text(last) == "(":
		return e.call(first, last)
	case e.text(last) == "[":
		return e.eval(first, last).member(e.eval(last+1, end-1))
	case e.text(last-1) != ".":
		return opaque(e.span(first, end).In(e.source))
	}
	if v, ok := e.f.global(e.span(first, end).In(e.source)); ok {
		return v
	}
	return e.eval(first, last-1).member(textOf(e.text(last)))
}

func (e expression) atom(i int) value {
	word := e.text(i)
	if s, ok := StringValue(word); ok {
		return textOf(s)
	}
	if n, err := strconv.Atoi(word); err == nil {
		return numberOf(n)
	}
	if v, ok := e.f.variables[word]; ok {
		return v
	}
	if v, ok := e.f.global(word); ok {
		return v
	}
	if e.partner[i] == i {
		return opaque(word)
	}
	var keys []string
	var items []value
	for _, part := range e.parts(i) {
		if colon := e.find(":", part.Start, part.End); word == "{" {
			keys, part.Start = append(keys, e.f.show(e.eval(part.Start, colon))), colon+1
		}
		items = append(items, e.eval(part.Start, part.End))
	}
	switch {
	case word == "{":
		return dictionaryOf(keys, items)
	case word == "(" && len(items) == 1 && e.text(e.partner[i]-1) != ",":
		return items[0]
	}
	return listOf(items)
}

// arguments are those of a call.
type arguments struct {
	positional []value
	named      map[string]value
}

// get returns the argument that has a name or else a position. One that was not given is undefined.
func (a arguments) get(position int, name string) (value, bool) {
	if v, ok := a.named[name]; ok {
		return v, true
	}
	if position < len(a.positional) {
		return a.positional[position], true
	}
	return value{kind: undefined}, false
}

func (a arguments) at(position int) value {
	v, _ := a.get(position, "")
	return v
}

func (e expression) arguments(open, end int) arguments {
	given := arguments{named: map[string]value{}}
	if open >= end {
		return given
	}
	for _, part := range e.parts(open) {
		if e.word(part.Start+1) == "=" {
			given.named[e.text(part.Start)] = e.eval(part.Start+2, part.End)
		} else {
			given.positional = append(given.positional, e.eval(part.Start, part.End))
		}
	}
	return given
}

func (e expression) call(first, open int) value {
	name := withoutSpace(e.span(first, open).In(e.source))
	if isSilent(name) {
		return textOf("")
	}
	given := e.arguments(open, open+1)
	if _, isVariable := e.f.variables[e.text(first)]; !isVariable {
		if v, ok := e.f.builtIn(name, given); ok {
			return v
		}
		if found, ok := e.f.Macro(splitName(name)); ok {
			if m, ok := parseMacro(found); ok {
				return e.f.invoke(m, given)
			}
		}
	}
	if open-first > 2 && e.text(open-2) == "." {
		if v := e.f.method(e.text(open-1), e.eval(first, open-2), given); v.kind != symbolic || v.symbol.Kind != Opaque {
			return v
		}
	} else if callee := e.eval(first, open); callee.kind == callable {
		return e.f.invoke(callee.macro, given)
	}
	return opaque(e.span(first, e.partner[open]+1).In(e.source))
}
