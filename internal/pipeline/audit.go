package pipeline

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/incrementalize/incrementalize/internal/audit"
	"github.com/incrementalize/incrementalize/internal/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Audit is what `audit` found in a project.
type Audit struct {
	Project, Adapter string
	// Models counts the models that were audited, views aside.
	Models int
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
func (w *Workspace) Audit(ctx context.Context) (*Audit, error) {
	audited := func(node *manifest.Node) bool {
		kind := node.Config.Materialized
		return audit.Covers(kind) && w.isSelected(node, kind) && node.Package == w.Manifest.ProjectName
	}
	nodes := slices.DeleteFunc(slices.Clone(w.Manifest.Nodes), func(node *manifest.Node) bool { return !audited(node) })
	var results sync.Map
	w.Analyse(ctx, nodes, func(node *manifest.Node, model shape.Model, query *shape.Query) {
		if audited(node) {
			results.Store(node, audit.Run(w.auditModel(node, model, query)))
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(nodes, func(a, b *manifest.Node) int { return cmp.Compare(a.Path, b.Path) })
	out := &Audit{Project: w.Manifest.ProjectName, Adapter: w.Manifest.Adapter}
	for _, node := range nodes {
		stored, _ := results.Load(node)
		result, _ := stored.(audit.Result)
		w.addResult(out, node, result)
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
		result.Patch.FolderName = filepath.Base(w.Project.Dir)
		out.Fixes = append(out.Fixes, Fix{Node: node, Patch: *result.Patch})
	}
	for _, code := range node.Config.Silenced {
		if _, known := rules.Lookup(rules.Code(code)); !known {
			w.warnf("%s silences %q, which is not a rule; use the code that `incrementalize audit` prints", Name(node), code)
		}
	}
}

func (w *Workspace) auditModel(node *manifest.Node, model shape.Model, query *shape.Query) *audit.Model {
	m := &audit.Model{
		Node: node, Manifest: w.Manifest, Source: node.RawCode, Shape: model, Query: query,
		Line: func(offset int) int { return w.line(node, offset) },
		Var:  w.numericVar,
	}
	if file, err := w.ReadFile(node.Path); err == nil {
		m.Source, m.OnDisk, m.Stale = file, true, node.RawCode != "" && !rewrite.Matches(file, node.RawCode)
	}
	return m
}

// numericVar reads the variables that decide how far back a filter reaches.
func (w *Workspace) numericVar(name string) (string, bool) {
	number, err := w.Project.Number(name, math.NaN())
	if err != nil {
		return "", true
	}
	return strconv.FormatFloat(number, 'f', -1, 64), !math.IsNaN(number)
}
