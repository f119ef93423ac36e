package shape

import (
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// lead is one source that the followed columns come from, or are equal to.
type lead struct {
	source  int
	columns []string
	ax      axis
	// inferred is true when a join's equality leads here, not the select list.
	inferred bool
}

// sources passes FROM: it follows the sources that carry the columns, and notes the rest as side inputs.
func (p *passage) sources() placement {
	leads := p.leads()
	if leads == nil {
		return placement{}
	}
	if len(p.blk.from) > 1 && p.Mode != Rows {
		leads = p.inferLeads(leads)
	}
	if p.Mode == Groups && len(p.blk.expanded) > 0 {
		p.combine()
	}
	carried := func(source int) bool {
		return slices.ContainsFunc(leads, func(l lead) bool { return l.source == source })
	}
	p.noteSides(carried)
	p.noteGates(carried)

	placed := placement{true, true, true}
	for _, l := range leads {
		drivers := len(p.Drivers)
		below := p.followLead(l)
		if l.inferred {
			// The join drops whatever it reads in excess, so leaving it unfiltered costs work but no rows.
			if len(p.Drivers) == drivers {
				continue
			}
			below = below.opaque()
			below.filtered, below.pushes = true, true
		}
		placed = placed.and(below)
	}
	return placed
}

// leads finds the sources that the followed expressions read.
func (p *passage) leads() []lead {
	base := p.chains[0].base()
	switch {
	case base.kind == refExpr || p.mergesFullJoin(base):
		return p.directLeads()
	case p.Mode == Since && strings.HasPrefix(base.op, "greatest") && !p.ax.combined:
		return p.greatestLeads(base)
	case p.Mode != Groups && (isCoalesce(base) || p.ax.parsed):
		// coalesce(updated_at, created_at), or a time parsed out of one column.
		if ref := p.soleInput(base); ref != nil && !p.blk.from[ref.source].optional {
			p.ax.bare, p.SameType = false, false
			return []lead{{source: ref.source, columns: []string{ref.name}, ax: p.ax}}
		}
	}
	detail := " is computed in a way that does not keep its input's order"
	switch {
	case base.lineage.has(clockMark):
		detail = " comes from the clock"
	case len(base.lineage.Origins) == 0:
		detail = " is generated, not read from an input"
	case base.kind == unknownExpr:
		detail = " could come from more than one input"
	}
	p.flag(rules.UnusableWatermark, p.ax.at, p.name+detail)
	return nil
}

// mergesFullJoin recognises coalesce(a.day, b.day) over a join on those very columns.
func (p *passage) mergesFullJoin(e *expr) bool {
	joinedOn := func(arg *expr) bool {
		return slices.ContainsFunc(p.blk.from, func(src *source) bool {
			return slices.ContainsFunc(src.on, func(c *expr) bool {
				return c.is("=") && arg.among(c.args) && all(c.args, func(side *expr) bool { return side.fixedBy(e.args) })
			})
		})
	}
	return p.Mode != Rows && isCoalesce(e) && all(e.args, func(arg *expr) bool { return arg.kind == refExpr && joinedOn(arg) })
}

func (p *passage) directLeads() []lead {
	var leads []lead
	merged := false
	for i, c := range p.chains {
		refs := []*expr{c.base()}
		if p.mergesFullJoin(c.base()) {
			refs, merged = c.base().args, true
			p.combine()
		}
		for j, ref := range refs {
			if i == 0 {
				leads = append(leads, lead{source: ref.source, ax: p.ax})
			}
			if ref.kind != refExpr || len(refs) != len(leads) && i > 0 || leads[j].source != ref.source {
				p.flag(rules.UnusableWatermark, p.ax.at, "the columns come from different inputs")
				return nil
			}
			leads[j].columns = append(leads[j].columns, ref.name)
		}
	}
	preserved := func(l lead) bool { return !p.blk.from[l.source].optional }
	everyRow := merged && len(leads) == len(p.blk.from) || slices.ContainsFunc(leads, preserved)
	if !everyRow {
		p.flag(rules.UnusableWatermark, p.ax.at, p.name+" comes from the side of an outer join that may have no row")
		return nil
	}
	return leads
}

// greatestLeads follows greatest(a.updated_at, b.updated_at), which moves whenever either input's row does.
func (p *passage) greatestLeads(e *expr) []lead {
	ax := p.ax
	ax.exclusive, p.opaque, p.SameType, p.Latest = false, true, false, true
	var leads []lead
	for _, arg := range e.args {
		if ref := p.soleInput(arg); ref != nil {
			leads = append(leads, lead{source: ref.source, columns: []string{ref.name}, ax: ax})
		}
	}
	if len(leads) == 0 {
		p.flag(rules.UnusableWatermark, p.ax.at, p.name+" cannot be traced to an input")
	}
	return leads
}

// soleInput returns the column that a time is first taken from, looking through conversions and fallbacks.
func (p *passage) soleInput(e *expr) *expr {
	for {
		c := p.chain(e)
		e = c.base()
		inner, _ := soleVariable(e.args)
		switch {
		case e.kind == refExpr:
			return e
		case e.kind != scalarExpr || c.unit > Instant:
			return nil
		case isCoalesce(e):
			e = e.args[0]
		case (p.ax.parsed || c.parses) && inner != nil && keepsDay(e, inner):
			e = inner
		default:
			return nil
		}
	}
}

// shortestDate is the length of 20240131.
const shortestDate = 8

// keepsDay reports whether a step towards parsing a time leaves its day intact. One that formats a time, or that cuts
// the text short, may give the month instead.
func keepsDay(e, inner *expr) bool {
	if e.op == "left" || e.op == "substr" || e.op == "substring" {
		length, err := strconv.Atoi(e.args[len(e.args)-1].text)
		return err == nil && length >= shortestDate
	}
	return e.op != "case" && !inner.lineage.Class.IsTime()
}

// inferLeads adds the sources that a join's equalities tie to the followed columns: a change there reaches only the
// output rows that share its value.
func (p *passage) inferLeads(leads []lead) []lead {
	for i := 0; i < len(leads); i++ {
		if !leads[i].ax.bare || !leads[i].ax.exclusive && p.Latest {
			continue
		}
		for other, src := range p.blk.from {
			known := slices.ContainsFunc(leads, func(l lead) bool { return l.source == other })
			// A lookup by day is better judged as a joined input: following it would tie the rows to their day.
			if known || src.expands || p.Mode == Since && !slices.ContainsFunc(src.marks, (*mark).summarises) {
				continue
			}
			if columns := p.equalIn(other, leads[i]); columns != nil {
				p.combine()
				leads[i].ax.combined = true
				leads = append(leads, lead{source: other, columns: columns, ax: leads[i].ax, inferred: true})
			}
		}
	}
	return leads
}

// equalIn returns the columns of another source that equal the lead's in every matched row, or nil.
func (p *passage) equalIn(other int, l lead) []string {
	blk := p.blk
	conditions := blk.where
	if later := blk.from[max(other, l.source)]; other > l.source && later.join != parse.JoinRight && later.join != parse.JoinFull ||
		later.join == parse.JoinInner || other < l.source && later.join == parse.JoinRight {
		conditions = slices.Concat(conditions, later.on)
	}
	if blk.from[other].join == parse.JoinAnti || blk.from[other].join == parse.JoinAsOf {
		return nil
	}
	columns := make([]string, len(l.columns))
	for i, own := range blk.refs(l.source, l.columns) {
		if columns[i] = p.equalTo(own, other, conditions); columns[i] == "" {
			return nil
		}
	}
	return columns
}

func (p *passage) equalTo(own *expr, other int, conditions []*expr) string {
	for _, condition := range conditions {
		if !condition.is("=") {
			continue
		}
		for side, e := range condition.args {
			near, far := p.chain(e), p.chain(condition.args[1-side])
			ref, unit := far.base(), max(near.unit, far.unit)
			plain := near.shift+far.shift == 0 && !near.parses && !far.parses && (unit <= Day || p.ax.readBack == 0)
			if plain && near.base().equal(own) && ref.kind == refExpr && ref.source == other {
				p.align(&p.Bucket, unit)
				p.SameType = false
				return ref.name
			}
		}
	}
	return ""
}

func (p *passage) noteSides(carried func(source int) bool) {
	for i, src := range p.blk.from {
		if carried(i) {
			continue
		}
		kind := Joined
		if src.join == parse.JoinAnti {
			kind = Negated
		}
		p.side(&src.rel.facts, src.marks, kind, p.blk.at(src.node.Start), nil)
	}
	for _, sub := range p.blk.subqueries {
		p.side(&sub.rel.facts, sub.expr.lineage.marks, sub.kind, sub.mark.at, sub.mark)
	}
}

// followLead descends into one source, and filters it in this block unless that was done further down.
func (p *passage) followLead(l lead) placement {
	src := p.blk.from[l.source]
	if l.ax.firstOnly != nil && slices.Contains(p.blk.windows, l.ax.firstOnly) {
		l.ax.firstOnly = nil
	}
	if src.firstOnly != nil {
		l.ax.firstOnly = src.firstOnly.window
	}
	below := p.descend(src.rel, l.columns, l.ax)
	if below.filtered || !l.ax.exclusive || p.CanPlace == nil || src.node == nil {
		return below
	}
	columns, stamp := l.columns, ""
	read, direct := src.rel.op.(*scan)
	if direct && p.Mode != Since {
		stamp = p.Stamp(read.input.Table)
	}
	switch {
	case p.Mode == Rows && stamp != "":
		columns = []string{stamp} // only the block that reads the input is sure to see it
	case p.Mode == Rows || !l.ax.bare:
		return below
	case p.Mode != Since && l.inferred && direct && stamp == "":
		return below // a lookup table is not worth a filter
	}
	if site := p.blk.site(l.source, columns, l.ax.readBack); p.CanPlace(site) {
		p.Sites = append(p.Sites, site)
		p.FilterOutput = p.FilterOutput || site.ReadBack > 0 && p.Mode != Rows
		below.filtered = true
	}
	return below
}

func (blk *block) site(i int, names []string, readBack int) Site {
	src := blk.from[i]
	site := Site{
		Alias: src.alias, HasAlias: src.node.Alias.Name != "", Qualify: len(blk.from) > 1,
		Table: src.node.Span, From: blk.node.FromSpan, ReadBack: readBack,
		InWhere: !src.optional && src.join != parse.JoinSemi && blk.node.FromSpan.Start > blk.node.Start,
		InTable: len(src.node.Columns) == 0 && len(src.node.Reshapes) == 0 && !src.node.Lateral && !src.namedInFull,
	}
	if read, ok := src.rel.op.(*scan); ok {
		site.Input = read.input
	}
	if where := blk.node.Where; where != nil {
		site.Where, site.WhereHasOr = where.Span, where.Kind == parse.Operator && where.Op == "or" && !where.Bracketed
	}
	for _, name := range names {
		c, ok := src.rel.lookup(name)
		if !ok {
			c = newColumn(name, &Lineage{})
		}
		site.Columns = append(site.Columns, c)
	}
	return site
}
