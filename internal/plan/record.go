package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// maxStamps bounds the options whose stamps are recorded, since each reads an input again.
const maxStamps = 3

func unitOf(columns []string) []fingerprint.UnitColumn {
	var unit []fingerprint.UnitColumn
	for _, column := range columns {
		unit = append(unit, fingerprint.UnitColumn{Name: column})
	}
	return unit
}

// unit is what an option replaces whole: a row, by its key, or all the rows that share a bucket or a group.
func (o *option) unit(key []string) []fingerprint.UnitColumn {
	if o.mode == shape.Buckets || o.mode == shape.Groups {
		return unitOf(o.names())
	}
	return unitOf(key)
}

// rank is the weakest role among the times that recording the option would store.
func (o *option) rank() naming.Role {
	if o.mode == shape.Buckets {
		return max(originRole(o.anchor), originRole(o.columns[0]))
	}
	return originRole(o.anchor)
}

// storesBirth reports whether recording the option would store dates of birth, under whatever name the model gives them.
func (o *option) storesBirth() bool {
	isBirth := func(c shape.Column) bool {
		return naming.NamesBirth(c.Name) || slices.ContainsFunc(c.Origins, func(origin shape.Origin) bool { return naming.NamesBirth(origin.Column) })
	}
	return isBirth(o.anchor) || o.mode == shape.Buckets && isBirth(o.columns[0])
}

// recordable lists the options whose times may be stored, given the one that the plan follows. A time that says when a
// row was written always may. Any other is a fact about the row, and is stored only if the plan has nothing better.
func (d *Draft) recordable(followed *option) []*option {
	weakest := max(naming.CreationTime, followed.rank())
	return slices.DeleteFunc(d.viable(), func(o *option) bool { return o.rank() > weakest || o.storesBirth() })
}

// RecordProbe asks what [Draft.Fingerprint] needs to know of the table: which key holds and, where that decides what is
// stored, which times are usable.
func (d *Draft) RecordProbe(target warehouse.Relation) probe.Request {
	if viable := d.viable(); len(viable) > 0 && len(d.recordable(viable[0])) < len(viable) {
		own, _ := d.Probes(target)
		return own
	}
	return d.KeyProbe(target)
}

// Fingerprint says what to record of a viable model, so that the plan, and those that might take its place, can later
// be replayed against the changes. The facts' Target answers [Draft.RecordProbe].
func (d *Draft) Fingerprint(facts Facts, env Environment) fingerprint.Spec {
	spec := fingerprint.Spec{Relation: env.Target}
	for _, c := range d.table.Columns() {
		if c.Name != "" && !c.StampsBuild() {
			spec.Columns = append(spec.Columns, c.Name)
		}
	}
	view := func(unit []fingerprint.UnitColumn) *fingerprint.View {
		i := slices.IndexFunc(spec.Views, func(v fingerprint.View) bool { return slices.Equal(v.Unit, unit) })
		if i < 0 {
			i, spec.Views = len(spec.Views), append(spec.Views, fingerprint.View{Unit: unit})
		}
		return &spec.Views[i]
	}
	key := facts.Target.BestKey()
	if key != nil {
		view(unitOf(key))
	}
	stamps := 0
	for _, o := range d.recordable(d.best(&facts).option) {
		if len(spec.Times) < fingerprint.MaxTimes {
			spec.Times = appendNew(spec.Times, o.anchor.Name)
		}
		spec.Inputs = d.withInputs(spec.Inputs, o)
		switch {
		case len(spec.Views) == fingerprint.MaxViews:
		case o.mode == shape.Since:
			if fine := o.anchor.Class != dialect.Date && o.Bucket < shape.Day; fine && !o.moves() && (key == nil || o.Combines) {
				view(unitOf(o.names()))
			}
		case stamps < maxStamps && o.unit(key) != nil:
			if stamp, ok := d.stamp(o, key, env); ok {
				v := view(o.unit(key))
				v.Stamps, stamps = append(v.Stamps, stamp), stamps+1
			}
		}
	}
	return spec
}

func (d *Draft) withInputs(inputs []fingerprint.Input, o *option) []fingerprint.Input {
	for _, side := range o.Joined {
		source := side.Source
		known := slices.ContainsFunc(inputs, func(input fingerprint.Input) bool { return input.ID == source.ID })
		if known || source.Kind == shape.Seed || !source.Complete || len(inputs) == fingerprint.MaxInputs {
			continue
		}
		input := fingerprint.Input{ID: source.ID, Relation: RelationOf(source.Relation), ChangeTime: source.TimeWithRole(naming.ChangeTime)}
		for _, c := range source.Columns {
			// A loader that rewrites a table whole stamps every row again, though nothing in it changed.
			if c.Class != dialect.Other && (!c.Class.IsTime() || source.Role(c.Name) != naming.ArrivalTime) {
				input.Columns = append(input.Columns, c.Name)
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// stamp is the query that gives each stored row the time at which its input last changed. It reports false when the
// rows of the two cannot be matched by equality.
func (d *Draft) stamp(o *option, key []string, env Environment) (fingerprint.Stamp, bool) {
	own, bucket := o.names(), o.Bucket
	theirs := func(driver shape.Driver) []string { return driver.Columns }
	byKey := o.mode == shape.Rows && every(o.Drivers, func(driver shape.Driver) bool { return d.keyIn(driver, key) != nil })
	switch {
	case byKey:
		own, bucket = key, shape.Instant
		theirs = func(driver shape.Driver) []string { return d.keyIn(driver, key) }
	case o.Trails || o.Slack > 0 || o.mode == shape.Rows && bucket == shape.Instant && !o.columns[0].Copied:
		return fingerprint.Stamp{}, false
	case o.mode == shape.Buckets || bucket == shape.Hour:
		bucket = max(bucket, shape.Day)
	}
	var selects []string
	for _, driver := range o.Drivers {
		changed := "cast(" + d.Dialect.Quote(driver.Stamp) + " as timestamp)"
		if created, _ := creationOf(driver); created != "" {
			changed = "coalesce(" + changed + ", cast(" + d.Dialect.Quote(created) + " as timestamp))"
		}
		selects = append(selects, fmt.Sprintf("select %s, %s as changed_at from %s",
			aliased(bucketed(d.Dialect, theirs(driver), bucket)), changed, env.From(driver.Input)))
	}
	stamp := fingerprint.Stamp{Name: o.label(), Join: unitOf(own), SQL: fmt.Sprintf(
		"select %s, max(changed_at) as stamp from (%s) as changes group by %[1]s",
		strings.Join(keyAliases(len(own)), ", "), strings.Join(selects, " union all "))}
	for i := range stamp.Join {
		stamp.Join[i].Truncate = bucket.String()
	}
	return stamp, true
}

// keyIn returns the driver's columns that the model's key is copied from, or nil.
func (d *Draft) keyIn(driver shape.Driver, key []string) []string {
	var names []string
	for _, name := range key {
		own := d.column(name)
		i := slices.IndexFunc(driver.Input.Table.Columns(), func(c shape.Column) bool {
			return own.Copied && c.Copied && len(own.Origins) == 1 && slices.Equal(c.Origins, own.Origins)
		})
		if i < 0 {
			return nil
		}
		names = append(names, driver.Input.Table.Columns()[i].Name)
	}
	return names
}
