package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

type gateKind uint8

const (
	filterGate gateKind = iota
	// floorGate only asks for the column to be above a constant.
	floorGate
	// presenceGate only asks for the column to have a value.
	presenceGate
	// referenceGate picks the row of a joined input. A reference is taken to stay valid when it changes, so it drops
	// a row only if something is filtered on what it refers to.
	referenceGate
)

// gate is a source column that decides whether its row appears in the output.
type gate struct {
	Origin
	at   rules.Place
	kind gateKind
	// upstream is true when the gate is in a parent, which hides the rows that fail it from this model.
	upstream bool
}

func (t *tracer) addGate(at rules.Place, origins []Origin, kind gateKind) {
	for _, origin := range origins {
		if kind != referenceGate || origin.mayChange() {
			t.gates = union(t.gates, []gate{{Origin: origin, at: at, kind: kind}})
		}
	}
}

// mayChange is false for a column that no update of its row can alter.
func (o Origin) mayChange() bool { return o.Source.Kind != Seed && !o.InKey() }

// noteGates looks at each condition that can drop a row of the followed sources.
func (p *passage) noteGates(carried func(source int) bool) {
	blk := p.blk
	for i := range blk.from {
		p.joinGates(i, carried)
	}
	p.addGate(p.ax.at, blk.readInside, referenceGate)
	for _, condition := range slices.Concat(blk.where, blk.expanded) {
		p.condition(condition, false, carried)
	}
	for _, condition := range blk.having {
		p.condition(condition, !condition.fixedBy(blk.groups), carried)
	}
	for _, condition := range blk.qualify {
		if first := firstOf(condition); first == nil || first.window == nil || first.window != blk.winners {
			p.condition(condition, blk.winners != nil && !condition.fixedBy(blk.winners.partition), carried)
		}
	}
}

func (p *passage) joinGates(i int, carried func(source int) bool) {
	src := p.blk.from[i]
	tests := src.join == parse.JoinSemi || src.join == parse.JoinAnti
	// A seed or a list of constants is as often a choice of values as a lookup of all of them.
	partial := src.rel.filtered || all(src.rel.sources, func(s *Source) bool { return s.Kind == Seed })
	if !carried(i) && (tests || partial && !src.optional && !src.expands) {
		p.filtersJoined = true
	}
	for _, condition := range src.on {
		switch {
		case src.join == parse.JoinInner || src.join == parse.JoinSemi || src.join == parse.JoinRight:
			p.condition(condition, false, carried)
		case carried(i) && !matchesInputs(condition) && condition.contains(func(e *expr) bool { return e.kind == refExpr && e.source == i }):
			// A row that stops matching takes its time away with it, so nothing shows that it changed.
			p.addGate(p.blk.at(condition.offset), condition.lineage.Origins, filterGate)
		default:
			p.addGate(p.blk.at(condition.offset), condition.lineage.Origins, referenceGate)
		}
	}
}

func (p *passage) condition(e *expr, revised bool, carried func(source int) bool) {
	at := p.blk.at(e.offset)
	if first := firstOf(e); first != nil && first.kind == refExpr && first.lineage.ranks && p.blk.from[first.source].firstOnly != nil {
		return
	}
	revised = revised || e.contains(func(e *expr) bool {
		return e.lineage.Revised && (e.kind == refExpr && carried(e.source) || e.kind == aggregateExpr || e.kind == windowExpr || e.kind == unknownExpr)
	})
	p.filtersJoined = p.filtersJoined || e.lineage.Optional || e.lineage.has(subqueryMark)
	high, low, bounded := e.bound()
	switch present := e.notNull(); {
	case e.is("is null") && e.args[0].lineage.Optional:
		for _, origin := range e.lineage.Origins {
			p.side(&facts{sources: []*Source{origin.Source}}, nil, Negated, at, nil)
		}
	case revised:
		p.evict(e, at)
	case present != nil && present.lineage.Copied:
		p.addGate(at, e.lineage.Origins, presenceGate)
	case bounded && low.isConstant() && p.chain(high).base().kind == refExpr:
		p.addGate(at, e.lineage.Origins, floorGate)
	case matchesInputs(e):
		p.matchGates(e.args[0], at, carried)
		p.matchGates(e.args[1], at, carried)
	default:
		p.addGate(at, e.lineage.Origins, filterGate)
	}
}

// matchGates notes one side of a join's equality. An id is a reference; any other value can change to one with no match.
func (p *passage) matchGates(side *expr, at rules.Place, carried func(source int) bool) {
	followed := side.contains(func(e *expr) bool { return e.kind == refExpr && carried(e.source) || e.kind == unknownExpr })
	for _, origin := range side.lineage.Origins {
		kind := referenceGate
		if _, id := naming.KeyRank(origin.Column); followed && !id {
			kind = filterGate
		}
		p.addGate(at, []Origin{origin}, kind)
	}
}

// matchesInputs recognises a join's equality, whose two sides read different inputs.
func matchesInputs(e *expr) bool {
	if !e.is("=") || e.args[0].isConstant() || e.args[1].isConstant() {
		return false
	}
	return !e.args[0].contains(func(left *expr) bool {
		return left.kind == refExpr && e.args[1].contains(func(right *expr) bool { return right.kind == refExpr && right.source == left.source })
	})
}

// evict handles a condition on a value that other rows can change.
func (p *passage) evict(e *expr, at rules.Place) {
	high, low, bounded := e.bound()
	if present := e.notNull(); present != nil && present.lineage.fills {
		return
	}
	if bounded && high.lineage.grows && low.isConstant() && !p.Combines {
		return // a count that has passed a threshold stays past it
	}
	p.Evicts, p.evictsAt = true, at
	first := firstOf(e)
	top := first != nil && first.lineage.ranks || bounded && low.lineage.ranks && high.isConstant()
	if !top && (!bounded || !high.lineage.grows || !low.isConstant()) {
		p.flag(rules.BucketCanEmpty, at, "this condition can stop holding as rows arrive")
	}
}
