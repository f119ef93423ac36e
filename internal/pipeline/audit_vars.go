package pipeline

import (
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/jinja"
)

// projectVars holds the root project's dbt vars.
type projectVars map[string]yaml.Node

// projectVars lays --vars over those scoped to the project's name, and those over the global ones.
func (w *Workspace) projectVars() projectVars {
	var file struct{ Vars projectVars }
	var scoped, given projectVars
	// Both were read when the project was located. What is not a mapping sets no variable.
	text, _ := w.ReadFile("dbt_project.yml")
	_ = yaml.Unmarshal([]byte(text), &file)
	if own, ok := file.Vars[w.Project.Name]; ok {
		_ = own.Decode(&scoped)
	}
	_ = yaml.Unmarshal([]byte(w.Vars), &given)
	vars := projectVars{}
	for _, layer := range []projectVars{file.Vars, scoped, given} {
		maps.Copy(vars, layer)
	}
	return vars
}

func (v projectVars) lookup(name string) (expression string, isSet bool) {
	node, isSet := v[name]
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
