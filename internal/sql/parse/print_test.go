package parse

import (
	"fmt"
	"strings"
)

// form prints an s-expression, leaving out the empty parts.
func form(parts ...string) string { return "(" + words(parts...) + ")" }

func words(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " ")
}

// clause is a form that is left out when it has no parts.
func clause(head string, parts ...string) string {
	return when(words(parts...) != "", form(head, words(parts...)))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func each[T any](items []T, show func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = show(item)
	}
	return words(parts...)
}

func showIdent(id Ident) string {
	if id.Quoted {
		return "«" + id.Name + "»"
	}
	return id.Name
}

func showPath(path []Ident) string {
	parts := make([]string, len(path))
	for i, id := range path {
		parts[i] = showIdent(id)
	}
	return strings.Join(parts, ".")
}

// printer shows a tree. A clause that is only a span is shown as its text in braces.
type printer struct{ sql string }

func (p printer) span(s *Span) string {
	if s == nil {
		return ""
	}
	return "{" + p.sql[s.Start:s.End] + "}"
}

func (p printer) query(q *Query) string {
	with := each(q.With, func(c CTE) string {
		return form(showIdent(c.Name), clause("columns", each(c.Columns, showIdent)), p.query(c.Query))
	})
	return words(clause("with", when(q.Recursive, "recursive"), with), p.body(q.Body), p.order(q.OrderBy), p.span(q.Limit))
}

func (p printer) body(b Body) string {
	switch b := b.(type) {
	case *Query:
		return "[" + p.query(b) + "]"
	case *SetOp:
		kind := [...]string{"union", "intersect", "except"}[b.Kind]
		return form(kind, when(b.All, "all"), when(b.ByName, "by-name"), each(b.Branches, p.body))
	case *Values:
		return form("values", each(b.Rows, func(row []*Expr) string { return form(p.exprs(row)) }))
	case *Select:
		return form("select", when(b.Distinct, "distinct"), clause("on", p.exprs(b.DistinctOn)), p.span(b.Top),
			when(b.AsValue, "as-value"), each(b.Items, p.item), clause("from", each(b.From, p.source)),
			clause("where", p.expr(b.Where)), p.group(b.GroupBy), clause("having", p.expr(b.Having)),
			clause("qualify", p.expr(b.Qualify)), p.span(b.Sample), p.span(b.ConnectBy))
	}
	return fmt.Sprintf("%T", b)
}

func (p printer) item(item SelectItem) string {
	s := item.Star
	if s == nil {
		return p.expr(item.Expr) + when(item.Alias.Name != "", "→"+showIdent(item.Alias))
	}
	star := showPath(s.Qualifier) + when(s.Qualifier != nil, ".") + "*"
	modifiers := words(when(s.Pattern, "pattern"), p.expr(s.Expr), clause("exclude", each(s.Exclude, showIdent)),
		clause("replace", each(s.Replace, p.item)),
		clause("rename", each(s.Rename, func(r Rename) string { return r.From.Name + "→" + r.To.Name })))
	if modifiers == "" {
		return star
	}
	return form(star, modifiers)
}

func (p printer) group(g *GroupBy) string {
	if g == nil {
		return ""
	}
	return form("group", when(g.All, "all"), p.exprs(g.Keys), when(g.HasSets, form("sets", p.exprs(g.Subtotals))))
}

func (p printer) source(s Source) string {
	text := showPath(s.Table) + p.expr(s.Function) + clause("nested", each(s.Nested, p.source))
	if s.Query != nil {
		text += "[" + p.query(s.Query) + "]"
	}
	text += when(s.Alias.Name != "", "→"+showIdent(s.Alias))
	join := words([...]string{"", "inner", "left", "right", "full", "semi", "anti", "asof"}[s.Join],
		when(s.Natural, "natural"), when(s.Lateral, "lateral"), when(s.Outer, "outer"))
	rest := words(clause("columns", each(s.Columns, showIdent)), when(s.Ordinality, "ordinality"), p.span(s.TimeTravel),
		p.span(s.Sample), each(s.Reshapes, p.reshape), clause("on", p.expr(s.On)), clause("using", each(s.Using, showIdent)))
	if join+rest == "" {
		return text
	}
	return form(join, text, rest)
}

func (p printer) reshape(r Reshape) string {
	return form([...]string{"pivot", "unpivot", "match"}[r.Kind], p.exprs(r.Exprs),
		clause("adds", each(r.Columns, showIdent)), clause("extra", p.exprs(r.Extra)))
}

func (p printer) order(items []OrderItem) string {
	return clause("order", each(items, func(o OrderItem) string { return p.expr(o.Expr) + when(o.Desc, "↓") }))
}

func (p printer) exprs(list []*Expr) string { return each(list, p.expr) }

func (p printer) expr(e *Expr) string {
	if e == nil {
		return ""
	}
	args := p.exprs(e.Args)
	switch e.Kind {
	case Column:
		return showPath(e.Path)
	case Number:
		return e.Text
	case String:
		return "'" + e.Text + "'"
	case Keyword:
		return showPath(e.Path) + when(e.Path != nil, ".") + e.Op + clause("of", args)
	case Operator:
		return form(e.Op, when(e.Path != nil, "<"+each(e.Path, showIdent)+">"), args, e.Text)
	case Call:
		return e.Op + form(when(e.Path != nil, "<"+showPath(e.Path)+">"), when(e.Distinct, "distinct"), e.Text, args,
			when(e.IgnoreNulls, "ignore-nulls"), p.order(e.OrderBy), clause("filter", p.expr(e.Filter)), p.window(e.Over))
	case Cast:
		return form("cast", args, "<"+e.Text+">")
	case Case:
		return form("case", args)
	case Interval:
		return form("interval", args, e.Text)
	case Subquery:
		return form("subquery", e.Text, e.Op, args, p.query(e.Query))
	}
	return "?"
}

func (p printer) window(w *Window) string {
	if w == nil {
		return ""
	}
	var frame string
	if f := w.Frame; f != nil {
		frame = form("frame", when(f.Range, "range"), when(f.Groups, "groups"), p.bound(f.Start), p.bound(f.End),
			when(f.Excludes, "excludes"))
	}
	return form("over", clause("partition", p.exprs(w.PartitionBy)), p.order(w.OrderBy), frame)
}

func (p printer) bound(b Bound) string {
	return [...]string{"current", "before", "after"}[b.Kind] + when(b.Offset != nil, ":"+p.expr(b.Offset))
}
