package plain

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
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

func (l lookback) duration() time.Duration { return time.Duration(l.days) * day }

func (l lookback) String() string { return count(int64(l.days), "day") }

func withMargin(seen time.Duration, margin float64) int {
	return int(math.Ceil(seen.Hours()/24*margin)) + 1
}

// measured lists the lags of a feed that a probe has answered.
func (j *judgement) measured(feed follow.Feed) (lags []*probe.Lateness) {
	for _, lag := range lagsOf(feed) {
		if lateness := j.facts.Sources[feed.Source.ID].Lag(lag.Event, lag.Arrival); lateness != nil {
			lags = append(lags, lateness)
		}
	}
	return lags
}

func (j *judgement) knowsLateness(feed follow.Feed) bool {
	return feed.Role() == naming.ArrivalTime || len(j.measured(feed)) > 0
}

func (j *judgement) chooseLookback() {
	j.lookback = lookback{days: stampLookbackDays, basis: "the default for a change or arrival time"}
	if j.grade > arrival {
		j.lookback = lookback{days: eventLookbackDays, basis: "the default for an event time"}
	}
	for _, feed := range j.Feeds {
		for _, lateness := range j.measured(feed) {
			if j.lateness == nil || lateness.Worst > j.lateness.Worst {
				j.lateness = lateness
			}
		}
	}
	if j.lateness != nil {
		j.lookback.basis = fmt.Sprintf("the worst lag measured, %s over %s, plus a margin", span(j.lateness.Worst), count(j.lateness.Rows, "row"))
		if days := withMargin(j.lateness.Worst, probeMargin); j.lateness.Worst > j.lookback.duration()/2 && days > j.lookback.days {
			j.lookback.days, j.lookback.widened = days, true
		}
	}
	if chosen := j.Overrides.LookbackDays; chosen != nil {
		j.lookback = lookback{days: *chosen, basis: "chosen with --lookback"}
		if j.lateness != nil && j.lateness.Worst > j.lookback.duration()+time.Hour {
			j.hold(rules.ChangesMissed, "rows have arrived up to %s late", span(j.lateness.Worst))
		}
	} else if j.plan.Strategy == scoring.Append {
		j.lookback = lookback{basis: "none, since append would insert those rows again"}
	}
}

// lookbackDays adds the slack for a time that the model moves into another zone.
func (j *judgement) lookbackDays() int {
	switch {
	case j.Slack == 0 || j.plan.Strategy == scoring.Append:
		return j.lookback.days
	case j.align > follow.Day:
		return j.lookback.days + j.Slack + j.align.Days()
	}
	return j.lookback.days + j.Slack
}

// replayLedger asks whether the plan would have caught every recorded change, and widens the lookback if that is all
// it takes. Whichever obligation a missed change broke, the plan is refuted.
func (j *judgement) replayLedger() {
	if j.facts.Series.Pairs == 0 || j.plan.Strategy == scoring.NoStrategy {
		return
	}
	j.replay = j.replayed()
	if coarse := max(j.align, j.Bucket); j.mode == follow.Since && coarse > follow.Day && j.replay.Reach > 0 {
		// A change in an earlier month shows only which month: it may have been up to a month later than it looks.
		j.replay.Reach += time.Duration(coarse.Days()) * day
	}
	o, builds, sound := j.replay, count(int64(j.replay.Builds), "recorded build"), j.replay.Known && j.replay.Unexplained == 0
	refute := func(n int64, code rules.Code, what string) {
		if n > 0 {
			sound = false
			j.hold(code, "in %s, at least %s %s", builds, count(n, j.unitNoun()), what)
		}
	}
	refute(o.Vanished, rules.RowsVanish, "vanished")
	refute(o.Untimed, rules.ChangesMissed, "arrived or changed with a NULL watermark")
	refute(o.Moved, rules.ChangesMissed, "left a time that nothing replaced")
	refute(o.LateOrTied, rules.ChangesMissed, "changed, or arrived at or before the newest stored time")
	if o.Vanished+o.Untimed+o.Moved+o.LateOrTied > 0 {
		return
	}
	if o.Unseen > 0 {
		j.hold(rules.RowsMayChange, "old rows changed in %s before %s was recorded", count(int64(o.Unseen), "build"), j.name(j.anchor.Name))
	}
	widened := lookback{days: withMargin(o.Reach, ledgerMargin), basis: fmt.Sprintf("the furthest change in %s, %s back, plus a margin", builds, span(o.Reach))}
	missed, events := o.MissedAt(j.lookback.duration()), j.followsEvents()
	switch {
	case j.plan.Strategy == scoring.Append:
	// A stamp may arrive late. One that was seen to stand still is no stamp, and a handful of cases cannot say how late.
	case missed > 0 && (j.Overrides.LookbackDays != nil || !events && (missed < minLateChanges || o.StoodStill > 0)):
		refute(missed, rules.ChangesMissed, "changed up to "+span(o.Reach)+" before the newest stored time")
	case missed > 0:
		j.lookback, j.arrivesLate, sound = widened, true, sound && missed >= minLateChanges
		j.lookback.widened = true
	case events && j.Overrides.LookbackDays == nil && o.Reach > j.lookback.duration()/2:
		j.lookback.days, j.lookback.basis = max(j.lookback.days, widened.days), widened.basis
	}
	j.caught = sound && o.Builds >= minBuilds && o.Changes > 0
}

func (j *judgement) unitNoun() string {
	return [...]string{follow.Since: "row", follow.Rows: "row", follow.Buckets: "bucket", follow.Groups: "group"}[j.mode]
}

// replayed puts the plan's own filter to the recorded builds.
func (j *judgement) replayed() fingerprint.Outcome {
	series, rule := j.facts.Series, j.filter()
	filter := fingerprint.Filter{
		Anchor: rule.Cutoff.Column, Stamp: rule.Cutoff.Column, Align: rule.Cutoff.Align, TakesNulls: rule.TakesNulls, Unit: j.replaced(j.key.columns),
	}
	switch {
	case j.byLookup():
		filter.Write, filter.Stamp = fingerprint.ReplaceUnit, j.label()
	case j.mode == follow.Rows:
		filter.Write, filter.Stamp = fingerprint.Merge, j.label()
	case j.plan.Strategy == scoring.Append:
		filter.Write, filter.Unit = fingerprint.Append, nil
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
	wholeDays := j.plan.Strategy == scoring.InsertOverwrite || j.plan.Match == scoring.MatchTime && j.unit[0].Class == dialect.Date
	if j.key.columns != nil && !j.Evicts && (!j.combines && !wholeDays || j.plan.Match == scoring.MatchKey) {
		keyed := series.Replay(fingerprint.Filter{Anchor: j.anchor.Name, Stamp: j.anchor.Name, Unit: unitOf(j.key.columns)})
		outcome.Vanished, outcome.Builds = max(outcome.Vanished, keyed.Vanished), max(outcome.Builds, keyed.Builds)
	}
	return outcome
}

// moves reports whether any feed is stamped again when its row changes.
func (o *option) moves() bool { return slices.ContainsFunc(originsOf(o.Feeds), follow.Moves) }
