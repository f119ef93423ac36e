package fingerprint

import "slices"

// enoughUpdates is how many sampled updates must have left a time alone before it is trusted never to move.
const enoughUpdates = 30

// motion is what the sampled updates of a whole series show of the time columns.
type motion struct {
	updates int
	moves   map[string]bool
}

func (s Series) motion(r *replay) motion {
	m := motion{moves: map[string]bool{}}
	for _, change := range s.active {
		sample := r.view(change)
		if sample == nil || !sample.keyed {
			continue
		}
		for i, column := range change.after.Times {
			for unit := range sample.at(column.Name) {
				if !unit.updated() {
					continue
				}
				if i == 0 {
					m.updates++
				}
				m.moves[column.Name] = m.moves[column.Name] || unit.oldTime != unit.newTime
			}
		}
	}
	return m
}

// replaceUnits replays a write that replaces each row or group whose stamp passes. A pair whose changes all lie
// outside what can be seen is not used.
func (r *replay) replaceUnits(c Change) (used bool) {
	sample := r.view(c)
	if sample == nil {
		return false
	}
	seen := r.Changes + r.Vanished + r.Unexplained
	var units int64
	for unit := range sample.at(r.Stamp) {
		units++
		switch {
		case !unit.exists():
			r.Vanished++
		case unit.changed():
			if r.change(unit.newTime, 1); unit.existed() {
				r.update(unit)
			}
		}
	}
	// A group's stamp is the greatest of its rows', so day sums speak for units only when these are rows.
	if sample.keyed {
		r.unsampledArrivals(c, sample)
		r.unsampledDeletes(c, sample)
	}
	if r.Changes+r.Vanished+r.Unexplained == seen {
		return false
	}
	r.Rows = max(r.Rows, units)
	return true
}

// unsampledArrivals finds changes in the days of the stamp. Rows leaving a day are not one: they are met where they land.
func (r *replay) unsampledArrivals(c Change, sample *samplePair) {
	days, ok := c.days(r.Stamp)
	if !ok {
		return
	}
	days.dropSampled(sample, r.Stamp)
	for start, bucket := range days.buckets {
		switch {
		case !bucket.changed() || bucket.growth() < 0:
		case days.straddles(start, r.anchor) && start >= r.anchor.midnight():
			r.change(r.anchor, max(1, bucket.growth())) // the day was still filling, so the sample must speak for it
		default:
			r.bucketChange(start, bucket)
		}
	}
}

// unsampledDeletes finds rows that vanished: the total fell, or rows left the days of a time that does not move.
func (r *replay) unsampledDeletes(c Change, sample *samplePair) {
	vanished := max(0, sample.total().growth()-c.RowDelta)
	var suspects []int64
	for _, column := range c.after.Times {
		days, ok := c.days(column.Name)
		if !ok || !sample.has(column.Name) || r.motion.moves[column.Name] {
			continue
		}
		days.dropSampled(sample, column.Name)
		if r.motion.updates >= enoughUpdates {
			vanished = max(vanished, days.departures())
		} else if days.buckets[Null].before.Rows == 0 {
			suspects = append(suspects, days.departures())
		}
	}
	r.Vanished += vanished
	// A deleted row leaves its day in every column, where an updated one stays in some.
	if len(suspects) > 0 {
		r.Unexplained += max(0, slices.Min(suspects)-vanished)
	}
}
