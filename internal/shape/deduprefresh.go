package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// FullRefreshCause is a construct that keeps a Snowflake dynamic table from refreshing incrementally.
type FullRefreshCause struct {
	Offset int
	// Detail is a clause: "it has a LIMIT".
	Detail string
}

var fullRefreshFunctions = words(`any_value median percentile_cont percentile_disc current_role current_user current_account
	current_region current_warehouse current_session current_database current_schema is_role_in_session`)

// FullRefreshCauses lists, in the order written, what a dynamic table could not refresh incrementally.
func FullRefreshCauses(sql string, d *dialect.Dialect) ([]FullRefreshCause, error) {
	tree, err := parse.Parse(sql, d)
	if err != nil {
		return nil, err
	}
	var found refreshCauses
	treeVisitor{query: found.query, body: found.body, expr: found.expr}.walk(tree)
	slices.SortStableFunc(found, func(a, b FullRefreshCause) int { return a.Offset - b.Offset })
	return found, nil
}

type refreshCauses []FullRefreshCause

func (c *refreshCauses) add(offset int, detail string) {
	*c = append(*c, FullRefreshCause{offset, detail})
}

func (c *refreshCauses) clause(span *parse.Span, name string) {
	if span != nil {
		c.add(span.Start, "it has "+name)
	}
}

func (c *refreshCauses) query(q *parse.Query) {
	if q.Recursive {
		c.add(q.Start, "it has a recursive CTE")
	}
	c.clause(q.Limit, "a LIMIT")
}

func (c *refreshCauses) body(body parse.Body) {
	if op, ok := body.(*parse.SetOp); ok && op.Kind != parse.Union {
		c.add(op.Start, "it has EXCEPT or INTERSECT")
	}
	node, ok := body.(*parse.Select)
	if !ok {
		return
	}
	c.clause(node.Top, "a TOP")
	c.clause(node.Sample, "a SAMPLE")
	c.clause(node.ConnectBy, "CONNECT BY")
	if node.GroupBy != nil && node.GroupBy.HasSets {
		c.add(node.GroupBy.Start, "it has ROLLUP, CUBE or GROUPING SETS")
	}
	for _, e := range selected(node.Items) {
		parse.Inspect(e, func(e *parse.Expr) bool {
			if e.Kind == parse.Call && readsClock(e) {
				c.add(e.Start, "it has "+e.Op+" in a select list")
			}
			return true
		})
	}
	c.sources(node.From)
}

func (c *refreshCauses) sources(sources []parse.Source) {
	for _, src := range sources {
		c.sources(src.Nested)
		c.clause(src.Sample, "a SAMPLE")
		outer := src.Join == parse.JoinLeft || src.Join == parse.JoinRight || src.Join == parse.JoinFull
		if outer && !all(splitAnd(src.On), func(e *parse.Expr) bool { return e.Op == "=" }) {
			c.add(src.Start, "it has an outer join on something other than equality")
		}
		if src.Lateral && (src.Function == nil || src.Function.Op != "flatten") {
			c.add(src.Start, "it has a lateral join other than FLATTEN")
		}
		if slices.ContainsFunc(src.Reshapes, func(r parse.Reshape) bool { return r.Kind == parse.Unpivot }) {
			c.add(src.Start, "it has UNPIVOT")
		}
	}
}

func (c *refreshCauses) expr(e *parse.Expr) {
	switch {
	case e.Kind == parse.Subquery:
		c.add(e.Start, "it has a subquery outside FROM")
	case e.Kind == parse.Call && (fullRefreshFunctions[e.Op] || randomFunctions[e.Op]):
		c.add(e.Start, "it calls "+e.Op)
	case e.Kind == parse.Column && len(e.Path) > 1 && strings.EqualFold(e.Path[len(e.Path)-1].Name, "nextval"):
		c.add(e.Start, "it reads a sequence")
	}
}

// selected lists the expressions of a select list, with those that its stars replace.
func selected(items []parse.SelectItem) (exprs []*parse.Expr) {
	for _, item := range items {
		if item.Star != nil {
			exprs = append(exprs, selected(item.Star.Replace)...)
		} else {
			exprs = append(exprs, item.Expr)
		}
	}
	return exprs
}

// treeVisitor visits every query, body and expression of a tree. Only query is required.
type treeVisitor struct {
	query func(*parse.Query)
	body  func(parse.Body)
	expr  func(*parse.Expr)
}

func (v treeVisitor) walk(body parse.Body) {
	if v.body != nil {
		v.body(body)
	}
	switch node := body.(type) {
	case *parse.Query:
		v.query(node)
		for _, with := range node.With {
			v.walk(with.Query)
		}
		v.walk(node.Body)
		for _, item := range node.OrderBy {
			v.exprs(item.Expr)
		}
	case *parse.SetOp:
		for _, branch := range node.Branches {
			v.walk(branch)
		}
	case *parse.Select:
		v.exprs(append(selected(node.Items), node.Where, node.Having, node.Qualify)...)
		if node.GroupBy != nil {
			v.exprs(node.GroupBy.Keys...)
		}
		v.sources(node.From)
	}
}

func (v treeVisitor) sources(sources []parse.Source) {
	for _, src := range sources {
		if src.Query != nil {
			v.walk(src.Query)
		}
		v.sources(src.Nested)
		v.exprs(src.Function, src.On)
	}
}

func (v treeVisitor) exprs(exprs ...*parse.Expr) {
	for _, e := range exprs {
		parse.Inspect(e, func(e *parse.Expr) bool {
			if v.expr != nil {
				v.expr(e)
			}
			if e.Query != nil {
				v.walk(e.Query)
			}
			return true
		})
	}
}
