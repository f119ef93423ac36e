package app

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

// inputs lists the relations that a node's compiled SQL can name. An ephemeral parent's SQL is part of it.
// children holds the nodes that are waiting for the answer, since a damaged manifest may have a cycle.
func (w *Workspace) inputs(node *manifest.Node, children []*manifest.Node) []exact.Input {
	var inputs []exact.Input
	seen := map[string]bool{node.UniqueID: true}
	for ids := slices.Clone(node.Parents); len(ids) > 0; ids = ids[1:] {
		parent := w.Manifest.Node(ids[0])
		if parent == nil || seen[ids[0]] {
			continue
		}
		if seen[ids[0]] = true; parent.Config.Materialized == "ephemeral" {
			ids = append(ids, parent.Parents...)
			continue
		}
		input := exact.Input{Table: w.table(parent, append(children, node)), Relation: parent.RelationName, Path: w.path(parent), IsSeed: parent.Kind == manifest.Seed}
		input.Rows = w.rows(parent)
		inputs = append(inputs, input)
	}
	return inputs
}

func (w *Workspace) path(node *manifest.Node) []string {
	r := w.Relation(node)
	return slices.DeleteFunc([]string{r.Database, r.Schema, r.Name}, func(part string) bool { return part == "" })
}

// rows is a node's size. A view of one parent is taken to be as large as that.
func (w *Workspace) rows(node *manifest.Node) *int64 {
	const maxViews = 20
	for range maxViews {
		if node.Config.Materialized != "view" && node.Config.Materialized != "ephemeral" {
			rows, _ := w.size(node.UniqueID)
			return rows
		}
		if len(node.Parents) != 1 || w.Manifest.Node(node.Parents[0]) == nil {
			break
		}
		node = w.Manifest.Node(node.Parents[0])
	}
	return nil
}

// table is what the binder may know of a node: the warehouse's columns or the catalog's, and else those that its SQL names.
func (w *Workspace) table(node *manifest.Node, children []*manifest.Node) *rel.Table {
	if known, ok := w.tables.Load(node); ok {
		return known.(*rel.Table)
	}
	declared := w.declared(node)
	table := &rel.Table{ID: node.UniqueID, Name: node.Name, Complete: declared.Complete}
	for _, key := range node.Keys {
		table.Keys = append(table.Keys, key.Columns)
	}
	// YAML may describe columns that are long gone, so it counts for nothing here.
	if declared.Complete {
		for _, c := range declared.Columns {
			table.Columns = append(table.Columns, rel.TableColumn{Name: c.Name, Class: c.Class})
		}
	} else if node.Language == "sql" && node.Kind == manifest.Model && node.CompiledCode != "" && !slices.Contains(children, node) {
		if query, err := exact.Bind(node.CompiledCode, w.Dialect, w.inputs(node, children)); err == nil {
			table.Complete = query.Complete && !query.Unordered
			for _, field := range query.Output {
				if table.Complete = table.Complete && field.Name != ""; field.Name != "" {
					table.Columns = append(table.Columns, rel.TableColumn{Name: field.Name, Class: field.Column.Class})
				}
			}
		}
	}
	known, _ := w.tables.LoadOrStore(node, table)
	return known.(*rel.Table)
}
