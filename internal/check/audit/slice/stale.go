package slice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

// Hazard is a way in which new rows reach stored ones that the slice leaves alone, whatever the sources do besides grow.
type Hazard struct {
	At rules.Place
	// Detail says what was seen, as a clause.
	Detail string
}

// axis is the value by which a query is sliced.
type axis struct {
	*Slice
	value quantity
	// regroups is true when the groups that changed are looked up and replaced whole, and batched when every operator sees
	// only one span of time.
	regroups, batched bool
	hazards           []Hazard
}

// Hazards lists those of the filters that limit the output, here and upstream.
func (s *Slice) Hazards() (hazards []Hazard) {
	for _, f := range s.Bounds() {
		if f.Kind != NotStored && len(f.values) > 0 {
			hazards = append(hazards, (&axis{Slice: s, value: f.values[0], regroups: f.Kind == Lookup}).follow(map[*rel.Column]bool{})...)
		}
	}
	for _, f := range s.Findings() {
		if f.Code == rules.ClockValue && len(s.cuts) > 0 {
			hazards = append(hazards, Hazard{f.At, f.Detail})
		}
	}
	return hazards
}

// BatchHazards lists those of computing each span of an output column's values alone.
func (s *Slice) BatchHazards(column string) []Hazard {
	return (&axis{Slice: s, value: s.output(column), batched: true}).follow(nil)
}

func (a *axis) add(offset int, format string, args ...any) {
	a.hazards = append(a.hazards, Hazard{rules.Place{Node: a.Node.UniqueID, Offset: offset}, fmt.Sprintf(format, args...)})
}

// follow asks each operator in turn, and then the parents that the axis comes from, unless seen is nil.
func (a *axis) follow(seen map[*rel.Column]bool) []Hazard {
	if a.value.expr == nil {
		return nil
	}
	a.value = a.widen(a.value, a.Root)
	// A time that is computed, such as the greatest of two, follows all that it reads.
	read := rel.Use(&rel.Values{}, columnsOf(a.value.expr)).Columns
	carriers := slices.DeleteFunc(slices.Clone(a.Scans), func(scan *rel.Scan) bool {
		return !slices.ContainsFunc(scan.Columns, read.Has) && !slices.ContainsFunc(a.value.strands, func(s strand) bool { return s.scan == scan })
	})
	carries := func(node rel.Node) bool {
		return slices.ContainsFunc(carriers, func(scan *rel.Scan) bool { return rel.Holds(node, scan) })
	}
	var visit func(node rel.Node)
	visit = func(node rel.Node) {
		if carries(node) && !a.picking[node] {
			for _, input := range node.Inputs() {
				visit(input)
			}
			a.operator(node, carries)
		}
	}
	visit(a.Root)
	for _, c := range a.Columns() {
		if source := a.closedIn(a.Value(rel.RefTo(c))); source != nil {
			a.add(-1, "the output includes dbt_valid_to of %s", source.Name)
		}
	}
	for _, s := range a.value.strands {
		if s.scan == nil || seen == nil || len(seen) > maxAncestors {
			continue
		}
		// An incremental parent has an audit of its own.
		parent := a.Table(s.scan).Query
		if parent == nil || parent.Node.Config.Materialized == "incremental" {
			continue
		}
		if e := parent.Find(s.column); e != nil && !seen[e.Column] {
			seen[e.Column] = true
			above := a.open(parent)
			a.hazards = append(a.hazards, (&axis{Slice: above, value: above.output(s.column)}).follow(seen)...)
		}
	}
	return a.hazards
}

func columnsOf(e *rel.Expr) (columns []*rel.Column) {
	e.EachColumn(func(c *rel.Column) { columns = append(columns, c) })
	return columns
}

func (a *axis) name() string { return namesOf([]quantity{a.value}) }

func (a *axis) operator(node rel.Node, carries func(rel.Node) bool) {
	if w, ok := a.windowOf(node); ok {
		a.window(w)
	}
	switch n := node.(type) {
	case *rel.Opaque:
		if n.Barrier == rel.Limit || n.Barrier == rel.Sample {
			a.add(n.At, "rows are chosen by %s", n.Barrier)
		}
	case *rel.Aggregate:
		if keys := rel.RefsTo(n.Keys); a.confinedBy(keys) {
			break
		} else if n.HasSets {
			a.add(n.At, "some rows are summed over every %s", a.name())
		} else if a.batched && slices.ContainsFunc(n.Calls, a.used.Has) {
			a.add(n.At, "rows are not grouped by %s", a.name())
		}
	case *rel.Apply:
		if a.used.Has(n.Result) && !a.isAside(n) && !carries(n.Subquery) {
			a.side(n.Subquery, n.At, false)
		}
	case *rel.Join, *rel.SetOp:
		join, _ := n.(*rel.Join)
		op, _ := n.(*rel.SetOp)
		for i, input := range n.Inputs() {
			if !carries(input) && (join != nil || op.Kind != parse.Union) {
				a.side(input, rel.Offset(n), i > 0 && (join != nil && join.Kind == rel.Anti || op != nil && op.Kind == parse.Except))
			}
		}
	}
	for _, condition := range conditions(node) {
		if join, _ := node.(*rel.Join); condition.Written != nil && !a.Filtering(condition.Written.Start) && (join == nil || join.Kind == rel.Inner) {
			a.condition(condition, node, carries)
		}
	}
}

// confinedBy reports whether rows that agree on some keys can be kept on one side of the slice's edge.
func (a *axis) confinedBy(keys []*rel.Expr) bool {
	return slices.ContainsFunc(a.quantities(keys), a.value.meets)
}

func (a *axis) window(w window) {
	at := rel.Offset(w.node)
	sorted := len(w.order) > 0 && a.value.meets(a.quantity(w.order[0].Value))
	newestFirst := sorted && w.order[0].Desc
	judged := slices.ContainsFunc(a.junctions, func(j junction) bool { return j.at == w.node })
	switch {
	case a.confinedBy(w.partition):
	case w.picks && newestFirst: // whatever displaces a winner is newer than it
	case !w.picks && sorted && !newestFirst && w.looksBack() && !a.batched:
	case sorted && (!w.looksBack() && !newestFirst || newestFirst && !w.picks):
		a.add(at, "%s reads rows with a later %s", w.name(), a.name())
	case !judged:
		a.add(at, "%s is not partitioned by %s", w.name(), a.name())
	}
}

// side judges an input that the slice does not follow.
func (a *axis) side(input rel.Node, at int, negated bool) {
	sources := a.Sources(input)
	i := slices.IndexFunc(sources, (*lineage.Table).MayGrow)
	if i < 0 {
		return
	}
	v := lineage.Value{Marks: a.RowMarks(input)}
	for _, node := range rel.Nodes(input) {
		if a.bounding[node] && !a.isAside(node) {
			return
		}
		for _, c := range made(node) {
			if a.used.Has(c) {
				v.Marks = slices.Concat(v.Marks, a.ValueAt(rel.RefTo(c), input).Marks)
			}
		}
	}
	switch name := sources[i].Name; {
	case negated:
		a.add(at, "rows that match %s are left out", name)
	case v.Has(lineage.Total, lineage.Limit):
		a.add(at, "a figure over all of %s is used here", name)
	case v.Has(lineage.Aggregate, lineage.Window) && a.Slice == a.slice:
		a.add(at, "a summary of %s is joined here", name)
	}
}

// made lists the columns of an operator that may be computed from several rows, here or upstream.
func made(node rel.Node) []*rel.Column {
	switch n := node.(type) {
	case *rel.Scan:
		return n.Columns
	case *rel.Aggregate:
		return n.Calls
	case *rel.Window:
		return []*rel.Column{n.Column}
	}
	return nil
}

func (a *axis) condition(e *rel.Expr, node rel.Node, carries func(rel.Node) bool) {
	at, v := e.Written.Start, a.ValueAt(e, node)
	if join := a.unmatched(e); join != nil && rel.Holds(node, join) && !carries(join.Right) {
		a.side(join.Right, at, true)
		return
	}
	if e.Is("not") && subqueryOf(e.Args[0]) != nil {
		a.side(subqueryOf(e.Args[0]).Subquery, at, true)
		return
	}
	marksDeletion := func(o lineage.Origin) bool { return naming.MarksDeletion(o.Column) && a.follows(o.Source) }
	// A model that recomputes whole groups sees its own input's deletions.
	if i := slices.IndexFunc(v.Origins, marksDeletion); i >= 0 && !a.regroups {
		a.add(at, "rows are filtered on %s.%s", v.Origins[i].Source.Name, strings.ToLower(v.Origins[i].Column))
	} else if source := a.closedIn(v); source != nil {
		a.add(at, "rows are filtered on %s.dbt_valid_to", source.Name)
	} else if (a.regroups || a.value.stamps() || a.value.Revised()) && a.mayStopHolding(e, node, carries) {
		a.add(at, "this condition can stop holding as rows arrive")
	}
}

// mayStopHolding reports whether new rows can turn a condition false: one on a winner, or on a group's figure.
func (a *axis) mayStopHolding(e *rel.Expr, node rel.Node, carries func(rel.Node) bool) bool {
	high, low, bounded := lineage.Bound(e)
	if rel.FirstOnly(e) != nil || a.isEquality(e) || e.Is("not") && e.Args[0].Is("is null") {
		return false
	}
	if bounded && isConstant(low) && high.Kind == rel.Ref && high.Column.Value != nil && isOneOf(high.Column.Value.Op, "count max") {
		return false // a count that has passed a threshold stays past it
	}
	return slices.ContainsFunc(rel.Nodes(node), func(below rel.Node) bool {
		if aggregate, ok := below.(*rel.Aggregate); ok {
			return carries(below) && e.Reads(func(c *rel.Column) bool { return slices.Contains(aggregate.Calls, c) })
		}
		w, ok := a.windowOf(below)
		return ok && w.picks && carries(below) && e.Reads(func(c *rel.Column) bool {
			return rel.Makes(below.Inputs()[0], c) && !slices.ContainsFunc(w.partition, rel.RefTo(c).Equal)
		})
	})
}

func (a *axis) follows(source *lineage.Table) bool {
	return slices.ContainsFunc(a.value.Origins, func(o lineage.Origin) bool { return o.Source == source })
}

// closedIn returns the snapshot, of those that the axis follows, in which a value changes when a version is closed.
func (a *axis) closedIn(v lineage.Value) *lineage.Table {
	for _, o := range v.Origins {
		if o.Source.Is(manifest.Snapshot) && a.follows(o.Source) && isOneOf(strings.ToLower(o.Column), "dbt_valid_to *") {
			return o.Source
		}
	}
	return nil
}
