package plan

import (
	"fmt"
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

// judgement is one option held against the evidence.
type judgement struct {
	*Draft
	*option
	facts *Facts

	key      chosenKey
	plan     scoring.Plan
	evidence scoring.Evidence
	held     []rules.Finding

	// align is the boundary that the cutoff falls on, and bucket the period in which changes are looked up.
	align, bucket shape.Unit
	lookback      lookback
	lateness      *probe.Lateness
	replay        fingerprint.Outcome
	share         *float64
	// fallsBack is true when rows with a NULL stamp are found by their creation time.
	fallsBack bool

	confidence scoring.Confidence
}

func (d *Draft) judge(o *option, facts *Facts) *judgement {
	j := &judgement{Draft: d, option: o, facts: facts, key: d.chooseKey(facts.Target)}
	j.held = slices.Concat(d.findings, o.Findings)
	j.evidence = scoring.Evidence{ROI: facts.ROI, DML: facts.DML}

	j.chooseStrategy()
	j.chooseBoundaries()
	j.judgeWatermark()
	j.chooseLookback()
	j.replayLedger()
	j.judgeKey()
	j.judgeEmptying()
	j.judgeJoins()
	j.judgeTies()
	j.judgeSlice()
	j.close()

	j.evidence.Signals = signals(j.held)
	for _, code := range facts.Accepted {
		j.evidence.Accepted = append(j.evidence.Accepted, scoring.Signal(code))
	}
	j.confidence = scoring.Score(j.evidence, j.plan)
	return j
}

func (j *judgement) hold(code rules.Code, format string, args ...any) {
	j.held = append(j.held, rules.Finding{Code: code, Detail: fmt.Sprintf(format, args...)})
}

func (j *judgement) holds(codes ...rules.Code) bool {
	return slices.ContainsFunc(j.held, func(f rules.Finding) bool { return slices.Contains(codes, f.Code) })
}

// close drops the risks that recorded builds or a verification have settled.
func (j *judgement) close() {
	closed := slices.Clone(j.facts.Cleared)
	if j.evidence.ChangesCaught {
		closed = append(closed, rules.MutableFilter, rules.KeyMayChange, rules.RowsMayLeave, rules.IncrementalParent)
	} else {
		// SQL that was not analysed needs both.
		closed = slices.DeleteFunc(closed, func(c rules.Code) bool { return slices.Contains(rules.Unanalysed, c) })
	}
	j.held = slices.DeleteFunc(j.held, func(f rules.Finding) bool { return slices.Contains(closed, f.Code) })
	j.evidence.TimeLocal = !j.holds(rules.Unanalysed...) && !j.holds(rules.NotCompiled, rules.JoinedInput)
	j.evidence.SourcesInsertOnly = slices.Contains(closed, rules.RowsMayChange) ||
		len(j.Feeds) > 0 && every(j.Feeds, func(f shape.Feed) bool { return j.facts.source(f.Source).DML.InsertsOnly() })
}

// moves reports whether any feed is stamped again when its row changes.
func (o *option) moves() bool {
	return slices.ContainsFunc(o.Feeds, func(f shape.Feed) bool {
		return f.Role() == naming.ChangeTime || naming.IsLoaderStamp(f.Column)
	})
}

// missesUpdates reports whether a source says that its rows change, in a column that the option does not follow.
func (o *option) missesUpdates() bool {
	return slices.ContainsFunc(o.Feeds, func(f shape.Feed) bool {
		follows := f.Role() == naming.ChangeTime || naming.IsLoaderStamp(f.Column)
		return !follows && f.Source.TimeWithRole(naming.ChangeTime) != ""
	})
}

func (j *judgement) judgeWatermark() {
	w := &j.evidence.Watermark
	grouped := slices.ContainsFunc(j.Feeds, func(f shape.Feed) bool { return f.Combined && naming.IsLoaderStamp(f.Column) })
	w.EventTime = j.role > naming.ArrivalTime || j.missesUpdates() || grouped
	w.Confirmed = len(j.Feeds) > 0 && every(j.Feeds, func(f shape.Feed) bool {
		return naming.IsLoaderStamp(f.Column) || hasName([]string{f.Source.LoadedAt}, f.Column) && j.role <= naming.ArrivalTime
	})
	w.Advances = j.facts.Series.Advances(j.anchor.Name)
	if j.align > shape.Day || j.Bucket > shape.Day {
		w.Advances = nil // a month's start stands still for weeks
	}
	j.judgeAnchor()
	j.judgeNulls()
}

func (j *judgement) judgeAnchor() {
	anchor := j.name(j.anchor.Name)
	if j.anchor.Class == dialect.Unknown {
		j.hold(rules.WatermarkTypeUnknown, "the type of %s is not known", anchor)
	}
	profile := j.facts.Target.Time(j.anchor.Name)
	switch role := originRole(j.anchor); {
	case profile != nil && profile.Future > 0:
		j.hold(rules.FutureWatermark, "%s of %s are in the future, up to %s", count(profile.Future, "value"), anchor, profile.Max.Format(time.DateOnly))
	case profile != nil:
		j.evidence.Watermark.Stale = !profile.LastDay.IsZero() && profile.LastDay.AddDate(1, 0, 0).Before(j.facts.Target.Now)
	case role == naming.PlannedTime && len(j.anchor.Origins) > 0, role == naming.OtherTime && j.mode != shape.Since:
		j.hold(rules.TimeMayBeAhead, "the cutoff is read from %s", anchor)
	}
	for _, feed := range j.Feeds {
		// A hidden stamp in the future only makes its row be read again. One that hides behind a maximum stops the clock.
		if p := j.facts.Sources[feed.Source.ID].Time(feed.Column); p != nil && p.Future > 0 && j.role > naming.ArrivalTime && !j.holds(rules.FutureWatermark) && j.mode != shape.Since {
			j.hold(rules.FutureWatermark, "%s of %s are in the future", count(p.Future, "value"), feed)
		}
	}
}

func (j *judgement) judgeNulls() {
	w := &j.evidence.Watermark
	note := func(p *probe.TimeProfile) {
		if p != nil && (w.NullRate == nil || p.NullRate() > *w.NullRate) {
			w.NullRate = new(p.NullRate())
		}
	}
	hidden := j.Latest || slices.ContainsFunc(j.Drivers, func(d shape.Driver) bool { return d.Latest })
	if j.mode == shape.Since {
		note(j.facts.Target.Time(j.anchor.Name))
	}
	if j.mode != shape.Since || hidden {
		for _, feed := range j.Feeds {
			note(j.facts.Sources[feed.Source.ID].Time(feed.Column))
		}
	}
	// Taking the NULLs on every run is safe only where rewriting a row is harmless and needs no other rows.
	safe := j.mode != shape.Since || j.plan.Match == scoring.MatchKey && !j.Combines
	w.TakesNulls = w.NullRate != nil && *w.NullRate > 0 && safe && !hidden
	if j.fallsBack = w.TakesNulls && j.mode != shape.Since && *w.NullRate > fewNulls && every(j.Drivers, j.hasFallback); j.fallsBack {
		w.NullRate, w.TakesNulls = new(0.0), false
	}
}

// fewNulls is the share of rows that is cheap enough to rewrite on every run.
const fewNulls = 0.05

// hasFallback reports whether each of a driver's rows has a stamp or a creation time.
func (j *judgement) hasFallback(driver shape.Driver) bool {
	complete := func(origin shape.Origin) bool {
		if origin.Source == nil {
			return false
		}
		profile := j.facts.Sources[origin.Source.ID].Time(origin.Column)
		return profile != nil && profile.Nulls == 0
	}
	stamp, _ := copyOf(driver.Input.Table, driver.Stamp)
	_, created := creationOf(driver)
	return complete(stamp) || complete(created)
}

// fallback names the column that stands in for a driver's NULL stamps, if one does.
func (j *judgement) fallback(driver shape.Driver) string {
	if !j.fallsBack {
		return ""
	}
	column, _ := creationOf(driver)
	return column
}

func (j *judgement) judgeKey() {
	usesKey := j.plan.Match == scoring.MatchKey
	// A model that is replaced by bucket or group never wanted a key, so a failed one is no mark against it.
	if usesKey || j.key.proof != scoring.KeyFailed || !j.Combines && j.mode != shape.Groups {
		j.evidence.Key = j.key.proof
	}
	if usesKey && j.key.problem != "" {
		j.hold(rules.KeyRefuted, "%s", j.key.problem)
	} else if result := j.facts.Target.Key(j.key.columns); usesKey && j.key.proof == scoring.KeyFailed && result != nil {
		j.hold(rules.KeyRefuted, "%s has at least %s and %s", j.spell(j.key.columns), count(result.Duplicates, "duplicate"), count(result.Nulls, "NULL"))
	}
	if incoming, ok := j.facts.Slices[j.incomingLabel()]; ok && usesKey && incoming.Rows != nil {
		if j.evidence.SliceKeyChecked = incoming.DuplicateKeys+incoming.NullKeys == 0; !j.evidence.SliceKeyChecked {
			j.hold(rules.KeyRefuted, "the rows now waiting have %s and %s in %s",
				count(incoming.DuplicateKeys, "duplicate"), count(incoming.NullKeys, "NULL"), j.spell(j.key.columns))
		}
	}

	var identity []shape.Column
	if j.mode == shape.Groups {
		identity = slices.Clone(j.columns)
		for _, driver := range j.Drivers {
			for _, name := range driver.Columns {
				if c, ok := driver.Input.Table.Column(name); ok && !hasName(j.names(), name) {
					identity = append(identity, c)
				}
			}
		}
	} else if usesKey && j.key.problem == "" && !j.isSourceID(j.key.candidateKey) {
		for _, name := range j.key.columns {
			identity = append(identity, j.column(name))
		}
	}
	for _, c := range identity {
		if j.moves() && !fixed(c) {
			j.hold(rules.KeyMayChange, "an update could change %s", j.name(c.Name))
		}
	}
	if j.mode == shape.Groups || j.mode == shape.Buckets {
		j.judgeGroupNulls()
	}
}

func (j *judgement) judgeGroupNulls() {
	for _, c := range j.columns {
		switch nulls := j.facts.Target.Nulls(c.Name); {
		case nulls != nil && *nulls > 0:
			j.hold(rules.GroupMayBeNull, "%s is NULL in %s", j.name(c.Name), count(*nulls, "row"))
		case nulls == nil && !c.NotNull:
			j.hold(rules.GroupMayBeNull, "%s is not known to be free of NULLs", j.name(c.Name))
		}
	}
}

// judgeEmptying restates a filter on changing rows under a group. Rows that leave are recomputed away, unless all do.
func (j *judgement) judgeEmptying() {
	for i, finding := range j.held {
		if finding.Code == rules.MutableFilter && j.combines && j.moves() && (j.mode == shape.Groups || j.Latest) {
			j.held[i].Code = rules.GroupCanEmpty
		}
	}
}

func (j *judgement) judgeJoins() {
	for _, side := range j.Joined {
		if side.Source.Kind == shape.Seed || j.joinSettled(side) {
			continue
		}
		detail := side.Source.Name + " is joined"
		if changed := side.Source.TimeWithRole(naming.ChangeTime); changed != "" {
			detail += ", and changes on its own clock (" + j.name(changed) + ")"
		}
		j.held = append(j.held, rules.Finding{Code: rules.JoinedInput, At: side.At, Detail: detail})
	}
}

// quietDays is how long an input must have gone unchanged to count as static.
const quietDays = 90

// joinSettled reports whether recorded builds clear a joined input. One that says its rows change must have been seen
// changing, harmlessly: a quiet week proves little about a table that has an updated_at.
func (j *judgement) joinSettled(side shape.Side) bool {
	drift := j.facts.Series.Input(side.Source.ID)
	if !j.evidence.ChangesCaught || drift.Pairs < minBuilds || side.Kind != shape.Joined && drift.Moved > 0 {
		return false
	}
	changed := side.Source.TimeWithRole(naming.ChangeTime)
	if changed == "" || drift.Updated >= minBuilds {
		return true
	}
	source := j.facts.Sources[side.Source.ID]
	profile := source.Time(changed)
	return drift.Moved == 0 && profile != nil && profile.Max.AddDate(0, 0, quietDays).Before(source.Now)
}

func (j *judgement) judgeTies() {
	for _, tie := range j.Ties {
		detail := "nothing makes the order of " + tie.Name + " total"
		if tie.Source != nil {
			if result := j.facts.Sources[tie.Source.ID].Ranking(tie.Partition, tie.Order); result != nil && result.Ties == 0 && result.Rows > 0 {
				continue
			} else if result != nil && !tie.Partial {
				detail = fmt.Sprintf("the order of %s has %s in %s", tie.Name, count(result.Ties, "tie"), tie.Source.Name)
			}
		}
		j.held = append(j.held, rules.Finding{Code: rules.RankingTies, At: tie.At, Detail: detail})
	}
}
