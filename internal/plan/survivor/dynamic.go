package survivor

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/bind"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

// FullRefreshCause is a construct that keeps a dynamic table from refreshing incrementally.
type FullRefreshCause struct {
	Offset int
	// Detail is a clause: "it has a limit".
	Detail string
}

var fullRefreshFunctions = strings.Fields(`any_value median percentile_cont percentile_disc current_role current_user current_account
	current_region current_warehouse current_session current_database current_schema is_role_in_session`)

// FullRefreshCauses lists, in the order written, what a dynamic table could not refresh incrementally. The SQL of
// ephemeral parents counts.
func FullRefreshCauses(sql string, d *dialect.Dialect) (causes []FullRefreshCause, err error) {
	q, err := bind.Loosely(sql, d, func([]string) *rel.Table { return nil })
	if err != nil {
		return nil, err
	}
	for _, node := range rel.Nodes(q.Root) {
		if construct := fullRefreshOperator(node); construct != "" {
			causes = append(causes, FullRefreshCause{rel.Offset(node), "it has " + construct})
		}
		for _, value := range rel.Exprs(node) {
			value.Has(func(e *rel.Expr) bool {
				if detail := fullRefreshCall(e, node); detail != "" {
					causes = append(causes, FullRefreshCause{e.Written.Start, detail})
				}
				return false
			})
		}
	}
	slices.SortStableFunc(causes, func(a, b FullRefreshCause) int { return a.Offset - b.Offset })
	return slices.Compact(causes), nil
}

func fullRefreshOperator(node rel.Node) string {
	switch n := node.(type) {
	case *rel.Opaque:
		if n.Barrier == rel.Limit || n.Barrier == rel.Sample || n.Barrier == rel.Recursion {
			return string(n.Barrier)
		}
	case *rel.SetOp:
		if n.Kind != parse.Union {
			return "EXCEPT or INTERSECT"
		}
	case *rel.Aggregate:
		if n.HasSets {
			return "ROLLUP, CUBE or GROUPING SETS"
		}
	case *rel.Apply:
		return "a subquery outside FROM"
	case *rel.Unnest:
		if n.Call.Op == "unpivot" {
			return "UNPIVOT"
		} else if !n.Call.IsConstant() && n.Call.Op != "flatten" {
			return "a lateral join other than FLATTEN"
		}
	case *rel.Join:
		if n.Kind == rel.Lateral {
			return "a lateral join other than FLATTEN"
		} else if (n.Kind == rel.Left || n.Kind == rel.Full) && slices.ContainsFunc(n.On, func(e *rel.Expr) bool { return e.Op != "=" }) {
			return "an outer join on something other than equality"
		}
	}
	return ""
}

func fullRefreshCall(e *rel.Expr, in rel.Node) string {
	switch in.(type) {
	case *rel.Project, *rel.Window, *rel.Aggregate:
		if e.Kind == rel.Clock && e.Written != nil {
			return "it has " + e.Op + " in a select list"
		}
	}
	switch {
	case e.Written == nil:
	case e.Written.Kind == parse.Call && (e.Kind == rel.Volatile || slices.Contains(fullRefreshFunctions, e.Op)):
		return "it calls " + e.Op
	case e.Op == "field" && strings.EqualFold(e.Detail, "nextval"):
		return "it reads a sequence"
	}
	return ""
}

// ReplacedAbove lists the tables and views whose replacement would reinitialise a node, were it a dynamic table.
func ReplacedAbove(m *manifest.Manifest, node *manifest.Node) (replaced []*manifest.Node) {
	reached := []*manifest.Node{node}
	for i := 0; i < len(reached); i++ {
		for _, id := range reached[i].Parents {
			parent := m.Node(id)
			if parent == nil || parent.Kind != manifest.Model || slices.Contains(reached, parent) || slices.Contains(replaced, parent) {
				continue
			}
			switch parent.Config.Materialized {
			case "table", "view":
				replaced = append(replaced, parent)
			case "ephemeral", "dynamic_table":
				reached = append(reached, parent)
			}
		}
	}
	return replaced
}
