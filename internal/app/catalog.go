package app

import (
	"context"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
)

// Describe asks the warehouse, if there is one, for the columns and sizes of nodes where the manifest puts them.
func (w *Workspace) Describe(ctx context.Context, nodes []*manifest.Node) {
	w.describe(ctx, nodes, w.Relation)
}

func (w *Workspace) describe(ctx context.Context, nodes []*manifest.Node, relationOf func(*manifest.Node) warehouse.Relation) {
	ids := map[warehouse.Relation][]string{}
	var relations []warehouse.Relation
	for _, node := range nodes {
		if _, known := w.described[node.UniqueID]; known || w.Offline || node.Config.Materialized == "ephemeral" {
			continue
		}
		relation := relationOf(node)
		if ids[relation] = append(ids[relation], node.UniqueID); len(ids[relation]) == 1 {
			relations = append(relations, relation)
		}
	}
	if len(relations) == 0 || w.connection(ctx) == nil {
		return
	}
	w.progressf("Reading the columns of %d tables", len(relations))
	tables, err := w.warehouse.Describe(ctx, relations)
	if err != nil && ctx.Err() == nil {
		w.warnf("going on without the warehouse's column types and sizes (`dbt docs generate` supplies them too): %v", err)
	}
	for _, table := range tables {
		for _, id := range ids[table.Relation] {
			w.described[id] = table
		}
	}
}

// size returns a node's rows and bytes, where known.
func (w *Workspace) size(id string) (rows, bytes *int64) {
	if table, ok := w.described[id]; ok && (table.Rows != nil || table.Bytes != nil) {
		return table.Rows, table.Bytes
	}
	if table := w.Artifacts.Catalog.Table(id); table != nil {
		return table.Rows, table.Bytes
	}
	return nil, nil
}

// columns lists a node's columns as the warehouse has them, or else the catalog. It is empty when neither knows the node.
func (w *Workspace) columns(node *manifest.Node) (columns []rel.TableColumn) {
	add := func(name, typeName string) {
		// BigQuery's catalog lists a struct's fields as columns of their own.
		if !strings.Contains(name, ".") || w.Dialect != dialect.BigQuery {
			columns = append(columns, rel.TableColumn{Name: name, Class: w.Dialect.Classify(typeName)})
		}
	}
	if table, ok := w.described[node.UniqueID]; ok {
		for _, c := range table.Columns {
			add(c.Name, c.Type)
		}
	} else if table := w.Artifacts.Catalog.Table(node.UniqueID); table != nil {
		for _, c := range table.Columns {
			add(c.Name, c.Type)
		}
	}
	return columns
}
