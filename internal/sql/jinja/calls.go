package jinja

// Call is a function call. Its span runs from its name to its closing bracket.
type Call struct {
	Span
	// Name is dotted as written: ref, dbt_utils.star. A method of a computed value starts with a dot: .lower.
	Name string
	// Inner is everything between the brackets.
	Inner     Span
	Arguments []Argument
}

// Argument is an argument of a call, or an entry of a dictionary literal. Its span leaves out the comma.
type Argument struct {
	Span
	// Name is the keyword, or the value of an entry's key. It is empty for a positional argument or a computed key.
	Name string
	// Key is the keyword or the entry's key as written, and is empty for a positional argument.
	Key   Span
	Value Span
	// Unpacked is true for *value and **value.
	Unpacked bool
	// IsDictionary is true when the whole value is a dictionary literal, whose entries are Entries.
	IsDictionary bool
	Entries      []Argument
}

// Calls lists the calls in a token that Scan found in source, nested ones included, in the order in which they start.
// Filters, tests and the signature of a macro are not calls.
func Calls(source string, token Token) []Call {
	t := newTag(source, token)
	var calls []Call
	for open, lexeme := range t.lexemes {
		if open == 0 || lexeme.In(source) != "(" {
			continue
		}
		name, first := t.callee(open)
		if name == "" {
			continue
		}
		closing := t.lexemes[t.partner[open]]
		calls = append(calls, Call{
			Span:      Span{t.lexemes[first].Start, closing.End},
			Name:      name,
			Inner:     Span{lexeme.End, closing.Start},
			Arguments: t.items(open, t.argument),
		})
	}
	return calls
}

// tag is the inside of one token. Its methods take indexes of lexemes.
type tag struct {
	source  string
	keyword string
	lexemes []Lexeme
	// partner holds the closing bracket of each opening one, and its own index for every other lexeme.
	partner []int
}

func newTag(source string, token Token) tag {
	t := tag{source: source, keyword: token.Keyword, lexemes: Lex(source, token)}
	t.partner = make([]int, len(t.lexemes))
	var open []int
	for i := range t.lexemes {
		t.partner[i] = i
		switch t.text(i) {
		case "(", "[", "{":
			open = append(open, i)
		case ")", "]", "}":
			if last := len(open) - 1; last >= 0 {
				t.partner[open[last]], open = i, open[:last]
			}
		}
	}
	return t
}

func (t tag) text(i int) string {
	if i < 0 {
		return ""
	}
	return t.lexemes[i].In(t.source)
}

func (t tag) isName(i int) bool { return i >= 0 && t.lexemes[i].Class == Name }

// span covers the lexemes from first up to end, and is empty when there are none.
func (t tag) span(first, end int) Span {
	start := t.lexemes[first].Start
	return Span{start, max(start, t.lexemes[end-1].End)}
}

// callee returns the name that the bracket at open calls and where that name starts, or "" when it calls nothing.
func (t tag) callee(open int) (name string, first int) {
	first = open - 1
	if !t.isName(first) {
		return "", 0
	}
	name = t.text(first)
	for t.text(first-1) == "." {
		if !t.isName(first - 2) {
			return "." + name, first - 1
		}
		first -= 2
		name = t.text(first) + "." + name
	}
	switch name {
	case "and", "or", "not", "in", "is", "if", "else":
		return "", 0
	}
	before := t.text(first - 1)
	isKeyword := first == 0 && t.keyword != ""
	isSignature := first == 1 && (t.keyword == "macro" || t.keyword == "test" || t.keyword == "data_test")
	isFilter := before == "|" || first == 1 && t.keyword == "filter"
	isTest := before == "is" || before == "not" && t.text(first-2) == "is"
	if isKeyword || isSignature || isFilter || isTest {
		return "", 0
	}
	return name, first
}

// find returns the first separator from first up to end that is outside brackets, or end.
func (t tag) find(separator string, first, end int) int {
	for i := first; i < end; i = t.partner[i] + 1 {
		if t.text(i) == separator {
			return i
		}
	}
	return end
}

// items reads what commas separate inside the bracket at open.
func (t tag) items(open int, read func(first, end int) Argument) []Argument {
	var items []Argument
	for first, closing := open+1, t.partner[open]; first < closing; {
		end := t.find(",", first, closing)
		if end > first {
			items = append(items, read(first, end))
		}
		first = end + 1
	}
	return items
}

func (t tag) argument(first, end int) Argument {
	argument := Argument{Span: t.span(first, end), Key: t.span(first, first)}
	switch {
	case t.text(first) == "*" || t.text(first) == "**":
		argument.Unpacked = true
		first++
	case t.isName(first) && t.text(first+1) == "=":
		argument.Name, argument.Key = t.text(first), t.lexemes[first].Span
		first += 2
	}
	return t.withValue(argument, first, end)
}

func (t tag) entry(first, end int) Argument {
	entry := Argument{Span: t.span(first, end), Key: t.span(first, first)}
	if colon := t.find(":", first, end); colon < end {
		entry.Key = t.span(first, colon)
		entry.Name, _ = StringValue(entry.Key.In(t.source))
		first = colon + 1
	}
	return t.withValue(entry, first, end)
}

func (t tag) withValue(argument Argument, first, end int) Argument {
	argument.Value = t.span(first, end)
	if t.text(first) == "{" && t.partner[first] == end-1 {
		argument.IsDictionary = true
		argument.Entries = t.items(first, t.entry)
	}
	return argument
}
