package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// exprKey is a key of a block's rows before the select list gives its parts names.
type exprKey struct {
	exprs []*expr
	proof Proof
}

func (blk *block) findKeys(rel *relation) {
	keys := blk.joinKeys()
	if blk.grouped() {
		keys = blk.groupKeys(keys)
	}
	blk.noteTies(keys)
	if blk.winners != nil {
		keys = append(keys, exprKey{blk.winners.partition, ByDeduplication})
	}
	if slices.ContainsFunc(blk.expanded, func(e *expr) bool { return e.kind != unknownExpr }) {
		keys = nil // the select list itself multiplies rows
	}
	rel.addKeys(blk.project(keys, rel.columns))
	if blk.node.Distinct && len(blk.node.DistinctOn) == 0 {
		rel.addKeys(wholeRow(rel))
	}
}

// groupKeys keeps an input key that is among the groups too, since it is often much smaller than all of them.
func (blk *block) groupKeys(input []exprKey) []exprKey {
	if by := blk.node.GroupBy; by != nil && by.HasSets {
		return nil
	}
	keys := []exprKey{{slices.DeleteFunc(slices.Clone(blk.groups), (*expr).isConstant), ByGrouping}}
	for _, key := range input {
		if all(key.exprs, func(e *expr) bool { return e.among(blk.groups) }) {
			keys = append(keys, key)
		}
	}
	return keys
}

func wholeRow(rel *relation) []Key {
	if rel.open() {
		return nil
	}
	names := make([]string, len(rel.columns))
	for i, c := range rel.columns {
		names[i] = c.Name
	}
	return []Key{{Columns: names, Proof: ByDistinct}}
}

func (blk *block) refs(source int, names []string) []*expr {
	exprs := make([]*expr, len(names))
	for i, name := range names {
		exprs[i] = &expr{kind: refExpr, source: source, name: name}
	}
	return exprs
}

func (blk *block) sourceKeys(i int) []exprKey {
	src := blk.from[i]
	var keys []exprKey
	if src.firstOnly != nil && src.firstOnly.complete {
		keys = append(keys, exprKey{blk.refs(i, src.firstOnly.partition), ByDeduplication})
	}
	for _, key := range src.rel.keys {
		keys = append(keys, exprKey{blk.refs(i, key.Columns), key.Proof})
	}
	return keys
}

// joinKeys works left to right. A side keeps its keys when each of its rows matches at most one of the other's.
func (blk *block) joinKeys() []exprKey {
	if len(blk.from) == 0 {
		return []exprKey{{}}
	}
	left := blk.sourceKeys(0)
	for i := 1; i < len(blk.from); i++ {
		src, right := blk.from[i], blk.sourceKeys(i)
		if src.join == parse.JoinSemi || src.join == parse.JoinAnti || src.join == parse.JoinAsOf {
			continue
		}
		leftSide, rightSide := blk.matched(i)
		var joined []exprKey
		if covers(rightSide, right) && src.join != parse.JoinRight && src.join != parse.JoinFull {
			joined = append(joined, left...)
		}
		if covers(leftSide, left) && src.join != parse.JoinLeft && src.join != parse.JoinFull {
			joined = append(joined, right...)
		}
		if len(joined) == 0 && len(left) > 0 && len(right) > 0 {
			joined = []exprKey{{slices.Concat(left[0].exprs, right[0].exprs), max(left[0].proof, right[0].proof)}}
		}
		left = joined[:min(len(joined), maxKeys)]
	}
	return left
}

// matched lists, for the join of source i, the expressions on each side that an equality ties to the other.
func (blk *block) matched(i int) (left, right []*expr) {
	conditions := blk.from[i].on
	if !blk.from[i].optional {
		conditions = slices.Concat(conditions, blk.where)
	}
	onlyFrom := func(e *expr, wanted func(source int) bool) bool {
		return !e.contains(func(e *expr) bool { return e.kind > scalarExpr || e.kind == refExpr && !wanted(e.source) })
	}
	for _, c := range conditions {
		if !c.is("=") {
			continue
		}
		for side, e := range c.args {
			if other := c.args[1-side]; onlyFrom(e, func(s int) bool { return s == i }) && onlyFrom(other, func(s int) bool { return s < i }) {
				left, right = append(left, other), append(right, e)
			}
		}
	}
	return left, right
}

// noteMatched remembers the columns by which a block groups or joins one of the model's inputs.
func (b *builder) noteMatched(blk *block) {
	exprs := blk.groups
	for i := 1; i < len(blk.from); i++ {
		left, right := blk.matched(i)
		exprs = slices.Concat(exprs, left, right)
	}
	for _, e := range exprs {
		if e.kind != refExpr {
			continue
		}
		if input := blk.from[e.source].rel.importOf(); input != nil {
			if b.matched == nil {
				b.matched = map[string][]string{}
			}
			b.matched[input.ID] = union(b.matched[input.ID], []string{e.name})
		}
	}
}

// importOf returns the input that a relation reads with at most a filter and a select list, or nil.
func (rel *relation) importOf() *Table {
	switch op := rel.op.(type) {
	case *scan:
		return op.input.Table
	case *block:
		if len(op.from) == 1 && !op.grouped() {
			return op.from[0].rel.importOf()
		}
	}
	return nil
}

func covers(matched []*expr, keys []exprKey) bool {
	return slices.ContainsFunc(keys, func(key exprKey) bool {
		return all(key.exprs, func(e *expr) bool { return e.among(matched) })
	})
}

// equivalent reports whether e is one of the list, or equal to one of them in every row.
func (blk *block) equivalent(e *expr, list []*expr) bool {
	if e.among(list) {
		return true
	}
	equates := func(c *expr) bool {
		return c.is("=") && (c.args[0].equal(e) && c.args[1].among(list) || c.args[1].equal(e) && c.args[0].among(list))
	}
	return slices.ContainsFunc(blk.where, equates) || slices.ContainsFunc(blk.from, func(src *source) bool {
		return src.join == parse.JoinInner && slices.ContainsFunc(src.on, equates)
	})
}

// project restates keys in output columns, dropping those that the select list loses.
func (blk *block) project(keys []exprKey, columns []Column) []Key {
	var out []Key
	for _, key := range keys {
		var names []string
		for _, e := range key.exprs {
			if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name != "" && blk.keeps(c.expr, e) }); i >= 0 {
				names = append(names, columns[i].Name)
			}
		}
		if len(names) == len(key.exprs) {
			out = append(out, Key{Columns: union(names[:min(1, len(names))], names), Proof: key.proof})
		}
		for _, c := range columns {
			if len(key.exprs) > 0 && hashes[c.expr.op] && all(key.exprs, func(part *expr) bool { return hashesWhole(c.expr, part) }) {
				out = append(out, Key{Columns: []string{c.Name}, Proof: key.proof})
			}
		}
	}
	return out
}

// keeps reports whether an output expression tells apart all the values that e does.
func (blk *block) keeps(output, e *expr) bool {
	if output.is("cast") && output.lineage.Class == dialect.String {
		output = output.args[0]
	}
	return output.equal(e) || output.kind == refExpr && len(blk.from) > 1 && blk.equivalent(e, []*expr{output})
}

// hashesWhole reports whether part goes into a surrogate key without losing anything on the way.
func hashesWhole(e, part *expr) bool {
	if e.equal(part) {
		return true
	}
	lossless := hashes[e.op] || isCoalesce(e) || e.op == "||" || e.op == "concat" || e.op == "concat_ws" ||
		e.op == "cast" && e.lineage.Class == dialect.String
	return e.kind == scalarExpr && lossless && slices.ContainsFunc(e.args, func(arg *expr) bool { return hashesWhole(arg, part) })
}
