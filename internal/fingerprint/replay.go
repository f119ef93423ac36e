package fingerprint

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Replay asks whether a filter would have caught every recorded change. It uses the active pairs that hold the
// filter's columns and view, and in which the earlier table had an anchor: without one, the run reads everything.
func (s Series) Replay(filter Filter) Outcome {
	r := replay{Filter: filter, bins: map[int]int64{}}
	if !slices.Contains(periods, filter.Align) {
		return Outcome{}
	}
	r.Unit = sortedUnit(filter.Unit)
	if filter.Write == Merge || filter.Write == ReplaceUnit {
		r.motion = s.motion(&r)
	}
	for _, change := range s.active {
		r.build(change)
	}
	for _, days := range slices.Sorted(maps.Keys(r.bins)) {
		r.Histogram = append(r.Histogram, Bin{days, r.bins[days]})
	}
	r.Known = r.Builds > 0 && (!r.blind || r.LateOrTied > 0)
	return r.Outcome
}

// replay adds up an Outcome, one pair at a time.
type replay struct {
	Filter
	Outcome
	motion motion
	bins   map[int]int64
	// blind is set when Append met rows on the day of the last maximum, and could not tell on which side of it.
	blind bool

	// These belong to the current pair.
	anchor    Instant
	weekStart time.Weekday
	reach     time.Duration
}

func (r *replay) build(c Change) {
	anchor := c.before.TimeColumn(r.Anchor)
	if anchor == nil || anchor.Latest == Null {
		return
	}
	r.anchor, r.weekStart, r.reach = anchor.Latest, c.after.WeekStart, 0
	var used bool
	switch r.Write {
	case Merge, ReplaceUnit:
		used = r.replaceUnits(c)
	case ReplaceTime:
		used = r.replaceTimes(c)
	case Append:
		used = r.appendRows(c)
	}
	if used {
		r.Builds++
		r.Reach, r.ReachByBuild = max(r.Reach, r.reach), append(r.ReachByBuild, r.reach)
	}
}

// view finds the filter's view, among those that hold its stamp.
func (r *replay) view(c Change) *samplePair {
	for i := range c.samples {
		if sample := &c.samples[i]; slices.Equal(sample.after.Unit, r.Unit) && sample.has(r.Stamp) {
			return sample
		}
	}
	return nil
}

// rowView finds a view whose units are rows, preferring the filter's own.
func (r *replay) rowView(c Change) *samplePair {
	if sample := r.view(c); sample != nil && sample.keyed {
		return sample
	}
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
		r.untimed(n)
		return
	}
	seconds := r.lookbackFor(stamp)
	r.bins[int(wholeDays(seconds))] += n
	r.reach = max(r.reach, time.Duration(min(seconds, math.MaxInt64/Instant(time.Second)))*time.Second)
}

func (r *replay) untimed(n int64) {
	if !r.TakesNulls {
		r.Untimed += n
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
func (r *replay) lookbackFor(stamp Instant) Instant {
	if r.Align == "" {
		return max(0, r.anchor-stamp)
	}
	// A floored cutoff takes the stamp as soon as it falls anywhere in the stamp's period.
	lastSecond := periodEnd(stamp, r.Align, r.weekStart) - 1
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
