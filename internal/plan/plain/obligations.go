package plain

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/scoring"
)

// Obligation is something that a plan takes on trust. While all of a plan's hold, its rows are those of a rebuild.
//
// The types in obligations_time.go are about when rows are written, and those in obligations_rows.go about which exist.
type Obligation interface {
	// sentence completes "Assumes that" in the patch.
	sentence(j *judgement) string
	// ask adds what a probe or a record would have to look at to test it.
	ask(j *judgement, q *questions)
	// test holds a risk or a refutation against the plan, unless the evidence supports it.
	test(j *judgement)
}

// obligations lists what the option and its write take on trust.
func (j *judgement) obligations() (all []Obligation) {
	add := func(applies bool, o Obligation) {
		if applies {
			all = append(all, o)
		}
	}
	appends, origins := j.plan.Strategy == scoring.Append, originsOf(j.Feeds)
	stamps, events := only(j.Feeds, j.trustsStamp), only(j.Feeds, func(f follow.Feed) bool { return !j.trustsStamp(f) })
	add(appends, OnlyGrows{j.Feeds})
	add(!appends && len(stamps) > 0, Stamped{stamps, j.lookback.days})
	add(!appends && len(events) > 0, Settles{events, j.lookback.days})
	add(len(origins) > 0, NoDeletes{sourcesOf(origins)})
	add(!j.takesNulls && (j.mode != follow.Since || !j.anchor.NotNull || j.hidesNulls()), AlwaysSet{j.watermarks()})
	add(true, NotAhead{j.anchor})
	clocks := sourcesOf(slices.Concat(origins, j.anchor.Origins))
	add(len(clocks) > 1 && slices.ContainsFunc(origins, func(o lineage.Origin) bool { return o.Role() != naming.ArrivalTime }), InStep{clocks})

	add(j.plan.Match == scoring.MatchKey, Unique{j.key.columns})
	add(j.byLookup() && (j.plan.Match != scoring.MatchKey || !sameNames(j.key.columns, j.names())), NotNull{j.names()})
	fixed, passing, emptying := j.sortGates()
	add(len(fixed) > 0 && !appends, Fixed{fixed})
	add(len(passing) > 0 && !appends, Passes{passing})
	add(len(emptying)+len(j.Empties) > 0, NeverEmpty{emptying, j.Empties})
	add(len(j.Sides) > 0, Unchanged{j.Sides})
	add(len(j.ties) > 0, NoTies{j.ties})
	return all
}

// trustsStamp is false too for a stamp that recorded builds have shown to arrive late.
func (j *judgement) trustsStamp(f follow.Feed) bool { return isStamp(f) && !j.arrivesLate }

// replacesUnits reports whether the write replaces whole days or whole groups, which drops the rows that left them.
func (j *judgement) replacesUnits() bool {
	switch j.plan.Match {
	case scoring.MatchKey:
		return j.mode == follow.Groups && sameNames(j.key.columns, j.names())
	case scoring.MatchTime:
		return j.unit[0].Class == dialect.Date || j.Bucket > follow.Instant && !j.unit[0].Copied
	}
	return j.plan.Match == scoring.MatchGroup
}

// sortGates says which source columns must keep their value, which need only keep passing, and which may do as they
// like while no unit loses its last row.
func (j *judgement) sortGates() (fixed []lineage.Origin, passing, emptying []follow.Gate) {
	fixed = slices.Clone(j.Fixed)
	if j.plan.Match == scoring.MatchKey {
		for _, name := range j.key.columns {
			fixed = appendNew(fixed, only(j.column(name).Origins, func(o lineage.Origin) bool { return j.FeedsFrom(o.Source) })...)
		}
	}
	gates := j.Gates
	for _, feed := range j.Feeds {
		switch {
		case feed.Combined && (isStamp(feed) || follow.Moves(feed.Origin)):
			// A row that was stamped again would leave stale those that it was combined with, however old they are.
			fixed = appendNew(fixed, feed.Origin)
		case j.mode != follow.Since || follow.Moves(feed.Origin) || j.plan.Match != scoring.MatchTime && !j.Latest:
		case j.replacesUnits() && j.changes(feed.Source) && !isStamp(feed):
			// A row may move from one recent day to another, as if it failed a filter on the first.
			gates = append(slices.Clip(gates), follow.Gate{Origin: feed.Origin})
		default:
			fixed = appendNew(fixed, feed.Origin)
		}
	}
	for _, gate := range gates {
		switch {
		case slices.Contains(fixed, gate.Origin), gate.Floor && j.Follows(gate.Origin) && follow.Moves(gate.Origin):
		case setOnce(gate.Origin), j.Follows(gate.Origin) && !follow.Moves(gate.Origin) && !j.changes(gate.Source):
			fixed = append(fixed, gate.Origin)
		case j.replacesUnits() && !gate.Upstream && j.changes(gate.Source):
			emptying = append(emptying, gate)
		default:
			passing = append(passing, gate)
		}
	}
	return fixed, passing, emptying
}

// changes reports whether anything says that a source's rows are updated.
func (j *judgement) changes(source *lineage.Table) bool {
	return saysItChanges(source) || j.facts.source(source).DML.Updates > 0
}

// tested reports whether recorded builds have put a source's obligations to the test, and found nothing missed. Where
// rows are updated, builds that only added some are no test.
func (j *judgement) tested(source *lineage.Table) bool {
	return j.caught && (!j.changes(source) || j.replay.Updates >= minBuilds)
}

// holdDeletes keeps a risk open for the deletes and reloads that history shows on a source, whatever else was seen.
func (j *judgement) holdDeletes(source *lineage.Table) {
	if facts := j.facts.source(source); facts.DML.Deletes > 0 {
		j.contest(rules.RowsMayLeave, "history shows %s on %s", count(int64(facts.DML.Deletes), "delete"), source.Name)
	} else if facts.Reloads > 0 {
		j.contest(rules.RowsMayLeave, "history shows that %s was replaced whole, %s", source.Name, count(int64(facts.Reloads), "time"))
	}
}
