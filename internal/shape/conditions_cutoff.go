package shape

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Anchor says what a cutoff is reckoned from.
type Anchor uint8

// The anchors.
const (
	// FromElsewhere is a constant, a variable, or something that is not understood.
	FromElsewhere Anchor = iota
	FromClock
	// FromInput is a query of the model's inputs, such as the oldest day that changed.
	FromInput
	// FromTarget is the newest value in the model's own table.
	FromTarget
)

// Cutoff is the value that a filter compares with.
type Cutoff struct {
	From Anchor
	// Column is the one that is read from the target.
	Column string
	// Back is the lookback in days. Vague is true when it is not known.
	Back  float64
	Vague bool
	// Guarded is true when something stands in for the NULL of an empty target.
	Guarded bool
	// Subquery is true when the warehouse must run a query to learn it.
	Subquery bool

	// align is the bucket that it is known to start, and atMost the coarsest that it might.
	align, atMost Unit
	// stepped is true when it was moved off a boundary, perhaps on purpose: the last day of the month before.
	stepped bool
	query   string
}

var unknownCutoff = Cutoff{Vague: true, atMost: Year}

// Fetched reports whether Jinja runs a query for it.
func (c Cutoff) Fetched() bool { return c.query != "" }

// lead is how many days before the other cutoff this one lies, where that can be told.
func (c Cutoff) lead(other Cutoff) (days float64, known bool) {
	return c.Back - other.Back, c.From == other.From && c.From != FromElsewhere && !c.Vague && !other.Vague && (c.From != FromInput || c.query == other.query)
}

// cutoff reads an expression that is the same for every row, or the select list of a query that yields one.
func (p place) cutoff(e *expr) Cutoff {
	if p.work++; p.work > maxSliceWork {
		return unknownCutoff
	}
	switch {
	case isMaxPartition(e):
		return p.newest(p.Partition)
	case e.kind == literalExpr:
		return p.lateCutoff(e.text)
	case e.kind == subqueryExpr && e.op == "":
		p.aside(p.subquery(e), below(p.path, -e.offset))
		c := p.cutoffIn(p.subquery(e), "", below(p.path, -e.offset))
		c.Subquery = true
		return c
	case e.kind == refExpr && hasOneRow(p.blk.from[e.source].rel):
		c := p.cutoffIn(p.blk.from[e.source].rel, e.name, below(p.path, e.source))
		c.Subquery = true
		return c
	case e.kind == aggregateExpr && (e.op == "max" || e.op == "min"):
		c := p.cutoff(e.args[0])
		c.Vague = c.Vague || e.op == "min" && c.From == FromTarget
		return c
	case e.kind == refExpr && p.isTarget(p.blk.from[e.source].rel):
		if _, direct := p.blk.from[e.source].rel.op.(*scan); !direct {
			return p.cutoffIn(p.blk.from[e.source].rel, e.name, below(p.path, e.source))
		}
		return p.newest(e.name)
	case e.kind == refExpr:
		s := p.own(e).first()
		return Cutoff{From: FromInput, align: s.unit, atMost: Year}
	case e.kind == scalarExpr && clockFunctions[e.op]:
		return Cutoff{From: FromClock, align: unitOf(e), atMost: unitOf(e)}
	case e.kind == scalarExpr:
		return p.computedCutoff(e)
	}
	return unknownCutoff
}

// newest is the maximum of one of the model's own columns.
func (p place) newest(column string) Cutoff {
	c := Cutoff{From: FromTarget, Column: column, align: Year}
	for _, s := range p.column(p.root, column, "").strands {
		c.align, c.atMost = min(c.align, s.unit), max(c.atMost, s.atMost)
	}
	if output, ok := p.root.lookup(column); !ok {
		c.align, c.atMost = Instant, Year
	} else if output.Class == dialect.Date {
		c.align, c.atMost = max(c.align, Day), max(c.atMost, Day)
	}
	return c
}

// cutoffIn reads a column of a relation, or its only one.
func (r *sliceReader) cutoffIn(rel *relation, name, path string) Cutoff {
	c, ok := rel.lookup(name)
	if name == "" {
		if ok = len(rel.columns) == 1; ok {
			c = rel.columns[0]
		}
	}
	switch op := rel.op.(type) {
	case *block:
		if ok && c.expr != nil {
			return place{r, op, path}.cutoff(c.expr)
		}
	case *barrier:
		return r.cutoffIn(op.inner, name, path)
	case *setOp:
		cutoffs := make([]Cutoff, len(op.branches))
		for i, branch := range op.branches {
			cutoffs[i] = r.cutoffIn(branch, name, below(path, i))
		}
		either := eitherOf(cutoffs)
		either.Vague = either.From != FromInput
		return either
	}
	return unknownCutoff
}

func eitherOf(cutoffs []Cutoff) Cutoff {
	either := Cutoff{Vague: true, Guarded: true, align: Year, atMost: Year}
	for _, c := range cutoffs {
		either.From, either.align, either.Subquery = max(either.From, c.From), min(either.align, c.align), either.Subquery || c.Subquery
	}
	return either
}

// lateCutoff reads a literal, which may stand for the result of a query that Jinja runs.
func (p place) lateCutoff(literal string) Cutoff {
	late, ok := p.Late(literal)
	switch {
	case ok && late.Clock:
		return Cutoff{From: FromClock, Vague: true, atMost: Year}
	case !ok || late.Query == "":
		return unknownCutoff
	}
	c := p.fetch(late.Query)
	c.Subquery, c.Guarded, c.query = false, c.Guarded || late.Guarded, late.Query
	if late.Altered {
		c.Vague, c.align, c.atMost = true, Instant, Year
	}
	return c
}

// fetch reads a query that Jinja runs. Its own filters are noted at the start of the model.
func (r *sliceReader) fetch(query string) Cutoff {
	m := r.model
	m.SQL = query
	rel, seen := r.fetched[query]
	if !seen {
		q := build(&m)
		if rel = q.root; !q.Understood {
			rel = &relation{}
		}
		r.fetched[query] = rel
	}
	inner := *r
	inner.model, inner.Slice = m, &Slice{Query: r.Query, reader: &inner}
	inner.Full, inner.classified, inner.junctions = "", nil, nil
	inner.aside(rel, "query")
	c := inner.cutoffIn(rel, "", "query")
	r.work = inner.work
	for _, f := range inner.Filters {
		if c.From == FromInput && f.Kind == Floor && f.Cutoff.From != FromElsewhere {
			r.record(&Filter{Kind: Floor, Strict: f.Strict, Cutoff: f.Cutoff, Alone: f.Alone, values: f.values})
		}
	}
	return c
}

// computedCutoff looks through a function of a cutoff.
func (p place) computedCutoff(e *expr) Cutoff {
	var moving []Cutoff
	var constants []*expr
	for _, arg := range e.args {
		if c := p.cutoff(arg); c.From != FromElsewhere {
			moving = append(moving, c)
		} else {
			constants = append(constants, arg)
		}
	}
	switch {
	case len(moving) == 0:
		return unknownCutoff
	case isCoalesce(e):
		moving[0].Guarded = true
		return moving[0]
	case len(moving) > 1 || e.op == "greatest" || e.op == "least" || e.op == "case":
		return eitherOf(moving)
	}
	c := moving[0]
	if direction, shifts := shiftDirections[e.op]; shifts {
		return p.shifted(c, direction, constants)
	}
	if e.op == "to_char" && len(constants) == 1 && strings.Contains(constants[0].text, "FF9") {
		return c // every digit, as text
	}
	step, ok := timeFunction(e, constants)
	if step.unit == Instant && unitOf(e) == Day {
		step.unit = Day
	}
	if c.align, c.atMost = max(c.align, step.unit), max(c.atMost, step.unit); step.unit == Week {
		c.align, c.atMost = Week, Week
	}
	if !ok && e.op != "cast" || step.shift > 0 {
		c.Vague, c.atMost = true, Year
	}
	return c
}

// shiftDirections gives 1 for the functions that take a length of time away, and -1 for those that add it.
var shiftDirections = map[string]float64{
	"-": 1, "date_sub": 1, "timestamp_sub": 1, "datetime_sub": 1,
	"+": -1, "dateadd": -1, "date_add": -1, "timestamp_add": -1, "timestampadd": -1, "datetime_add": -1,
}

func (p place) shifted(c Cutoff, direction float64, constants []*expr) Cutoff {
	length := duration{amount: 1, unit: Day, days: 1}
	for _, e := range constants {
		p.measure(e, &length)
	}
	days := direction * length.amount * length.days
	c.Back, c.Vague = c.Back+days, c.Vague || length.vague || len(constants) == 0
	kept := length.unit
	switch {
	case length.unread:
		c.align, c.atMost = Instant, Year
		return c
	case length.vague:
	case days == 0:
		return c
	case kept <= Day && math.Mod(days, 7) == 0:
		kept = Week
	case kept < Day && math.Mod(days, 1) == 0:
		kept = Day
	}
	keep := func(boundary Unit) Unit {
		if min(boundary, kept) == Week && boundary != kept {
			return Day
		}
		return min(boundary, kept)
	}
	c.stepped = c.stepped || keep(c.align) != c.align && math.Abs(days) <= 1
	if c.align = keep(c.align); !length.vague || c.atMost != Week {
		c.atMost = keep(c.atMost)
	}
	return c
}

// duration is a constant length of time: amount times a unit of so many days.
type duration struct {
	amount, days float64
	unit         Unit
	// vague is true when the amount is not known, and unread when the unit may not be either.
	vague, unread bool
}

func (p place) measure(e *expr, d *duration) {
	switch {
	case e.is("-") && len(e.args) == 1:
		d.amount = -d.amount
	case e.kind != literalExpr && !slices.Contains([]string{"interval", "*", "cast"}, e.op):
		d.vague, d.unread = true, d.unread || e.op != "+" && e.op != "-"
	}
	for _, arg := range e.args {
		p.measure(arg, d)
	}
	if e.op == "cast" {
		return
	}
	fields := strings.Fields(e.text)
	d.unread = d.unread || len(fields) > 2
	for _, field := range fields {
		unit, isUnit := ParseUnit(field)
		n, err := strconv.ParseFloat(field, 64)
		switch _, late := p.Late(field); {
		case late:
			d.vague = true
		case err == nil:
			d.amount *= n
		case !isUnit:
			d.unread = true
		case unit == Hour:
			perDay := map[byte]float64{'m': 24 * 60, 's': 24 * 60 * 60}[strings.ToLower(field)[0]]
			d.unit, d.days = Hour, 1/max(perDay, 24)
		default:
			d.unit, d.days = unit, float64(unit.Days())
		}
	}
}
