package shape

import (
	"slices"
	"strings"
	"sync"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Declared is what dbt and the warehouse's catalog say of a node, apart from its SQL.
type Declared struct {
	ID, Name string
	Relation []string // stored name parts; empty for an ephemeral model
	Columns  []DeclaredColumn
	// Complete is true when Columns comes from a catalog, and so lists them all, in order.
	Complete bool
	Keys     []Key
	// LoadedAt is a source's loaded_at_field.
	LoadedAt string
}

// DeclaredColumn is a column's stored name, with its type and a not_null test where known.
type DeclaredColumn struct {
	Name    string
	Class   dialect.Class
	NotNull bool
}

// Key is a set of columns that no two rows share. No columns means that there is only one row.
type Key struct {
	Columns []string
	Proof   Proof
}

// Proof says how a key is known, strongest first.
type Proof uint8

// The proofs of a key.
const (
	ByGrouping Proof = iota
	ByDeduplication
	ByDistinct
	ByTest
	// ByConstraint is a declaration that the warehouse does not enforce.
	ByConstraint
)

func (p Proof) String() string {
	return [...]string{"the GROUP BY", "the deduplication", "the DISTINCT", "a dbt test", "a constraint"}[p]
}

// SourceKind says what stands at the bottom of a lineage.
type SourceKind uint8

// The kinds of source.
const (
	Raw SourceKind = iota
	Seed
	Snapshot
	// Unread is a model whose SQL is unknown.
	Unread
)

// Source is a table whose contents no analysed SQL explains.
type Source struct {
	Declared
	Kind  SourceKind
	table *Table
}

// Table is the source as an input.
func (s *Source) Table() *Table { return s.table }

// Role says what one of the source's time columns records.
func (s *Source) Role(column string) naming.Role {
	role := naming.RoleOf(column)
	if role != naming.OtherTime || !strings.EqualFold(column, s.LoadedAt) {
		return role
	}
	// Freshness checks are often pointed at an event time, for want of anything better. One that was chosen over a
	// creation time, or that is named like a loader's column, is taken at its word.
	overCreation := slices.ContainsFunc(s.Times(), func(name string) bool { return naming.RoleOf(name) == naming.CreationTime })
	if overCreation || naming.LooksTechnical(column) {
		return naming.ArrivalTime
	}
	return role
}

// Times lists the source's time columns.
func (s *Source) Times() []string {
	var times []string
	for _, c := range s.Columns {
		if isTime(c.Class, c.Name) {
			times = append(times, c.Name)
		}
	}
	return times
}

// TimeWithRole returns the source's first time column of that role, or "".
func (s *Source) TimeWithRole(role naming.Role) string {
	for _, name := range s.Times() {
		if s.Role(name) == role {
			return name
		}
	}
	return ""
}

// mayGrow is false only for a source that shows no sign of being loaded over time.
func (s *Source) mayGrow() bool {
	return s.Kind != Seed && (!s.Complete || len(s.Times()) > 0 || strings.Contains(strings.ToLower(s.Name), "delet"))
}

func isTime(class dialect.Class, name string) bool {
	return class.IsTime() || class == dialect.Unknown && naming.LooksLikeTime(name)
}

// Table is everything that a model's children need to know about it. It is safe for concurrent use.
type Table struct {
	ID, Name string
	Relation []string
	facts

	mu     sync.Mutex
	traces map[string]*Trace
	// retrace follows a column that was not traced in advance.
	retrace func(column string) *Trace
}

// Base returns the table of a source, a seed or a snapshot.
func Base(d Declared, kind SourceKind) *Table {
	source := &Source{Declared: d, Kind: kind}
	t := &Table{ID: d.ID, Name: d.Name, Relation: d.Relation}
	t.sources, source.table = []*Source{source}, t
	add := func(c DeclaredColumn) {
		t.columns = append(t.columns, newColumn(c.Name, &Lineage{
			Origins: []Origin{{source, c.Name}}, Copied: true, Class: c.Class, NotNull: c.NotNull,
		}))
	}
	for _, c := range d.Columns {
		add(c)
	}
	if !d.Complete {
		add(DeclaredColumn{Name: wildcard})
	}
	t.addKeys(d.Keys)
	t.retrace = func(column string) *Trace {
		if c, ok := t.find(column); ok {
			column = c.Name
		}
		return &Trace{Feeds: []Feed{{Origin: Origin{source, column}}}, pushes: true}
	}
	return t
}

// summarise keeps a model's facts and the traces of its time columns, and lets go of its tree.
func summarise(q *Query, m Model) *Table {
	t := &Table{ID: m.ID, Name: m.Name, Relation: m.Relation, facts: q.root.facts, traces: map[string]*Trace{}}
	t.columns = slices.Clone(t.columns)
	for i, c := range t.columns {
		t.columns[i].expr, t.columns[i].rank = nil, nil
		if c.IsTime() || c.key == wildcard {
			t.traces[c.key] = q.trace(Request{Columns: []string{c.Name}})
		}
	}
	t.bound()
	t.retrace = func(column string) *Trace { return build(&m).trace(Request{Columns: []string{column}}) }
	return t
}

// Matched lists, by input id, the columns that the model groups or joins that input by. They hint at its key.
func (q *Query) Matched() map[string][]string { return q.matched }

// trace says how changes in the sources show in one of the table's columns.
func (t *Table) trace(column string) *Trace {
	key := strings.ToLower(column)
	t.mu.Lock()
	defer t.mu.Unlock()
	if trace, ok := t.traces[key]; ok {
		return trace
	}
	var trace *Trace
	if _, known := t.find(key); !known && t.traces[wildcard] != nil {
		trace = t.traces[wildcard].named(column)
	} else {
		trace = t.retrace(column)
	}
	if t.traces == nil {
		t.traces = map[string]*Trace{}
	}
	t.traces[key] = trace
	return trace
}

// Columns lists the columns whose names are known.
func (t *Table) Columns() []Column {
	if i := slices.IndexFunc(t.columns, func(c Column) bool { return c.key == wildcard }); i >= 0 {
		return slices.Delete(slices.Clone(t.columns), i, i+1)
	}
	return t.columns
}

// Column finds a column by name, whatever its case. A table that is not Complete may have any column.
func (t *Table) Column(name string) (Column, bool) { return t.lookup(name) }

// Complete reports whether Columns lists them all.
func (t *Table) Complete() bool { return !t.open() }

// Unnested reports whether a source's row can appear once for each element of an array.
func (t *Table) Unnested() bool { return t.unnested }

// Keys lists the table's known keys, smallest first.
func (t *Table) Keys() []Key { return t.keys }

// Sources lists the sources that the table is computed from.
func (t *Table) Sources() []*Source { return t.sources }

// declare lays what dbt knows of a model over what its SQL shows.
func declare(rel *relation, d *Declared, findings []rules.Finding) *relation {
	out := *rel
	out.columns = slices.Clone(rel.columns)
	out.gaps = union(rel.gaps, findings)
	for _, declared := range d.Columns {
		c, ok := out.lookup(declared.Name)
		if !ok {
			continue
		}
		lineage := *c.Lineage
		lineage.NotNull = lineage.NotNull || declared.NotNull
		if declared.Class != dialect.Unknown {
			lineage.Class = declared.Class
		}
		c.Lineage = &lineage
		if i := out.index(c.key); i >= 0 {
			out.columns[i] = c
		} else {
			out.columns = append(out.columns, c)
		}
	}
	if d.Complete {
		out.columns = slices.DeleteFunc(out.columns, func(c Column) bool { return c.key == wildcard })
	}
	out.keys = slices.Clone(out.keys)
	out.addKeys(d.Keys)
	return &out
}
