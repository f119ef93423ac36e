package scoring

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

// Status is the label of a recommendation.
type Status string

// The statuses, best first.
const (
	ActionableReview Status = "actionable_review"
	Investigate      Status = "investigate"
	DoNotRecommend   Status = "do_not_recommend"
)

// Signal is the code of a rule, as listed in docs/rules.md.
type Signal string

// KeyProof says how far a plan's key is established.
type KeyProof uint8

// The states of a key.
const (
	NoKey KeyProof = iota
	KeyNamed
	// KeyDeclared is proved by dbt tests or by the SQL's grain.
	KeyDeclared
	KeyProbed
	// KeyFailed means that every candidate failed its probe.
	KeyFailed
)

// DML counts the statements on a table that were not part of a build.
type DML struct {
	Inserts, Updates, Deletes int
	// Days is how long the table was watched.
	Days float64
}

// InsertsOnly reports whether the table was only ever inserted into, for long enough to count.
func (d DML) InsertsOnly() bool { return d.Inserts > 0 && d.Updates+d.Deletes == 0 && d.Days >= 30 }

// Watermark is what is known of the time that a plan filters on.
type Watermark struct {
	// Confirmed is true when more than its name shows that it follows changes.
	Confirmed bool
	NullRate  *float64
	Advances  *bool
	Stale     bool
}

// Evidence is everything that bears on one plan. The zero value of a field means that nothing is known.
type Evidence struct {
	ROI       ROI
	DML       DML
	Watermark Watermark
	Key       KeyProof

	// SliceKeyChecked is true when the key also held on the rows waiting to be merged.
	SliceKeyChecked bool
	// TimeLocal is true when the SQL shows that rows outside the slice do not depend on those inside it.
	TimeLocal bool
	// LookbackKnown is true when lateness was measured, or the watermark is one that cannot be late.
	LookbackKnown bool
	// SliceSmall is true when a probe showed the slice to be a small part of the table.
	SliceSmall bool
	// ChangesCaught is true when the plan would have caught every change in enough recorded builds.
	ChangesCaught bool

	// Signals are the refutations and open risks found elsewhere, and Accepted those that the engineer takes on.
	Signals, Accepted []Signal
}

// Step is one line of the sum.
type Step struct {
	Reason string
	Points int
}

// Confidence is a plan's score, and what holds it back.
type Confidence struct {
	Score  int
	Status Status
	Steps  []Step
	// Blocking lists refutations, then open risks, then signals. Accepted lists the risks that were closed by consent.
	Blocking, Accepted []Signal
}

const (
	fullScore       = 100
	actionableScore = 60
)

// scoreRule is one row of the table of points. A rule with no points only raises its signal.
type scoreRule struct {
	reason  string
	points  int
	signal  rules.Code
	applies func(e *Evidence, p Plan) bool
}

func always(*Evidence, Plan) bool { return true }

func byName(e *Evidence, p Plan) bool {
	return p.Match == MatchKey && (e.Key == KeyNamed || e.Key == KeyProbed)
}

func replaces(p Plan) bool { return p.Match == MatchTime || p.Match == MatchGroup }

var scoreRules = []scoreRule{
	{"The watermark was chosen by its name", -10, "", always},
	{"Recorded builds or its loader confirm the watermark", +10, "", func(e *Evidence, _ Plan) bool { return e.Watermark.Confirmed || e.ChangesCaught }},
	{"Old rows are assumed not to depend on new ones", -10, "", always},
	{"The SQL shows that they do not", +10, "", func(e *Evidence, _ Plan) bool { return e.TimeLocal }},
	{"The lookback is a default", -10, "", always},
	{"Lateness was measured, or the watermark cannot be late", +10, "", func(e *Evidence, _ Plan) bool { return e.LookbackKnown || e.ChangesCaught }},
	{"The key was chosen by its name", -10, "", byName},
	{"A probe found the key unique and never NULL", +10, "", func(e *Evidence, p Plan) bool { return p.Match == MatchKey && e.Key == KeyProbed }},
	{"The source is assumed to be append-only", -15, rules.AppendUnproven, func(e *Evidence, p Plan) bool { return p.Strategy == Append && !e.ChangesCaught }},
	{"No candidate key passed its probe", -30, rules.KeyNotExact, func(e *Evidence, _ Plan) bool { return e.Key == KeyFailed && !e.ChangesCaught }},
	{"Rows are deleted from the table", -25, rules.DeletesObserved, func(e *Evidence, _ Plan) bool { return e.DML.Deletes > 0 }},
	{"Rows are updated, and no key is proven", -20, rules.MutationsObserved, func(e *Evidence, _ Plan) bool {
		return e.DML.Updates > 0 && e.Key != KeyProbed && e.Key != KeyDeclared
	}},
	{"The watermark did not advance between builds", -20, rules.WatermarkStalled, func(e *Evidence, _ Plan) bool { return !valueOr(e.Watermark.Advances, true) }},
	{"Over 5% of watermarks are NULL", -15, "", func(e *Evidence, _ Plan) bool { return valueOr(e.Watermark.NullRate, 0) > 0.05 }},
	{"The newest watermark is over a year old", -10, rules.WatermarkStale, func(e *Evidence, _ Plan) bool { return e.Watermark.Stale }},
	{"The model is built under 0.2 times a day", -10, rules.LowFrequency, func(e *Evidence, _ Plan) bool { return valueOr(e.ROI.BuildsPerDay, 1) < 0.2 }},
	{"The watermark advanced from build to build", +5, "", func(e *Evidence, _ Plan) bool { return valueOr(e.Watermark.Advances, false) }},
	{"The table had only inserts for 30 days", +5, "", func(e *Evidence, _ Plan) bool { return e.DML.InsertsOnly() }},

	{signal: rules.SliceKeyUnchecked, applies: func(e *Evidence, p Plan) bool {
		return p.Match == MatchKey && e.Key == KeyProbed && !e.SliceKeyChecked
	}},
	{signal: rules.SliceUnmeasured, applies: func(e *Evidence, p Plan) bool { return replaces(p) && !e.SliceSmall }},
	{signal: rules.MediumTier, applies: func(e *Evidence, _ Plan) bool { return e.ROI.Tier == Medium }},
	{signal: rules.InsufficientHistory, applies: func(e *Evidence, _ Plan) bool { return e.ROI.InsufficientHistory }},
}

// aboutWorth lists the rules that judge the builds and not the plan. An exact plan guesses nothing, so only they apply to it.
var aboutWorth = []rules.Code{rules.LowFrequency, rules.MediumTier, rules.InsufficientHistory}

// Score adds up the points for a plan. Whatever the sum, a refutation makes it 0, and an open risk holds it at
// investigate.
func Score(e Evidence, p Plan) Confidence {
	c := Confidence{Score: fullScore, Steps: []Step{{"Passed the ROI gate", fullScore}}}
	signals := slices.Clone(e.Signals)
	if e.ROI.Tier == Low {
		return refuted(c, append([]Signal{Signal(rules.LowROI)}, signals...))
	}
	if p.Strategy == NoStrategy {
		if !slices.ContainsFunc(signals, refutes) {
			signals = append(signals, Signal(rules.MissingFilterColumn))
		}
		return refuted(c, signals)
	}
	for _, rule := range scoreRules {
		if p.Strategy == RefreshByUnit && !slices.Contains(aboutWorth, rule.signal) || !rule.applies(&e, p) {
			continue
		}
		if rule.points != 0 {
			c.add(rule.reason, rule.points)
		}
		if rule.signal != "" {
			signals = append(signals, Signal(rule.signal))
		}
	}
	if slices.ContainsFunc(signals, refutes) {
		return refuted(c, signals)
	}
	if clamped := min(max(c.Score, 1), fullScore); clamped != c.Score {
		c.add("Kept between 1 and 100", clamped-c.Score)
	}
	c.Status = ActionableReview
	for _, signal := range bySeverity(signals) {
		open := effect(signal) == rules.OpenRisk
		if open && slices.Contains(e.Accepted, signal) {
			c.Accepted = append(c.Accepted, signal)
			continue
		}
		if c.Blocking = append(c.Blocking, signal); open {
			c.Status = Investigate
		}
	}
	if c.Score < actionableScore {
		c.Status = Investigate
	}
	return c
}

func (c *Confidence) add(reason string, points int) {
	c.Steps = append(c.Steps, Step{reason, points})
	c.Score += points
}

// refuted keeps only the reasons that decide: once a plan is ruled out, its risks are beside the point, unless
// the refutation may come from not having read the SQL.
func refuted(c Confidence, signals []Signal) Confidence {
	c.Status = DoNotRecommend
	c.Blocking = slices.DeleteFunc(bySeverity(signals), func(s Signal) bool {
		return !refutes(s) && s != Signal(rules.SQLNotUnderstood) && s != Signal(rules.NotCompiled)
	})
	if c.Blocking[0] == Signal(rules.LowROI) {
		return Confidence{Status: DoNotRecommend, Steps: []Step{{"Did not pass the ROI gate", 0}}, Blocking: c.Blocking}
	}
	c.add("Refuted: "+string(c.Blocking[0]), -c.Score)
	return c
}

// effect counts a signal that it does not know as an open risk, so that a typing mistake cannot clear a model.
func effect(s Signal) rules.Effect {
	if rule, ok := rules.Lookup(rules.Code(s)); ok {
		return rule.Effect
	}
	return rules.OpenRisk
}

func refutes(s Signal) bool { return effect(s) == rules.Refutes }

func bySeverity(signals []Signal) []Signal {
	var distinct []Signal
	for _, signal := range signals {
		if !slices.Contains(distinct, signal) {
			distinct = append(distinct, signal)
		}
	}
	slices.SortStableFunc(distinct, func(a, b Signal) int { return int(effect(a)) - int(effect(b)) })
	return distinct
}
