//go:build cgo

package fingerprint_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	fp "github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

const day = 24 * time.Hour

func on(write fp.Write, column string, by unit) fp.Filter {
	return fp.Filter{Anchor: column, Stamp: column, Write: write, Unit: by}
}

func aligned(f fp.Filter, period string) fp.Filter {
	f.Align = period
	return f
}

func takingNulls(f fp.Filter) fp.Filter {
	f.TakesNulls = true
	return f
}

var (
	mergeUpdated = on(fp.Merge, "updated", byID)
	mergeCreated = on(fp.Merge, "created", byID)
	replaceDay   = on(fp.ReplaceTime, "day", nil)
	replaceExact = on(fp.ReplaceTime, "created", nil)
	appendOnly   = on(fp.Append, "created", nil)
	byCustomers  = on(fp.ReplaceUnit, "updated", byCustomer)

	nextDay = arrive(1e6, 5, "'2024-04-10 09:00'")
	sameDay = arrive(2e6, 5, "'2024-04-09 15:00'")
)

// figures is an Outcome in brief.
type figures struct {
	Known                                                                           bool
	Builds, Unseen                                                                  int
	Changes, Updates, Vanished, Unexplained, Untimed, StoodStill, Moved, LateOrTied int64
	Reach                                                                           time.Duration
}

func figuresOf(o fp.Outcome) figures {
	return figures{o.Known, o.Builds, o.Unseen, o.Changes, o.Updates, o.Vanished, o.Unexplained, o.Untimed, o.StoodStill, o.Moved, o.LateOrTied, o.Reach}
}

func TestReplay(t *testing.T) {
	type want map[*fp.Filter]figures
	const (
		whole   = 10   // orders a day that the sample holds all of
		sampled = 1000 // and that it holds about a twentieth of
		touch   = "update T set amount = 11, updated = '2024-04-10 08:00' where "
	)
	tests := []struct {
		name      string
		perDay    int
		views     []fp.View // nil for the key alone
		forgetful bool
		script    string
		want      want
	}{
		{name: "arrivals on time", perDay: sampled, script: nextDay + sameDay, want: want{
			&mergeUpdated: {Changes: 10}, &mergeCreated: {Changes: 10}, &replaceDay: {Changes: 10},
			&replaceExact: {Changes: 10}, &appendOnly: {Changes: 10},
		}},
		{name: "updates that move the stamp", perDay: sampled, script: touch + "id < 3000", want: want{
			&mergeUpdated: {Changes: 3000, Updates: some},
		}},
		{name: "a late arrival", perDay: whole, script: nextDay + arrive(2e6, 1, "'2024-04-06 10:00'"), want: want{
			&mergeCreated:                       {Changes: 6, Reach: 3*day + 2*time.Hour},
			&replaceDay:                         {Changes: 6, Reach: 3 * day},
			&appendOnly:                         {Changes: 6, Reach: 3*day + 2*time.Hour, LateOrTied: 1},
			new(aligned(mergeCreated, "day")):   {Changes: 6, Reach: 3 * day},
			new(aligned(mergeCreated, "week")):  {Changes: 6, Reach: 2 * day}, // from a Tuesday back to Sunday
			new(aligned(mergeCreated, "month")): {Changes: 6},
			new(aligned(replaceDay, "quarter")): {Changes: 6},
		}},
		{name: "a late arrival outside the sample", perDay: sampled, script: arrive(2e6, 1, "'2024-04-06 10:00'"), want: want{
			&mergeCreated: {Changes: 1, Reach: 3*day + 12*time.Hour},
			&appendOnly:   {Changes: 1, Reach: 3*day + 12*time.Hour, LateOrTied: 1},
		}},
		{name: "a tie with the last maximum", perDay: sampled, views: []fp.View{}, script: sameDay + arrive(3e6, 1, "'2024-04-09 12:00'"), want: want{
			&appendOnly:                    {Changes: 6, Reach: 12 * time.Hour, LateOrTied: 1},
			new(on(fp.Append, "day", nil)): {Changes: 6, LateOrTied: 6},
		}},
		{name: "a day still filling, without the previous snapshot", perDay: sampled, forgetful: true, script: sameDay, want: want{
			&mergeCreated: {Changes: 5}, &replaceExact: {Changes: 5}, &replaceDay: {Changes: 5},
		}},
		{name: "an update that leaves the stamp", perDay: whole, script: "update T set amount = 0 where id = 89", want: want{
			&mergeUpdated: {Changes: 1, Updates: 1, StoodStill: 1, Reach: 10 * day},
			&appendOnly:   {Changes: 1, Updates: 1, StoodStill: 1, Reach: 10 * day, LateOrTied: 1},
		}},
		{name: "a correction outside the sample", perDay: sampled, script: nextDay + "update T set amount = 0 where id = 45", want: want{
			&mergeUpdated:                     {Changes: 6, Updates: 1, StoodStill: 1, Reach: 54*day + 12*time.Hour},
			&replaceDay:                       {Changes: 6, Updates: 1, StoodStill: 1, Reach: 54 * day},
			new(aligned(replaceDay, "month")): {Changes: 6, Updates: 1, StoodStill: 1, Reach: 40 * day}, // back to 29 February
		}},
		{name: "a delete", perDay: whole, script: nextDay + "delete from T where id = 97", want: want{
			&mergeUpdated: {Changes: 5, Vanished: 1},
			&replaceDay:   {Changes: 6, Reach: 2 * day},
			&replaceExact: {Changes: 6, Reach: 2 * day, Moved: 1},
			&appendOnly:   {Changes: 5, Vanished: 1, LateOrTied: 1},
		}},
		{name: "a delete that lowers the total", perDay: sampled, script: "delete from T where id = 45", want: want{
			&mergeUpdated: {Vanished: 1},
		}},
		{name: "a delete hidden by arrivals and updates", perDay: sampled, script: nextDay + touch + "id >= 97000 and id < 1e6; delete from T where id = 45", want: want{
			&mergeUpdated: {Changes: 3005, Updates: some, Vanished: 1},
		}},
		{name: "a delete with no updates to learn from", perDay: sampled, script: nextDay + "delete from T where id = 45", want: want{
			&mergeUpdated: {Changes: 5, Unexplained: 1},
		}},
		{name: "a rare update is not a delete", perDay: sampled, script: touch + "id = 45", want: want{
			&mergeUpdated: {Changes: 1},
		}},
		{name: "a day emptied", perDay: whole, script: "delete from T where day = '2024-04-08'", want: want{
			&replaceDay: {Changes: 10, Vanished: 1, Reach: day},
		}},
		{name: "a row moved to a new day", perDay: whole, script: "update T set day = '2024-04-10' where id = 79", want: want{
			&replaceDay:                    {Changes: 1, Updates: 1, Moved: 1, Reach: 20 * day},
			new(on(fp.Merge, "day", byID)): {Changes: 1, Updates: 1},
		}},
		{name: "arrivals with no time", perDay: sampled, script: nextDay + arrive(2e6, 2, "null"), want: want{
			&mergeCreated: {Changes: 7, Untimed: 2}, &replaceDay: {Changes: 7, Untimed: 2}, &appendOnly: {Changes: 7, Untimed: 2},
			new(takingNulls(mergeCreated)): {Changes: 7},
		}},
		{name: "keyless duplicates in pairs", perDay: whole, views: []fp.View{}, script: "insert into T select t.* from T as t, range(2) where id = 94", want: want{
			&replaceDay: {Changes: 2, Reach: 5 * day},
			&appendOnly: {Changes: 2, Reach: 5*day + 12*time.Hour, LateOrTied: 2},
		}},
		{name: "groups that grow", perDay: sampled, views: []fp.View{{Unit: byCustomer}}, script: nextDay, want: want{
			&byCustomers: {Changes: 5, Updates: 5},
		}},
		{name: "a row moved between groups", perDay: sampled, views: []fp.View{{Unit: byCustomer}},
			script: "update T set customer = 7, updated = '2024-04-10' where id = 1089; delete from T where customer = 500", want: want{
				&byCustomers: {Changes: 2, Updates: 2, StoodStill: 1, Vanished: 1, Reach: 10 * day},
			}},
		{name: "a correction in an old month", perDay: sampled, views: []fp.View{{Unit: byID}, {Unit: byMonth}}, script: touch + "id = 45", want: want{
			new(on(fp.ReplaceUnit, "updated", byMonth)): {Changes: 1, Updates: 1},
			new(on(fp.ReplaceUnit, "created", byMonth)): {Changes: 1, Updates: 1, StoodStill: 1, Reach: 40 * day},
		}},
	}
	session := warehousetest.DuckDB.Open(t)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, session, test.perDay)
			if w.forgetful = test.forgetful; test.views != nil {
				w.spec.Views = test.views
			}
			w.build("")
			w.build(test.script)
			for filter, want := range test.want {
				got := figuresOf(w.series().Replay(*filter))
				if want.Known, want.Builds = true, 1; want.Updates == some && got.Updates > 100 {
					want.Updates = got.Updates
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%+v (-want +got):\n%s", *filter, diff)
				}
			}
		})
	}
}

// some stands for a count over 100 that depends on which rows are sampled.
const some = -1

func TestReplayOverSeveralBuilds(t *testing.T) {
	w := newWorld(t, warehousetest.DuckDB.Open(t), 10)
	w.build("")
	w.build("")
	if s := w.series(); s.Pairs != 1 || s.ActivePairs != 0 || s.Replay(mergeCreated).Known || s.UnchangedShare() != nil || s.Advances("created") != nil {
		t.Errorf("a re-run with no change proved something: %+v", s.Replay(mergeCreated))
	}
	w.build(arrive(1e6, 250, "'2024-04-08 12:00'"))
	if advances := w.series().Advances("created"); advances == nil || *advances {
		t.Error("late arrivals alone should show that the column did not advance")
	}
	w.build(arrive(2e6, 1248, "'2024-04-10 12:00'") + arrive(3e6, 2, "'2024-04-05 11:00'"))
	s := w.series()
	got := s.Replay(mergeCreated)
	want := fp.Outcome{
		Known: true, Counts: fp.Counts{Builds: 2, Rows: 2500, Changes: 1500},
		Lateness: fp.Lateness{Reach: 4*day + time.Hour, Histogram: []fp.Bin{{Days: 0, Changes: 1248}, {Days: 1, Changes: 250}, {Days: 5, Changes: 2}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for lookback, want := range map[time.Duration]int64{0: 252, day: 2, 4 * day: 2, 5 * day: 0} {
		if missed := got.MissedAt(lookback); missed != want {
			t.Errorf("MissedAt(%v) = %d, want %d", lookback, missed, want)
		}
	}
	if share := *s.UnchangedShare(); share != (0.8+0.5)/2 || !*s.Advances("created") || s.Pairs != 3 {
		t.Errorf("share %v, advances %v, pairs %d", share, *s.Advances("created"), s.Pairs)
	}
	for _, filter := range []fp.Filter{on(fp.Merge, "absent", byID), byCustomers, aligned(mergeCreated, "fortnight")} {
		if s.Replay(filter).Known {
			t.Errorf("%+v was judged without its data", filter)
		}
	}
}

func TestAppendNeedsThePreviousSnapshotWithinADay(t *testing.T) {
	w := newWorld(t, warehousetest.DuckDB.Open(t), 10)
	w.forgetful, w.spec.Views = true, nil
	w.build("")
	w.build(sameDay)
	if got := w.series().Replay(appendOnly); got.Known {
		t.Errorf("got %+v, want unknown", got)
	}
	if share := *w.series().UnchangedShare(); share != 990.0/1005 {
		t.Errorf("the day sums give an unchanged share of %v", share)
	}
}

// The sample's bound falls as the table grows, and days fold into months as it ages. Neither is a change.
func TestGrowthAndAgeRaiseNoAlarm(t *testing.T) {
	w := newWorld(t, warehousetest.DuckDB.Open(t), 30)
	w.build("update T set created = created - to_days(cast(id * 2 as int)) where id >= 100")
	w.build(arrive(1e6, 50_000, "'2024-05-20 12:00'"))
	last := w.build(arrive(2e6, 200_000, "'2025-02-01 12:00'"))
	if first := w.snapshots[0]; last.Samples[0].Below >= first.Samples[0].Below/10 || last.Times[0].Calendar.Months == first.Times[0].Calendar.Months {
		t.Fatal("the world did not move the bound and the calendar")
	}
	for _, filter := range []fp.Filter{mergeCreated, replaceExact, replaceDay, appendOnly} {
		got, want := figuresOf(w.series().Replay(filter)), figures{Known: true, Builds: 2, Changes: 250_000}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", filter, diff)
		}
	}
}

// Rows that leave their day outside the sample are judged once later builds show whether that time moves.
func TestLaterUpdatesExplainEarlierDepartures(t *testing.T) {
	const touch = "update T set amount = 11, updated = '2024-04-11 08:00' where "
	session := warehousetest.DuckDB.Open(t)
	for script, vanished := range map[string]int64{nextDay + "delete from T where id = 45": 1, touch + "id = 45": 0} {
		w := newWorld(t, session, 1000)
		if vanished == 0 {
			w.spec.Times = []string{"updated"}
		}
		w.build("")
		w.build(script)
		if got := w.series().Replay(mergeUpdated); got.Unexplained != 1 || got.Vanished != 0 {
			t.Errorf("%s: at first, got %+v", script, figuresOf(got))
		}
		w.build(touch + "id between 97000 and 99999")
		if got := w.series().Replay(mergeUpdated); got.Unexplained != 0 || got.Vanished != vanished {
			t.Errorf("%s: after many updates, got %+v", script, figuresOf(got))
		}
	}
}

func TestATimeRecordedLaterIsNotClearedOfWhatItDidNotSee(t *testing.T) {
	session := warehousetest.DuckDB.Open(t)
	for script, want := range map[string]figures{
		nextDay:                                 {Known: true, Builds: 1, Changes: 5},
		"update T set amount = 0 where id = 45": {Builds: 1, Changes: 5, Unseen: 1},
		"delete from T where id = 45":           {Builds: 2, Changes: 5, Unseen: 1, Vanished: 1},
	} {
		w := newWorld(t, session, 10)
		w.spec.Times = []string{"updated"}
		w.build("")
		w.build(script)
		w.spec.Times = []string{"updated", "created"}
		w.build("")
		w.build(arrive(3e6, 5, "'2024-04-11 09:00'"))
		if diff := cmp.Diff(want, figuresOf(w.series().Replay(mergeCreated))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", script, diff)
		}
	}
}

func TestWithNoTimeADeleteStillShows(t *testing.T) {
	w := newWorld(t, warehousetest.DuckDB.Open(t), 10)
	w.spec.Times = nil
	w.build("")
	w.build(nextDay)
	if got := figuresOf(w.series().Replay(mergeCreated)); got != (figures{}) {
		t.Errorf("after arrivals, got %+v", got)
	}
	w.build(sameDay + "delete from T where id = 45")
	if got := w.series().Replay(mergeCreated); got.Vanished != 1 {
		t.Errorf("after a delete, got %+v", figuresOf(got))
	}
}

func TestSamplesWithDifferentSaltsAreNotCompared(t *testing.T) {
	w := newWorld(t, warehousetest.DuckDB.Open(t), 10)
	first := w.build("")
	w.spec.Salt = 1<<63 - 1
	hashes := map[uint64]bool{}
	for _, unit := range append(w.build(nextDay).Samples[0].Units, first.Samples[0].Units...) {
		hashes[unit.Hash] = true
	}
	if got := figuresOf(w.series().Replay(mergeCreated)); len(hashes) != 2005 || got != (figures{}) {
		t.Errorf("2,005 keys have %d hashes, and the replay is %+v", len(hashes), got)
	}
}
