package jinja

import (
	"slices"
	"strconv"
	"strings"
)

type valueKind uint8

const (
	symbolic valueKind = iota
	undefined
	none
	boolean
	number
	text
	list
	dictionary
	callable
	// targetName is target.name, of which all that is known is that it names production.
	targetName
)

// value is what an expression evaluates to. The zero value is unknown.
type value struct {
	kind   valueKind
	number int // also 0 or 1 for a boolean
	text   string
	keys   []string
	items  *[]value // shared, as a list is in Jinja
	macro  *macro
	symbol Symbol
}

func opaque(what string) value   { return value{symbol: Symbol{Kind: Opaque, Text: what}} }
func fetched(query string) value { return value{symbol: Symbol{Kind: Fetched, Text: query}} }
func textOf(s string) value      { return value{kind: text, text: s} }
func numberOf(n int) value       { return value{kind: number, number: n} }
func listOf(items []value) value { return value{kind: list, items: &items} }

func boolOf(holds bool) value {
	if holds {
		return value{kind: boolean, number: 1}
	}
	return value{kind: boolean}
}

func dictionaryOf(keys []string, items []value) value {
	return value{kind: dictionary, keys: keys, items: &items}
}

func (v value) is(kind SymbolKind) bool { return v.kind == symbolic && v.symbol.Kind == kind }
func (v value) isCollection() bool      { return v.kind == list || v.kind == dictionary }
func (v value) isScalar() bool          { return v.kind >= undefined && v.kind <= text }

// derived is something computed from v: still a symbol of the same origin, or else unknown.
func (v value) derived() value {
	if v.kind != symbolic {
		return opaque("")
	}
	v.symbol.Altered = true
	return v
}

// elements is what a loop over a collection sees.
func (v value) elements() []value {
	if v.kind == list {
		return slices.Clone(*v.items)
	}
	keys := make([]value, len(v.keys))
	for i, key := range v.keys {
		keys[i] = textOf(key)
	}
	return keys
}

// member is v[key], or v.key.
func (v value) member(key value) value {
	switch {
	case v.is(Fetched) && key.kind != symbolic && !slices.Contains([]string{"year", "month", "day"}, key.text):
		return v
	case v.kind == list && key.kind == number && key.number >= -len(*v.items) && key.number < len(*v.items):
		return (*v.items)[(key.number+len(*v.items))%len(*v.items)]
	case v.kind == dictionary && key.kind == text:
		if i := slices.Index(v.keys, key.text); i >= 0 {
			return (*v.items)[i]
		}
		return value{kind: undefined}
	}
	return v.derived()
}

// show is the text that a value renders as.
func (r *renderer) show(v value) string {
	switch v.kind {
	case undefined, text:
		return v.text
	case none:
		return "None"
	case boolean:
		return [...]string{"False", "True"}[v.number]
	case number:
		return strconv.Itoa(v.number)
	case symbolic:
		return r.branches.placeholder(v.symbol)
	case targetName:
		return r.branches.placeholder(Symbol{Kind: Variable, Text: "target.name"})
	case list, dictionary, callable:
	}
	return r.branches.placeholder(Symbol{})
}

// truth takes a query to have found something, as it does in ordinary running, and notes that the template checked.
func (r *renderer) truth(v value) (holds, known bool) {
	switch {
	case v.is(Fetched):
		r.guarded = append(r.guarded, v.symbol.Text)
		return true, true
	case v.isCollection():
		return len(*v.items) > 0, true
	case v.isScalar():
		return v.number != 0 || v.text != "", true
	}
	return true, v.kind != symbolic || v.is(Clock)
}

func (r *renderer) negate(v value) value {
	if holds, known := r.truth(v); known {
		return boolOf(!holds)
	}
	return opaque("")
}

func (r *renderer) equal(a, b value) value {
	switch {
	case a.kind == targetName && b.kind == text:
		name := strings.ToLower(b.text)
		return boolOf(strings.HasPrefix(name, "prod") || name == "prd" || name == "live")
	case a.is(Fetched) && (b.kind == none || b.kind == text && (b.text == "" || b.text == "None")):
		return r.negate(a)
	case a.isScalar() && b.isScalar() && !symbolPattern.MatchString(a.text+b.text):
		return boolOf(a.kind == b.kind && a.number == b.number && a.text == b.text)
	}
	return opaque("")
}

func (r *renderer) contains(whole, part value) value {
	if whole.kind == text && part.kind == text {
		return boolOf(strings.Contains(whole.text, part.text))
	}
	if !whole.isCollection() {
		return opaque("")
	}
	for _, item := range whole.elements() {
		if same := r.equal(part, item); same.kind != boolean || same.number == 1 {
			return same
		}
	}
	return boolOf(false)
}

// apply evaluates an infix operator.
func (r *renderer) apply(operator string, a, b value) value {
	switch {
	case operator == "==":
		return r.equal(a, b)
	case operator == "!=":
		return r.negate(r.equal(a, b))
	case operator == "in":
		return r.contains(b, a)
	case operator == "~", operator == "+" && (a.kind == text || b.kind == text):
		joined := r.show(a) + r.show(b)
		r.work += len(joined)
		return textOf(joined)
	case operator == "+" && a.kind == list && b.kind == list:
		r.work += stepWork * (len(*a.items) + len(*b.items))
		return listOf(slices.Concat(*a.items, *b.items))
	case a.kind == number && b.kind == number:
		return arithmetic(operator, a.number, b.number)
	case strings.ContainsAny(operator, "<>"):
		return opaque("")
	case a.kind == symbolic:
		return a.derived()
	}
	return b.derived()
}

func arithmetic(operator string, a, b int) value {
	switch operator {
	case "+":
		return numberOf(a + b)
	case "-":
		return numberOf(a - b)
	case "*":
		return numberOf(a * b)
	case "<", ">=":
		return boolOf(a < b == (operator == "<"))
	case ">", "<=":
		return boolOf(a > b == (operator == ">"))
	}
	return opaque("")
}

// test evaluates `v is name`.
func (r *renderer) test(name string, v value) value {
	kinds := map[string]valueKind{"none": none, "undefined": undefined, "string": text, "number": number, "mapping": dictionary}
	kind, testsKind := kinds[name]
	switch {
	case name == "defined":
		return r.negate(r.test("undefined", v))
	case v.kind != symbolic && (name == "true" || name == "false"):
		return boolOf(v.kind == boolean && (v.number == 1) == (name == "true"))
	case v.is(Fetched) && name == "none":
		return r.negate(v)
	case v.is(Fetched) && name == "undefined", v.kind != symbolic && testsKind:
		return boolOf(v.kind == kind)
	}
	return opaque("")
}
