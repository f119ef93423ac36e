package parse

import (
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// quoteStyle says how a quoted string or name holds its own quote.
type quoteStyle struct {
	backslash bool // a backslash protects the next character
	raw       bool // but stays in the value
	doubling  bool
	triple    bool
}

func nameStyle(d *dialect.Dialect) quoteStyle {
	return quoteStyle{backslash: d.Syntax.TripleQuotes, doubling: !d.Syntax.TripleQuotes}
}

// stringStyle returns the style of a string with the given prefix, and whether the dialect has that prefix.
func stringStyle(prefix string, d *dialect.Dialect) (quoteStyle, bool) {
	triple := d.Syntax.TripleQuotes
	style := quoteStyle{backslash: d.EscapesWithBackslash, doubling: !triple, triple: triple}
	switch strings.ToLower(prefix) {
	case "", "b", "x", "n":
		return style, true
	case "e":
		style.backslash = true
		return style, d.Syntax.EscapeStrings
	case "r", "rb", "br":
		return quoteStyle{backslash: triple, raw: true, triple: triple}, d.Syntax.RawStrings
	}
	return style, false
}

// delimiter returns the quote that text opens with.
func (s quoteStyle) delimiter(text string) string {
	if s.triple && len(text) >= 3 && text[1] == text[0] && text[2] == text[0] {
		return text[:3]
	}
	return text[:1]
}

// unquote returns the value of quoted text. It copies only when there is an escape.
func (s quoteStyle) unquote(text string) string {
	quote := s.delimiter(text)
	body := text[len(quote) : len(text)-len(quote)]
	if s.raw || !strings.Contains(body, quote) && (!s.backslash || !strings.Contains(body, `\`)) {
		return body
	}
	var value strings.Builder
	value.Grow(len(body))
	for body != "" {
		switch c := body[0]; {
		case c == '\\' && s.backslash:
			body = unescape(&value, body)
		case c == quote[0] && s.doubling:
			value.WriteByte(c)
			body = body[2:]
		default:
			value.WriteByte(c)
			body = body[1:]
		}
	}
	return value.String()
}

// unescape writes the character that text's leading backslash escapes, and returns the text after it.
func unescape(value *strings.Builder, text string) string {
	if r, _, rest, err := strconv.UnquoteChar(text, 0); err == nil {
		value.WriteRune(r)
		return rest
	}
	value.WriteByte(text[1])
	return text[2:]
}

// stringValue returns the value of a string token.
func stringValue(text string, d *dialect.Dialect) string {
	if text[0] == '$' {
		quote := strings.IndexByte(text[1:], '$') + 2
		return text[quote : len(text)-quote]
	}
	prefix := 0
	for classes[text[prefix]] == classLetter {
		prefix++
	}
	style, _ := stringStyle(text[:prefix], d)
	return style.unquote(text[prefix:])
}

// describe shows a token in a message, on one short line.
func describe(text string) string {
	const longest = 40
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}
