package probe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// zoneAllowance is how many seconds ahead of the clock a local time may be.
	zoneAllowance = 15 * 60 * 60
	// dailySpan is how many seconds back from the latest value rows are counted by the day.
	dailySpan = 3660 * secondsPerDay
	// futureDay stands for every day in the future. It is beyond the calendar of any warehouse.
	futureDay = 1<<31 - 1
)

// The classes of a time column's bins. The detail is the last day of a step.
const (
	noTime = iota
	ordinaryTime
	nearMax
	atMax
)

// timeColumn is the distribution behind a TimeProfile.
type timeColumn string

func (c timeColumn) String() string { return "the times in " + string(c) }

func (c timeColumn) sql(t *table, suffix string) binning {
	d, column := t.dialect, t.column(string(c))
	named := strings.NewReplacer("#", suffix).Replace
	return binning{
		bounds: []string{
			"max(" + column + ") as top" + suffix,
			d.Epoch("max("+column+")") + " as top_second" + suffix,
			fmt.Sprintf("%s + %d as horizon%s", d.Epoch(d.Now()), zoneAllowance, suffix),
		},
		values: []string{
			d.Epoch(column) + " as second" + suffix,
			column + " as moment" + suffix,
			named("bounds.top#"), named("bounds.top_second#"), named("bounds.horizon#"),
		},
		class: named(fmt.Sprintf("case when moment# = top# then %d when second# >= top_second# - 3600 then %d "+
			"when moment# is not null then %d else %d end", atMax, nearMax, ordinaryTime, noTime)),
		detail: named(fmt.Sprintf("case when second# > horizon# then %d "+
			"when second# < least(top_second#, horizon#) - %d then cast(floor(second# / %d) as bigint) * 30 + 29 "+
			"else cast(floor(second# / %d) as bigint) end", futureDay, dailySpan, 30*secondsPerDay, secondsPerDay)),
		least: d.Epoch(named("min(moment#)")), greatest: d.Epoch(named("max(moment#)")),
	}
}

func (c timeColumn) keep(t *table, bins []bin) error {
	times := &TimeProfile{}
	var seconds []int64
	for _, b := range bins {
		times.Rows += b.rows
		switch {
		case b.class == noTime:
			times.Nulls += b.rows
			continue
		case b.detail.null:
			return errors.New("one of its values is not a point in time")
		case b.detail.value == futureDay:
			times.Future += b.rows
		default:
			times.steps = append(times.steps, step{lastDay: b.detail.value, rows: b.rows})
		}
		if b.class >= nearMax {
			times.nearMax += b.rows
		}
		if b.class == atMax {
			times.TiesAtMax += b.rows
		}
		seconds = append(seconds, b.least.value, b.greatest.value)
	}
	if len(seconds) > 0 {
		times.Min, times.Max = utc(slices.Min(seconds)), utc(slices.Max(seconds))
	}
	if times.steps = latestFirst(times.steps); len(times.steps) > 0 {
		times.LastDay = utc(times.steps[0].lastDay * secondsPerDay)
	}
	t.profile.times[string(c)] = times
	if t.profile.nulls[string(c)] == nil {
		t.profile.nulls[string(c)] = new(times.Nulls)
	}
	return nil
}

// latestFirst sorts steps, and adds up those of one day.
func latestFirst(steps []step) (sorted []step) {
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(b.lastDay, a.lastDay) })
	for _, s := range steps {
		if last := len(sorted) - 1; last >= 0 && sorted[last].lastDay == s.lastDay {
			sorted[last].rows += s.rows
		} else {
			sorted = append(sorted, s)
		}
	}
	return sorted
}
