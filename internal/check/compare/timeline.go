package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// maxPeriods is the most days that are listed before months take their place, and the most months.
const maxPeriods = 45

func (p *pair) chooseTime() error {
	if p.options.TimeColumn != "" {
		found, err := p.find(p.options.TimeColumn)
		if err == nil && !found[0].class.IsTime() {
			err = fmt.Errorf("%q is not a date or a timestamp in both tables", found[0].name)
		}
		if err == nil {
			p.time = &found[0]
			return nil
		}
		if !p.lenient {
			return fmt.Errorf("the time column %w", err)
		}
		p.unfit = append(p.unfit, describeOptions(Options{TimeColumn: p.options.TimeColumn})...)
	}
	p.timePicked = true
	times := keep(p.columns, func(c column) bool { return c.class.IsTime() })
	slices.SortStableFunc(times, func(a, b column) int { return cmp.Compare(timeRank(a), timeRank(b)) })
	if i := slices.IndexFunc(times, func(c column) bool { return p.options.ShowValues || isCalendar(c) }); i >= 0 {
		p.time = &times[i]
	} else if len(times) > 0 {
		p.timeWithheld = &times[0]
	}
	return nil
}

// calendarWords make up the names of the times that say when a row was written, or which period it reports on.
var calendarWords = strings.Fields(`at on of as utc local date day hour week month quarter year time timestamp datetime ts dt ds
	period partition snapshot report reporting calendar business metric created updated modified loaded inserted ingested synced
	dbt etl fivetran airbyte extracted event activity session usage order ordered placed sale sales transaction invoice billing`)

// isCalendar reports whether a time's days may be printed unasked. A day is a cell's value, so any name that could be
// that of a fact about someone, such as a birth or a diagnosis, rules it out.
func isCalendar(c column) bool {
	words := c.words()
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(calendarWords, word) })
}

// timeRank is lowest for the time that says where a row belongs: one that is always set and does not move.
func timeRank(c column) int {
	switch {
	case c.named("birth", "birthday", "birthdate", "dob", "deleted", "cancelled", "canceled", "expires", "expiry", "to", "end", "ended"):
		return 4
	case c.named("updated", "modified", "changed", "last", "loaded", "synced", "ingested", "inserted", "etl", "dbt"):
		return 3
	case c.named("week", "month", "quarter", "year"):
		return 2
	case c.class != dialect.Date:
		return 1
	}
	return 0
}

// newTimeline takes every day of both tables, so that a month's rows include those of its equal days.
func newTimeline(days []Period) *Timeline {
	slices.SortFunc(days, inOrder)
	t := &Timeline{Unit: Day, Periods: differing(days)}
	for _, day := range t.Periods {
		if day.Label != nil {
			t.Days++
			t.FirstDay, t.LastDay = cmp.Or(t.FirstDay, day.Label), day.Label
		}
	}
	if len(t.Periods) > maxPeriods {
		t.Unit, t.Periods = Month, differing(months(days))
	}
	if len(t.Periods) > maxPeriods {
		slices.SortStableFunc(t.Periods, func(a, b Period) int { return cmp.Compare(b.mismatched(), a.mismatched()) })
		t.Periods, t.Omitted = t.Periods[:maxPeriods], len(t.Periods)-maxPeriods
		slices.SortFunc(t.Periods, inOrder)
	}
	return t
}

func (p Period) mismatched() int64 { return p.MissingRows + p.ExtraRows }

func differing(periods []Period) []Period {
	return slices.DeleteFunc(slices.Clone(periods), func(p Period) bool { return p.mismatched() == 0 })
}

// inOrder puts the rows without a time last.
func inOrder(a, b Period) int {
	return cmp.Compare(*cmp.Or(a.Label, new("~")), *cmp.Or(b.Label, new("~")))
}

// months adds up days that are in order. A label that is no date, such as infinity, stays as it is.
func months(days []Period) []Period {
	var sums []Period
	for _, day := range days {
		if date, ok := day.date(); ok {
			day.Label = new(date.Format("2006-01"))
		}
		if len(sums) == 0 || inOrder(sums[len(sums)-1], day) != 0 {
			sums = append(sums, Period{Label: day.Label})
		}
		sum := &sums[len(sums)-1]
		sum.RowsA += day.RowsA
		sum.RowsB += day.RowsB
		sum.MissingRows += day.MissingRows
		sum.ExtraRows += day.ExtraRows
	}
	return sums
}

func (p Period) date() (time.Time, bool) {
	if p.Label == nil {
		return time.Time{}, false
	}
	date, err := time.Parse(time.DateOnly, *p.Label)
	return date, err == nil
}
