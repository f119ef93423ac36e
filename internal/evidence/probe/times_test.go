package probe

import (
	"fmt"
	"testing"
	"time"
)

const day = 24 * time.Hour

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.DateTime, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func testTimes(t *testing.T, f *fixture) {
	soon := time.Now().UTC().Add(10 * time.Hour).Format(time.DateTime)
	table := f.Create(t, "visits", "made timestamp, due date, zoned timestamptz",
		"'1999-05-05 00:00:00', '2024-03-01', '2024-03-01 00:00:00+00'",
		"'2024-02-09 23:59:59', '2024-03-01', null",
		"'2024-02-10 00:00:00', '2024-03-02', null",
		"'2024-03-09 23:00:00', '2024-01-01', null",
		"'2024-03-09 23:45:00', '9999-12-31', null",
		"'2024-03-10 00:30:00.25', null, null",
		"'2024-03-10 00:30:00.5', null, null",
		"'2024-03-10 00:30:00.5', null, null",
		"null, null, '"+soon+"+00'",
		"null, null, null")
	p := f.profile(t, Request{Relation: table, Times: f.names("made due zoned")})
	if off := time.Since(p.Now).Abs(); off > time.Hour {
		t.Errorf("the clock is %v", p.Now)
	}

	made := p.Time(f.name("made"))
	want(t, "range", []time.Time{made.Min, made.Max}, []time.Time{moment(t, "1999-05-05 00:00:00"), moment(t, "2024-03-10 00:30:00")})
	want(t, "NULLs, future and ties", []int64{made.Nulls, made.Future, made.TiesAtMax}, []int64{2, 0, 2})
	want(t, "shares", []float64{made.NullRate(), made.RecentShare(), made.Concentration()}, []float64{0.2, 0.6, 0.4})
	for since, share := range map[string]float64{
		"2024-03-10 00:30:01": 0, "2024-03-10 00:00:00": 0.3, "2024-03-09 23:50:00": 0.5, "2024-03-09 00:00:00": 0.5,
		"2024-02-10 00:00:00": 0.6, "2024-02-09 00:00:00": 0.7, "1999-07-01 00:00:00": 0.7, "1999-05-05 00:00:00": 0.8,
	} {
		want(t, "share since "+since, made.ShareSince(moment(t, since)), share)
	}

	due := p.Time(f.name("due"))
	want(t, "future dates", due.Future, 1)
	want(t, "last days", []time.Time{due.LastDay, due.Max}, []time.Time{moment(t, "2024-03-02 00:00:00"), moment(t, "9999-12-31 00:00:00")})
	want(t, "recent share beside a future date", due.RecentShare(), 0.4)

	zoned := p.Time(f.name("zoned"))
	want(t, "a time that a zone explains", zoned.Future, 0)
	want(t, "zoned range", []time.Time{zoned.Min, zoned.Max}, []time.Time{moment(t, "2024-03-01 00:00:00"), moment(t, soon)})
}

func testLags(t *testing.T, f *fixture) {
	first := moment(t, "2024-01-01 12:00:00")
	rows := []string{"null, '2024-02-01', '1706745600.5', null", "'2020-01-01', null, null, null"}
	for _, r := range []struct{ after, lag time.Duration }{
		{0, 900 * day}, {day, 800 * day}, // the backfill
		{2 * day, -2 * day}, {2 * day, -day}, {3 * day, time.Minute}, {3 * day, 30 * time.Second}, {9 * day, 4 * day},
	} {
		arrival := first.Add(r.after)
		rows = append(rows, fmt.Sprintf("'%s', '%s', '%d.123456', '0001-01-01'",
			arrival.Add(-r.lag).Format(time.DateTime), arrival.Format(time.DateTime), arrival.Unix()))
	}
	table := f.Create(t, "loads", "happened timestamp, loaded timestamp, load_id text, unset date", rows...)
	happened, loaded, loadID, unset := f.name("happened"), f.name("loaded"), f.name("load_id"), f.name("unset")
	p := f.profile(t, Request{Relation: table, Lags: []Lag{
		{Event: happened, Arrival: loaded}, {Event: happened, Arrival: loadID, ArrivalIsEpochText: true},
		{Event: happened, Arrival: unset}, {Event: unset, Arrival: loaded},
	}})
	late := &Lateness{Rows: 5, Worst: 4 * day, Early: 1, Histogram: []Bin{{0, 2}, {time.Minute, 2}, {4 * day, 1}}}
	want(t, "lateness", p.Lag(happened, loaded), late)
	want(t, "lateness by load id", p.Lag(happened, loadID), late)
	want(t, "percentiles", []time.Duration{late.Percentile(0.4), late.Percentile(0.8), late.Percentile(0.99)}, []time.Duration{0, time.Minute, 4 * day})
	want(t, "nothing but a backfill", p.Lag(happened, unset), nil)
	want(t, "years that a lag from the year 1 stops at", p.Lag(unset, loaded).Worst/(365*day), 146)
}
