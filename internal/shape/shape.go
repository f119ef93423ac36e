// Package shape works out what a model's SQL means: where each column comes from, what makes a row unique, and how a
// change in a source travels to the output.
//
// [Analyze] turns one model into a [Query]. Its [Table] is the compact summary that the model's children are analysed
// against, so each model is read once however many depend on it.
package shape

import (
	"errors"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// Model is a query to analyse.
type Model struct {
	Declared
	SQL string // compiled; empty when dbt did not compile it
	// Unreadable, if set, says why the model has no SQL to analyse.
	Unreadable string
	Dialect    *dialect.Dialect
	Inputs     []*Input
	// Findings are what the caller saw in the model's Jinja. They hold for every model downstream too.
	Findings []rules.Finding
	// Accumulates is true for an incremental model, whose rows stay however the clock moves.
	Accumulates bool
	// Ignore lists spans of SQL whose conditions are left out: the filter of a model that is already incremental.
	Ignore []parse.Span
	// FromClock, if set, recognises the string literals that Jinja made from the clock.
	FromClock func(literal string) bool
}

// Input is a node that a model reads directly.
type Input struct {
	Table *Table
	// Stored is false for a view or an ephemeral model, whose own inputs are scanned each time it is read.
	Stored bool
	// CTE is the name under which dbt inlines an ephemeral model.
	CTE string
}

// Query is an analysed model. It holds the whole syntax tree; keep only its Table once the model is planned.
type Query struct {
	Table *Table
	// Understood is false when any of the model's own SQL was not analysed.
	Understood bool
	// Recursive and Ordered say whether the outermost query has WITH RECURSIVE and ORDER BY.
	Recursive, Ordered bool
	// Inlined spans the queries of the ephemeral parents that dbt put before the model's own SQL.
	Inlined parse.Span

	root    *relation
	live    []*mark
	matched map[string][]string
	dialect *dialect.Dialect
}

// Analyze reads a model. SQL that cannot be read gives a Query that knows only the declared columns, and says why.
func Analyze(m Model) *Query {
	q := build(&m)
	q.Table = summarise(q, m)
	return q
}

func build(m *Model) *Query {
	b := &builder{model: m, dialect: m.Dialect}
	q := &Query{dialect: m.Dialect}
	if m.Unreadable != "" {
		b.note(rules.SQLNotUnderstood, -1, m.Unreadable)
		q.root = b.unread()
	} else if strings.TrimSpace(m.SQL) == "" {
		b.note(rules.NotCompiled, -1, m.Name+" is not compiled")
		q.root = b.unread()
	} else if tree, err := parse.Parse(m.SQL, m.Dialect); err != nil {
		syntax := &parse.Error{Message: err.Error()}
		errors.As(err, &syntax)
		b.note(rules.SQLNotUnderstood, syntax.Offset, syntax.Message)
		q.root = b.unread()
	} else {
		q.root = b.query(tree, nil)
		q.Recursive, q.Ordered = tree.Recursive, len(tree.OrderBy) > 0
		q.Inlined = inlinedSpan(tree)
	}
	q.Understood = len(b.gaps) == 0
	q.root = declare(q.root, &m.Declared, append(b.gaps, m.Findings...))
	if m.Accumulates {
		q.root.keepRows(m.Name)
	}
	q.live, q.matched = q.root.liveMarks(), b.matched
	return q
}

// InlinePrefix starts the name of the CTE that dbt makes of an ephemeral model.
const InlinePrefix = "__dbt__cte__"

// Inlined is [Query.Inlined] for SQL that has not been analysed.
func Inlined(sql string, d *dialect.Dialect) parse.Span {
	if strings.Contains(sql, InlinePrefix) {
		if tree, err := parse.Parse(sql, d); err == nil {
			return inlinedSpan(tree)
		}
	}
	return parse.Span{}
}

func inlinedSpan(tree *parse.Query) parse.Span {
	var span parse.Span
	for i, with := range tree.With {
		if !strings.HasPrefix(strings.ToLower(with.Name.Name), InlinePrefix) {
			break
		}
		if i == 0 {
			span.Start = with.Query.Start
		}
		span.End = with.Query.End
	}
	return span
}

// Combines reports whether any of the output depends on an aggregate or a window, here or upstream, or has
// several rows for one of a source's.
func (q *Query) Combines() bool {
	return q.root.unnested || slices.ContainsFunc(q.live, func(m *mark) bool { return m.kind == aggregateMark || m.kind == windowMark })
}

// builder turns one model's syntax tree into relations.
type builder struct {
	model   *Model
	dialect *dialect.Dialect
	gaps    []rules.Finding
	matched map[string][]string
}

func (b *builder) at(offset int) rules.Place { return rules.Place{Node: b.model.ID, Offset: offset} }

func (b *builder) note(code rules.Code, offset int, detail string) {
	b.gaps = append(b.gaps, rules.Finding{Code: code, At: b.at(offset), Detail: detail})
}

// unread stands in for a model whose SQL is unknown: a source of its own, which no filter is known to prune.
func (b *builder) unread() *relation {
	rel := scanOf(&Input{Table: Base(b.model.Declared, Unread)})
	return &relation{facts: rel.facts, op: &barrier{inner: rel}}
}

func (b *builder) stored(name parse.Ident) string { return b.dialect.Stored(name.Name, name.Quoted) }
