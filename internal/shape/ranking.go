package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// distinctOn stands for Postgres' DISTINCT ON, which is a row_number() = 1 by another name.
const distinctOn = "distinct on"

// ranking describes a column that numbers the rows of each partition, in terms of the relation that has it.
type ranking struct {
	window *window
	// partition names the relation's columns that are constant within a partition. They identify it when complete.
	partition []string
	complete  bool
}

// picksOne reports whether exactly one row of each partition comes first.
func (w *window) picksOne() bool { return w.function == "row_number" || w.function == distinctOn }

// keepsFirst reads `x = 1`, `x <= 1` and `x < 2`, either way round, and returns the index of x.
func keepsFirst(op string, text func(arg int) string) (int, bool) {
	switch {
	case (op == "=" || op == "<=") && text(1) == "1", op == "<" && text(1) == "2":
		return 0, true
	case (op == "=" || op == ">=") && text(0) == "1", op == ">" && text(0) == "2":
		return 1, true
	}
	return 0, false
}

// firstOf returns the x of a condition that keeps only the rows where x is 1.
func firstOf(e *expr) *expr {
	if e.kind == scalarExpr && len(e.args) == 2 {
		if i, ok := keepsFirst(e.op, func(arg int) string { return e.args[arg].text }); ok {
			return e.args[i]
		}
	}
	return nil
}

// findFirstOnly looks for `where rn = 1` over a numbered source. It runs before anything else is bound, because the
// source's other columns then belong to a winner that a later row can displace.
func (b *binder) findFirstOnly() {
	conditions := splitAnd(b.block.node.Where)
	for _, src := range b.block.from {
		if src.join == parse.JoinInner || src.join == parse.JoinLeft {
			conditions = append(conditions, splitAnd(src.node.On)...)
		}
	}
	for _, node := range conditions {
		if node.Kind != parse.Operator || len(node.Args) != 2 {
			continue
		}
		i, ok := keepsFirst(node.Op, func(arg int) string { return node.Args[arg].Text })
		if !ok || node.Args[i].Kind != parse.Column {
			continue
		}
		if ref := b.column(node.Args[i].Path); ref.kind == refExpr {
			src := b.block.from[ref.source]
			if c, _ := src.rel.lookup(ref.name); c.rank != nil && c.rank.window.picksOne() {
				src.firstOnly, c.rank.window.mark.deduplicates = c.rank, true
			}
		}
	}
}

func (b *binder) bindDistinctOn(items []Column, order []parse.OrderItem) {
	blk := b.block
	if len(blk.node.DistinctOn) == 0 {
		return
	}
	b.aliasesFirst = true
	w := &window{function: distinctOn}
	for _, node := range blk.node.DistinctOn {
		w.partition = append(w.partition, b.positioned(items)(node))
	}
	w.order = slices.DeleteFunc(b.bindOrder(order, b.positioned(items)), func(k sortKey) bool { return k.among(w.partition) })
	b.aliasesFirst = false

	number := combine(distinctOn, blk.node.Start, w.keys()...)
	number.kind, number.window, number.lineage.Revised = windowExpr, w, true
	w.mark = b.addMark(number, windowMark, distinctOn)
	blk.windows = append(blk.windows, w)
	blk.qualify = append(blk.qualify, combine("=", blk.node.Start, number, literal("1", 0)))
}

func (blk *block) findWinners() {
	for _, condition := range blk.qualify {
		if e := firstOf(condition); e != nil && e.kind == windowExpr && e.window.picksOne() && blk.winners == nil {
			blk.winners, e.window.mark.deduplicates = e.window, true
		}
	}
}

// passRankings notes which output columns number a partition. A ranking is passed on only by a block that keeps every
// row, so that whoever filters on it sees the winners as the window chose them.
func (blk *block) passRankings(columns []Column) {
	for i, c := range columns {
		switch e := c.expr; {
		case len(blk.qualify) > 0 || blk.node.Distinct:
		case e.kind == windowExpr && rankFunctions[e.op]:
			columns[i].rank = rankingOver(e.window, e.window.partition, true, columns)
		case e.kind == refExpr && e.lineage.ranks && len(blk.from) == 1 && len(blk.where) == 0 && !blk.grouped() && len(blk.windows) == 0:
			if inner, _ := blk.from[0].rel.lookup(e.name); inner.rank != nil {
				columns[i].rank = rankingOver(inner.rank.window, blk.refs(0, inner.rank.partition), inner.rank.complete, columns)
			}
		}
	}
}

func rankingOver(w *window, partition []*expr, complete bool, columns []Column) *ranking {
	r := &ranking{window: w, complete: complete}
	for _, key := range partition {
		if i := slices.IndexFunc(columns, func(c Column) bool { return c.expr.equal(key) }); i >= 0 {
			r.partition = append(r.partition, columns[i].Name)
		} else {
			r.complete = false
		}
	}
	return r
}

// noteTies flags the windows whose result depends on an order that no known key makes total.
func (blk *block) noteTies(rowKeys []exprKey) {
	for _, w := range blk.windows {
		sensitive := positional[w.function] || w.function == distinctOn || w.frame != nil && !w.frame.Range && !w.spansPartition()
		keys := w.keys()
		total := slices.ContainsFunc(rowKeys, func(k exprKey) bool { return all(k.exprs, func(e *expr) bool { return blk.equivalent(e, keys) }) })
		if sensitive && !total && len(w.mark.sources) > 0 {
			w.mark.ties = tieOf(w)
		}
	}
}

// tieOf keeps the keys that are plain columns of one source, by preference the last sort key's. Rows that differ in
// those cannot tie, whatever the other keys hold.
func tieOf(w *window) *Tie {
	tie := &Tie{At: w.mark.at, Name: w.mark.name}
	for i, key := range slices.Backward(w.keys()) {
		l := key.lineage
		switch {
		case !l.Copied || l.Revised || len(l.Origins) != 1 || tie.Source != nil && l.Origins[0].Source != tie.Source:
			tie.Partial = true
		case i < len(w.partition):
			tie.Source, tie.Partition = l.Origins[0].Source, slices.Insert(tie.Partition, 0, l.Origins[0].Column)
		default:
			tie.Source, tie.Order = l.Origins[0].Source, slices.Insert(tie.Order, 0, l.Origins[0].Column)
		}
	}
	return tie
}

func (w *window) spansPartition() bool {
	return w.frame.Start.Kind == parse.Preceding && w.frame.Start.Offset == nil &&
		w.frame.End.Kind == parse.Following && w.frame.End.Offset == nil
}
