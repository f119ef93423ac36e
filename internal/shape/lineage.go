package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// wildcard names the pseudo-column that stands for all the unknown columns of a select * with no catalog.
const wildcard = "*"

// Column is one output column.
type Column struct {
	Name string // as the warehouse stores it
	*Lineage

	key  string   // Name in lower case
	expr *expr    // what computes it, in a block
	rank *ranking // set when it numbers the rows of a partition
}

func newColumn(name string, lineage *Lineage) Column {
	return Column{Name: name, key: strings.ToLower(name), Lineage: lineage}
}

// IsTime reports whether the column holds a time, going by names where no type is known.
func (c Column) IsTime() bool {
	if c.Class == dialect.Unknown && c.Copied && len(c.Origins) > 0 && isTime(c.Class, c.Origins[0].Column) {
		return true
	}
	return isTime(c.Class, c.Name)
}

// Origin is a column of a source.
type Origin struct {
	Source *Source
	Column string
}

func (o Origin) String() string {
	if o.Column == strings.ToUpper(o.Column) {
		return o.Source.Name + "." + strings.ToLower(o.Column)
	}
	return o.Source.Name + "." + o.Column
}

// InKey reports whether the column is part of one of its source's keys.
func (o Origin) InKey() bool {
	return slices.ContainsFunc(o.Source.Keys, func(k Key) bool { return hasName(k.Columns, o.Column) })
}

func (o Origin) is(other Origin) bool {
	return o.Source == other.Source && strings.EqualFold(o.Column, other.Column)
}

// Lineage says where a value comes from. It is shared between columns, and never changed once built.
type Lineage struct {
	Origins []Origin
	Class   dialect.Class
	NotNull bool
	// Copied is true when the value is an origin's own, with nothing computed on the way.
	Copied bool
	// Revised is true when other rows arriving can change the value: an aggregate, a window or a group's winner.
	Revised bool
	// Optional is true when the value comes from the side of an outer join that may have no match yet.
	Optional bool
	// Advanced is true when an interval was added on the way, which may take a time past the clock.
	Advanced bool

	grows bool // a revised value that new rows can only raise
	fills bool // a revised value that new rows cannot make NULL
	ranks bool // a position within a partition
	marks []*mark
}

// Stable reports whether the value is fixed by its own source row, so that it can identify an output row.
func (l *Lineage) Stable() bool {
	return !l.Revised && !l.Optional && !l.has(clockMark) && !l.has(randomMark)
}

// StampsBuild reports whether the value is the time of the build and nothing else.
func (l *Lineage) StampsBuild() bool { return len(l.Origins) == 0 && !l.Revised && l.has(clockMark) }

func (l *Lineage) has(kind markKind) bool {
	return slices.ContainsFunc(l.marks, func(m *mark) bool { return m.kind == kind })
}

// absorb adds what another operand contributes.
func (l *Lineage) absorb(other *Lineage) {
	l.Origins = union(l.Origins, other.Origins)
	l.marks = union(l.marks, other.marks)
	l.Revised = l.Revised || other.Revised
	l.Optional = l.Optional || other.Optional
	l.Advanced = l.Advanced || other.Advanced
}

func (l *Lineage) revised() *Lineage {
	if l.Revised || len(l.Origins) == 0 {
		return l
	}
	out := *l
	out.Revised = true
	return &out
}

func (l *Lineage) optional() *Lineage {
	out := *l
	out.Optional, out.NotNull = true, false
	return &out
}

// named gives the wildcard's lineage to one of the columns that it stands for.
func (l *Lineage) named(name string) *Lineage {
	out := *l
	out.Origins = slices.Clone(l.Origins)
	for i := range out.Origins {
		if out.Origins[i].Column == wildcard {
			out.Origins[i].Column = name
		}
	}
	return &out
}

type markKind uint8

const (
	clockMark markKind = iota
	// ceilingMark is a clock that only holds rows back until their time has come: event_date < current_date.
	ceilingMark
	randomMark
	functionMark
	aggregateMark
	totalMark
	windowMark
	limitMark
	subqueryMark
)

// mark is a construct that matters only if the output depends on it. Marks flow with values, so a window or a clock in
// a column that nobody selects is never held against a model.
type mark struct {
	kind    markKind
	at      rules.Place
	name    string
	sources []*Source // what it ranges over
	origins []Origin  // what a ceiling is compared with
	limit   *expr     // where a ceiling lies
	ties    *Tie
	// deduplicates is true for a ranking that only picks each partition's first row.
	deduplicates bool
}

// same compares by position, because a model that is analysed again gets new marks.
func (m *mark) same(other *mark) bool { return m.kind == other.kind && m.at == other.at }

// Tie is a ranking whose order is not known to be total.
type Tie struct {
	At   rules.Place
	Name string
	// Source is where a probe can look for ties in Partition and Order, if anywhere. Partial is true when those leave
	// out some of the ranking's keys, so that a tie found there may be none.
	Source           *Source
	Partition, Order []string
	Partial          bool
}

// union adds the elements of b that a lacks. It never writes to either, so slices can be shared freely.
func union[T comparable](a, b []T) []T {
	if len(a) == 0 {
		return b
	}
	a = slices.Clip(a)
	for _, item := range b {
		if !slices.Contains(a, item) {
			a = append(a, item)
		}
	}
	return a
}
