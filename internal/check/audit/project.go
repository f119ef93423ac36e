package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
)

// project answers a template's questions from the manifest.
type project struct {
	model  *Model
	macros map[string]jinja.Macro
}

func (p *project) This() string { return p.model.Shape.Dialect.QuotePath(p.model.Shape.Relation...) }

func (p *project) Adapter() string { return p.model.Manifest.Adapter }

func (p *project) Var(name string) (string, bool) { return p.model.Var(name) }

// Relation prefers the model's known parents. Any other node may have been added since the manifest was written.
func (p *project) Relation(function string, arguments []string) (string, bool) {
	if len(arguments) == 0 {
		return "", false
	}
	matches := func(node *manifest.Node) bool {
		if node == nil || node.Name != arguments[len(arguments)-1] || (node.Kind == manifest.Source) != (function == "source") {
			return false
		}
		return len(arguments) == 1 || arguments[0] == cmp.Or(node.SourceName, node.Package)
	}
	for _, input := range p.model.Shape.Inputs {
		if matches(p.model.Manifest.Node(input.Table.ID)) {
			return cmp.Or(input.CTE, p.model.Shape.Dialect.QuotePath(input.Table.Relation...)), true
		}
	}
	if i := slices.IndexFunc(p.model.Manifest.Nodes, matches); i >= 0 {
		node := p.model.Manifest.Nodes[i]
		return cmp.Or(node.RelationName, shape.InlinePrefix+node.Name), true
	}
	return "", false
}

// adapterParents names the adapter whose macros another one falls back on.
var adapterParents = map[string]string{"redshift": "postgres", "databricks": "spark"}

func (p *project) Macro(pkg, name string) (jinja.Macro, bool) {
	packages := []string{pkg}
	if pkg == "" || pkg == "dbt" {
		packages = []string{p.model.Manifest.ProjectName, "dbt_" + p.Adapter(), "dbt_" + adapterParents[p.Adapter()], "dbt"}
	}
	for _, pkg := range packages {
		if macro := p.byID("macro." + pkg + "." + name); macro.Source != "" {
			return macro, true
		}
	}
	return jinja.Macro{}, false
}

func (p *project) Dispatch(pkg, name string) (jinja.Macro, bool) {
	for _, prefix := range []string{p.Adapter(), adapterParents[p.Adapter()], "default"} {
		if macro, ok := p.Macro(pkg, prefix+"__"+name); ok {
			return macro, true
		}
	}
	return jinja.Macro{}, false
}

func (p *project) byID(id string) jinja.Macro {
	if known, ok := p.macros[id]; ok {
		return known
	}
	var found jinja.Macro
	p.macros[id] = found // a macro may call itself
	if macro := p.model.Manifest.Macro(id); macro != nil {
		found.Source = macro.SQL
		found.Branches = strings.Contains(macro.SQL, "is_incremental") || strings.Contains(macro.SQL, "should_full_refresh") ||
			slices.ContainsFunc(macro.DependsOn, func(called string) bool { return p.byID(called).Branches })
	}
	p.macros[id] = found
	return found
}
