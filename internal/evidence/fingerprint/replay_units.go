package fingerprint

// enoughUpdates is how many sampled updates must have left a time alone before it is trusted never to move.
const enoughUpdates = 30

// replaceUnits replays a write that replaces each row or group whose stamp passes. A pair whose changes all lie
// outside what can be seen is not used.
func (r *replay) replaceUnits(c Change) (used bool) {
	sample := r.view(c)
	if sample == nil {
		return false
	}
	seen := r.Changes + r.Vanished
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
	departed := false
	if sample.keyed {
		r.unsampledArrivals(c, sample)
		r.watchUpdates(c, sample)
		departed = r.unsampledDeletes(c, sample)
	}
	if r.Changes+r.Vanished == seen && !departed {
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

// watchUpdates learns from the sampled updates which times move when their row changes.
func (r *replay) watchUpdates(c Change, sample *samplePair) {
	for i, column := range c.after.Times {
		motion := r.motion(column.Name)
		for unit := range sample.at(column.Name) {
			if !unit.updated() {
				continue
			}
			if i == 0 {
				r.SampledUpdates++
			}
			motion.Moves = motion.Moves || unit.oldTime != unit.newTime
		}
	}
}

// unsampledDeletes finds rows that vanished: the total fell, or rows left the days of a time that does not move. It
// reports whether any left, which is held in suspense until enough updates have been seen.
func (r *replay) unsampledDeletes(c Change, sample *samplePair) (departed bool) {
	vanished := max(0, sample.total().growth()-c.RowDelta)
	r.Vanished += vanished
	for _, column := range c.after.Times {
		motion := r.motion(column.Name)
		days, ok := c.days(column.Name)
		if !ok || !sample.has(column.Name) || motion.Moves {
			continue
		}
		days.dropSampled(sample, column.Name)
		left := max(0, days.departures()-vanished)
		motion.Departed, departed = motion.Departed+left, departed || left > 0
		motion.Complete = motion.Complete || days.buckets[Null].before.Rows == 0
	}
	if r.SampledUpdates >= enoughUpdates {
		var most int64
		for i := range r.Motions {
			if !r.Motions[i].Moves {
				most = max(most, r.Motions[i].Departed)
			}
			r.Motions[i].Departed = 0
		}
		r.Vanished += most
	}
	return departed
}
