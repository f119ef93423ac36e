package app

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/assess/planner"
	"github.com/incrementalize/incrementalize/internal/check/audit"
	"github.com/incrementalize/incrementalize/internal/notice"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/project/catalog"
	"github.com/incrementalize/incrementalize/internal/project/edit"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Audit checks the root project's selected models. It reads only files, and never connects.
//
// Files, if any, are absolute paths that narrow the selection, as a pre-commit hook passes them.
func Audit(ctx context.Context, p *project.Project, files []string) (*audit.Report, error) {
	changed := modelsIn(p, files)
	audited := func(node *manifest.Node) bool {
		kind := node.Config.Materialized
		return audit.Covers(kind) && p.IsSelected(node, kind) && node.Package == p.Manifest.ProjectName && (changed == nil || changed[node])
	}
	nodes := slices.DeleteFunc(slices.Clone(p.Manifest.Nodes), func(node *manifest.Node) bool { return !audited(node) })
	slices.SortStableFunc(nodes, func(a, b *manifest.Node) int { return cmp.Compare(a.Path, b.Path) })
	out := &audit.Report{Project: p.Manifest.ProjectName, Adapter: p.Manifest.Adapter, Selected: nodes}
	plans := planner.New(p, catalog.New(p))
	a := &auditor{project: p, files: edit.NewFiles(p), planner: plans, lineage: plans.Lineage()}
	for _, node := range nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.addResult(out, node, audit.Run(a.model(node)))
	}
	return out, nil
}

// auditor gathers what the audit needs to know of each model.
type auditor struct {
	project *project.Project
	files   *edit.Files
	planner *planner.Planner
	lineage *lineage.Project
}

func (a *auditor) addResult(out *audit.Report, node *manifest.Node, result audit.Result) {
	if node.Config.Materialized != "view" {
		out.Models++
	}
	for _, f := range result.Findings {
		if f.Silenced {
			out.Silenced = append(out.Silenced, f)
		} else {
			out.Findings = append(out.Findings, f)
		}
	}
	if result.Patch != nil {
		a.files.Place(result.Patch)
		out.Fixes = append(out.Fixes, audit.Fix{Node: node, Patch: *result.Patch})
	}
	for _, code := range node.Config.Silenced {
		if _, known := rules.Lookup(rules.Code(code)); !known {
			a.project.Log.Warnf("%s silences %q, which is not a rule; use the code that `incrementalize audit` prints", node.Label(), code)
		}
	}
}

func (a *auditor) model(node *manifest.Node) *audit.Model {
	m := &audit.Model{
		Node: node, Manifest: a.project.Manifest, Source: node.RawCode, Project: a.lineage,
		Line: func(offset int) int { return a.files.Line(node, offset).Number },
		Var:  a.project.VarExpression, ByUnit: a.byUnit(node),
	}
	if file, err := a.project.ReadFile(node.Path); err == nil {
		m.Source, m.OnDisk, m.Stale = file, true, node.RawCode != "" && !rewrite.Matches(file, node.RawCode)
	}
	return m
}

// modelsIn returns the models that some files hold. It returns nil, for all of them, when there are no files or when
// one may affect any model, as a macro or YAML can.
func modelsIn(p *project.Project, files []string) map[*manifest.Node]bool {
	if len(files) == 0 {
		return nil
	}
	byPath := map[string]*manifest.Node{}
	for _, node := range p.Manifest.Nodes {
		if node.Kind == manifest.Model && node.Package == p.Manifest.ProjectName {
			byPath[node.Path] = node
		}
	}
	models, everything := map[*manifest.Node]bool{}, false
	for _, file := range files {
		relative, err := filepath.Rel(resolved(p.Dir), resolved(file))
		if err != nil || !filepath.IsLocal(relative) {
			continue
		}
		relative = filepath.ToSlash(relative)
		if node := byPath[relative]; node != nil {
			models[node] = true
			continue
		}
		everything = true
		if source, _ := p.ReadFile(relative); strings.Contains(source, "is_incremental") && !strings.Contains(source, "endmacro") && filepath.Ext(file) == ".sql" {
			p.Log.Warnf("%s is not in the manifest, so it was not audited; run `dbt parse` first", relative)
		}
	}
	if everything {
		return nil
	}
	return models
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// byUnit gathers what the audit needs to know of a model that has an exact patch. It is nil for any other.
func (a *auditor) byUnit(node *manifest.Node) (facts *audit.ByUnit) {
	if !audit.IsByUnit(node) {
		return nil
	}
	facts = &audit.ByUnit{}
	defer func() {
		if fault := recover(); fault != nil {
			facts.Unchecked = notice.Fault(fault)
		}
	}()
	if patch := a.files.MacroPatch(); patch != nil && patch.Files[0].Created {
		facts.MissingFile = patch.Files[0].Path
	}
	if _, err := a.project.Source(node); err != nil {
		facts.Unchecked = err.Error()
	} else if f := a.planner.Fit(node); f.Fresh.Text == nil {
		facts.Unchecked = f.Fresh.Findings[0].Detail
	} else {
		facts.Misfit = f.Misfit
	}
	return facts
}
