package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// column resolves a dotted name: in the block's sources, among its aliases, then in the blocks around it.
func (b *binder) column(path []parse.Ident) *expr {
	if slices.ContainsFunc(b.parameters, func(p parse.Ident) bool { return strings.EqualFold(p.Name, path[0].Name) }) {
		return &expr{kind: literalExpr, lineage: &Lineage{}}
	}
	if e := b.columnIn(b.block, path); e != nil {
		return e
	}
	for s := b.scope.parent; s != nil; s = s.parent {
		if s.block == nil {
			continue
		}
		if e := b.columnIn(s.block, path); e != nil {
			s.correlated, s.block.readInside = true, union(s.block.readInside, e.lineage.Origins)
			return &expr{kind: unknownExpr, name: path[len(path)-1].Name, lineage: e.lineage}
		}
	}
	return b.block.unresolved(path[len(path)-1].Name)
}

func (b *binder) columnIn(blk *block, path []parse.Ident) *expr {
	for q := range len(path) - 1 {
		if i := blk.sourceNamed(path[q].Name); i >= 0 {
			blk.from[i].namedInFull = blk.from[i].namedInFull || q > 0
			name := b.stored(path[q+1])
			e := blk.resolve(name, i, i+1)
			if e == nil {
				e = blk.unresolved(name)
			}
			return fieldOf(e, path[q+2:])
		}
	}
	name := b.stored(path[0])
	if blk == b.block && len(path) == 1 {
		// A column beats an alias of the same name, but a column that is merely possible does not.
		if alias := b.alias(name); alias != nil && (b.aliasesFirst || !blk.knows(name)) {
			return alias
		}
	}
	if len(path) > 1 && !blk.knows(name) && b.outerHas(path[0].Name) {
		return nil
	}
	if e := blk.resolve(name, 0, len(blk.from)); e != nil {
		return fieldOf(e, path[1:])
	}
	return nil
}

func (b *binder) outerHas(alias string) bool {
	for s := b.scope.parent; s != nil; s = s.parent {
		if s.block != nil && s.block.sourceNamed(alias) >= 0 {
			return true
		}
	}
	return false
}

// maxAliasSize keeps aliases that each use the last one twice from making a tree of exponential size.
const maxAliasSize = 2000

func (b *binder) alias(name string) *expr {
	for _, c := range b.aliases {
		switch {
		case !strings.EqualFold(c.Name, name):
		case c.expr.size > maxAliasSize:
			return &expr{kind: unknownExpr, name: name, lineage: c.Lineage}
		default:
			return c.expr
		}
	}
	return nil
}

func fieldOf(e *expr, fields []parse.Ident) *expr {
	for _, field := range fields {
		e = combine("field", e.offset, e)
		e.text = strings.ToLower(field.Name)
	}
	return e
}

func (blk *block) sourceNamed(alias string) int {
	return slices.IndexFunc(blk.from, func(s *source) bool { return strings.EqualFold(s.alias.Name, alias) })
}

// knows reports whether some source is known to have the column.
func (blk *block) knows(name string) bool {
	key := strings.ToLower(name)
	return slices.ContainsFunc(blk.from, func(s *source) bool { return s.has(key) })
}

func (s *source) has(key string) bool {
	return s.rel.index(key) >= 0 || slices.ContainsFunc(s.discovered, func(c Column) bool { return c.key == key })
}

// resolve finds a column among the sources from first up to end. It returns nil when none can have it.
func (blk *block) resolve(name string, first, end int) *expr {
	key := strings.ToLower(name)
	if end-first > 1 {
		if i := slices.IndexFunc(blk.shared, func(c sharedColumn) bool { return c.key == key }); i >= 0 {
			return blk.shared[i].expr
		}
	}
	var open, expansions []int
	for i := first; i < end; i++ {
		switch src := blk.from[i]; {
		case src.has(key):
			c, _ := src.rel.lookup(name)
			return blk.ref(i, c)
		case src.rel.open() && src.expands:
			expansions = append(expansions, i)
		case src.rel.open() && !hasName(src.rel.excluded, name):
			open = append(open, i)
		}
	}
	if len(open) == 0 || len(expansions) > 0 && elementColumns[key] {
		open = expansions
	}
	switch len(open) {
	case 0:
		return nil
	case 1:
		src := blk.from[open[0]]
		c, _ := src.rel.lookup(name)
		src.discovered = append(src.discovered, c)
		return blk.ref(open[0], c)
	}
	return blk.unresolved(name)
}

// ref is a column of source i as the block sees it.
func (blk *block) ref(i int, c Column) *expr {
	src, lineage := blk.from[i], c.Lineage
	if src.firstOnly != nil && !hasName(src.firstOnly.partition, c.Name) {
		lineage = lineage.revised()
	}
	if src.optional && !src.expands {
		lineage = lineage.optional()
	}
	src.marks = union(src.marks, c.marks)
	return &expr{kind: refExpr, source: i, name: c.Name, lineage: lineage}
}

// unresolved is a name that could belong to any of the block's sources, and so is as doubtful as all of them.
func (blk *block) unresolved(name string) *expr {
	lineage := &Lineage{}
	for _, src := range blk.from {
		if c, ok := src.rel.lookup(name); ok {
			lineage.absorb(c.Lineage)
			src.marks = union(src.marks, c.marks)
			continue
		}
		for _, s := range src.rel.sources {
			lineage.Origins = union(lineage.Origins, []Origin{{s, name}})
		}
		// A table's alias on its own is its whole row.
		if strings.EqualFold(src.alias.Name, name) {
			for _, c := range src.rel.columns {
				lineage.absorb(c.Lineage)
				src.marks = union(src.marks, c.marks)
			}
		}
	}
	return &expr{kind: unknownExpr, name: name, lineage: lineage}
}
