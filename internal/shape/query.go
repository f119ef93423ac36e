package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// scope is what a name can refer to: a CTE, or a column of an enclosing block.
type scope struct {
	parent *scope
	cte    *cte
	block  *block
	// correlated is set when a query inside refers to the block's columns.
	correlated bool
}

type cte struct {
	name      string
	rel       *relation // nil while its own query is being read
	recursive bool
}

func (s *scope) findCTE(name string) *cte {
	for ; s != nil; s = s.parent {
		if s.cte != nil && strings.EqualFold(s.cte.name, name) {
			return s.cte
		}
	}
	return nil
}

func (b *builder) query(q *parse.Query, s *scope) *relation {
	for _, with := range q.With {
		s = b.with(with, q.Recursive, s)
	}
	rel := b.body(q.Body, q.OrderBy, s)
	if q.Limit != nil {
		rel = b.limited(rel, q.Limit.Start, "the result is limited")
	}
	return rel
}

func (b *builder) with(with parse.CTE, recursive bool, s *scope) *scope {
	if b.inlined(with.Name.Name) != nil {
		return s
	}
	c := &cte{name: with.Name.Name}
	inner, outer := s, &scope{parent: s, cte: c}
	// Snowflake lets a CTE refer to itself without the RECURSIVE keyword.
	if _, isSet := with.Query.Body.(*parse.SetOp); recursive || isSet && s.findCTE(c.name) == nil {
		inner = outer
	}
	rel := b.renamed(b.query(with.Query, inner), with.Columns)
	if c.recursive {
		rel = behind(rel, rules.Finding{Code: rules.Recursion, At: b.at(with.Query.Start), Detail: c.name + " refers to itself"})
	}
	c.rel = rel
	return outer
}

// inlined returns the ephemeral parent that dbt put in the CTE of this name, which has been analysed already.
func (b *builder) inlined(name string) *Input {
	for _, input := range b.model.Inputs {
		if input.CTE != "" && strings.EqualFold(input.CTE, name) {
			return input
		}
	}
	return nil
}

func (b *builder) body(body parse.Body, order []parse.OrderItem, s *scope) *relation {
	switch body := body.(type) {
	case *parse.Select:
		return b.block(body, order, s)
	case *parse.SetOp:
		return b.setOp(body, s)
	case *parse.Query:
		return b.query(body, s)
	case *parse.Values:
		return b.values(body, s)
	}
	return unknownColumns(&Lineage{})
}

func (b *builder) values(v *parse.Values, s *scope) *relation {
	blk := &block{}
	binder := &binder{builder: b, block: blk, scope: &scope{parent: s, block: blk}}
	lineage := &Lineage{}
	for _, row := range v.Rows {
		for _, cell := range row {
			lineage.absorb(binder.bind(cell).lineage)
		}
	}
	rel := unknownColumns(lineage)
	for _, sub := range blk.subqueries {
		rel.inherit(&sub.rel.facts)
	}
	return rel
}

// unknownColumns is a relation whose columns, whatever they are called, all have one lineage.
func unknownColumns(lineage *Lineage) *relation {
	return &relation{facts: facts{columns: []Column{newColumn(wildcard, lineage)}}}
}

func behind(rel *relation, finding rules.Finding) *relation {
	return &relation{facts: rel.facts, op: &barrier{inner: rel, finding: finding}}
}

func (b *builder) limited(rel *relation, offset int, detail string) *relation {
	out := behind(rel, rules.Finding{Code: rules.RowLimit, At: b.at(offset), Detail: detail})
	out.filtered = true
	out.rowMarks = union(out.rowMarks, []*mark{{kind: limitMark, at: b.at(offset), name: "a limit", sources: rel.sources}})
	return out
}

// renamed applies a column list such as the one in `with t (a, b) as`.
func (b *builder) renamed(rel *relation, names []parse.Ident) *relation {
	if len(names) == 0 {
		return rel
	}
	blk := &block{from: []*source{{rel: rel}}}
	out := &relation{op: blk}
	out.inherit(&rel.facts)
	positional := !rel.open()
	for i := range max(len(names), len(rel.columns)) {
		var e *expr
		switch {
		case positional && i < len(rel.columns):
			e = blk.ref(0, rel.columns[i])
		case i < len(names):
			e = blk.unresolved(names[i].Name)
		default:
			continue
		}
		name := e.name
		if i < len(names) {
			name = b.stored(names[i])
		}
		out.columns = append(out.columns, columnOf(name, e))
	}
	out.addKeys(blk.project(blk.joinKeys(), out.columns))
	return out
}

// setOp is a UNION, INTERSECT or EXCEPT.
type setOp struct {
	kind     parse.SetKind
	at       rules.Place
	branches []*relation
	byName   bool
}

func (b *builder) setOp(node *parse.SetOp, s *scope) *relation {
	op := &setOp{kind: node.Kind, at: b.at(node.Start), byName: node.ByName}
	rel := &relation{op: op}
	for _, body := range node.Branches {
		branch := b.body(body, nil, s)
		op.branches = append(op.branches, branch)
		// Without the whole column list, positions are unknown and names are the best guide.
		op.byName = op.byName || branch.open() || len(branch.columns) != len(op.branches[0].columns)
		rel.inherit(&branch.facts)
	}
	contributing := op.branches
	if node.Kind != parse.Union {
		contributing = op.branches[:1]
	}
	for i, branch := range contributing {
		for _, c := range branch.columns {
			if i == 0 || node.ByName && rel.index(c.key) < 0 {
				rel.columns = append(rel.columns, newColumn(c.Name, op.lineage(contributing, c.Name)))
			}
		}
	}
	for _, other := range op.branches[len(contributing):] {
		rel.filtered, rel.rowMarks = true, union(rel.rowMarks, other.liveMarks())
	}
	if node.Kind == parse.Union {
		rel.rowMarks = op.levelCeilings(rel.rowMarks)
	}
	if !node.All {
		rel.compareRows()
	}
	rel.addKeys(op.keys(rel, node.All))
	return rel
}

// levelCeilings treats a ceiling that only some branches have as any other use of the clock: the other branches' newer
// rows would carry the cutoff past the ones that it holds back.
func (op *setOp) levelCeilings(marks []*mark) []*mark {
	for i, m := range marks {
		has := func(branch *relation) bool {
			return len(branch.sources) == 0 ||
				slices.ContainsFunc(branch.rowMarks, func(other *mark) bool { return other.kind == ceilingMark && other.limit.equal(m.limit) })
		}
		if m.kind == ceilingMark && len(m.origins) > 0 && !all(op.branches, has) {
			marks = slices.Clone(marks)
			marks[i] = &mark{kind: clockMark, at: m.at, name: m.name}
		}
	}
	return marks
}

// counterpart finds the column of a branch that lands in the named output column.
func (op *setOp) counterpart(branch *relation, name string) (Column, bool) {
	if i := op.branches[0].index(strings.ToLower(name)); i >= 0 && !op.byName {
		return branch.columns[i], true
	}
	return branch.lookup(name)
}

func (op *setOp) lineage(branches []*relation, name string) *Lineage {
	out := &Lineage{Copied: true, NotNull: true}
	for _, branch := range branches {
		c, ok := op.counterpart(branch, name)
		if !ok {
			out.NotNull, out.Copied = false, false
			continue
		}
		out.absorb(c.Lineage)
		out.Class = wider(out.Class, c.Class)
		out.Copied, out.NotNull = out.Copied && c.Copied, out.NotNull && c.NotNull
	}
	return out
}

// keys finds the keys of a union in which a literal column tells the branches apart.
func (op *setOp) keys(rel *relation, keepsDuplicates bool) []Key {
	first := op.branches[0]
	if op.kind != parse.Union {
		return first.keys
	}
	var keys []Key
	tag := slices.IndexFunc(rel.columns, func(c Column) bool { return op.tellsApart(c.Name) })
	for _, key := range first.keys {
		if tag >= 0 && all(op.branches, func(branch *relation) bool { return op.holdsIn(branch, key) }) {
			keys = append(keys, Key{Columns: union(key.Columns, []string{rel.columns[tag].Name}), Proof: key.Proof})
		}
	}
	if !keepsDuplicates {
		keys = append(keys, wholeRow(rel)...)
	}
	return keys
}

func (op *setOp) tellsApart(name string) bool {
	var seen []string
	for _, branch := range op.branches {
		c, ok := op.counterpart(branch, name)
		if !ok || c.expr == nil || c.expr.kind != literalExpr || c.expr.text == "" || slices.Contains(seen, c.expr.text) {
			return false
		}
		seen = append(seen, c.expr.text)
	}
	return true
}

func (op *setOp) holdsIn(branch *relation, key Key) bool {
	var names []string
	for _, name := range key.Columns {
		if c, ok := op.counterpart(branch, name); ok {
			names = append(names, c.Name)
		}
	}
	return slices.ContainsFunc(branch.keys, func(k Key) bool { return subset(k.Columns, names) })
}
