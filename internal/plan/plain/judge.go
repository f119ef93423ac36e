package plain

import (
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/scoring"
)

// judgement is one option held against the evidence.
type judgement struct {
	*Draft
	*option
	facts *Facts

	key  chosenKey
	plan scoring.Plan
	// align is the boundary that the cutoff falls on, and bucket the period in which changes are looked up.
	align, bucket follow.Period
	lookback      lookback
	lateness      *probe.Lateness

	nullRate *float64
	// takesNulls is true when rows with a NULL watermark are rewritten on every run, and fallsBack when they are found by
	// their creation time.
	takesNulls, fallsBack bool

	replay fingerprint.Outcome
	// caught is true when the plan would have caught every change in enough recorded builds, and arrivesLate when it took
	// a longer lookback than a stamp should need.
	caught, arrivesLate bool
	share               *float64

	assumed []Obligation
	// held is what stands against the plan. Nothing but the engineer's consent closes what is contested.
	held, contested []rules.Finding
	confidence      scoring.Confidence
}

func (d *Draft) judge(o *option, facts *Facts) *judgement {
	j := &judgement{Draft: d, option: o, facts: facts, held: slices.Concat(d.findings, o.Findings)}
	if !o.asked {
		j.key = d.chooseKey(facts.Target)
	}
	j.chooseStrategy()
	j.chooseBoundaries()
	j.chooseNulls()
	j.chooseLookback()
	j.replayLedger()
	j.assumed = j.obligations()
	for _, obligation := range j.assumed {
		obligation.test(j)
	}
	j.judgeSlice()
	j.close()
	j.confidence = scoring.Score(j.evidence(), j.plan)
	return j
}

func (j *judgement) hold(code rules.Code, format string, args ...any) {
	j.holdAt(code, rules.Place{}, fmt.Sprintf(format, args...))
}

func (j *judgement) holdAt(code rules.Code, at rules.Place, detail string) {
	j.held = appendNew(j.held, rules.Finding{Code: code, At: at, Detail: detail})
}

// contest holds a risk that the evidence speaks for, or can never speak against.
func (j *judgement) contest(code rules.Code, format string, args ...any) {
	j.contested = appendNew(j.contested, rules.Finding{Code: code, Detail: fmt.Sprintf(format, args...)})
}

func (j *judgement) holds(codes ...rules.Code) bool {
	return slices.ContainsFunc(j.held, func(f rules.Finding) bool { return slices.Contains(codes, f.Code) })
}

// close drops the risks that a verification has settled. SQL that was not analysed needs recorded builds too.
func (j *judgement) close() {
	closed := only(j.facts.Cleared, func(c rules.Code) bool { return j.caught || !slices.Contains(rules.Unanalysed, c) })
	if j.caught {
		closed = append(closed, rules.IncrementalParent)
	}
	j.held = append(only(j.held, func(f rules.Finding) bool { return !slices.Contains(closed, f.Code) }), j.contested...)
}

// followsEvents reports whether any feed is a fact about its row, which says nothing of when the row was written.
func (j *judgement) followsEvents() bool { return len(j.Feeds) == 0 || !every(j.Feeds, j.trustsStamp) }

func (j *judgement) evidence() scoring.Evidence {
	e := scoring.Evidence{
		ROI: j.facts.ROI, DML: j.facts.DML, Key: j.key.proof, ChangesCaught: j.caught,
		SliceKeyChecked: j.facts.Slices[j.incomingLabel()].Rows != nil,
		TimeLocal:       !j.holds(rules.Unanalysed...) && !j.holds(rules.NotCompiled, rules.JoinedInput),
		LookbackKnown:   len(j.Feeds) > 0 && every(j.Feeds, j.knowsLateness),
		SliceSmall:      j.share != nil && *j.share <= smallSlice,
		Signals:         signals(j.held),
		Accepted:        mapped(j.facts.Accepted, func(code rules.Code) scoring.Signal { return scoring.Signal(code) }),
		Watermark:       scoring.Watermark{NullRate: j.nullRate},
	}
	switch {
	case e.Key == scoring.KeyProbed && j.key.shownBy != "":
		e.Key = scoring.KeyDeclared // the probe only adds to its proof
	case e.Key == scoring.KeyFailed && j.plan.Match != scoring.MatchKey && (j.Combines || j.mode == follow.Groups):
		e.Key = scoring.NoKey // a model that is replaced by bucket or group never wanted one
	}
	e.Watermark.Confirmed = len(j.Feeds) > 0 && every(j.Feeds, func(f follow.Feed) bool {
		return naming.IsLoaderStamp(f.Column) || hasName([]string{f.Source.LoadedAt()}, f.Column) && j.grade <= arrival
	})
	// A month's start stands still for weeks.
	if max(j.align, j.Bucket) <= follow.Day {
		e.Watermark.Advances = j.facts.Series.Advances(j.anchor.Name)
	}
	if p := j.facts.Target.Time(j.anchor.Name); p != nil && !p.LastDay.IsZero() {
		e.Watermark.Stale = p.LastDay.AddDate(1, 0, 0).Before(j.facts.Target.Now)
	}
	return e
}

func signals(findings []rules.Finding) []scoring.Signal {
	return mapped(findings, func(f rules.Finding) scoring.Signal { return scoring.Signal(f.Code) })
}

// hidesNulls is true when the stamp is the newest of several rows', or has a stand-in, and so does not show that one has none.
func (o *option) hidesNulls() bool {
	return o.Latest || o.MasksNulls || slices.ContainsFunc(o.Drivers, func(d follow.Driver) bool { return d.Latest })
}

// fewNulls is the share of rows that is cheap enough to rewrite on every run.
const fewNulls = 0.05

// chooseNulls decides what the filter does about rows that have no watermark.
func (j *judgement) chooseNulls() {
	note := func(p *probe.TimeProfile) {
		if p != nil && (j.nullRate == nil || p.NullRate() > *j.nullRate) {
			j.nullRate = new(p.NullRate())
		}
	}
	if j.mode == follow.Since {
		note(j.facts.Target.Time(j.anchor.Name))
	}
	if j.mode != follow.Since || j.hidesNulls() {
		for _, feed := range j.Feeds {
			note(j.profile(feed.Origin))
		}
	}
	// Taking the NULLs on every run is safe only where rewriting a row is harmless and needs no other rows.
	safe := j.mode != follow.Since || j.plan.Match == scoring.MatchKey && !j.Combines
	j.takesNulls = j.nullRate != nil && *j.nullRate > 0 && safe && !j.hidesNulls()
	complete := func(origin lineage.Origin) bool { p := j.profile(origin); return p != nil && p.Nulls == 0 }
	j.fallsBack = j.takesNulls && j.mode != follow.Since && *j.nullRate > fewNulls && every(j.Drivers, func(driver follow.Driver) bool {
		stamp, _ := copyOf(driver.Stamp)
		_, created := creationOf(driver)
		return complete(stamp) || complete(created)
	})
	if j.fallsBack {
		j.nullRate, j.takesNulls = new(0.0), false
	}
}

// profile is the probe of a source's time, or nil.
func (j *judgement) profile(o lineage.Origin) *probe.TimeProfile {
	if o.Source == nil {
		return nil
	}
	return j.facts.Sources[o.Source.ID].Time(o.Column)
}

// fallback names the column that stands in for a driver's NULL stamps, if one does.
func (j *judgement) fallback(driver follow.Driver) string {
	if !j.fallsBack {
		return ""
	}
	column, _ := creationOf(driver)
	return column
}
