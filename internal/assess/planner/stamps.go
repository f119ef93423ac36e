package planner

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

// stampOf is nil for all but a source: a model's logic can change, or it can join, while the stamp that it carries stays.
// For the same reason a loader's column is no promise until the source names that loader. Any table may have copied it.
func stampOf(node *manifest.Node, table *rel.Table) *exact.Stamp {
	if node.Kind != manifest.Source {
		return nil
	}
	if node.Config.Stamp != "" {
		return &exact.Stamp{Column: node.Config.Stamp, Promised: true}
	}
	for _, nominates := range []func(name string) bool{
		naming.IsLoaderStamp,
		func(name string) bool { return naming.RoleOf(name) == naming.ChangeTime },
		func(name string) bool { return naming.RoleOf(name) == naming.ArrivalTime },
	} {
		if i := slices.IndexFunc(table.Columns, func(c rel.TableColumn) bool { return c.Class.IsTime() && nominates(c.Name) }); i >= 0 {
			name := table.Columns[i].Name
			return &exact.Stamp{Column: name, Promised: naming.IsStampOf(name, node.Loader)}
		}
	}
	return nil
}

// trustIn is the trust that a converted model's plan was made with.
func (p *Planner) trustIn(node *manifest.Node, plan emit.Plan) exact.Trust {
	inputs, _ := exact.Reach(p.inputs(node, nil), plan)
	for _, w := range plan.Watches {
		if slices.ContainsFunc(inputs, func(input exact.Input) bool {
			return input.Named(w.Input) && input.Stamp != nil && !input.Stamp.Promised && strings.EqualFold(input.Stamp.Column, w.Stamp)
		}) {
			return exact.TrustAll
		}
	}
	return exact.TrustPromised
}
