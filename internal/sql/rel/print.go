package rel

import (
	"cmp"
	"fmt"
	"strings"
)

// String prints the operators, one a line, with each column as name#number.
func (q *Query) String() string {
	var out strings.Builder
	fields := make([]string, len(q.Output), len(q.Output)+1)
	for i, field := range q.Output {
		if fields[i] = field.Column.String(); field.Name != field.Column.Name && field.Name != "" {
			fields[i] += " as " + field.Name
		}
	}
	if !q.Complete {
		fields = append(fields, "*")
	}
	fmt.Fprintf(&out, "output %s\n", strings.Join(fields, ", "))
	printNode(&out, q.Root, "  ")
	return out.String()
}

func (c *Column) String() string { return fmt.Sprintf("%s#%d", cmp.Or(c.Name, "_"), c.ID) }

func (e *Expr) String() string { return strings.Join(strings.Fields(e.SQL((*Column).String)), " ") }

func printNode(out *strings.Builder, n Node, indent string) {
	fmt.Fprintf(out, "%s%s\n", indent, strings.TrimSpace(describe(n)))
	for _, input := range n.Inputs() {
		printNode(out, input, indent+"  ")
	}
}

func describe(node Node) string {
	switch n := node.(type) {
	case *Scan:
		return "scan " + n.Table.Name
	case *Values:
		return "one row"
	case *Filter:
		return "filter " + list(n.Conditions, " and ")
	case *Project:
		return "project " + definitions(n, n.Columns)
	case *Unnest:
		return "unnest " + n.Call.String() + clause("as", list(n.Columns, ", "))
	case *Join:
		return [...]string{"inner", "left", "full", "semi", "anti", "nearest", "lateral"}[n.Kind] + " join" + clause("on", list(n.On, " and "))
	case *Apply:
		return "apply " + definitions(n, []*Column{n.Result})
	case *Aggregate:
		return "aggregate " + definitions(n, n.Calls) + clause("by", definitions(n, n.Keys)) + clause("with subtotals by", definitions(n, n.Subtotals))
	case *Window:
		return "window " + definitions(n, []*Column{n.Column}) + clause("within", list(n.Partition, ", "))
	case *Top:
		return "first" + clause("of each", list(n.Partition, ", ")) + clause("by", list(n.Order, ", "))
	case *Sort:
		return "sort " + list(n.Keys, ", ")
	case *SetOp:
		name := [...]string{"union", "intersect", "except"}[n.Kind]
		if n.All {
			name += " all"
		}
		return name + clause("as", list(n.Columns, ", "))
	case *Opaque:
		return "opaque: " + string(n.Barrier)
	}
	return fmt.Sprintf("%T", node)
}

func clause(keyword, text string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + text
}

func list[T fmt.Stringer](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, separator)
}

func definitions(owner Node, columns []*Column) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		if texts[i] = c.String(); c.Owner == owner && c.Value != nil {
			texts[i] += " = " + c.Value.String()
		}
	}
	return strings.Join(texts, ", ")
}
