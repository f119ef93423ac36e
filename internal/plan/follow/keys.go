package follow

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// Tie is a ranking whose order is not known to be total.
type Tie struct {
	At   rules.Place
	Name string
	// Source is where a probe can look for ties in Partition and Order, if anywhere. Partial is true when those leave
	// out some of the ranking's keys, so that a tie found there may be none.
	Source           *lineage.Table
	Partition, Order []string
	Partial          bool
}

// Ties lists the rankings that a model depends on, here or upstream, and that can tie.
func (f *Follower) Ties(t *lineage.Table) []Tie {
	if t.Query == nil {
		return nil
	}
	return f.tiesIn(t.Query, f.layout(t.Query).usage())
}

func (f *Follower) tiesIn(q *lineage.Query, used *rel.Usage) (ties []Tie) {
	add := func(tie Tie) {
		if len(ties) < maxInherited && !slices.ContainsFunc(ties, func(known Tie) bool { return known.At == tie.At }) {
			ties = append(ties, tie)
		}
	}
	l := f.layout(q)
	for _, node := range l.nodes {
		if window, ok := node.(*rel.Window); ok && !used.Columns.Has(window.Column) {
			continue
		}
		if r, ok := l.ranking(node); ok && r.dependsOnOrder() {
			keys := slices.Clone(r.partition)
			for _, key := range r.order {
				keys = append(keys, key.Value)
			}
			if !lineage.Identifies(r.input, keys) && len(q.Sources(r.input)) > 0 {
				add(tieOf(q, r, keys))
			}
		}
	}
	for _, scan := range used.Scans {
		r := l.read(scan, used, "")
		if _, known := f.of(r.table).ties[r]; !known && r.table.Query != nil {
			f.of(r.table).ties[r] = nil // a damaged manifest may have a cycle
			f.of(r.table).ties[r] = clip(f.tiesIn(r.table.Query, r.usage()))
		}
		for _, tie := range f.of(r.table).ties[r] {
			add(tie)
		}
	}
	return ties
}

func (r ranking) dependsOnOrder() bool {
	if r.call == nil || slices.Contains(positional, r.call.Op) {
		return true
	}
	frame := r.call.Written.Over.Frame
	whole := frame != nil && frame.Start == parse.Bound{Kind: parse.Preceding} && frame.End == parse.Bound{Kind: parse.Following}
	return frame != nil && !frame.Range && !frame.Groups && !whole
}

// tieOf keeps the keys that are plain columns of one source, by preference the last sort key's. Rows that differ in
// those cannot tie, whatever the other keys hold.
func tieOf(q *lineage.Query, r ranking, keys []*rel.Expr) Tie {
	tie := Tie{At: rules.Place{Node: q.Node.UniqueID, Offset: r.at}, Name: r.function}
	for i, key := range slices.Backward(keys) {
		switch v := q.ValueAt(key, r.input); {
		case !v.Copied || v.Revised() || len(v.Origins) != 1 || tie.Source != nil && v.Origins[0].Source != tie.Source:
			tie.Partial = true
		case i < len(r.partition):
			tie.Source, tie.Partition = v.Origins[0].Source, slices.Insert(tie.Partition, 0, v.Origins[0].Column)
		default:
			tie.Source, tie.Order = v.Origins[0].Source, slices.Insert(tie.Order, 0, v.Origins[0].Column)
		}
	}
	return tie
}

// Collides reports whether a column runs two values together, so that (1, 11) and (11, 1) give the same.
func Collides(t *lineage.Table, column string) bool {
	steps := 0
	var collides func(q *lineage.Query, e *rel.Expr) bool
	collides = func(q *lineage.Query, e *rel.Expr) bool {
		const maxSteps = 1000
		if steps++; e == nil || steps > maxSteps {
			return false
		}
		inside := e.Args
		if e.Kind == rel.Ref {
			switch owner := e.Column.Owner.(type) {
			case *rel.Scan:
				parent := q.Table(owner).Query
				return parent != nil && collides(parent, parent.Find(e.Column.Name))
			case *rel.SetOp:
				inside = owner.Sources[e.Column]
			default:
				inside = []*rel.Expr{e.Column.Value}
			}
		}
		return runsTogether(e) || slices.ContainsFunc(inside, func(part *rel.Expr) bool { return collides(q, part) })
	}
	return t.Query != nil && collides(t.Query, t.Query.Find(column))
}

func runsTogether(e *rel.Expr) bool {
	if !e.Is("||") && !e.Is("concat") && (!e.Is("concat_ws") || e.Args[0].Kind != rel.Literal || e.Args[0].Detail != "") {
		return false
	}
	open := false
	for _, part := range e.Args {
		switch {
		case !part.IsConstant() && open:
			return true
		case !part.IsConstant():
			open = true
		case part.Kind != rel.Literal || strings.Trim(part.Detail, "0123456789") != "":
			open = false
		}
	}
	return false
}

// Matched lists, by input id, the columns that a model groups or joins that input by. They hint at its key.
func Matched(q *lineage.Query) map[string][]string {
	matched := map[string][]string{}
	for _, node := range rel.Nodes(q.Root) {
		var columns []*rel.Column
		if n, ok := node.(*rel.Aggregate); ok && len(n.Calls) > 0 {
			columns = n.Keys
		} else if n, ok := node.(*rel.Join); ok {
			rel.From("on", n.On...).EachColumn(func(c *rel.Column) { columns = append(columns, c) })
		}
		for _, c := range columns {
			if scan, ok := c.Owner.(*rel.Scan); ok {
				matched[scan.Table.ID] = append(matched[scan.Table.ID], c.Name)
			}
		}
	}
	return matched
}

// Multiplies reports whether a source's row can appear once for each element of an array, here or upstream.
func (f *Follower) Multiplies(t *lineage.Table) bool {
	known := f.of(t)
	if known.multiplies == nil && t.Query != nil {
		known.multiplies = new(false) // a damaged manifest may have a cycle
		*known.multiplies = slices.ContainsFunc(f.layout(t.Query).nodes, func(node rel.Node) bool {
			scan, isScan := node.(*rel.Scan)
			rows, unnests := node.(*rel.Unnest)
			return unnests && !rows.Call.IsConstant() || isScan && f.Multiplies(t.Query.Table(scan))
		})
	}
	return known.multiplies != nil && *known.multiplies
}
