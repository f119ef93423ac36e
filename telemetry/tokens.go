package telemetry

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// anyWarehouse reads the comments of them all, for an export whose origin is not yet known.
var anyWarehouse = &dialect.Dialect{Syntax: dialect.Syntax{HashComments: true, HashNames: true, SlashComments: true, DollarStrings: true}}

// cursor stands at one token of a statement, which may be cut short.
type cursor struct {
	scanner parse.Scanner
	scanned parse.Token
	token   token
}

// newCursor stands at the first token.
func newCursor(text string, d *dialect.Dialect) cursor {
	c := cursor{scanner: parse.NewScanner(text, d)}
	c.next()
	return c
}

func (c *cursor) next() {
	c.scanned = c.scanner.Next()
	c.token = token(c.scanned.Text)
}

// accept consumes the current token if it is one of the keywords.
func (c *cursor) accept(keywords ...string) bool {
	found := slices.ContainsFunc(keywords, c.token.is)
	if found {
		c.next()
	}
	return found
}

// atName is also true at a number, which may be the start of one.
func (c *cursor) atName() bool {
	return c.token.quoted() || c.scanned.Kind == parse.TokenWord || c.scanned.Kind == parse.TokenNumber
}

// token is a token's text, with its quotes. It is empty at the end.
type token string

func (t token) is(keyword string) bool {
	return len(t) == len(keyword) && t[0]|0x20 == keyword[0]|0x20 && strings.EqualFold(string(t), keyword)
}

func (t token) quoted() bool {
	return len(t) > 2 && (t[0] == '"' || t[0] == '`') && t[len(t)-1] == t[0]
}

// name returns the token without its quotes.
func (t token) name() string {
	if !t.quoted() {
		return string(t)
	}
	if t[0] == '`' {
		return strings.ReplaceAll(string(t[1:len(t)-1]), "``", "`")
	}
	return strings.ReplaceAll(string(t[1:len(t)-1]), `""`, `"`)
}
