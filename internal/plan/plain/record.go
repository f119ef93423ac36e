package plain

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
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

// replaced is what an option replaces whole: a row, by its key, or all the rows that share a bucket or a group.
func (o *option) replaced(key []string) []fingerprint.UnitColumn {
	if o.byLookup() {
		return unitOf(o.names())
	}
	return unitOf(key)
}

// rank is the weakest grade among the times that recording the option would store.
func (o *option) rank() grade {
	if o.mode == follow.Buckets {
		return max(gradeOf(o.anchor.Origins...), gradeOf(o.unit[0].Origins...))
	}
	return gradeOf(o.anchor.Origins...)
}

// storesBirth reports whether recording the option would store dates of birth, under whatever name the model gives them.
func (o *option) storesBirth() bool {
	isBirth := func(c lineage.Value) bool {
		return naming.NamesBirth(c.Name) || slices.ContainsFunc(c.Origins, func(origin lineage.Origin) bool { return naming.NamesBirth(origin.Column) })
	}
	return isBirth(o.anchor) || o.mode == follow.Buckets && isBirth(o.unit[0])
}

// recordable lists the options whose times may be stored, given the one that the plan follows. A time that says when a
// row was written always may. Any other is a fact about the row, and is stored only if the plan has nothing better.
func (d *Draft) recordable(followed *option) []*option {
	weakest := max(creation, followed.rank())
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
	for _, c := range d.columns {
		if !c.StampsBuild() {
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
	stamps, options := 0, d.recordable(d.best(&facts).option)
	spec.Inputs = d.inputs(d.questions(env.Target, options).joined)
	for _, o := range options {
		if len(spec.Times) < fingerprint.MaxTimes {
			spec.Times = appendNew(spec.Times, o.anchor.Name)
		}
		switch {
		case len(spec.Views) == fingerprint.MaxViews:
		case o.mode == follow.Since:
			if fine := o.anchor.Class != dialect.Date && o.Bucket < follow.Day; fine && !o.moves() && (key == nil || o.Combines) {
				view(unitOf(o.names()))
			}
		case stamps < maxStamps && o.replaced(key) != nil:
			if stamp, ok := d.judge(o, &facts).stamp(key, env); ok {
				v := view(o.replaced(key))
				v.Stamps, stamps = append(v.Stamps, stamp), stamps+1
			}
		}
	}
	return spec
}

func (d *Draft) inputs(joined []*lineage.Table) (inputs []fingerprint.Input) {
	for _, source := range joined {
		if source.Is(manifest.Seed) || !source.Complete || source.Node == nil || len(inputs) == fingerprint.MaxInputs {
			continue
		}
		input := fingerprint.Input{ID: source.ID, Relation: RelationOf(d.Path(source)), ChangeTime: TimeWithRole(source, naming.ChangeTime)}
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
func (j *judgement) stamp(key []string, env Environment) (fingerprint.Stamp, bool) {
	own, bucket := j.names(), j.Bucket
	theirs := func(driver follow.Driver) []lineage.Value { return driver.Columns }
	switch {
	case j.mode == follow.Rows && every(j.Drivers, func(driver follow.Driver) bool { return j.keyIn(driver, key) != nil }):
		own, bucket = key, follow.Instant
		theirs = func(driver follow.Driver) []lineage.Value { return j.keyIn(driver, key) }
	case j.Trails || j.Slack > 0 || j.mode == follow.Rows && bucket == follow.Instant && !j.unit[0].Copied:
		return fingerprint.Stamp{}, false
	case j.mode == follow.Buckets || bucket == follow.Hour:
		bucket = max(bucket, follow.Day)
	}
	rule := j.filter()
	rule.Bucket, rule.Changes = bucket.String(), mapped(j.Drivers, func(driver follow.Driver) rewrite.Change {
		created, _ := creationOf(driver) // whether the filter will need it is not known yet
		return j.change(driver, theirs(driver), created)
	})
	stamp := fingerprint.Stamp{Name: j.label(), Join: unitOf(own), SQL: rule.Stamps(j.Dialect, env.From)}
	for i := range stamp.Join {
		stamp.Join[i].Truncate = rule.Bucket
	}
	return stamp, true
}

// keyIn returns the driver's columns that the model's key is copied from, or nil.
func (d *Draft) keyIn(driver follow.Driver, key []string) (columns []lineage.Value) {
	for _, name := range key {
		own := d.column(name)
		i := slices.IndexFunc(driver.Fields, func(c lineage.Value) bool {
			return own.Copied && c.Copied && len(own.Origins) == 1 && slices.Equal(c.Origins, own.Origins)
		})
		if i < 0 {
			return nil
		}
		columns = append(columns, driver.Fields[i])
	}
	return columns
}
