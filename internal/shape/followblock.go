package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// passage follows columns through one block, clause by clause, from its select list down to its sources.
type passage struct {
	*tracer
	blk *block
	ax  axis
	// chains holds each followed column as the expression that computes it at the current clause.
	chains []chain
	name   string
	// opaque is set once a clause is passed that the warehouse would not push a filter through.
	opaque bool
}

func (blk *block) follow(t *tracer, rel *relation, columns []string, ax axis) placement {
	if blk.node != nil {
		ax.at = blk.at(blk.node.Start)
	}
	p := &passage{tracer: t, blk: blk, ax: ax, name: t.dialect.Ident(columns[0])}
	for _, name := range columns {
		c, ok := rel.lookup(name)
		if !ok || c.expr == nil {
			t.flag(rules.UnusableWatermark, ax.at, name+" cannot be traced to an input")
			return placement{}
		}
		p.chains = append(p.chains, p.chain(c.expr))
	}
	p.noteSteps()
	for _, w := range blk.windows {
		p.window(w)
	}
	if !p.group() {
		return placement{}
	}
	placed := p.sources()
	if p.opaque {
		return placed.opaque()
	}
	return placed
}

// chain looks through functions of a time. Groups are matched by equality, so there nothing may come between.
func (p *passage) chain(e *expr) chain {
	if p.Mode == Groups {
		return chain{links: []*expr{e}}
	}
	return chainOf(e, p.dialect)
}

// noteSteps records what the functions around the followed time do to it.
func (p *passage) noteSteps() {
	c := p.chains[0]
	p.SameType = p.SameType && len(c.links) == 1
	p.align(&p.Bucket, c.unit)
	p.ax.unit = max(p.ax.unit, c.unit)
	p.ax.shift, p.ax.readBack = p.ax.shift+c.shift, p.ax.readBack+c.shift
	p.ax.parsed, p.ax.bare = p.ax.parsed || c.parses, p.ax.bare && !c.parses
}

// confinedBy reports whether rows that agree on the keys always fall on the same side of the slice's edge.
func (p *passage) confinedBy(keys []*expr) bool {
	return p.Mode != Rows && all(p.chains, func(c chain) bool {
		return slices.ContainsFunc(keys, func(key *expr) bool { return p.confines(key, c) })
	})
}

func (p *passage) confines(key *expr, c chain) bool {
	if slices.ContainsFunc(c.links, func(link *expr) bool { return p.blk.equivalent(key, []*expr{link}) }) {
		return true
	}
	// A coarser bucket of the same time will do, if the slice starts at one of its boundaries.
	k := p.chain(key)
	if !k.base().equal(c.base()) || k.shift > 0 || p.ax.readBack > 0 || min(k.unit, p.ax.unit) == Week && k.unit != p.ax.unit {
		return false
	}
	p.align(&p.Bucket, k.unit)
	if k.unit > max(p.ax.unit, unitOf(c.links[0])) {
		p.finerThanBucket, p.opaque = true, true
	}
	return true
}

func (p *passage) combine() { p.Combines, p.ax.combined = true, true }

// sortsBy reports whether the window's first sort key puts rows in the followed time's order, or in its reverse.
func (p *passage) sortsBy(w *window, desc bool) bool {
	return len(w.order) > 0 && w.order[0].desc == desc && w.order[0].among(p.chains[0].links)
}

func (p *passage) window(w *window) {
	first := w == p.blk.winners || w == p.ax.firstOnly
	days, bounded, back := w.looksBack()
	switch {
	case len(w.mark.sources) == 0:
	case p.confinedBy(w.partition):
		p.combine()
	case first && p.Mode == Since && p.sortsBy(w, true) && !p.ax.combined && len(p.blk.windows) == 1:
		// Whatever displaces a winner is newer than it, so filtering the contenders finds the same winners.
		p.Latest, p.opaque = true, true
	case !first && back && (p.Mode == Since || p.Mode == Buckets) && p.sortsBy(w, false):
		p.combine()
		p.Trails, p.FilterOutput, p.opaque = true, true, true
		p.ax.readBack += days
		p.ax.exclusive = p.ax.exclusive && bounded
	default:
		p.ax.exclusive, p.opaque = false, true
		if !back && p.sortsBy(w, false) || p.sortsBy(w, true) && !first {
			p.flagIf(w.mark, rules.WindowLooksAhead, w.mark.at, w.mark.name+" reads rows with a later "+p.name)
		} else {
			p.flagIf(w.mark, rules.WindowCrossesSlice, w.mark.at, w.mark.name+" is not partitioned by "+p.name)
		}
	}
}

// group passes GROUP BY. It reports false when the followed column ends here.
func (p *passage) group() bool {
	blk, base := p.blk, p.chains[0].base()
	if base.kind == windowExpr {
		p.flag(rules.WindowCrossesSlice, base.window.mark.at, p.name+" is taken from other rows")
		return false
	}
	if !blk.grouped() {
		return true
	}
	at := p.ax.at
	if by := blk.node.GroupBy; by != nil {
		at = blk.at(by.Start)
	}
	switch {
	case p.confinedBy(blk.groups) || p.Mode != Rows && all(p.chains, func(c chain) bool { return c.links[0].fixedBy(blk.groups) }):
		if blk.aggregates {
			p.combine()
		}
	case len(blk.subtotals) > 0:
		p.flag(rules.Subtotals, at, "some rows are summed over every "+p.name)
		return false
	case !blk.aggregates && p.Mode == Rows:
	case base.kind == aggregateExpr && base.op == "max" && base.text == "" && p.Mode == Since && !p.ax.combined:
		p.Latest, p.opaque, p.ax.exclusive = true, true, false
		p.chains[0] = p.chain(base.args[0])
		p.noteSteps()
	default:
		p.flag(rules.AggregateCrossesSlice, at, "rows are not grouped by "+p.name)
		return false
	}
	return true
}
