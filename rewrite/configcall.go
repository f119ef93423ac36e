package rewrite

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// ConfigCall is a call of config() or config.set() in a model's file.
type ConfigCall struct {
	jinja.Span
	// Entries are its keywords, or the entries of its dictionary.
	Entries      []jinja.Argument
	isDictionary bool
	// Certain is true when it runs exactly once, whatever the target and the variables.
	Certain bool
	// deferred is true inside a macro, which may run after the calls below it.
	deferred bool
	// opaque is true when it may set keys that entries do not name.
	opaque bool
}

// ConfigCalls finds the calls that configure a model, in the order written.
func ConfigCalls(source string, tokens []jinja.Token) []ConfigCall {
	var calls []ConfigCall
	macroEnd := 0
	for i, token := range tokens {
		if token.Keyword == "macro" {
			macroEnd = max(macroEnd, token.Closer)
		}
		if !strings.Contains(token.In(source), "config") {
			continue
		}
		for _, call := range jinja.Calls(source, token) {
			found := ConfigCall{Span: call.Span, deferred: i < macroEnd}
			switch call.Name {
			case "config":
				found.Entries = call.Arguments
				if len(call.Arguments) == 1 && call.Arguments[0].IsDictionary && call.Arguments[0].Name == "" {
					found.Entries, found.isDictionary = call.Arguments[0].Entries, true
				}
				found.Certain = token.Depth == 0 && isWholeTag(source, token, call.Span)
			case "config.set":
				found.Entries = []jinja.Argument{{Name: firstString(source, call)}}
			default:
				continue
			}
			found.opaque = slices.ContainsFunc(found.Entries, func(entry jinja.Argument) bool { return entry.Name == "" })
			calls = append(calls, found)
		}
	}
	return calls
}

// firstString is the value of a call's first argument, or "" when that is not a plain string.
func firstString(source string, call jinja.Call) string {
	if len(call.Arguments) == 0 {
		return ""
	}
	text, _ := jinja.StringValue(call.Arguments[0].In(source))
	return text
}

// isWholeTag reports whether the tag is {{ call }}, {% do call %} or {% set name = call %}.
func isWholeTag(source string, token jinja.Token, call jinja.Span) bool {
	if call.End != token.Inner.End {
		return false
	}
	before := strings.TrimSpace(source[token.Inner.Start:call.Start])
	if token.Keyword == "set" {
		return strings.Index(before, "=") == len(before)-1
	}
	return before == "" || before == "do"
}

func (c ConfigCall) editable() bool { return c.Certain && !c.opaque && len(c.Entries) > 0 }

// Entry finds a key. In a dictionary that repeats it, the last one counts.
func (c ConfigCall) Entry(name string) (jinja.Argument, bool) {
	for _, entry := range slices.Backward(c.Entries) {
		if entry.Name == name {
			return entry, true
		}
	}
	return jinja.Argument{}, false
}

func (c ConfigCall) maySet(setting Setting) bool {
	_, named := c.Entry(setting.Name)
	return named || c.opaque
}

// add inserts settings after materialized, or else after the last entry, laid out like that entry.
func (c ConfigCall) add(source string, settings []Setting) Edit {
	at := slices.IndexFunc(c.Entries, func(entry jinja.Argument) bool { return entry.Name == "materialized" })
	if at < 0 {
		at = len(c.Entries) - 1
	}
	model := c.Entries[at]
	separator, quote := c.separator(source, at), ""
	if c.isDictionary {
		quote = model.Key.In(source)[:1]
	}
	equals := unpadded(source[model.Key.End:model.Value.Start])
	var text strings.Builder
	for _, setting := range settings {
		text.WriteString(separator + quote + setting.Name + quote + equals + setting.Value)
	}
	return Edit{model.End, model.End, text.String()}
}

// unpadded leaves at most one space on each side of a sign: padding that lines up one name would not line up another.
func unpadded(padded string) string {
	sign := strings.TrimSpace(padded)
	before, after, _ := strings.Cut(padded, sign)
	return strings.Repeat(" ", min(len(before), 1)) + sign + strings.Repeat(" ", min(len(after), 1))
}

// separator is the comma and white space that part the entry at the index from its neighbours.
func (c ConfigCall) separator(source string, at int) string {
	var gap string
	if next := min(at+1, len(c.Entries)-1); next > 0 {
		gap = source[c.Entries[next-1].End:c.Entries[next].Start]
	} else {
		opening := source[c.Start:c.Entries[0].Start]
		gap = ", " + opening[len(strings.TrimRight(opening, " \t\r\n")):]
	}
	lineBreak := strings.LastIndexByte(gap, '\n')
	switch {
	case lineBreak < 0 && len(c.Entries) == 1:
		return ", "
	case lineBreak < 0:
		return gap
	case strings.Contains(gap[lineBreak:], ","):
		return gap[lineBreak:]
	}
	return "," + gap[lineBreak:]
}
