package edit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/project/habit"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// inheritedMaterialized is what a model's YAML, or else dbt_project.yml, sets materialized to, with any Jinja as written.
func (f *Files) inheritedMaterialized(node *manifest.Node) string {
	if node.PropertiesPath == "" {
		return node.Config.UnrenderedMaterialized
	}
	// The manifest has a properties file's value only as it was rendered.
	read, _ := f.properties.LoadOrStore(node.PropertiesPath, sync.OnceValue(func() map[string]string { return f.materializedIn(node.PropertiesPath) }))
	written := read.(func() map[string]string)()
	return cmp.Or(written[node.Label()], written[node.Name], node.Config.UnrenderedMaterialized)
}

// materializedIn reads that setting from a properties file, by each model's label.
func (f *Files) materializedIn(path string) map[string]string {
	text, _ := f.project.ReadFile(path)
	if !strings.Contains(text, "materialized") {
		return nil
	}
	type config struct{ Materialized string }
	var properties struct {
		Models []struct {
			Name     string
			Config   config
			Versions []struct {
				V      string
				Config config
			}
		}
	}
	_ = yaml.Unmarshal([]byte(text), &properties) // dbt read it, and whatever has another shape sets nothing
	written := map[string]string{}
	for _, model := range properties.Models {
		written[model.Name] = model.Config.Materialized
		for _, version := range model.Versions {
			written[model.Name+".v"+version.V] = version.Config.Materialized
		}
	}
	return written
}

var varName = regexp.MustCompile(`\bvar\(\s*['"]([^'"]+)`)

// LostSwitch says when a conversion cannot keep a materialized that depends on the target or a var.
func (f *Files) LostSwitch(node *manifest.Node, editor *rewrite.Editor) []rules.Finding {
	// dbt_project.yml cannot see its own vars, but the model to which the switch is copied can.
	seesOtherVars := slices.ContainsFunc(varName.FindAllStringSubmatch(node.Config.UnrenderedMaterialized, -1), func(match []string) bool {
		return f.project.DeclaresVar(match[1])
	})
	var detail string
	switch {
	case f.habits.OfMacros(node)&habit.SwitchesMaterialized != 0:
		detail = "a macro that the model calls chooses its materialized"
	case editor != nil && editor.LosesSwitch():
		detail = "its materialized is computed in a way that the patch cannot repeat"
	case seesOtherVars:
		detail = "its materialized reads a var that has another value in a model than in dbt_project.yml"
	default:
		return nil
	}
	return []rules.Finding{{Code: rules.MaterializedVaries, Detail: detail}}
}

// SharesUnitTests reports whether another version of the model has one of its unit tests.
func (f *Files) SharesUnitTests(node *manifest.Node) bool {
	return node.Version != "" && len(node.UnitTests) > 0 && slices.ContainsFunc(f.project.Manifest.Nodes, func(other *manifest.Node) bool {
		return other != node && other.Name == node.Name && slices.ContainsFunc(other.UnitTests, func(theirs manifest.UnitTest) bool {
			return slices.ContainsFunc(node.UnitTests, func(ours manifest.UnitTest) bool { return ours.Name == theirs.Name && ours.Path == theirs.Path })
		})
	})
}
