package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// facts is what is known of any relation, whichever operator produced it.
type facts struct {
	columns []Column
	// excluded lists the names that the wildcard does not stand for.
	excluded []string
	keys     []Key
	// unnested is true when rows were multiplied by the elements of an array, and not combined again.
	unnested bool
	// filtered is true when a condition may have dropped some of the sources' rows.
	filtered bool
	sources  []*Source
	// rowMarks are the marks that decide which rows exist, as opposed to what they hold.
	rowMarks []*mark
	// gaps hold whichever column is followed: SQL that was not understood, here or upstream.
	gaps []rules.Finding
}

// relation is a node of a model's operator tree.
type relation struct {
	facts
	op   operator // nil for rows made from constants
	uses int      // how often a CTE is read; a filter cannot be put inside one that is read twice
}

// operator passes a trace of some of its output columns down to its inputs.
type operator interface {
	follow(t *tracer, rel *relation, columns []string, ax axis) placement
}

// scan reads one of the model's inputs.
type scan struct{ input *Input }

func scanOf(input *Input) *relation { return &relation{facts: input.Table.facts, op: &scan{input}} }

// barrier is an operator that no filter may pass. Its finding is empty where the reason is reported elsewhere.
type barrier struct {
	inner   *relation
	finding rules.Finding
}

func (f *facts) index(key string) int {
	for i := range f.columns {
		if f.columns[i].key == key {
			return i
		}
	}
	return -1
}

// find returns a column that is known to exist.
func (f *facts) find(name string) (Column, bool) {
	if i := f.index(strings.ToLower(name)); i >= 0 {
		return f.columns[i], true
	}
	return Column{}, false
}

func (f *facts) open() bool { return f.index(wildcard) >= 0 }

// lookup is find, but lets the wildcard answer for any name.
func (f *facts) lookup(name string) (Column, bool) {
	if c, ok := f.find(name); ok {
		return c, true
	}
	rest, ok := f.find(wildcard)
	if !ok || hasName(f.excluded, name) {
		return Column{}, false
	}
	c := newColumn(name, rest.named(name))
	if rest.expr != nil {
		named := *rest.expr
		named.name, named.lineage = name, c.Lineage
		c.expr = &named
	}
	return c, true
}

// inherit takes on what an input contributes whichever of its columns are used.
func (f *facts) inherit(input *facts) {
	f.filtered = f.filtered || input.filtered
	f.sources = union(f.sources, input.sources)
	f.rowMarks = union(f.rowMarks, input.rowMarks)
	f.gaps = union(f.gaps, input.gaps)
}

// compareRows notes that every column now helps to decide which rows exist, as under DISTINCT.
func (f *facts) compareRows() {
	for _, c := range f.columns {
		if !c.StampsBuild() {
			f.rowMarks = union(f.rowMarks, c.marks)
		}
	}
}

// keepRows softens the clock filters of a table that is only ever added to: its rows do not age out, but when they
// arrive and change is up to its own incremental logic.
func (f *facts) keepRows(name string) {
	byClock := func(m *mark) bool { return m.kind == clockMark || m.kind == ceilingMark }
	if i := slices.IndexFunc(f.rowMarks, byClock); i >= 0 {
		finding := rules.Finding{Code: rules.IncrementalParent, At: f.rowMarks[i].at, Detail: name + " loads rows by " + f.rowMarks[i].name}
		f.gaps, f.rowMarks = union(f.gaps, []rules.Finding{finding}), slices.DeleteFunc(slices.Clone(f.rowMarks), byClock)
	}
}

func (f *facts) liveMarks() []*mark {
	live := f.rowMarks
	for _, c := range f.columns {
		live = union(live, c.marks)
	}
	return live
}

// maxKeys bounds the keys kept for a relation, since joins multiply them.
const maxKeys = 6

// addKeys keeps the keys that say something new, smallest first, spelled as the columns are.
func (f *facts) addKeys(keys []Key) {
	for _, key := range keys {
		names := make([]string, 0, len(key.Columns))
		for _, name := range key.Columns {
			if c, ok := f.lookup(name); ok {
				names = append(names, c.Name)
			}
		}
		implied := slices.ContainsFunc(f.keys, func(known Key) bool { return subset(known.Columns, names) })
		if len(names) == len(key.Columns) && !implied {
			f.keys = append(f.keys, Key{Columns: names, Proof: key.Proof})
		}
	}
	slices.SortStableFunc(f.keys, func(a, b Key) int { return len(a.Columns) - len(b.Columns) })
	f.keys = f.keys[:min(len(f.keys), maxKeys)]
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func subset(small, large []string) bool {
	return all(small, func(name string) bool { return hasName(large, name) })
}

func all[T any](items []T, holds func(T) bool) bool {
	for _, item := range items {
		if !holds(item) {
			return false
		}
	}
	return true
}
