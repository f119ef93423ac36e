package fingerprint

// replaceTimes replays a write that replaces the times present in its slice.
func (r *replay) replaceTimes(c Change) (used bool) {
	days, ok := c.days(r.Stamp)
	if !ok {
		return false
	}
	r.Rows = max(r.Rows, c.before.Rows, c.after.Rows)
	r.Vanished += days.emptied()
	sample := r.rowView(c)
	if sample != nil {
		days.dropSampled(sample, r.Stamp)
		for unit := range sample.at(r.Stamp) {
			r.replaceRow(unit, days.wholeDays)
		}
	}
	for start, bucket := range days.buckets {
		if !bucket.changed() {
			continue
		}
		if bucket.growth() > 0 && sample != nil && days.straddles(start, r.anchor) && start >= r.anchor.midnight() {
			start = r.anchor // the day was still filling, so the sample must speak for it
		}
		if n := r.bucketChange(start, bucket); bucket.growth() < 0 && start != Null && !days.wholeDays {
			r.Moved += n
		}
	}
	return true
}

// replaceRow judges a sampled row, whose old version goes only if its old time is replaced.
func (r *replay) replaceRow(unit unitChange, wholeDays bool) {
	switch {
	case !unit.changed():
	case !unit.existed():
		r.change(unit.newTime, 1)
	case !unit.exists():
		if r.change(unit.oldTime, 1); !wholeDays {
			r.Moved++
		}
	default:
		r.update(unit)
		if unit.oldTime != unit.newTime {
			r.Moved++
		}
		r.change(min(unit.oldTime, unit.newTime), 1)
	}
}

// appendRows replays a write that only adds the rows after the last maximum.
func (r *replay) appendRows(c Change) (used bool) {
	days, ok := c.days(r.Stamp)
	if !ok {
		return false
	}
	r.Rows = max(r.Rows, c.before.Rows, c.after.Rows)
	sample := r.rowView(c)
	if sample != nil {
		days.dropSampled(sample, r.Stamp)
		for unit := range sample.at(r.Stamp) {
			r.appendRow(unit)
		}
	}
	for start, bucket := range days.buckets {
		if !bucket.changed() {
			continue
		}
		if bucket.growth() > 0 && days.straddles(start, r.anchor) {
			r.Blind = true
			r.change(r.anchor, bucket.growth())
			continue
		}
		n := r.bucketChange(start, bucket)
		r.Vanished += max(0, -bucket.growth())
		if start != Null && start <= r.anchor || bucket.growth() <= 0 {
			r.LateOrTied += n
		}
	}
	return true
}

func (r *replay) appendRow(unit unitChange) {
	if !unit.changed() {
		return
	}
	if unit.existed() || unit.newTime != Null && unit.newTime <= r.anchor {
		r.LateOrTied++
	}
	if !unit.exists() {
		r.Vanished++
	} else if r.change(unit.newTime, 1); unit.existed() {
		r.update(unit)
	}
}
