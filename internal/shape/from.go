package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// source is one item of a block's FROM clause.
type source struct {
	node  *parse.Source // nil in a block that the SQL does not spell out
	rel   *relation
	alias parse.Ident
	join  parse.JoinKind
	on    []*expr

	// optional is true when an outer join may pad its columns with NULLs.
	optional bool
	// expands is true for UNNEST and its kin, which turn one row of the earlier sources into several.
	expands bool
	// namedInFull is true when a column is qualified by the table's schema too, which an alias could not stand for.
	namedInFull bool
	// firstOnly is set when the block keeps only the first row of each of this ranking's partitions.
	firstOnly *ranking
	// hidden lists the columns that a star leaves out, such as the second copy of a USING column.
	hidden []string
	// discovered lists the columns that the block names although no catalog does.
	discovered []Column
	// marks are those of the columns that the block uses.
	marks []*mark
}

// sharedColumn is a column of a USING join, which an unqualified name means in place of either side's.
type sharedColumn struct {
	key  string
	expr *expr
}

// addSources resolves the FROM clause's tables. Join conditions wait until every source is known.
func (b *binder) addSources(nodes []parse.Source) {
	for i := range nodes {
		node := &nodes[i]
		if node.Nested != nil {
			b.addNested(node)
			continue
		}
		src := &source{node: node, alias: node.Alias, join: node.Join}
		switch {
		case node.Query != nil:
			src.rel = b.renamed(b.query(node.Query, b.scope), node.Columns)
		case node.Function != nil:
			b.tableFunction(src)
		default:
			b.table(src)
		}
		if node.Sample != nil {
			src.rel = b.limited(src.rel, node.Sample.Start, "the input is sampled")
		}
		if node.TimeTravel != nil {
			b.note(rules.SQLNotUnderstood, node.TimeTravel.Start, "time travel is not analysed")
		}
		b.join(src)
		for _, reshape := range node.Reshapes {
			b.reshape(src, reshape)
		}
	}
}

func (b *binder) join(src *source) {
	src.optional = slices.Contains([]parse.JoinKind{parse.JoinLeft, parse.JoinFull, parse.JoinAsOf}, src.join)
	if src.join == parse.JoinRight || src.join == parse.JoinFull {
		for _, earlier := range b.block.from {
			earlier.optional = true
		}
	}
	b.block.from = append(b.block.from, src)
}

// addNested flattens a bracketed join, which means the same only at the start of the FROM clause.
func (b *binder) addNested(node *parse.Source) {
	if len(b.block.from) > 0 || node.Alias.Name != "" {
		b.note(rules.SQLNotUnderstood, node.Start, "a bracketed join is analysed only at the start of FROM")
	}
	b.addSources(node.Nested)
}

func (b *binder) table(src *source) {
	path := src.node.Table
	last := path[len(path)-1]
	if src.alias.Name == "" {
		src.alias = last
	}
	if len(path) > 1 && b.block.sourceNamed(path[0].Name) >= 0 {
		// BigQuery and Redshift unnest an array by naming it as a table.
		b.expand(src, b.column(path).lineage)
		return
	}
	src.rel = b.renamed(b.relationNamed(path), src.node.Columns)
}

func (b *binder) relationNamed(path []parse.Ident) *relation {
	if len(path) == 1 {
		if input := b.inlined(path[0].Name); input != nil {
			return scanOf(input)
		}
		if c := b.scope.findCTE(path[0].Name); c != nil {
			if c.rel == nil {
				c.recursive = true
				return unknownColumns(&Lineage{Revised: true})
			}
			c.rel.uses++
			return c.rel
		}
	}
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = b.stored(part)
	}
	for _, input := range b.model.Inputs {
		if sameRelation(input.Table.Relation, parts) {
			return scanOf(input)
		}
	}
	if sameRelation(b.model.Relation, parts) {
		// An incremental model reads itself only to find where it left off.
		return unknownColumns(&Lineage{})
	}
	return b.undeclared(strings.Join(parts, "."), parts)
}

// undeclared is a table that the SQL names without ref() or source().
func (b *builder) undeclared(name string, parts []string) *relation {
	input := &Input{Table: Base(Declared{ID: name, Name: name, Relation: parts}, Raw), Stored: true}
	b.model.Inputs = append(slices.Clip(b.model.Inputs), input)
	return scanOf(input)
}

// sameRelation compares names from the right, since either may leave out the database.
func sameRelation(a, b []string) bool {
	n := min(len(a), len(b))
	return n > 0 && (n > 1 || len(a) == len(b)) && slices.EqualFunc(a[len(a)-n:], b[len(b)-n:], strings.EqualFold)
}

func (b *binder) tableFunction(src *source) {
	call := b.bind(src.node.Function)
	if len(call.lineage.Origins) > 0 || generators[call.op] {
		b.expand(src, call.lineage)
		return
	}
	src.rel = b.renamed(b.undeclared(call.op+"()", nil), src.node.Columns)
}

// expand makes src a table of the elements of a value.
func (b *binder) expand(src *source, of *Lineage) {
	element := &Lineage{}
	element.absorb(of)
	src.expands = true
	src.rel = unknownColumns(element)
	src.rel.rowMarks = of.marks
	names := src.node.Columns
	if src.node.Alias.Name != "" {
		names = append(slices.Clip(names), src.node.Alias)
	}
	for _, name := range names {
		src.rel.columns = append(src.rel.columns, newColumn(b.stored(name), element))
	}
	// An update can shorten the array, which removes rows just as a filter does.
	b.block.expanded = append(b.block.expanded, &expr{kind: unknownExpr, lineage: element, offset: src.node.Start})
}

func (b *binder) reshape(src *source, reshape parse.Reshape) {
	if reshape.Kind != parse.Unpivot {
		b.note(rules.SQLNotUnderstood, reshape.Start, "PIVOT and MATCH_RECOGNIZE are not analysed")
		rel := behind(src.rel, rules.Finding{})
		rel.columns = append(slices.Clip(rel.columns), newColumn(wildcard, &Lineage{Revised: true}))
		rel.keys = nil
		src.rel = rel
		return
	}
	consumed := &Lineage{}
	for _, node := range reshape.Exprs {
		e := b.bind(node)
		consumed.absorb(e.lineage)
		src.hidden = append(src.hidden, e.name)
	}
	added := &source{node: &parse.Source{Span: reshape.Span, Columns: reshape.Columns}, alias: src.alias}
	b.expand(added, consumed)
	added.rel.columns = added.rel.columns[1:]
	b.join(added)
}

// bindJoins binds each ON clause, and spells USING and NATURAL out as equalities.
func (b *binder) bindJoins() {
	for i, src := range b.block.from {
		if src.node.On != nil {
			src.on = b.conjuncts(src.node.On)
		}
		using := src.node.Using
		if src.node.Natural {
			using = b.commonColumns(i)
		}
		for _, name := range using {
			b.share(i, name)
		}
	}
}

func (b *binder) commonColumns(right int) []parse.Ident {
	src := b.block.from[right]
	var names []parse.Ident
	for _, left := range b.block.from[:right] {
		if left.rel.open() || src.rel.open() {
			b.note(rules.SQLNotUnderstood, src.node.Start, "a natural join cannot be analysed without its inputs' columns")
			return nil
		}
		for _, c := range src.rel.columns {
			if left.rel.index(c.key) >= 0 {
				names = append(names, parse.Ident{Name: c.Name, Quoted: true})
			}
		}
	}
	return names
}

func (b *binder) share(i int, name parse.Ident) {
	blk, src, stored := b.block, b.block.from[i], b.stored(name)
	left, right := blk.resolve(stored, 0, i), blk.resolve(stored, i, i+1)
	if left == nil || right == nil {
		left, right = blk.unresolved(stored), blk.unresolved(stored)
	}
	src.on = append(src.on, combine("=", src.node.Start, left, right))
	src.hidden = append(src.hidden, stored)
	shared := left
	switch src.join { // every other join keeps its left side's value
	case parse.JoinRight:
		shared = right
	case parse.JoinFull:
		shared = combine("coalesce", src.node.Start, left, right)
		shared.lineage.Optional, shared.lineage.Class = false, left.lineage.Class
	}
	blk.shared = slices.Insert(blk.shared, 0, sharedColumn{strings.ToLower(stored), shared})
}
