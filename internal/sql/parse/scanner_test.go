package parse_test

import (
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

func TestAScannerTakesAnyText(t *testing.T) {
	for sql, want := range map[string]string{
		"/* a /* b */ c */ insert -- d\n into": "/* a /* b */ c */|insert|-- d|into",
		"select 'cut sho":                      "select|'cut sho",
		"select 1 /* cut":                      "select|1|/* cut",
		"a \\ \x00 `b c`;":                     "a|\\|\x00|`b c`|;",
		"$x$ ; $x$ ;":                          "$x$ ; $x$|;",
		" \u00a0 ":                             "",
	} {
		var got []string
		scanner := parse.NewScanner(sql, dialect.Postgres)
		for token := scanner.NextOrComment(); token.Text != ""; token = scanner.NextOrComment() {
			got = append(got, token.Text)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

func TestAScannerJoinsTheParts(t *testing.T) {
	scanner := parse.NewScanner("my-project-1.2024_events -1", dialect.BigQuery)
	project, dot := scanner.Name(scanner.Next()), scanner.Next()
	if table := scanner.Name(scanner.Next()); project != "my-project-1" || dot.Text != "." || table != "2024_events" || scanner.Rest() != " -1" {
		t.Errorf("got %q, %q, %q and then %q", project, dot.Text, table, scanner.Rest())
	}
}
