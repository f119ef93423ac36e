package probe

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	recentDays    = 30
)

// TimeProfile is the distribution of a date or timestamp column, in whole seconds. Shares are of all rows, NULLs
// included, and are 0 for an empty table.
type TimeProfile struct {
	Rows, Nulls int64
	// Future counts the values more than 15 hours ahead of the warehouse's clock, which no time zone explains.
	Future int64
	// Min and Max include future values. They are zero when the column has no values.
	Min, Max time.Time
	// LastDay is the start of the last day that has a value which is not in the future, or zero.
	LastDay time.Time
	// TiesAtMax counts the rows that hold exactly the greatest value, so 1 means that there is no tie.
	TiesAtMax int64

	nearMax int64
	steps   []step // latest first, without the future
}

// step counts the values of a day, or for old ones of a month, that ends with the given day since 1970.
type step struct{ lastDay, rows int64 }

// NullRate is the share of rows that have no value.
func (t *TimeProfile) NullRate() float64 { return t.share(t.Nulls) }

// ShareSince is the share of rows at or after since. It is exact at the start of each day in the last ten years of
// data. Otherwise it errs high: by up to a day, by a month for older data, and by taking all future values or none.
func (t *TimeProfile) ShareSince(since time.Time) float64 {
	if since.Unix() > t.Max.Unix() {
		return 0
	}
	rows := t.Future
	for _, s := range t.steps {
		if (s.lastDay+1)*secondsPerDay > since.Unix() {
			rows += s.rows
		}
	}
	return t.share(rows)
}

// RecentShare is the share of rows in the 30 days that end with LastDay, or later.
func (t *TimeProfile) RecentShare() float64 {
	return t.ShareSince(t.LastDay.AddDate(0, 0, 1-recentDays))
}

// Concentration is the share of rows within an hour of Max. It is about 1 for a column that is stamped at load in a
// table that is reloaded whole.
func (t *TimeProfile) Concentration() float64 { return t.share(t.nearMax) }

func (t *TimeProfile) share(rows int64) float64 {
	if t.Rows == 0 {
		return 0
	}
	return float64(rows) / float64(t.Rows)
}

// Lateness is the distribution of arrival time minus event time. It leaves out the rows that lack either, and the
// initial backfill: those that arrived within a day of the first arrival.
type Lateness struct {
	Rows int64
	// Worst is the longest lag. It is never negative, and stops at 146 years.
	Worst time.Duration
	// Early counts the rows whose event is more than a day after their arrival.
	Early int64
	// Histogram holds the bins that have rows, shortest first. Rows that were not late are in a bin up to 0.
	Histogram []Bin
}

// Bin counts the lags that are at most UpTo and are in no earlier bin.
type Bin struct {
	UpTo time.Duration
	Rows int64
}

// Percentile returns a lag that at least the given share of rows, from 0 to 1, stay within. It errs high, to the end
// of a bin.
func (l *Lateness) Percentile(share float64) time.Duration {
	var rows int64
	for _, bin := range l.Histogram {
		if rows += bin.Rows; float64(rows)/float64(l.Rows) >= share {
			return bin.UpTo
		}
	}
	return l.Worst
}
