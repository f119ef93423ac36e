package app

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Audit is what `audit` found in a project.
type Audit struct {
	Project, Adapter string
	// Models counts the models that were audited, views aside.
	Models int
	// Selected holds the models that were looked at.
	Selected []*manifest.Node
	// Findings are in the order of their files and lines. Those that a model's meta silences are in Silenced instead.
	Findings, Silenced []audit.Finding
	Fixes              []Fix
}

// Fix is the patch that mends one model's mechanical faults.
type Fix struct {
	Node  *manifest.Node
	Patch rewrite.Patch
}

// Errors counts the findings that mean wrong rows or a failed build.
func (a *Audit) Errors() int {
	n := 0
	for _, f := range a.Findings {
		if f.IsError() {
			n++
		}
	}
	return n
}

// Audit checks the root project's selected models. It reads only files, and never connects.
//
// Files, if any, are absolute paths that narrow the selection, as a pre-commit hook passes them.
func (w *Workspace) Audit(ctx context.Context, files []string) (*Audit, error) {
	changed := w.modelsIn(files)
	audited := func(node *manifest.Node) bool {
		kind := node.Config.Materialized
		return audit.Covers(kind) && w.isSelected(node, kind) && node.Package == w.Manifest.ProjectName && (changed == nil || changed[node])
	}
	nodes := slices.DeleteFunc(slices.Clone(w.Manifest.Nodes), func(node *manifest.Node) bool { return !audited(node) })
	slices.SortStableFunc(nodes, func(a, b *manifest.Node) int { return cmp.Compare(a.Path, b.Path) })
	out, project := &Audit{Project: w.Manifest.ProjectName, Adapter: w.Manifest.Adapter, Selected: nodes}, w.newLineage()
	for _, node := range nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		w.addResult(out, node, audit.Run(w.auditModel(node, project)))
	}
	return out, nil
}

func (w *Workspace) addResult(out *Audit, node *manifest.Node, result audit.Result) {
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
		w.place(result.Patch)
		out.Fixes = append(out.Fixes, Fix{Node: node, Patch: *result.Patch})
	}
	for _, code := range node.Config.Silenced {
		if _, known := rules.Lookup(rules.Code(code)); !known {
			w.warnf("%s silences %q, which is not a rule; use the code that `incrementalize audit` prints", Name(node), code)
		}
	}
}

func (w *Workspace) auditModel(node *manifest.Node, project *lineage.Project) *audit.Model {
	m := &audit.Model{
		Node: node, Manifest: w.Manifest, Source: node.RawCode, Project: project,
		Line: func(offset int) int { return w.line(node, offset).Number },
		Var:  w.varExpression, ByUnit: w.auditByUnit(node),
	}
	if file, err := w.ReadFile(node.Path); err == nil {
		m.Source, m.OnDisk, m.Stale = file, true, node.RawCode != "" && !rewrite.Matches(file, node.RawCode)
	}
	return m
}

// modelsIn returns the models that some files hold. It returns nil, for all of them, when there are no files or when
// one may affect any model, as a macro or YAML can.
func (w *Workspace) modelsIn(files []string) map[*manifest.Node]bool {
	if len(files) == 0 {
		return nil
	}
	byPath := map[string]*manifest.Node{}
	for _, node := range w.Manifest.Nodes {
		if node.Kind == manifest.Model && node.Package == w.Manifest.ProjectName {
			byPath[node.Path] = node
		}
	}
	models, everything := map[*manifest.Node]bool{}, false
	for _, file := range files {
		relative, err := filepath.Rel(resolved(w.Project.Dir), resolved(file))
		if err != nil || !filepath.IsLocal(relative) {
			continue
		}
		relative = filepath.ToSlash(relative)
		if node := byPath[relative]; node != nil {
			models[node] = true
			continue
		}
		everything = true
		if source, _ := w.ReadFile(relative); strings.Contains(source, "is_incremental") && !strings.Contains(source, "endmacro") && filepath.Ext(file) == ".sql" {
			w.warnf("%s is not in the manifest, so it was not audited; run `dbt parse` first", relative)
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
