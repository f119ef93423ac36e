// Package narrow ties routes to a model's text: which mention of which input each watch narrows, and which of its
// columns are worth a checksum. A CTE that is used twice is one mention, which keeps what any of its watches needs.
package narrow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/route"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// Model is a bound model with its text.
type Model struct {
	SQL     string
	Dialect *dialect.Dialect
	Query   *rel.Query
	Used    *rel.Usage
	Text    *emit.Text
	// Name gives what a plan calls an input, by its id.
	Name func(id string) string
}

// Watches writes routes as the macro file takes them. Its error is a [*parse.Error].
func Watches(m Model, routes []*route.Watch) ([]emit.Watch, error) {
	var byHand []string
	for _, r := range routes {
		if id, _ := m.Text.Mention(r.Scan.Mention.Start, r.Scan.Mention.End); id == "" {
			byHand = append(byHand, m.written(r.Scan))
		}
	}
	scans := map[int][]*rel.Scan{}
	for _, scan := range m.Query.Scans {
		scans[scan.Mention.Start] = append(scans[scan.Mention.Start], scan)
	}

	watches := make([]emit.Watch, len(routes))
	names, taken := map[*route.Watch]string{}, map[string]int{}
	for i, r := range routes {
		w, at := &watches[i], r.Scan.Mention
		if id, read := m.Text.Mention(at.Start, at.End); id != "" {
			w.Input, w.Read = m.Name(id), read
		} else if w.Input, w.Read = m.written(r.Scan), m.Text.MentionByHand(at.Start, at.End, byHand); w.Read == 0 {
			return nil, &parse.Error{Offset: at.Start, Message: "the table's name cannot be told from the text around it; give it a ref() or a source()"}
		}
		if w.Read == 1 {
			w.Read = 0
		}
		if taken[w.Input]++; taken[w.Input] > 1 {
			w.Name = fmt.Sprintf("%s #%d", w.Input, taken[w.Input])
		}
		names[r] = cmp.Or(w.Name, w.Input)
		w.Key, w.Through, w.Equals, w.Clock = m.spell(r.Key), names[r.Through], m.spell(r.Equals), m.spell(r.Clock)
		w.Nulls = map[route.Nulls]emit.Nulls{route.MatchEachOther: emit.NullsMatch, route.MatchAnything: emit.NullsMatchAnything}[r.Nulls]
		m.describe(w, scans[at.Start], stored(r, routes))
	}
	return watches, nil
}

func (m Model) written(scan *rel.Scan) string { return m.SQL[scan.Mention.Start:scan.Mention.End] }

// stored lists the values that a watch's state keeps.
func stored(watch *route.Watch, all []*route.Watch) []*rel.Expr {
	values := slices.Concat(watch.Key, watch.Clock)
	for _, other := range all {
		if other.Through == watch {
			values = append(values, other.Equals...)
		}
	}
	return values
}

// plainName matches the keys that the macro file looks for among an input's columns by itself.
var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// describe says what the SQL reads of a mention, and what it takes for granted.
func (m Model) describe(w *emit.Watch, scans []*rel.Scan, stored []*rel.Expr) {
	w.Columns = []string{}
	add := func(c *rel.Column) {
		if !slices.Contains(w.Columns, c.Name) {
			w.Columns = append(w.Columns, c.Name)
		}
	}
	if slices.ContainsFunc(scans, func(scan *rel.Scan) bool { return m.Used.Columns.Has(scan.Rest) }) {
		w.Columns = append(w.Columns, emit.AllColumns)
	}
	for _, scan := range scans {
		for i, c := range scan.Columns {
			// Under a star, only a column that the catalog does not vouch for needs naming.
			if m.Used.Columns.Has(c) && (!slices.Contains(w.Columns, emit.AllColumns) || i >= len(scan.Table.Columns)) {
				add(c)
			}
		}
		if scan.Qualifier != "" {
			w.Alias = m.Dialect.Ident(scan.Qualifier)
		}
		for _, name := range scan.Lacks {
			if !slices.Contains(w.Lacks, name) {
				w.Lacks = append(w.Lacks, name)
			}
		}
		if scan.ByPosition {
			names := make([]string, len(scan.Table.Columns))
			for i, c := range scan.Table.Columns {
				names[i] = c.Name
			}
			w.Layout = emit.Layout(names)
		}
	}
	for _, value := range stored {
		if value.Kind != rel.Ref || !plainName.MatchString(m.Dialect.Ident(value.Column.Name)) {
			value.EachColumn(add)
		}
	}
	if slices.Equal(w.Columns, []string{emit.AllColumns}) {
		w.Columns = nil
	}
}

// spell writes values on one line each, without their comments.
func (m Model) spell(values []*rel.Expr) []string {
	var spelled []string
	for _, value := range values {
		sql := value.SQL(func(c *rel.Column) string { return m.Dialect.Ident(c.Name) })
		if value.Kind != rel.Ref {
			sql = oneLine(sql, m.Dialect)
			if plainName.MatchString(sql) {
				sql = "(" + sql + ")" // null and true are no columns
			}
		}
		spelled = append(spelled, sql)
	}
	return spelled
}

func oneLine(sql string, d *dialect.Dialect) string {
	tokens, err := parse.Tokens(sql, d)
	if err != nil {
		return sql
	}
	var line strings.Builder
	for i, token := range tokens {
		if i > 0 && tokens[i-1].End < token.Start && tokens[i-1].Text != "(" && token.Text != ")" {
			line.WriteByte(' ')
		}
		line.WriteString(token.Text)
	}
	return line.String()
}
