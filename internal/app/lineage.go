package app

import (
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

// newLineage follows models into their parents, with the columns that are known by the time that it is asked.
func (w *Workspace) newLineage() *lineage.Project {
	stored := func(node *manifest.Node) (columns []rel.TableColumn) {
		if declared := w.declared(node); declared.Complete {
			for _, c := range declared.Columns {
				columns = append(columns, rel.TableColumn{Name: c.Name, Class: c.Class})
			}
		}
		return columns
	}
	return &lineage.Project{Manifest: w.Manifest, Dialect: w.Dialect, Path: w.path, Stored: stored, Jinja: w.jinjaFindings}
}
