package fingerprint

import (
	"time"
)

const day Instant = 24 * 60 * 60

// The range that times are clamped to.
var (
	earliest = dateOf(1800, time.January)
	farthest = dateOf(2200, time.January) - 1
)

func dateOf(year int, month time.Month) Instant {
	return Instant(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix())
}

func (t Instant) midnight() Instant { return t - (t%day+day)%day }

// newCalendar keeps single days for some months before a time and one month after, and single months for some years
// before those.
func newCalendar(around Instant, dailyMonths, monthlyYears int) Calendar {
	year, month, _ := around.Time().Date()
	days := dateOf(year, month-time.Month(dailyMonths))
	return Calendar{
		Months: dateOf(days.Time().Year()-monthlyYears, time.January),
		Days:   days,
		Tail:   around.midnight() + 32*day,
	}
}

// start is the beginning of the bucket that holds t.
func (c Calendar) start(t Instant) Instant {
	if t >= c.Tail {
		t = c.Tail
	}
	if t >= c.Days {
		return t.midnight()
	}
	year, month, _ := t.Time().Date()
	if t < c.Months {
		month = time.January
	}
	return dateOf(year, month)
}

// shared is the finest calendar that the buckets of both fit into.
func (c Calendar) shared(d Calendar) Calendar {
	return Calendar{Months: max(c.Months, d.Months), Days: max(c.Days, d.Days), Tail: min(c.Tail, d.Tail)}
}

// tallies is one set of rows in two snapshots.
type tallies struct{ before, after Tally }

func (t tallies) changed() bool { return t.before != t.after }
func (t tallies) growth() int64 { return t.after.Rows - t.before.Rows }

// dayPair lines up one time column's buckets in two snapshots.
type dayPair struct {
	calendar Calendar
	// split is the earlier Latest when its day is two buckets, the second starting a second after it. Otherwise Null.
	split Instant
	// wholeDays is true when the column appears to hold dates.
	wholeDays bool
	// buckets is keyed by start, and holds the rows that have no time under Null.
	buckets map[Instant]tallies
}

func pairDays(before, after *TimeColumn) *dayPair {
	p := &dayPair{
		calendar:  before.Calendar.shared(after.Calendar),
		split:     Null,
		wholeDays: isMidnight(before.Latest) && isMidnight(after.Latest),
		buckets:   map[Instant]tallies{Null: {before.Nulls, after.Nulls}},
	}
	for _, bucket := range before.Buckets {
		p.add(bucket.Start, tallies{before: bucket.Tally})
	}
	for _, bucket := range after.Buckets {
		p.add(bucket.Start, tallies{after: bucket.Tally})
	}
	if at := after.Split; at != Null && at == before.Max && at >= p.calendar.Days && at+1 < at.midnight()+day {
		whole := p.buckets[at.midnight()]
		p.split = at
		p.buckets[at.midnight()] = tallies{whole.before, after.BeforeSplit}
		p.buckets[at+1] = tallies{after: whole.after.minus(after.BeforeSplit)}
	}
	return p
}

func isMidnight(t Instant) bool { return t == Null || t == t.midnight() }

// key is the start of the bucket that holds t.
func (p *dayPair) key(t Instant) Instant {
	switch {
	case t == Null:
		return Null
	case p.split != Null && t > p.split && t.midnight() == p.split.midnight():
		return p.split + 1
	}
	return p.calendar.start(t)
}

func (p *dayPair) add(t Instant, rows tallies) {
	key := p.key(t)
	old := p.buckets[key]
	p.buckets[key] = tallies{old.before.plus(rows.before), old.after.plus(rows.after)}
}

// dropSampled takes out the rows of a keyed sample, so that no change is counted twice.
func (p *dayPair) dropSampled(sample *samplePair, column string) {
	for unit := range sample.at(column) {
		if unit.existed() {
			p.add(unit.oldTime, tallies{before: Tally{}.minus(unit.before)})
		}
		if unit.exists() {
			p.add(unit.newTime, tallies{after: Tally{}.minus(unit.after)})
		}
		p.wholeDays = p.wholeDays && isMidnight(unit.oldTime) && isMidnight(unit.newTime)
	}
}

// straddles reports whether the bucket at start may hold times on both sides of t.
func (p *dayPair) straddles(start, t Instant) bool {
	return !p.wholeDays && start != Null && start == p.key(t) && start == p.key(t+1)
}

func (p *dayPair) unchangedRows() (rows int64) {
	for _, bucket := range p.buckets {
		if !bucket.changed() {
			rows += bucket.after.Rows
		}
	}
	return rows
}

// departures is the least number of rows that left a bucket of times.
func (p *dayPair) departures() (rows int64) {
	for start, bucket := range p.buckets {
		if start != Null {
			rows += max(0, -bucket.growth())
		}
	}
	return rows
}

// lostRows reports whether arrivals alone cannot explain the difference.
func (p *dayPair) lostRows() bool {
	for _, bucket := range p.buckets {
		if bucket.changed() && bucket.growth() <= 0 {
			return true
		}
	}
	return false
}

// emptied counts the days, or longer buckets, that lost all of their rows.
func (p *dayPair) emptied() (days int64) {
	for start, bucket := range p.buckets {
		left := bucket.after.Rows
		if p.split != Null && start == p.split.midnight() {
			left += p.buckets[p.split+1].after.Rows
		}
		if start != Null && bucket.before.Rows > 0 && left == 0 {
			days++
		}
	}
	return days
}
