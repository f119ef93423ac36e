package rewrite

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// findHeaderEnd returns the start of the line after the last config call that precedes all SQL, or the start of the SQL
// when the two share a line. With no such call it returns the top of the file.
func findHeaderEnd(source string, tokens []jinja.Token, calls []ConfigCall) int {
	header := headerReader{source: source, calls: calls}
	sqlStart := header.read(tokens)
	for _, call := range slices.Backward(calls) {
		if call.End > sqlStart {
			continue
		}
		if next, _ := slices.BinarySearch(header.lineStarts, call.End); next < len(header.lineStarts) {
			return header.lineStarts[next]
		}
		return sqlStart
	}
	return contentStart(source)
}

// headerReader walks what comes before a model's SQL: white space, comments of both languages and tags that print nothing.
type headerReader struct {
	source string
	calls  []ConfigCall
	// commentEnd is what will close the current SQL comment, and is empty outside one.
	commentEnd string
	// lineStarts are those outside every Jinja block and SQL comment.
	lineStarts []int
}

// read returns where the SQL starts, or the outermost block that holds its start.
func (h *headerReader) read(tokens []jinja.Token) int {
	outermost := 0
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if token.Depth == 0 && token.Closer > 0 {
			outermost = token.Start
		}
		sqlStart := -1
		switch {
		case token.Kind == jinja.Text:
			sqlStart = h.readText(token)
		case h.capturesBody(token):
			i = token.Closer
		case h.commentEnd == "" && h.prints(token):
			sqlStart = token.Start
		}
		if sqlStart >= 0 && token.Depth > 0 {
			return outermost
		}
		if sqlStart >= 0 {
			return sqlStart
		}
	}
	return len(h.source)
}

// capturesBody reports whether the token opens a block whose body is not part of the model's query.
func (h *headerReader) capturesBody(token jinja.Token) bool {
	if token.Keyword == "call" {
		return slices.ContainsFunc(jinja.Calls(h.source, token), func(call jinja.Call) bool {
			return call.Name == "set_sql_header" || call.Name == "statement"
		})
	}
	return token.Closer > 0 && (token.Keyword == "set" || token.Keyword == "macro")
}

func (h *headerReader) prints(token jinja.Token) bool {
	if token.Kind != jinja.Expression {
		return token.Keyword == "call"
	}
	return !slices.ContainsFunc(h.calls, func(call ConfigCall) bool { return call.Span == token.Inner })
}

// readText returns the offset of the token's first byte of SQL, or -1.
func (h *headerReader) readText(token jinja.Token) int {
	for i := max(token.Start, contentStart(h.source)); i < token.End; i++ {
		rest := h.source[i:token.End]
		switch {
		case h.commentEnd != "":
			if strings.HasPrefix(rest, h.commentEnd) {
				i += len(h.commentEnd) - 1
				h.commentEnd = ""
			}
		case strings.HasPrefix(rest, "--"):
			h.commentEnd = "\n"
		case strings.HasPrefix(rest, "/*"):
			h.commentEnd = "*/"
			i++
		case strings.IndexByte(" \t\r\n", rest[0]) < 0:
			return i
		}
		if rest[0] == '\n' && h.commentEnd == "" && token.Depth == 0 {
			h.lineStarts = append(h.lineStarts, i+1)
		}
	}
	return -1
}
