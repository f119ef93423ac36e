package lineage

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// places is what an operator's surroundings say of its columns.
type places struct {
	// padding is the nearest outer join that has an operator on its optional side.
	padding map[rel.Node]*rel.Join
	// requires is an operator that drops the rows in which a column is NULL.
	requires map[*rel.Column]rel.Node
	picks    map[*rel.Window]bool
}

func survey(root rel.Node) places {
	p := places{padding: map[rel.Node]*rel.Join{}, requires: map[*rel.Column]rel.Node{}, picks: map[*rel.Window]bool{}}
	for _, node := range slices.Backward(rel.Nodes(root)) {
		join, _ := node.(*rel.Join)
		for i, input := range node.Inputs() {
			if join != nil && (join.Kind == rel.Full || join.Kind == rel.Left && i == 1) {
				p.padding[input] = join
			} else if above := p.padding[node]; above != nil {
				p.padding[input] = above
			}
		}
		if _, isFilter := node.(*rel.Filter); !isFilter && join == nil {
			continue
		}
		for _, condition := range rel.Exprs(node) {
			if window := rel.FirstOnly(condition); window != nil {
				p.picks[window] = true
			}
			for _, e := range Required(condition) {
				if e.Kind == rel.Ref && (join == nil || join.Kind == rel.Inner) {
					p.requires[e.Column] = node
				}
			}
		}
	}
	return p
}

// Required lists the values that cannot be NULL where a condition holds.
func Required(condition *rel.Expr) []*rel.Expr {
	if condition.Is("not") && condition.Args[0].Is("is null") {
		return condition.Args[0].Args
	}
	if _, _, compares := Bound(condition); compares || condition.Is("=") || condition.Is("<>") {
		return condition.Args
	}
	return nil
}

// padded reports whether an outer join may blank an operator's columns on their way up to another.
func (p places) padded(from, to rel.Node) bool {
	join := p.padding[from]
	return join != nil && rel.Holds(to, join)
}

// Padding is the nearest outer join that has an operator on its optional side, or nil.
func (p places) Padding(node rel.Node) *rel.Join { return p.padding[node] }

// Picks reports whether some condition keeps only the first row of each of a window's partitions.
func (p places) Picks(window *rel.Window) bool { return p.picks[window] }

// Identifies reports whether no two of an operator's rows agree in some values, by the SQL or by a test upstream.
func Identifies(node rel.Node, values []*rel.Expr) bool {
	var columns []*rel.Column
	var computed []*rel.Expr
	for todo := slices.Clone(values); len(todo) > 0; todo = todo[1:] {
		e := todo[0]
		switch {
		case e.Kind != rel.Ref:
			if computed = append(computed, e); losesNothing(e) {
				todo = append(todo, e.Args...)
			}
		case !slices.Contains(columns, e.Column):
			columns = append(columns, e.Column)
			if _, projected := e.Column.Owner.(*rel.Project); projected {
				todo = append(todo, e.Column.Value)
			}
		}
	}
	// Dependencies know only of columns, and a ranking may be partitioned by an expression.
	among := func(e *rel.Expr) bool {
		return slices.Contains(columns, e.Column) || slices.ContainsFunc(computed, e.Equal)
	}
	return rel.Derive(node).IsKey(columns) || rankedBy(node, among)
}

// losesNothing recognises the steps of a surrogate key.
func losesNothing(e *rel.Expr) bool {
	return e.Kind == rel.Scalar && (slices.Contains(hashes, e.Op) || IsCoalesce(e) || e.Op == "||" || strings.HasPrefix(e.Op, "concat") ||
		e.Op == "cast" && e.Class == dialect.String)
}

// rankedBy reports whether an operator has one row of each partition of a ranking whose keys all pass a test.
func rankedBy(node rel.Node, test func(*rel.Expr) bool) bool {
	switch n := node.(type) {
	case *rel.Top:
		return every(n.Partition, test)
	case *rel.Filter:
		return rankedBy(n.Input, test) || slices.ContainsFunc(n.Conditions, func(condition *rel.Expr) bool {
			window := rel.FirstOnly(condition)
			return window != nil && every(window.Partition, test)
		})
	case *rel.Project, *rel.Window, *rel.Apply, *rel.Sort:
		return rankedBy(n.Inputs()[0], test)
	}
	return false
}

// IsUnique reports whether the SQL or a test shows that no two of the query's rows share some output columns.
func (q *Query) IsUnique(names []string) bool {
	var values []*rel.Expr
	for _, name := range names {
		if e := q.Find(name); e != nil {
			values = append(values, e)
		}
	}
	named := func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	tested := slices.ContainsFunc(q.Project.declaredKeys(q.Node), func(key []string) bool { return every(key, named) })
	return tested || Identifies(q.Root, values)
}

// keys restates the keys that the SQL shows in the names of the output, dropping those that the select list loses.
func (q *Query) keys() (keys [][]string) {
	dependencies := rel.Derive(q.Root)
	nameOf := func(c *rel.Column) string {
		for _, field := range q.Output {
			if own := field.Column; own == c || own.Value != nil && own.Value.Column == c {
				return field.Name
			}
		}
		if q.Complete || c.Name == "" {
			return ""
		}
		if e := q.Find(c.Name); e != nil && e.Column == c {
			return c.Name
		}
		return ""
	}
	constants := dependencies.Closure(nil)
	for _, key := range dependencies.Keys {
		names := []string{}
		for _, c := range key {
			if !constants.Has(c) {
				names = append(names, nameOf(c))
			}
		}
		if !slices.Contains(names, "") {
			keys = append(keys, names)
		}
	}
	for _, field := range q.Output {
		if value := field.Column.Value; value != nil && losesNothing(value) && len(dependencies.Keys) > 0 && Identifies(q.Root, []*rel.Expr{rel.RefTo(field.Column)}) {
			keys = append(keys, []string{field.Name})
		}
	}
	return keys
}
