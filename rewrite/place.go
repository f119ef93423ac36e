package rewrite

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// place returns the edits that filter a site while the variable named guard is set. It prefers the WHERE clause, and
// falls back on wrapping the FROM item, which is right whatever Jinja makes of the clauses around it.
func (e *Editor) place(site Site, predicate func(qualifier string) string, guard string) ([]Edit, bool) {
	if site.InWhere {
		if edits, ok := e.placeInWhere(site, predicate, guard); ok {
			return edits, true
		}
	}
	table, ok := e.aligned().Source(jinja.Span(site.Table))
	if !ok || !site.InTable {
		return nil, false
	}
	opening, closing := "(select * from ", " where "+predicate("")+")"
	if strings.HasPrefix(e.model.Compiled[site.Table.Start:], "(") {
		closing = " as unfiltered" + closing
	}
	if !site.HasAlias && site.Alias != "" {
		closing += " as " + jinja.Escape(site.Alias)
	}
	return []Edit{{table.Start, table.Start, when(guard, opening)}, {table.End, table.End, when(guard, closing)}}, true
}

func when(guard, text string) string { return "{% if " + guard + " %}" + text + "{% endif %}" }

func (e *Editor) placeInWhere(site Site, predicate func(qualifier string) string, guard string) ([]Edit, bool) {
	source := e.model.Source
	clauses, ok := e.aligned().Source(jinja.Span{Start: site.From.Start, End: max(site.From.End, site.Where.End)})
	if !ok || e.hasStatement(clauses) || !e.endsClause(clauses.End) {
		return nil, false
	}
	var edits []Edit
	keyword, qualifier := "where", ""
	if site.Where.End > 0 {
		keyword = "and"
	}
	if site.WhereHasOr {
		condition, ok := e.aligned().Source(jinja.Span(site.Where))
		if !ok {
			return nil, false
		}
		edits = append(edits, Edit{condition.Start, condition.Start, "("}, Edit{condition.End, condition.End, ")"})
	}
	if site.Qualify && site.Alias != "" {
		qualifier = jinja.Escape(site.Alias) + "."
	}
	if strings.HasPrefix(source[clauses.Start:], "FROM") {
		keyword = strings.ToUpper(keyword)
	}
	filter := keyword + " " + predicate(qualifier)

	rest, _, _ := strings.Cut(source[clauses.End:], "\n")
	rest = strings.TrimSuffix(rest, "\r")
	if trailing := strings.TrimSpace(rest); trailing != "" && (!strings.HasPrefix(trailing, "--") || strings.Contains(trailing, "{")) {
		return append(edits, Edit{clauses.End, clauses.End, when(guard, " "+filter)}), true
	}
	// A comment at the end of the line stays with the SQL that it describes.
	end, indent := clauses.End+len(rest), "\n"+indentAt(source, clauses.Start)
	return append(edits, Edit{end, end, indent + when(guard, indent+filter+indent)}), true
}

func indentAt(source string, offset int) string {
	line := source[strings.LastIndexByte(source[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (e *Editor) hasStatement(span jinja.Span) bool {
	return slices.ContainsFunc(e.tokens, func(t jinja.Token) bool {
		return t.Kind == jinja.Statement && t.Start < span.End && span.Start < t.End
	})
}

// laterClauses may follow a WHERE clause.
var laterClauses = []string{"group", "having", "qualify", "window", "order", "limit", "union"}

// endsClause reports whether the FROM or WHERE clause ends at offset in every rendering, not only in the one compiled:
// a conditional `where` or `and` after it would collide with ours on another target.
func (e *Editor) endsClause(offset int) bool {
	source := e.model.Source
	for i := 0; i < len(e.tokens); i++ {
		token := e.tokens[i]
		switch {
		case token.End <= offset || token.Kind == jinja.Comment:
		case token.Kind == jinja.Text:
			if _, found := e.firstWord(source[max(offset, token.Start):token.End]); found {
				return true
			}
		default:
			starts, ok := jinja.BranchStarts(source, e.tokens, i)
			if !ok || slices.ContainsFunc(starts, func(text string) bool {
				word, _ := e.firstWord(text)
				return !slices.Contains(laterClauses, word)
			}) {
				return false
			}
			i = token.Closer
		}
	}
	return true
}

// firstWord returns the first SQL token of a piece of text, in lower case. Text that cannot be read alone, such as half
// a string, has some token too.
func (e *Editor) firstWord(text string) (word string, found bool) {
	if trimmed := strings.TrimSpace(text); trimmed != "" && !strings.ContainsAny(trimmed[:1], "-/#") {
		return strings.ToLower(strings.Fields(trimmed[:min(len(trimmed), 16)])[0]), true
	}
	tokens, err := parse.Tokens(text, e.dialect)
	if err != nil || len(tokens) == 0 {
		return "", err != nil
	}
	return strings.ToLower(text[tokens[0].Start:tokens[0].End]), true
}
