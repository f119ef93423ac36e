package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// block is one SELECT, with its clauses in the order in which they apply.
type block struct {
	node   *parse.Select // nil in a block that only renames columns
	owner  string        // the model's id
	from   []*source
	shared []sharedColumn

	where    []*expr
	expanded []*expr // the values that UNNEST and its kin turn into rows

	aggregates bool
	groups     []*expr
	subtotals  []*expr
	having     []*expr

	windows []*window
	qualify []*expr
	// winners is the window of which only each partition's first row is kept.
	winners *window

	subqueries []*subquery
	// readInside are the origins of the block's columns that its subqueries and lateral joins refer to.
	readInside []Origin
}

func (blk *block) at(offset int) rules.Place { return rules.Place{Node: blk.owner, Offset: offset} }

func (blk *block) grouped() bool { return blk.aggregates || blk.node != nil && blk.node.GroupBy != nil }

func (blk *block) sources() []*Source {
	var sources []*Source
	for _, src := range blk.from {
		sources = union(sources, src.rel.sources)
	}
	return sources
}

func (b *builder) block(node *parse.Select, order []parse.OrderItem, s *scope) *relation {
	blk := &block{node: node, owner: b.model.ID}
	bn := &binder{builder: b, block: blk, scope: &scope{parent: s, block: blk}}
	bn.addSources(node.From)
	bn.findFirstOnly()
	bn.bindJoins()

	// Stars wait for the other clauses, which may name columns that no catalog lists.
	items := bn.bindItems()
	blk.where = bn.conjuncts(node.Where)
	blk.having = bn.conjuncts(node.Having)
	blk.qualify = bn.conjuncts(node.Qualify)
	bn.bindDistinctOn(items, order)
	rel := &relation{op: blk, facts: facts{columns: bn.selectList(items)}}
	rel.excluded = blk.excludedFrom(rel)
	bn.bindGroups(rel.columns)
	bn.inferAggregates(rel.columns)

	b.noteMatched(blk)
	blk.findWinners()
	blk.markRevised(rel.columns)
	blk.collectFacts(rel)
	blk.findKeys(rel)
	blk.passRankings(rel.columns)
	return b.restrict(rel, node)
}

// restrict applies the clauses that pick rows by looking at all of them.
func (b *builder) restrict(rel *relation, node *parse.Select) *relation {
	if node.AsValue {
		rel.columns = append(rel.columns, newColumn(wildcard, &Lineage{}))
	}
	if node.ConnectBy != nil {
		rel = behind(rel, rules.Finding{Code: rules.Recursion, At: b.at(node.ConnectBy.Start), Detail: "CONNECT BY walks a hierarchy"})
	}
	if node.Sample != nil {
		rel = b.limited(rel, node.Sample.Start, "the result is sampled")
	}
	if node.Top != nil {
		rel = b.limited(rel, node.Top.Start, "the result is limited")
	}
	return rel
}

// bindItems binds the select list, leaving a column with no expression where a star stands.
func (b *binder) bindItems() []Column {
	items := make([]Column, len(b.block.node.Items))
	for i, item := range b.block.node.Items {
		if item.Star != nil {
			continue
		}
		e := b.bind(item.Expr)
		items[i] = columnOf(b.itemName(item, e), e)
		if item.Alias.Name != "" {
			b.aliases = append(b.aliases, items[i])
		}
		if e.contains(func(e *expr) bool { return e.kind == scalarExpr && generators[e.op] && e.op != "range" }) {
			b.block.expanded = append(b.block.expanded, e)
		}
	}
	return items
}

func (b *binder) itemName(item parse.SelectItem, e *expr) string {
	node := item.Expr
	for node.Kind == parse.Cast && b.dialect.NamesCasts {
		node = node.Args[0]
	}
	switch {
	case item.Alias.Name != "":
		return b.stored(item.Alias)
	case node.Kind != parse.Column:
		return ""
	case e.kind == refExpr:
		return e.name
	}
	return b.stored(node.Path[len(node.Path)-1])
}

func (b *binder) selectList(items []Column) []Column {
	if !slices.ContainsFunc(items, func(c Column) bool { return c.expr == nil }) {
		return items
	}
	var columns []Column
	for i, item := range items {
		if item.expr != nil {
			columns = append(columns, item)
		} else {
			columns = b.expandStar(columns, b.block.node.Items[i].Star)
		}
	}
	return columns
}

func (b *binder) expandStar(columns []Column, star *parse.Star) []Column {
	blk, first := b.block, len(columns)
	if star.Pattern || star.Expr != nil {
		b.note(rules.SQLNotUnderstood, star.Start, "columns chosen by a pattern are not analysed")
	}
	qualified := len(star.Qualifier) > 0
	only := -1
	if qualified {
		if only = blk.sourceNamed(star.Qualifier[len(star.Qualifier)-1].Name); only < 0 {
			// The fields of a struct.
			return blk.addWildcard(columns, &expr{kind: unknownExpr, lineage: combine("field", star.Start, b.column(star.Qualifier)).lineage})
		}
		blk.from[only].namedInFull = blk.from[only].namedInFull || len(star.Qualifier) > 1
	}
	for i, src := range blk.from {
		if qualified && i != only || src.join == parse.JoinSemi || src.join == parse.JoinAnti {
			continue
		}
		columns = slices.Grow(columns, len(src.rel.columns))
		for _, c := range append(slices.Clip(src.rel.columns), src.discovered...) {
			switch shared := slices.IndexFunc(blk.shared, func(s sharedColumn) bool { return s.key == c.key }); {
			case c.key == wildcard:
				columns = blk.addWildcard(columns, blk.ref(i, c))
			case !qualified && hasName(src.hidden, c.Name), namedIn(star.Exclude, c.Name):
			case !qualified && shared >= 0:
				columns = append(columns, columnOf(c.Name, blk.shared[shared].expr))
			default:
				e := blk.ref(i, c)
				columns = append(columns, Column{Name: c.Name, key: c.key, Lineage: e.lineage, expr: e})
			}
		}
	}
	return b.modifyStar(columns, first, star)
}

func (blk *block) excludedFrom(rel *relation) []string {
	var names []string
	if rest, ok := rel.find(wildcard); ok && rest.expr.kind == refExpr {
		names = blk.from[rest.expr.source].rel.excluded
	}
	for _, item := range blk.node.Items {
		if item.Star != nil {
			for _, name := range item.Star.Exclude {
				names = union(names, []string{name.Name})
			}
		}
	}
	return names
}

// addWildcard keeps a relation to one wildcard. With two, an unknown column could come from either.
func (blk *block) addWildcard(columns []Column, e *expr) []Column {
	i := slices.IndexFunc(columns, func(c Column) bool { return c.key == wildcard })
	if i < 0 {
		return append(columns, columnOf(wildcard, e))
	}
	columns[i] = columnOf(wildcard, &expr{kind: unknownExpr, lineage: combine("", 0, columns[i].expr, e).lineage})
	return columns
}

// modifyStar applies REPLACE and RENAME to the columns from first on.
func (b *binder) modifyStar(columns []Column, first int, star *parse.Star) []Column {
	set := func(old parse.Ident, c Column) {
		if i := slices.IndexFunc(columns[first:], func(c Column) bool { return strings.EqualFold(c.Name, old.Name) }); i >= 0 {
			columns[first+i] = c
		} else {
			columns = append(columns, c)
		}
	}
	for _, item := range star.Replace {
		set(item.Alias, columnOf(b.stored(item.Alias), b.bind(item.Expr)))
	}
	for _, rename := range star.Rename {
		set(rename.From, columnOf(b.stored(rename.To), b.column([]parse.Ident{rename.From})))
	}
	return columns
}

func namedIn(names []parse.Ident, name string) bool {
	return slices.ContainsFunc(names, func(n parse.Ident) bool { return strings.EqualFold(n.Name, name) })
}

func (blk *block) collectFacts(rel *relation) {
	deciding := slices.Concat(blk.where, blk.having, blk.qualify, blk.expanded)
	rel.filtered = len(blk.where)+len(blk.having) > 0
	for i, src := range blk.from {
		rel.inherit(&src.rel.facts)
		rel.filtered = rel.filtered || i > 0 && !src.optional && !src.expands
		deciding = append(deciding, src.on...)
	}
	for _, key := range blk.groupedBy() {
		if !key.lineage.StampsBuild() {
			deciding = append(deciding, key)
		}
	}
	for _, sub := range blk.subqueries {
		rel.sources, rel.gaps = union(rel.sources, sub.rel.sources), union(rel.gaps, sub.rel.gaps)
	}
	for _, e := range deciding {
		rel.rowMarks = union(rel.rowMarks, e.lineage.marks)
	}
	if blk.node.Distinct {
		rel.compareRows()
	}
	unnests := len(blk.expanded) > 0 || slices.ContainsFunc(blk.from, func(src *source) bool { return src.rel.unnested && src.firstOnly == nil })
	rel.unnested = unnests && !blk.grouped() && !blk.node.Distinct && blk.winners == nil
}
