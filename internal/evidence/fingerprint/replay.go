package fingerprint

import (
	"math"
	"slices"
	"time"
)

// replay adds one pair of snapshots to a Trial.
type replay struct {
	*Trial
	anchor    Instant
	weekStart time.Weekday
	// furthest is the lookback that this pair needed, with no alignment.
	furthest Instant
}

// try replays the trial's filter against a pair. It reports whether the pair could judge the filter, and
// whether a day's lookback would have got every row right.
func (t *Trial) try(c Change) (used, caught bool) {
	r := replay{Trial: t, weekStart: c.after.WeekStart}
	if anchor := c.before.TimeColumn(t.Anchor); anchor != nil {
		r.anchor = anchor.Latest
	}
	faults := t.faults()
	switch t.Write {
	case Merge, ReplaceUnit:
		used = r.replaceUnits(c)
	case ReplaceTime:
		used = r.replaceTimes(c)
	case Append:
		used = r.appendRows(c)
	}
	if t.Anchor == "" {
		t.Untimed = 0
	}
	if used {
		t.Builds++
	}
	return used, used && t.faults() == faults && r.furthest <= day
}

// view finds the filter's view, among those that hold its stamp.
func (r *replay) view(c Change) *samplePair {
	for i := range c.samples {
		if sample := &c.samples[i]; slices.Equal(sample.after.Unit, r.Unit) && (r.Stamp == "" || sample.has(r.Stamp)) {
			return sample
		}
	}
	return nil
}

// rowView finds a view whose units are rows.
func (r *replay) rowView(c Change) *samplePair {
	for i := range c.samples {
		if sample := &c.samples[i]; sample.keyed && sample.has(r.Stamp) {
			return sample
		}
	}
	return nil
}

// change notes n changes that the filter would judge by this stamp.
func (r *replay) change(stamp Instant, n int64) {
	r.Changes += n
	if stamp == Null {
		r.Untimed += n
		return
	}
	r.furthest = max(r.furthest, r.anchor-stamp)
	for i, period := range periods {
		seconds, late := r.lookbackFor(stamp, period), &r.Lateness[i]
		late.Reach = max(late.Reach, time.Duration(min(seconds, math.MaxInt64/Instant(time.Second)))*time.Second)
		late.count(int(wholeDays(seconds)), n)
	}
}

// update notes that an existing unit changed.
func (r *replay) update(unit unitChange) {
	r.Updates++
	if unit.newTime != Null && unit.newTime <= unit.oldTime {
		r.StoodStill++
	}
}

// bucketChange notes that rows which were not sampled changed, at the earliest time that they may have. It returns
// the least number of them.
func (r *replay) bucketChange(start Instant, bucket tallies) int64 {
	n := max(1, bucket.growth(), -bucket.growth())
	r.change(start, n)
	if bucket.growth() == 0 {
		r.Updates++
		if start != Null {
			r.StoodStill++
		}
	}
	return n
}

// lookbackFor is the least lookback, in seconds, that takes a stamp.
func (r *replay) lookbackFor(stamp Instant, align string) Instant {
	if align == "" {
		return max(0, r.anchor-stamp)
	}
	// A floored cutoff takes the stamp as soon as it falls anywhere in the stamp's period.
	lastSecond := periodEnd(stamp, align, r.weekStart) - 1
	return wholeDays(max(0, r.anchor-lastSecond)) * day
}

func wholeDays(seconds Instant) Instant { return (seconds + day - 1) / day }

// periodEnd is the start of the period after the one that holds t.
func periodEnd(t Instant, period string, weekStart time.Weekday) Instant {
	year, month, _ := t.Time().Date()
	switch period {
	case "week":
		return t.midnight() + Instant(7-(t.Time().Weekday()-weekStart+7)%7)*day
	case "month":
		return dateOf(year, month+1)
	case "quarter":
		return dateOf(year, month+3-(month-1)%3)
	case "year":
		return dateOf(year+1, time.January)
	}
	return t.midnight() + day
}
