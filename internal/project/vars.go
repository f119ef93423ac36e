package project

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// VarExpression spells one of the root project's dbt vars as Jinja.
func (p *Project) VarExpression(name string) (expression string, isSet bool) {
	var node yaml.Node
	isSet, _ = p.Var(name, &node) // any value fits a node
	return jinjaLiteral(&node), isSet
}

// jinjaLiteral spells a scalar or a list of them. It gives "" for anything else, and for text that dbt would render.
func jinjaLiteral(node *yaml.Node) string {
	switch node.ShortTag() {
	case "!!int", "!!bool":
		return strings.ToLower(node.Value)
	case "!!str", "!!timestamp", "!!float":
		if node.Kind == yaml.ScalarNode && !strings.Contains(node.Value, "{{") && !strings.Contains(node.Value, "{%") {
			return jinja.Quote(node.Value)
		}
	case "!!null":
		if node.Kind == yaml.ScalarNode {
			return "none"
		}
	case "!!seq":
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			if items[i] = jinjaLiteral(item); items[i] == "" {
				return ""
			}
		}
		if node.Kind == yaml.SequenceNode {
			return "[" + strings.Join(items, ", ") + "]"
		}
	}
	return ""
}
