package app

import (
	"context"

	"github.com/incrementalize/incrementalize/internal/assess/planner"
	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/project/catalog"
	"github.com/incrementalize/incrementalize/manifest"
)

// Plans returns the exact plan that each model has or would get, fit to be shown.
func Plans(ctx context.Context, p *project.Project, options Options, models []*manifest.Node) []exact.Result {
	conn, tables := options.connection(p), catalog.New(p)
	defer conn.Close()
	tables.Describe(ctx, conn, models)
	plans, results := planner.New(p, tables), make([]exact.Result, len(models))
	for i, node := range models {
		results[i] = plans.ToShow(node)
	}
	return results
}
