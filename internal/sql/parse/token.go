package parse

import (
	"fmt"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Error is text that could not be read as SQL.
type Error struct {
	Offset  int // in bytes, from the start of the text
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s at byte %d", e.Message, e.Offset) }

// TokenKind is a token's lexical class.
type TokenKind uint8

// The token kinds.
const (
	tokenEnd    TokenKind = iota
	TokenWord             // a keyword or an unquoted name
	TokenQuoted           // a quoted name
	TokenNumber
	TokenString
	TokenSymbol  // an operator or punctuation
	TokenComment // only a [Scanner] gives these
)

// Token is one token of SQL. Text is exactly as written, quotes included.
type Token struct {
	Span
	Kind TokenKind
	Text string
}

// Tokens splits SQL, or any fragment of it, into tokens, leaving out space and comments. Its error is an *Error.
func Tokens(sql string, d *dialect.Dialect) ([]Token, error) {
	scanned, err := lex(sql, d, nil)
	if err != nil {
		return nil, err
	}
	tokens := make([]Token, len(scanned)-1)
	for i, t := range scanned[:len(tokens)] {
		tokens[i] = Token{Span: t.span(), Kind: t.kind, Text: sql[t.start:t.end]}
	}
	return tokens, nil
}

// token is the parser's form of a Token: small, and free of pointers.
type token struct {
	start, end int32
	closer     int32 // for "(", the index of its ")", or of the end token when it has none
	kind       TokenKind
}

func (t token) span() Span { return Span{int(t.start), int(t.end)} }

func (t token) isName() bool { return t.kind == TokenWord || t.kind == TokenQuoted }
