package telemetry

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// model is a target and what has been collected for it alone.
type model struct {
	Target
	// names are the lower-case table names that it has been written to.
	names    []string
	added    []Build
	hookWork eventLog
}

// modelIndex finds models by what a statement says.
type modelIndex struct {
	dialect *dialect.Dialect
	all     []*model
	byID    map[string]*model
	// A key that several models share is no evidence, so these two hold nil for it.
	byLabel, byModelName map[string]*model
	// byTable is keyed by the lower-case table name.
	byTable   map[string][]*model
	anyByHook bool
}

func newModelIndex(d *dialect.Dialect, targets []Target) modelIndex {
	x := modelIndex{
		dialect: d, byID: map[string]*model{}, byLabel: map[string]*model{}, byModelName: map[string]*model{},
		byTable: map[string][]*model{},
	}
	addUnique := func(index map[string]*model, key string, m *model) {
		if _, taken := index[key]; taken {
			m = nil
		}
		index[key] = m
	}
	for _, target := range targets {
		if x.byID[target.UniqueID] != nil {
			continue
		}
		table := strings.ToLower(target.Relation.Name)
		m := &model{Target: target, names: []string{table}}
		x.all, x.byID[m.UniqueID], x.byTable[table] = append(x.all, m), m, append(x.byTable[table], m)
		x.anyByHook = x.anyByHook || m.WrittenByHook
		addUnique(x.byLabel, asLabel(m.UniqueID), m)
		addUnique(x.byModelName, modelName(m.UniqueID), m)
	}
	return x
}

// sender returns the model that a statement was sent for, if it is a target.
func (x *modelIndex) sender(o origin) *model {
	switch {
	case o.node == "" && o.model == "":
		return nil
	case o.node == "":
		return x.byModelName[o.model]
	case x.byID[o.node] != nil:
		return x.byID[o.node]
	}
	return x.byLabel[o.node]
}

// owners returns the models whose own relation r may be.
func (x *modelIndex) owners(r warehouse.Relation) (owners []*model) {
	for _, m := range x.byTable[strings.ToLower(r.Name)] {
		if x.compatible(m.Relation, r) {
			owners = append(owners, m)
		}
	}
	return owners
}

// mayBuild reports whether a write under the model's node id can be its build, not a hook's write to another table.
// Another environment may name the table differently, which shows when it is the model's name or dbt stages it.
func (x *modelIndex) mayBuild(m *model, r warehouse.Relation, staged bool) bool {
	if x.compatible(m.Relation, r) {
		return true
	}
	named := strings.EqualFold(r.Name, m.Relation.Name) || strings.EqualFold(r.Name, modelName(m.UniqueID))
	return (named || staged) && len(x.owners(r)) == 0
}

// uncut restores a table name that dbt shortened to make room for a staging suffix.
func (x *modelIndex) uncut(base, suffix string, sender *model) string {
	if !isCutToFit(base, suffix) {
		return base
	}
	fits := func(m *model) bool { return isStagingBase(base, suffix, m.Relation.Name) }
	if sender != nil && fits(sender) {
		return sender.Relation.Name
	}
	if i := slices.IndexFunc(x.all, fits); i >= 0 && !slices.ContainsFunc(x.all[i+1:], fits) {
		return x.all[i].Relation.Name
	}
	return base
}

// compatible reports whether two relations agree in every part that both name.
func (x *modelIndex) compatible(a, b warehouse.Relation) bool {
	a, b = x.key(a), x.key(b)
	agree := func(p, q string) bool { return p == q || p == "" || q == "" }
	return a.Name == b.Name && agree(a.Schema, b.Schema) && agree(a.Database, b.Database)
}

// key is the same for all spellings of one relation.
func (x *modelIndex) key(r warehouse.Relation) warehouse.Relation {
	if x.dialect.CasedTables {
		return r
	}
	return warehouse.Relation{Database: strings.ToLower(r.Database), Schema: strings.ToLower(r.Schema), Name: strings.ToLower(r.Name)}
}
