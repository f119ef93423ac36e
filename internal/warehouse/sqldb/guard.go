package sqldb

import (
	"errors"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// ErrNotQuery means that Query was given something other than one statement that reads.
var ErrNotQuery = errors.New("only a single SELECT can be run as a query")

var readingVerbs = []string{"select", "with", "show", "values", "from"}

// RequireQuery returns ErrNotQuery unless text is one statement that opens as a query does. It catches mistakes
// early; an engine that has read-only transactions has the last word.
func RequireQuery(d *dialect.Dialect, text string) error {
	code := strings.Trim(codeOf(d, text), "(; \t\r\n")
	verb := code[:len(code)-len(strings.TrimLeftFunc(code, isWordRune))]
	chained := strings.Contains(code, ";") || d == dialect.Snowflake && strings.Contains(code, "->>")
	if chained || !slices.Contains(readingVerbs, strings.ToLower(verb)) {
		return ErrNotQuery
	}
	return nil
}

// codeOf returns text with a space in place of each comment, string and quoted name.
func codeOf(d *dialect.Dialect, text string) string {
	var code strings.Builder
	for i := 0; i < len(text); {
		inWord := i > 0 && isWordRune(rune(text[i-1]))
		if n := opaqueLength(d, text[i:], inWord); n > 0 {
			code.WriteByte(' ')
			i += n
		} else {
			code.WriteByte(text[i])
			i++
		}
	}
	return code.String()
}

// opaqueLength is the length of the comment, string or quoted name that text starts with, or 0.
func opaqueLength(d *dialect.Dialect, text string, inWord bool) int {
	switch {
	case strings.HasPrefix(text, "--"), d == dialect.Snowflake && strings.HasPrefix(text, "//"):
		return through(text, 2, "\n", false)
	case strings.HasPrefix(text, "/*"):
		return through(text, 2, "*/", false)
	case text[0] == '\'':
		return through(text, 1, "'", d.EscapesWithBackslash)
	case text[0] == '"', text[0] == '`':
		return through(text, 1, text[:1], d.IdentQuote == "`")
	case inWord:
		return 0
	case strings.HasPrefix(text, "e'"), strings.HasPrefix(text, "E'"):
		return through(text, 2, "'", true)
	case text[0] == '$':
		rest := strings.TrimLeftFunc(text[1:], func(r rune) bool { return r != '$' && isWordRune(r) })
		if tag := len(text) - len(rest) + 1; strings.HasPrefix(rest, "$") {
			return through(text, tag, text[:tag], false)
		}
	}
	return 0
}

// through is the offset just past the first closer at or after start, or the end of text.
func through(text string, start int, closer string, backslash bool) int {
	for i := start; i < len(text); i++ {
		if backslash && text[i] == '\\' {
			i++
		} else if strings.HasPrefix(text[i:], closer) {
			return i + len(closer)
		}
	}
	return len(text)
}

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= 0x80
}
