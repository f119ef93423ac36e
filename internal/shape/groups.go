package shape

import (
	"slices"
	"strconv"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// positioned binds a GROUP BY or ORDER BY key, in which a number means a select item.
func (b *binder) positioned(columns []Column) func(*parse.Expr) *expr {
	return func(node *parse.Expr) *expr {
		n, err := strconv.Atoi(node.Text)
		if node.Kind != parse.Number || err != nil {
			return b.bind(node)
		}
		known := func(c Column) bool { return c.expr != nil && c.key != wildcard }
		if n >= 1 && n <= len(columns) && all(columns[:n], known) {
			return columns[n-1].expr
		}
		return b.block.unresolved(node.Text)
	}
}

func (b *binder) bindGroups(columns []Column) {
	blk, by := b.block, b.block.node.GroupBy
	if by == nil {
		return
	}
	b.aliasesFirst = b.dialect.GroupsByAlias
	for _, node := range by.Keys {
		blk.groups = append(blk.groups, b.positioned(columns)(node))
	}
	for _, node := range by.Subtotals {
		blk.subtotals = append(blk.subtotals, b.positioned(columns)(node))
	}
	for _, c := range columns {
		if by.All && !c.expr.contains(func(e *expr) bool { return e.kind == aggregateExpr || e.kind == windowExpr }) {
			blk.groups = append(blk.groups, c.expr)
		}
	}
}

// groupedBy are the keys of any of the block's grouping sets.
func (blk *block) groupedBy() []*expr { return append(slices.Clip(blk.groups), blk.subtotals...) }

// inferAggregates finds the aggregates that no list names: under GROUP BY, whatever the groups do not fix is one.
func (b *binder) inferAggregates(columns []Column) {
	blk := b.block
	if blk.node.GroupBy == nil || len(blk.sources()) == 0 {
		return
	}
	keys := blk.groupedBy()
	for i, c := range columns {
		if c.expr.kind == scalarExpr && !c.expr.fixedBy(keys) && !c.expr.contains(func(e *expr) bool { return e.kind > scalarExpr }) {
			b.addMark(c.expr, aggregateMark, c.expr.op+"()")
			columns[i].Lineage, blk.aggregates = c.expr.lineage, true
		}
	}
}

// markRevised flags the columns that a group's other rows can change, though no aggregate function shows it.
func (blk *block) markRevised(columns []Column) {
	keys := blk.groupedBy()
	for i, c := range columns {
		if blk.grouped() && !c.expr.fixedBy(keys) || blk.winners != nil && !c.expr.fixedBy(blk.winners.partition) {
			columns[i].Lineage = c.revised()
		}
		if c.expr.contains(func(e *expr) bool { return e.among(blk.subtotals) }) {
			nullable := *columns[i].Lineage
			nullable.NotNull = false
			columns[i].Lineage = &nullable
		}
	}
}
