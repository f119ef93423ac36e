package shape

import (
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// Branch says how the SQL of an incremental run differs from that of a full refresh.
type Branch struct {
	// Full is the SQL of a full refresh.
	Full string
	// Late recognises a literal that stands for a value which is known only at run time.
	Late func(literal string) (Late, bool)
	// Partition is the column that _dbt_max_partition is the maximum of.
	Partition string
}

// Late is a value that Jinja supplies at run time. With neither a query nor the clock, it could be anything.
type Late struct {
	Query string
	Clock bool
	// Altered is true when Jinja computed with the query's result, and Guarded when it tested whether there is one.
	Altered, Guarded bool
}

// Slice is the analysis of what one incremental run selects.
type Slice struct {
	*Query
	// Filters are all the conditions that only an incremental run has, those inside lookups included.
	Filters []*Filter
	// Unconditional is true when there are none, and Filters holds the clock windows that every run has instead.
	Unconditional bool
	// Splits are the operators that need more rows than the slice gives them.
	Splits []Split
	// Windows holds the offsets of the windows that come after a filter, and so have been judged.
	Windows []int
	// Carries is the offset at which stored rows take part in the result, or -1.
	Carries int
	// Capped is true when rows are also held back until their time has passed.
	Capped bool

	reader *sliceReader
	cuts   []*cut
}

// cut is one conjunct that limits a relation's rows. They pass when any of its filters holds.
type cut struct {
	any  []*Filter
	path string
	// identities are the keys of the relation that it was applied to, and joins what that has since been joined on.
	identities [][]quantity
	joins      []quantity
	// picks is set once the rows have been reduced to their distinct values, as in a list of changed keys.
	picks []quantity
}

// sliceReader walks a model's operators from the output down. A path names one use of a relation, so that a table
// which is read twice counts as two.
type sliceReader struct {
	*Slice
	Branch
	model  Model
	target *Source

	junctions  []*junction
	classified []parse.Span
	fetched    map[string]*relation
	uncut      map[*relation]bool
	work       int
}

// maxSliceWork bounds the walk, since CTEs that each read the last one twice have exponentially many paths.
const maxSliceWork = 200_000

// AnalyzeSlice reads the SQL of a model's incremental branch.
func AnalyzeSlice(m Model, branch Branch) *Slice {
	this := Base(Declared{ID: m.ID, Name: m.Name, Relation: m.Relation}, Raw)
	m.Inputs = append(slices.Clip(m.Inputs), &Input{Table: this, Stored: true})
	m.Ignore, m.Findings, m.Complete, m.Accumulates = nil, nil, false, false
	s := &Slice{Query: Analyze(m), Carries: -1}
	s.reader = &sliceReader{Slice: s, Branch: branch, model: m, target: this.sources[0], fetched: map[string]*relation{}}
	if s.reader.read(); len(s.Filters) == 0 && s.Carries < 0 {
		s.Unconditional = true
		s.reader.read()
	}
	s.Capped = s.Capped || slices.ContainsFunc(s.live, func(m *mark) bool { return m.kind == ceilingMark && m.at.Node == this.ID })
	return s
}

func (r *sliceReader) read() {
	r.uncut, r.junctions = map[*relation]bool{}, nil
	r.cuts = r.relation(r.root, "")
	if r.work > maxSliceWork {
		r.cuts, r.junctions, r.Filters = nil, nil, []*Filter{{Kind: UnreadFilter}}
	}
	for _, j := range r.junctions {
		if split, ok := r.judge(j); ok {
			r.Splits = append(r.Splits, split)
		}
	}
}

// Bounded reports whether any filter limits the output's rows.
func (s *Slice) Bounded() bool { return len(s.cuts) > 0 }

// Bounds lists the filters that do.
func (s *Slice) Bounds() []*Filter {
	var filters []*Filter
	for _, c := range s.cuts {
		filters = union(filters, c.any)
	}
	return filters
}

// Ties lists the model's own rankings that the output depends on and whose order is not known to be total.
func (s *Slice) Ties() []*Tie {
	var ties []*Tie
	for _, m := range s.live {
		if m.ties != nil && m.at.Node == s.Table.ID {
			ties = append(ties, m.ties)
		}
	}
	return ties
}

func below(path string, i int) string { return path + "/" + strconv.Itoa(i) }

// relation returns the cuts that limit a relation's rows.
func (r *sliceReader) relation(rel *relation, path string) []*cut {
	if r.work++; r.uncut[rel] || r.work > maxSliceWork {
		return nil
	}
	var cuts []*cut
	junctions := len(r.junctions)
	switch op := rel.op.(type) {
	case *block:
		cuts = r.block(op, rel, path)
	case *setOp:
		cuts = r.setOp(op, rel, path)
	case *barrier:
		if cuts = r.relation(op.inner, path); op.finding.Code != "" {
			r.barrier(op, cuts, path)
		}
	}
	r.uncut[rel] = len(cuts) == 0 && len(r.junctions) == junctions
	return cuts
}

func (r *sliceReader) isTarget(rel *relation) bool {
	return len(rel.sources) == 1 && rel.sources[0] == r.target
}

func hasOneRow(rel *relation) bool {
	return slices.ContainsFunc(rel.keys, func(k Key) bool { return len(k.Columns) == 0 })
}

func (r *sliceReader) setOp(op *setOp, rel *relation, path string) []*cut {
	var cuts []*cut
	whole := false
	for i, branch := range op.branches {
		switch {
		case r.isTarget(branch) && op.kind == parse.Except && i > 0:
			absent := &Filter{Kind: NotStored, Span: parse.Span{Start: op.at.Offset, End: op.at.Offset}, values: r.outputs(rel, path)}
			r.record(absent)
			cuts = append(cuts, &cut{any: []*Filter{absent}, path: path})
		case r.isTarget(branch):
			r.Carries = op.at.Offset
		default:
			own := r.relation(branch, below(path, i))
			if i == 0 || op.kind == parse.Union {
				cuts, whole = append(cuts, own...), whole || len(own) == 0 && len(branch.sources) > 0
			} else {
				r.note(&junction{kind: SideSplit, at: op.at.Offset, name: "the rows to compare with", path: path}, own)
			}
		}
	}
	if whole {
		r.note(&junction{kind: UnionSplit, at: op.at.Offset, name: "the union", path: path}, cuts)
	}
	return cuts
}

func (r *sliceReader) block(blk *block, rel *relation, path string) []*cut {
	if blk.node == nil {
		return r.relation(blk.from[0].rel, below(path, 0))
	}
	at := place{r, blk, path}
	cuts := at.sources()
	for _, src := range blk.from {
		if src.node.On != nil && src.join == parse.JoinInner {
			cuts = append(cuts, at.conditions(src.node.On, src.on)...)
		} else if src.node.On != nil {
			r.note(&junction{kind: SideSplit, at: src.node.Start, name: "the outer join", path: path}, at.conditions(src.node.On, src.on))
		}
	}
	cuts = append(cuts, at.conditions(blk.node.Where, blk.where)...)
	at.join(cuts)
	cuts = at.group(rel, cuts)
	cuts = append(cuts, at.conditions(blk.node.Having, blk.having)...)
	for _, w := range blk.windows {
		at.window(w, cuts)
	}
	for i, sub := range blk.subqueries {
		if offset := sub.expr.offset; !r.Filtering(offset) {
			r.note(&junction{kind: SideSplit, at: offset, name: "the subquery", path: path}, r.aside(sub.rel, below(path, -1-i)))
			if slices.Contains(sub.rel.sources, r.target) {
				r.Carries = offset
			}
		}
	}
	// What QUALIFY drops, the windows have seen.
	after := at.conditions(blk.node.Qualify, blk.qualify)
	for _, c := range after {
		c.path = path[:max(0, strings.LastIndexByte(path, '/'))]
	}
	return append(cuts, after...)
}

// aside reads a query that only chooses rows, where grouping a slice is just what is meant.
func (r *sliceReader) aside(rel *relation, path string) []*cut {
	if r.isTarget(rel) {
		return nil
	}
	junctions, carries := len(r.junctions), r.Carries
	cuts := r.relation(rel, path)
	r.junctions, r.Carries = r.junctions[:junctions], carries
	return cuts
}

// place is one use of a block.
type place struct {
	*sliceReader
	blk  *block
	path string
}

// sources returns the cuts that the FROM clause passes on. One on the optional side of a join limits no rows.
func (p place) sources() []*cut {
	var cuts []*cut
	full := all(p.blk.from, func(src *source) bool { return src.optional })
	for i, src := range p.blk.from {
		if p.isTarget(src.rel) {
			if !hasOneRow(src.rel) && !p.antiJoins(i) {
				p.Carries = src.node.Start
			}
			if src.join == parse.JoinAnti {
				cuts = append(cuts, p.cutOf(p.record(p.notStored(i, src.node.Span))))
			}
			continue
		}
		own := p.relation(src.rel, below(p.path, i))
		if src.optional && !full || src.join == parse.JoinAnti {
			_, keys := p.blk.matched(i)
			p.note(&junction{kind: SideSplit, at: src.node.Start, name: "the outer join", path: p.path, keys: p.quantities(keys)}, own)
		} else {
			cuts = append(cuts, own...)
		}
	}
	return cuts
}

// antiJoins reports whether the block keeps only the rows that have no match in source i.
func (p place) antiJoins(i int) bool {
	return p.blk.from[i].join == parse.JoinAnti || slices.ContainsFunc(p.blk.where, func(e *expr) bool { return p.unmatched(e) == i })
}

// unmatched returns the source that a condition asks to have no match, or -1.
func (p place) unmatched(e *expr) int {
	if e.is("is null") && e.args[0].kind == refExpr && p.blk.from[e.args[0].source].optional {
		return e.args[0].source
	}
	return -1
}

// join lets the cuts follow the block's equalities to its other sources.
func (p place) join(cuts []*cut) {
	if len(cuts) == 0 || len(p.blk.from) < 2 {
		return
	}
	for _, e := range p.blk.equalities() {
		sides := [2]quantity{p.own(e.args[0]), p.own(e.args[1])}
		for _, c := range cuts {
			for i, side := range sides {
				if side.beside(c.any[0].values) {
					c.joins = append(c.joins, side.with(sides[1-i]))
				}
				widen(c.picks, side, sides[1-i])
				for _, f := range c.any {
					widen(f.values, side, sides[1-i])
				}
			}
		}
	}
}

func (blk *block) equalities() []*expr {
	conditions := slices.Clone(blk.where)
	for _, src := range blk.from {
		conditions = append(conditions, src.on...)
	}
	return slices.DeleteFunc(conditions, func(e *expr) bool { return !e.is("=") || !matchesInputs(e) })
}
