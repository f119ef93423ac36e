// Package app joins the parts. A model goes through it once: artifacts, history, ROI gate, shape, candidates,
// probes and ledger, plan, edits, score. It is the only package that imports the warehouse back ends.
package app

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/secret"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Options are the flags that every command which reads a project shares.
type Options struct {
	manifest.LocateOptions
	Select, Exclude []string

	// History lists exported history files or globs, which replace the live history.
	History []string
	// HistoryTarget picks the environment whose builds count.
	HistoryTarget string
	// Offline forbids connecting.
	Offline   bool
	IgnoreROI bool

	// Plain asks for patches that use dbt's own strategies, and no macro file.
	Plain     bool
	Overrides plain.Overrides
	Accept    []rules.Code

	// DryRun receives the probes' SQL. None of it is run.
	DryRun   io.Writer
	Threads  int
	Timeout  time.Duration
	MaxBytes int64

	// Secrets is what the caller hides in its output. Opening a project adds to it.
	Secrets *secret.Set
	// ShowValues lets a warehouse's errors quote rows.
	ShowValues bool

	// Warn is told, once each, of missing evidence and how to get it. Progress is told of slow steps.
	Warn     func(message string)
	Progress func(step string)
}

// Workspace is a dbt project with its artifacts loaded.
type Workspace struct {
	Options
	Project   *manifest.Project
	Artifacts *manifest.Artifacts
	Manifest  *manifest.Manifest
	Dialect   *dialect.Dialect
	Selection *manifest.Selection
	Ledger    *ledger.Ledger

	settings settings
	// described holds what the warehouse itself says of a node, which beats catalog.json.
	described  map[string]warehouse.Table
	macros     sync.Map // macro id to its habits
	tables     sync.Map // node to its *rel.Table
	static     sync.Map // node to whether it is made from seeds alone
	views      sync.Map // node to its *exact.View
	lines      sync.Map // node id to its *lineFinder
	properties sync.Map // a YAML file's path to a function that reads it once
	lineages   sync.Map // node id to its lineage
	// modelsByFile has the root project's models by the file that their paths lead to.
	modelsByFile func() map[string][]*manifest.Node

	warehouse  telemetry.Source
	connectErr error

	mu       sync.Mutex
	warnings []string
}

// Open finds the project and reads its artifacts. It does not connect.
func Open(options Options) (*Workspace, error) {
	project, err := manifest.Locate(options.LocateOptions)
	if err != nil {
		return nil, err
	}
	artifacts, err := manifest.Load(project)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Options: options, Project: project, Artifacts: artifacts, Manifest: artifacts.Manifest,
		Ledger: ledger.Open(project.Dir), described: map[string]warehouse.Table{},
	}
	hideEnvironment(w.Secrets, project, w.Manifest)
	w.modelsByFile = sync.OnceValue(w.groupByFile)
	w.Dialect, _ = dialect.For(w.Manifest.Adapter)
	for _, node := range w.Manifest.Nodes {
		node.CompiledCode = emit.Unguard(node.CompiledCode)
	}
	if w.settings, err = readSettings(project); err != nil {
		return nil, err
	}
	if w.Selection, err = w.Manifest.Select(options.Select, options.Exclude); err != nil {
		return nil, err
	}
	for _, term := range w.Selection.Unmatched {
		w.warnf("--select %s matches nothing in the manifest; check its spelling with `dbt ls`", term)
	}
	return w, nil
}

// Close closes the connection, if there is one. The next call that needs it opens it again.
func (w *Workspace) Close() error {
	conn := w.warehouse
	w.warehouse, w.connectErr = nil, nil
	if conn == nil {
		return nil
	}
	return conn.Close()
}

func (w *Workspace) warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.warnings, message) {
		return
	}
	if w.warnings = append(w.warnings, message); w.Warn != nil {
		w.Warn(message)
	}
}

func (w *Workspace) progressf(format string, args ...any) {
	if w.Progress != nil {
		w.Progress(fmt.Sprintf(format, args...))
	}
}

// Models returns the selected models of the root project that have the given materialization.
func (w *Workspace) Models(materialized string) []*manifest.Node {
	var nodes []*manifest.Node
	for _, node := range w.Manifest.Nodes {
		if w.isSelected(node, materialized) && node.Package == w.Manifest.ProjectName {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// SelectedModels returns the selected models of the root project, however they are materialized.
func (w *Workspace) SelectedModels() []*manifest.Node {
	return slices.DeleteFunc(slices.Clone(w.Manifest.Nodes), func(node *manifest.Node) bool {
		return !w.isSelected(node, node.Config.Materialized) || node.Package != w.Manifest.ProjectName
	})
}

// Narrowed reports whether the command was asked about only a part of the project.
func (w *Workspace) Narrowed() bool { return len(w.Select)+len(w.Exclude) > 0 }

func (w *Workspace) isSelected(node *manifest.Node, materialized string) bool {
	return node.Kind == manifest.Model && node.Config.Materialized == materialized && w.Selection.Has(node.UniqueID)
}

// Relation is where the manifest says that a node is stored.
func (w *Workspace) Relation(node *manifest.Node) warehouse.Relation {
	if node.RelationName != "" {
		return plain.RelationOf(w.Dialect.SplitPath(node.RelationName))
	}
	// Every adapter but Snowflake's quotes names by default.
	stored := func(name string) string { return w.Dialect.Stored(name, w.Dialect.Fold != dialect.FoldUpper) }
	return warehouse.Relation{Database: stored(node.Database), Schema: stored(node.Schema), Name: stored(node.Alias)}
}

// Name tells a model from its other versions.
func Name(node *manifest.Node) string {
	if node.Version == "" {
		return node.Name
	}
	return node.Name + ".v" + node.Version
}

func relationText(r warehouse.Relation) string {
	return strings.Trim(r.Database+"."+r.Schema+"."+r.Name, ".")
}
