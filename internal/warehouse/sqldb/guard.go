package sqldb

import (
	"errors"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// ErrNotQuery means that Query was given something other than one statement that reads.
var ErrNotQuery = errors.New("only a single SELECT can be run as a query")

var readingVerbs = []string{"select", "with", "show", "values", "from"}

// RequireQuery returns ErrNotQuery unless text is one statement that opens as a query does. It catches mistakes
// early; an engine that has read-only transactions has the last word.
func RequireQuery(d *dialect.Dialect, text string) error {
	tokens, err := parse.Tokens(text, d)
	for len(tokens) > 0 && tokens[len(tokens)-1].Text == ";" {
		tokens = tokens[:len(tokens)-1]
	}
	verb := slices.IndexFunc(tokens, func(t parse.Token) bool { return t.Text != "(" })
	// Where ->> is no operator, it pipes one statement into the next.
	chains := func(t parse.Token) bool {
		return t.Text == ";" || t.Text == "->" && strings.HasPrefix(text[t.End:], ">")
	}
	if err != nil || verb < 0 || !slices.Contains(readingVerbs, strings.ToLower(tokens[verb].Text)) || slices.ContainsFunc(tokens, chains) {
		return ErrNotQuery
	}
	return nil
}
