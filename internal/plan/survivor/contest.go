package survivor

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// The idioms of a deduplication.
const (
	byQualify     = "qualify"
	byNumber      = "numbered subquery"
	byDistinctOn  = "distinct on"
	byNaturalJoin = "natural join"
	byArray       = "array_agg"
)

// Contest is a top-per-group whose winners are a query's result.
type Contest struct {
	Form string
	// At is the offset of the ranking.
	At int
	// Key and Order leave out constants.
	Key, Order []rel.SortKey

	// rows are those that compete, and numbering is the SELECT whose text holds the ranking.
	rows      rel.Node
	numbering *rel.Select
	// window is nil for DISTINCT ON and array_agg.
	window *rel.Window
	// steps are the SELECTs that a winner passes through, outermost first. The one at ranked orders the rows.
	steps  []step
	ranked int
}

// step is a SELECT over a single source.
type step struct {
	*rel.Select
	// whole is true for an idiom that returns the rows of source as they are, whatever its select list says.
	whole  bool
	source rel.Node
}

// FindContest follows a loosely bound query down, through SELECTs that treat each row alone, to the one that keeps the
// first row of each key. It returns nil for a query that is no deduplication.
func FindContest(q *rel.Query, sql string) *Contest {
	c := &Contest{ranked: -1}
	selects := q.Selects
	// take finds the outermost SELECT, of those not yet passed, that gives a node.
	take := func(node rel.Node) *rel.Select {
		for i, s := range slices.Backward(selects) {
			if s.Root == node {
				selects = selects[:i]
				return s
			}
		}
		return nil
	}
	for s := take(q.Root); s != nil; s = take(c.steps[len(c.steps)-1].source) {
		here := step{Select: s, source: s.From}
		switch {
		case c.Form == "" && onlyStar(s.Written) != "" && len(s.Written.From) == 2 && s.Written.From[1].Natural:
			here = c.naturalJoin(s, take, sql)
		case c.Form == "" && isFirstOfArray(s.Written):
			here = c.array(take(s.From))
		case c.ranked < 0 && !c.readStep(s), groups(s):
			return nil
		}
		if here.Select == nil {
			return nil
		}
		c.steps = append(c.steps, here)
	}
	if c.ranked < 0 || len(c.Key) == 0 {
		return nil
	}
	return c
}

// operators lists what a SELECT does to the rows of its FROM clause, last first.
func operators(s *rel.Select) (nodes []rel.Node) {
	for node := s.Root; node != s.From; node = node.Inputs()[0] {
		nodes = append(nodes, node)
	}
	return nodes
}

func groups(s *rel.Select) bool {
	return s.Written.GroupBy != nil || slices.ContainsFunc(operators(s), func(node rel.Node) bool {
		aggregate, ok := node.(*rel.Aggregate)
		return ok && len(aggregate.Calls) > 0
	})
}

// readStep looks for the ranking in a SELECT that winners pass. It reports false for one that multiplies or mixes them.
func (c *Contest) readStep(s *rel.Select) bool {
	nodes, mixes := operators(s), len(s.Written.From) != 1
	for _, node := range nodes {
		switch n := node.(type) {
		case *rel.Top:
			// ORDER BY ALL gives no keys to rank by again.
			if c.Form != "" || len(n.Order) != len(n.Written) {
				return false
			}
			c.rank(byDistinctOn, n.At, n.Input, pair(n.Partition, s.Written.DistinctOn), n.SortKeys())
			c.ranked, c.numbering = len(c.steps), s
		case *rel.Filter:
			if window := firstOnly(n); window != nil && c.Form == "" {
				c.rankBy(byNumber, window)
				if s.Written.Qualify != nil && slices.Contains(nodes, rel.Node(window)) {
					c.Form = byQualify
				}
			}
		case *rel.Window:
			if mixes = true; n == c.window {
				c.ranked, c.numbering = len(c.steps), s
			}
		case *rel.Unnest:
			return false
		}
	}
	return c.ranked >= 0 || !mixes
}

func firstOnly(filter *rel.Filter) *rel.Window {
	for _, condition := range filter.Conditions {
		if window := rel.FirstOnly(condition); window != nil {
			return window
		}
	}
	return nil
}

func pair(values []*rel.Expr, written []*parse.Expr) []rel.SortKey {
	keys := make([]rel.SortKey, len(written))
	for i, e := range written {
		keys[i].Value, keys[i].Expr = values[i], e
	}
	return keys
}

func (c *Contest) rank(form string, at int, rows rel.Node, key, order []rel.SortKey) {
	isConstant := func(key rel.SortKey) bool {
		if column := key.Value.Column; column != nil {
			// As in `order by (select null)`.
			apply, ok := column.Owner.(*rel.Apply)
			return ok && !slices.ContainsFunc(rel.Nodes(apply.Subquery), func(n rel.Node) bool { _, reads := n.(*rel.Scan); return reads })
		}
		return key.Value.IsConstant()
	}
	c.Form, c.At, c.rows, c.Key, c.Order = form, at, rows, slices.DeleteFunc(key, isConstant), slices.DeleteFunc(order, isConstant)
}

func (c *Contest) rankBy(form string, window *rel.Window) {
	c.window = window
	c.rank(form, window.At, window.Input, pair(window.Partition, window.Column.Value.Written.Over.PartitionBy), window.SortKeys())
}

// naturalJoin reads `select distinct t.* from t natural join numbered where rn = 1`, where numbered is t with a row number.
func (c *Contest) naturalJoin(s *rel.Select, take func(rel.Node) *rel.Select, sql string) step {
	join, joins := s.From.(*rel.Join)
	nodes, data := operators(s), s.Written.From[0]
	if !joins || join.Kind != rel.Inner || !s.Written.Distinct || len(nodes) != 2 || !goesBy(data, onlyStar(s.Written)) {
		return step{}
	}
	filter, filters := nodes[1].(*rel.Filter)
	numbering := take(join.Right)
	if !filters || len(filter.Conditions) != 1 || numbering == nil || len(numbering.Written.From) != 1 {
		return step{}
	}
	window, numbered := firstOnly(filter), numbering.Written.From[0]
	if window == nil || window.Input != numbering.From || len(operators(numbering)) != 1 || !strings.EqualFold(sql[data.Start:data.End], sql[numbered.Start:numbered.End]) {
		return step{}
	}
	c.rankBy(byNaturalJoin, window)
	c.ranked, c.numbering = len(c.steps), numbering
	return step{Select: numbering, whole: true, source: numbering.From}
}

// onlyStar returns the t of a select list that is just t.*.
func onlyStar(s *parse.Select) string {
	if len(s.Items) != 1 {
		return ""
	}
	star := s.Items[0].Star
	if star == nil || len(star.Qualifier) != 1 || len(star.Exclude)+len(star.Replace)+len(star.Rename) > 0 {
		return ""
	}
	return star.Qualifier[0].Name
}

func goesBy(source parse.Source, name string) bool {
	if source.Alias.Name == "" && len(source.Table) > 0 {
		source.Alias = source.Table[len(source.Table)-1]
	}
	return strings.EqualFold(source.Alias.Name, name)
}

// isFirstOfArray recognises `select w.* from (select array_agg(t order by ...)[offset(0)] as w from t group by ...)`.
func isFirstOfArray(outer *parse.Select) bool {
	name := onlyStar(outer)
	if name == "" || len(outer.From) != 1 || outer.Where != nil || outer.Qualify != nil || outer.From[0].Query == nil {
		return false
	}
	s, ok := outer.From[0].Query.Body.(*parse.Select)
	if !ok || len(s.From) != 1 || len(s.Items) != 1 || s.GroupBy == nil || s.GroupBy.HasSets || s.Having != nil {
		return false
	}
	element := s.Items[0].Expr
	if element == nil || element.Op != "index" || len(element.Args) != 2 || !strings.EqualFold(s.Items[0].Alias.Name, name) {
		return false
	}
	call, first := element.Args[0], "0"
	if strings.HasSuffix(element.Text, "ordinal") {
		first = "1"
	}
	return element.Args[1].Text == first && call.Op == "array_agg" && call.Filter == nil &&
		len(call.Args) > 0 && len(call.Args[0].Path) == 1 && goesBy(s.From[0], call.Args[0].Path[0].Name)
}

func (c *Contest) array(s *rel.Select) step {
	if s == nil {
		return step{}
	}
	aggregate, ok := s.Root.Inputs()[0].(*rel.Aggregate)
	if !ok {
		return step{}
	}
	call, keys := aggregate.Calls[0].Value, rel.Exprs(aggregate)
	order := make([]rel.SortKey, len(call.Written.OrderBy))
	for i, item := range call.Written.OrderBy {
		order[i] = rel.SortKey{Value: call.Args[len(call.Args)-len(order)+i], OrderItem: item}
	}
	c.rank(byArray, call.At, aggregate.Input, pair(keys, s.Written.GroupBy.Keys), order)
	c.ranked, c.numbering = len(c.steps), s
	return step{Select: s, whole: true, source: s.From}
}
