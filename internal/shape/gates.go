package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/naming"
	"github.com/incrementalize/incrementalize/internal/rules"
	"github.com/incrementalize/incrementalize/internal/sqlparse"
)

// gate is a source column that decides whether its row appears in the output.
type gate struct {
	Origin
	at rules.Place
	// floor is true when the condition only asks for the column to be above a constant.
	floor bool
	// upstream is true when the gate is in a parent, which hides the rows that fail it from this model.
	upstream bool
}

func (t *tracer) addGate(at rules.Place, origins []Origin, floor bool) {
	for _, origin := range origins {
		t.gates = union(t.gates, []gate{{Origin: origin, at: at, floor: floor}})
	}
}

// noteGates looks at each condition that can drop a row of the followed sources.
func (p *passage) noteGates(carried func(source int) bool) {
	blk := p.blk
	for _, src := range blk.from {
		if src.join == sqlparse.JoinInner || src.join == sqlparse.JoinSemi || src.join == sqlparse.JoinRight {
			for _, condition := range src.on {
				p.condition(condition, false, carried)
			}
		}
	}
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

func (p *passage) condition(e *expr, revised bool, carried func(source int) bool) {
	at := p.blk.at(e.offset)
	if first := firstOf(e); first != nil && first.kind == refExpr && first.lineage.ranks && p.blk.from[first.source].firstOnly != nil {
		return
	}
	revised = revised || e.contains(func(e *expr) bool {
		return e.lineage.Revised && (e.kind == refExpr && carried(e.source) || e.kind == aggregateExpr || e.kind == windowExpr || e.kind == unknownExpr)
	})
	switch {
	case e.is("is null") && e.args[0].lineage.Optional:
		for _, origin := range e.lineage.Origins {
			p.side(&facts{sources: []*Source{origin.Source}}, nil, Negated, at, nil)
		}
	case revised:
		p.evict(e, at)
	case e.is("not") && e.args[0].is("is null"):
		// Values are filled in far more often than cleared, and filling one in only adds a row.
	default:
		high, low, bounded := e.bound()
		floor := bounded && low.isConstant() && p.chain(high).base().kind == refExpr
		origins := e.lineage.Origins
		if matchesInputs(e) {
			origins = slices.DeleteFunc(slices.Clone(origins), func(o Origin) bool { _, key := naming.KeyRank(o.Column); return key })
		}
		p.addGate(at, origins, floor)
	}
}

// matchesInputs recognises a join's equality. A reference to another table is taken to stay valid when it changes.
func matchesInputs(e *expr) bool {
	return e.kind == subqueryExpr || e.is("=") && !e.args[0].isConstant() && !e.args[1].isConstant()
}

// evict handles a condition on a value that other rows can change.
func (p *passage) evict(e *expr, at rules.Place) {
	high, low, bounded := e.bound()
	if e.is("not") && e.args[0].is("is null") || bounded && high.lineage.grows && low.isConstant() && !p.Combines {
		return // a count that has passed a threshold stays past it
	}
	p.Evicts, p.evictsAt = true, at
	first := firstOf(e)
	top := first != nil && first.lineage.ranks || bounded && low.lineage.ranks && high.isConstant()
	if !top && (!bounded || !high.lineage.grows || !low.isConstant()) {
		p.flag(rules.BucketCanEmpty, at, "this condition can stop holding as rows arrive")
	}
}
