package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/scoring"
)

const (
	day = 24 * time.Hour

	stampLookbackDays, eventLookbackDays = 1, 3

	// minBuilds is how many recorded builds with changes it takes to close a risk. One is enough to refute a plan.
	minBuilds = 3
	// minLateChanges is how many changes beyond the lookback it takes to say how far back they can land. With this many
	// spread evenly, the furthest lies within the margin of the true limit 999 times in 1000.
	minLateChanges = 20

	// A probe sees the worst lag of all history, the ledger only that of a few builds, so the ledger's margin is wider.
	probeMargin, ledgerMargin = 1.2, 1.5
)

// lookback is how far before the newest stored time a run starts.
type lookback struct {
	days  int
	basis string
	// widened is true when a measurement took it past the default.
	widened bool
}

func withMargin(seen time.Duration, margin float64) int {
	return int(math.Ceil(seen.Hours()/24*margin)) + 1
}

func (l lookback) duration() time.Duration { return time.Duration(l.days) * day }

// lagsOf lists the clocks in a feed's own source that can show how late its column is.
func lagsOf(feed shape.Feed) []probe.Lag {
	role := feed.Role()
	if feed.Parsed || role == naming.ArrivalTime {
		return nil
	}
	var lags []probe.Lag
	if arrival := feed.Source.TimeWithRole(naming.ArrivalTime); arrival != "" {
		lags = append(lags, probe.Lag{Event: feed.Column, Arrival: arrival})
	} else if i := slices.IndexFunc(feed.Source.Columns, func(c shape.DeclaredColumn) bool { return hasName([]string{c.Name}, naming.DltLoadID) }); i >= 0 {
		lags = append(lags, probe.Lag{Event: feed.Column, Arrival: feed.Source.Columns[i].Name, ArrivalIsEpochText: true})
	}
	if changed := feed.Source.TimeWithRole(naming.ChangeTime); changed != "" && role != naming.ChangeTime {
		lags = append(lags, probe.Lag{Event: feed.Column, Arrival: changed})
	}
	return lags
}

// measureLateness keeps the worst lag of any feed, and reports whether every feed that can be late was measured.
func (j *judgement) measureLateness() (complete bool) {
	complete = len(j.Feeds) > 0
	for _, feed := range j.Feeds {
		measured := feed.Role() == naming.ArrivalTime
		for _, lag := range lagsOf(feed) {
			lateness := j.facts.Sources[feed.Source.ID].Lag(lag.Event, lag.Arrival)
			if lateness == nil {
				continue
			}
			if measured = true; j.lateness == nil || lateness.Worst > j.lateness.Worst {
				j.lateness = lateness
			}
			restamped := naming.IsLoaderStamp(lag.Arrival) || feed.Source.Role(lag.Arrival) == naming.ChangeTime
			if lateness.Early > 0 && restamped && !j.holds(rules.FutureWatermark) {
				j.hold(rules.FutureWatermark, "%s of %s were ahead of the clock when they were written", count(lateness.Early, "value"), feed)
			}
		}
		complete = complete && measured
	}
	return complete
}

func (j *judgement) chooseLookback() {
	j.lookback = lookback{days: stampLookbackDays, basis: "the default for a change or arrival time"}
	if j.role > naming.ArrivalTime {
		j.lookback = lookback{days: eventLookbackDays, basis: "the default for an event time"}
	}
	j.evidence.LookbackKnown = j.measureLateness()
	if j.lateness != nil && j.lateness.Worst > j.lookback.duration()/2 {
		days := max(j.lookback.days, withMargin(j.lateness.Worst, probeMargin))
		j.lookback = lookback{days: days, widened: days > j.lookback.days}
	}
	if j.lateness != nil {
		j.lookback.basis = fmt.Sprintf("the worst lag measured, %s over %s, plus a margin", span(j.lateness.Worst), count(j.lateness.Rows, "row"))
	}
	switch chosen := j.Overrides.LookbackDays; {
	case chosen != nil:
		j.lookback = lookback{days: *chosen, basis: "chosen with --lookback"}
		if j.lateness != nil && j.lateness.Worst > j.lookback.duration()+time.Hour {
			j.hold(rules.ChangesMissed, "rows have arrived up to %s late", span(j.lateness.Worst))
		}
	case j.plan.Strategy == scoring.Append:
		j.lookback = lookback{basis: "none, since append would insert those rows again"}
		if j.lateness != nil && j.lateness.Worst > time.Minute {
			j.hold(rules.ChangesMissed, "rows have arrived up to %s late", span(j.lateness.Worst))
		}
	}
}

// slackDays is added to the lookback for a time that the model moves into another zone.
func (j *judgement) slackDays() int {
	if j.Slack == 0 || j.plan.Strategy == scoring.Append {
		return 0
	}
	if j.align > shape.Day {
		return j.Slack + j.align.Days()
	}
	return j.Slack
}

func (j *judgement) lookbackDays() int { return j.lookback.days + j.slackDays() }

// replayLedger asks whether the plan would have caught every recorded change, and widens the lookback if that is all
// it takes.
func (j *judgement) replayLedger() {
	if shrinks := j.facts.ROI.Shrinks; shrinks > 1 && !j.Evicts {
		j.hold(rules.RowsVanish, "the table shrank on %s", count(int64(shrinks), "build day"))
	} else if shrinks > 0 {
		j.hold(rules.RowsMayLeave, "the table shrank on %s", count(int64(shrinks), "build day"))
	}
	if j.facts.Series.Pairs == 0 || j.plan.Strategy == scoring.NoStrategy {
		return
	}
	j.replay = j.replayed()
	if coarse := max(j.align, j.Bucket); j.mode == shape.Since && coarse > shape.Day && j.replay.Reach > 0 {
		// A change in an earlier month shows only which month: it may have been up to a month later than it looks.
		j.replay.Reach += time.Duration(coarse.Days()) * day
	}
	o, builds := j.replay, count(int64(j.replay.Builds), "recorded build")
	refuted := false
	refute := func(n int64, code rules.Code, what string) {
		if n > 0 {
			refuted = true
			j.hold(code, "in %s, at least %s %s", builds, count(n, j.unitNoun()), what)
		}
	}
	refute(o.Vanished, rules.RowsVanish, "vanished")
	refute(o.Untimed, rules.ChangesMissed, "arrived or changed with a NULL watermark")
	refute(o.Moved, rules.ChangesMissed, "left a time that nothing replaced")
	refute(o.LateOrTied, rules.ChangesMissed, "changed, or arrived at or before the newest stored time")
	if refuted {
		return
	}
	if o.Unexplained > 0 {
		j.hold(rules.RowsMayLeave, "in %s, %s left their day, and too few were sampled to tell updates from deletes", builds, count(o.Unexplained, "row"))
	}
	if o.Unseen > 0 {
		j.hold(rules.RowsMayChange, "old rows changed in %s before %s was recorded", count(int64(o.Unseen), "build"), j.name(j.anchor.Name))
	}
	// A doubt keeps the risks open, but does not excuse a change that was seen to be missed.
	sound := o.Known && o.Unexplained == 0
	if missed := o.MissedAt(j.lookback.duration()); missed > 0 && j.plan.Strategy != scoring.Append {
		sound = j.widen(missed) && sound
	} else if o.Builds > 0 && j.evidence.Watermark.EventTime && j.Overrides.LookbackDays == nil && o.Reach > j.lookback.duration()/2 {
		j.lookback.days = max(j.lookback.days, withMargin(o.Reach, ledgerMargin))
		j.lookback.basis = fmt.Sprintf("the furthest change in %s, %s back, plus a margin", builds, span(o.Reach))
	}
	j.evidence.ChangesCaught = sound && o.Builds >= minBuilds && o.Changes > 0
}

// widen stretches the lookback over the recorded changes. It reports false when they are too few to trust the result.
func (j *judgement) widen(missed int64) bool {
	o, builds := j.replay, count(int64(j.replay.Builds), "recorded build")
	few := missed < minLateChanges
	// A change time that was seen to stand still is no change time, and a handful of cases cannot say by how much.
	if j.Overrides.LookbackDays != nil || few && !j.evidence.Watermark.EventTime {
		j.hold(rules.ChangesMissed, "in %s, at least %s changed up to %s before the newest stored time", builds, count(missed, j.unitNoun()), span(o.Reach))
		return false
	}
	j.evidence.Watermark.EventTime = true
	j.lookback = lookback{
		days: withMargin(o.Reach, ledgerMargin), widened: true,
		basis: fmt.Sprintf("the furthest change in %s, %s back, plus a margin", builds, span(o.Reach)),
	}
	return !few
}

func (j *judgement) unitNoun() string {
	switch j.mode {
	case shape.Groups:
		return "group"
	case shape.Buckets:
		return "bucket"
	}
	return "row"
}

func (j *judgement) replayed() fingerprint.Outcome {
	series := j.facts.Series
	filter := fingerprint.Filter{
		Anchor: j.anchor.Name, Stamp: j.anchor.Name, Align: j.align.String(),
		TakesNulls: j.evidence.Watermark.TakesNulls, Unit: j.unit(j.key.columns),
	}
	switch {
	case j.mode == shape.Buckets || j.mode == shape.Groups:
		filter.Write, filter.Stamp = fingerprint.ReplaceUnit, j.label()
	case j.mode == shape.Rows:
		filter.Write, filter.Stamp = fingerprint.Merge, j.label()
	case j.plan.Strategy == scoring.Append:
		filter.Write, filter.Unit, filter.Align = fingerprint.Append, nil, ""
	case j.plan.Match == scoring.MatchTime:
		filter.Write, filter.Unit = fingerprint.ReplaceTime, nil
	}
	outcome := series.Replay(filter)
	if filter.Write == fingerprint.ReplaceTime && j.plan.Strategy == scoring.DeleteInsert {
		// delete+insert removes only the times that the slice holds, so a time that lost all its rows stays.
		filter.Write, filter.Unit = fingerprint.ReplaceUnit, unitOf(j.names())
		outcome.Vanished = max(outcome.Vanished, series.Replay(filter).Vanished)
	}
	// The sample of keys is the largest, and a row that vanishes from it is lost unless its whole day is replaced.
	wholeDays := j.plan.Strategy == scoring.InsertOverwrite || j.plan.Match == scoring.MatchTime && j.columns[0].Class == dialect.Date
	if j.key.columns != nil && !j.Evicts && (!j.combines && !wholeDays || j.plan.Match == scoring.MatchKey) {
		keyed := series.Replay(fingerprint.Filter{Anchor: j.anchor.Name, Stamp: j.anchor.Name, Unit: unitOf(j.key.columns)})
		outcome.Vanished, outcome.Builds = max(outcome.Vanished, keyed.Vanished), max(outcome.Builds, keyed.Builds)
	}
	return outcome
}
