package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/incrementalize/incrementalize/internal/ledger"
	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/rules"
	"github.com/incrementalize/incrementalize/scoring"
	"github.com/incrementalize/incrementalize/telemetry"
)

// section is one part of what is said of a model, in no particular format. Its fields are shown in order, and in its
// sentences backticks mark code.
type section struct {
	Title string
	Text  []string
	Facts []fact
	Items []string
	// Numbered is true when the order of Items matters.
	Numbered bool
	Steps    []scoring.Step
	Reasons  []citation
	Quote    string
	Diff     []string
}

type fact struct{ Name, Value string }

// citation is a rule that fired, at its place.
type citation struct {
	Place, Source               string
	Line                        int
	Code                        rules.Code
	Effect                      rules.Effect
	Detail, Consequence, Remedy string
}

func (s section) empty() bool {
	return len(s.Text)+len(s.Facts)+len(s.Items)+len(s.Steps)+len(s.Reasons)+len(s.Quote)+len(s.Diff) == 0
}

func withoutEmpty(sections ...section) []section { return slices.DeleteFunc(sections, section.empty) }

// dossier words what is known of one model.
type dossier struct {
	*pipeline.Recommendation
	overview *overview
}

// sections is everything that `explain` shows after the verdict.
func (d dossier) sections() []section {
	return withoutEmpty(d.builds(), d.neighbours(), d.plan(), d.measurements(), d.score(), d.reasons(), d.assumptions(),
		d.survivors(), d.verification(), d.diff(), d.rollout(), d.raise())
}

func (d dossier) declined() bool { return d.Status == scoring.DoNotRecommend }

// standing gives the status and the score.
func (d dossier) standing() string {
	if d.declined() {
		return statusWord(d.Status)
	}
	return fmt.Sprintf("%s, confidence %d", statusWord(d.Status), d.Score)
}

// verdict says what to do about the model, and why.
func (d dossier) verdict() string {
	var why string
	if len(d.Reasons) > 0 {
		why = " " + d.Reasons[0].Code.Rule().Consequence
	}
	switch d.Status {
	case scoring.ActionableReview:
		return strings.TrimSpace("Convert it, once you agree with the assumptions. " + d.saving())
	case scoring.Investigate:
		return strings.TrimSpace("Do not convert it yet." + why + " " + d.saving())
	}
	return "Keep it a table." + why
}

func (d dossier) saving() string {
	if d.WorkShare == nil {
		return ""
	}
	if *d.WorkShare >= 1 {
		return "No saving is expected until one is measured."
	}
	text := "The conversion would save about " + asSaved(*d.WorkShare) + " of each build"
	if d.Savings != nil {
		text += fmt.Sprintf(", or %s a year priced as %s", asDollars(*d.Savings), d.ROI.Rate)
	}
	return text + "."
}

var triggerWords = map[scoring.Trigger]string{
	scoring.SlowBuild:    "a slow build",
	scoring.LargeTable:   "a large table",
	scoring.ComputeWaste: "much data rewritten each day",
}

func (d dossier) builds() section {
	s, roi := section{Title: "Builds"}, d.ROI
	add := func(name string, known bool, value string) {
		if known {
			s.Facts = append(s.Facts, fact{name, value})
		}
	}
	add("ROI tier", true, d.tier())
	add("Relation", d.History.Relation.Name != "", dotted(d.History.Relation))
	add("Environment", d.History.Environment != "", d.History.Environment)
	var others []string
	for _, relation := range d.History.Others {
		others = append(others, dotted(relation))
	}
	add("Not counted", len(others) > 0, someOf(others, 3)+"; `--history-target` picks another")
	add("Builds", roi.Builds == 0, "none timed")
	add("Builds", roi.Builds > 0 && roi.BuildsPerDay == nil, strconv.Itoa(roi.Builds))
	add("Builds", roi.BuildsPerDay != nil, fmt.Sprintf("%d on %s, %s a day", roi.Builds, counted(roi.QualifiedDays, "day"), figure(roi.BuildsPerDay, asDecimal)))
	add("Build time", roi.Builds > 0, fmt.Sprintf("median %s, mean %s, longest %s",
		figure(roi.MedianSeconds, asDuration), figure(roi.MeanSeconds, asDuration), figure(roi.MaxSeconds, asDuration)))
	add("Unchanged", roi.Redundancy != nil, figure(roi.Redundancy, asPercent)+" of the rows in each rebuild")
	add("Size", roi.GB != nil, figure(roi.GB, func(gb float64) string { return humanize.IBytes(uint64(max(gb, 0) * humanize.GiByte)) }))
	add("Cost", roi.AnnualCost != nil, figure(roi.AnnualCost, asDollars)+" a year, priced as "+roi.Rate)
	dml := d.History.DML
	add("Outside dbt", dml != telemetry.DML{}, strings.Join([]string{
		counted(dml.Inserts, "insert"), counted(dml.Updates, "update"), counted(dml.Merges, "merge"), counted(dml.Deletes, "delete"),
	}, ", "))
	add("Ledger", d.RecordedBuilds > 0, counted(d.RecordedBuilds, "build")+" fingerprinted under the current SQL")
	return s
}

func dotted(r telemetry.Relation) string {
	return strings.Trim(r.Database+"."+r.Schema+"."+r.Name, ".")
}

func (d dossier) tier() string {
	text := string(d.ROI.Tier)
	switch {
	case d.ROI.InsufficientHistory:
		text += ", until there are more builds to compare"
	case d.ROI.Tier == scoring.High && d.ROI.Redundancy == nil: // which no history can earn
		text += ", as `--ignore-roi` asks"
	}
	var triggers []string
	for _, trigger := range d.ROI.Triggers {
		triggers = append(triggers, triggerWords[trigger])
	}
	if len(triggers) > 0 {
		text += " (" + someOf(triggers, len(triggers)) + ")"
	}
	return text
}

var neighbourWords = map[scoring.Neighbour]string{
	scoring.HeavySpill:     "Rebuilds spill heavily to storage. A smaller slice needs less memory.",
	scoring.Spill:          "Rebuilds spill to disk. A smaller slice needs less memory.",
	scoring.PoorPruning:    "Rebuilds scan most of their inputs' partitions.",
	scoring.ExpensiveQuery: "The rebuild is one of the expensive queries.",
}

func (d dossier) neighbours() section {
	s := section{Title: "Neighbouring signals"}
	for _, signal := range d.Neighbours {
		s.Items = append(s.Items, neighbourWords[signal])
	}
	if len(s.Items) > 0 {
		s.Text = append(s.Text, "These raise the model's priority, not its confidence.")
	}
	switch d.Optimization {
	case scoring.ClusteringFirst:
		s.Text = append(s.Text, "Cluster first: it is a change of configuration that pays at once, while the conversion is reviewed.")
	case scoring.Clustering:
		if len(s.Items) > 0 {
			s.Text = append(s.Text, "As it cannot be converted, clustering is the step to try.")
		}
	}
	return s
}

var keyWords = map[scoring.KeyProof]string{
	scoring.KeyNamed:    "known only by its name",
	scoring.KeyDeclared: "proved by dbt tests or the SQL's grain",
	scoring.KeyProbed:   "proved by a probe",
	scoring.KeyFailed:   "failed its probe",
}

func (d dossier) plan() section {
	s, columns := section{Title: "Plan"}, d.overview.columns
	if d.Plan.Strategy == scoring.NoStrategy {
		return s
	}
	if d.declined() {
		s.Title = "Plan that was tried"
	}
	for _, sentence := range []string{d.Summary, d.Alternative} {
		if sentence != "" {
			s.Text = append(s.Text, sentence)
		}
	}
	strategy := string(d.Plan.Strategy)
	if len(d.Match) > 0 {
		strategy += " on " + columns(d.Match)
	}
	s.Facts = append(s.Facts, fact{"Strategy", strategy})
	if len(d.Key) > 0 && d.KeyProof != scoring.NoKey {
		s.Facts = append(s.Facts, fact{"Key", columns(d.Key) + ", " + keyWords[d.KeyProof]})
	}
	if len(d.Watermarks) > 0 {
		s.Facts = append(s.Facts, fact{"Watermark", d.watermark()})
	}
	if d.LookbackBasis != "" {
		s.Facts = append(s.Facts, fact{"Lookback", counted(d.LookbackDays, "day") + ": " + d.LookbackBasis})
	}
	if !d.declined() && d.WorkShare != nil {
		s.Facts = append(s.Facts, fact{"Work", d.work()})
	}
	return s
}

func (d dossier) watermark() string {
	var origins []string
	for _, origin := range d.Origins {
		origins = append(origins, origin.Source.Name+"."+ColumnName(d.overview.dialect, origin.Column))
	}
	text := d.overview.columns(d.Watermarks)
	if len(origins) > 0 {
		text += ", from " + someOf(origins, 5)
	}
	if d.Anchor != "" && !slices.Contains(d.Watermarks, d.Anchor) {
		text += "; the cutoff is read from " + ColumnName(d.overview.dialect, d.Anchor)
	}
	return text
}

func (d dossier) work() string {
	text := asPercent(*d.WorkShare) + " of a rebuild remains"
	switch {
	case !d.Work.ReachesScan && *d.WorkShare < 1:
		return text + ", as `verify` measured"
	case !d.Work.ReachesScan:
		return text + ", since the filter does not reach the scan"
	case d.WorkMeasured:
		return text + ", estimated from the measured size of the slice"
	}
	return text + ", estimated without measuring the slice"
}

func (d dossier) measurements() section { return section{Title: "Measurements", Items: d.Measurements} }

func (d dossier) score() section { return section{Title: "Score", Steps: d.Steps} }

func (d dossier) reasons() section {
	s := section{Title: "What holds it back"}
	if d.Status == scoring.ActionableReview {
		s.Title = "Worth knowing"
	}
	for i, f := range d.Reasons {
		rule := f.Code.Rule()
		c := citation{Place: f.Model.Path, Line: f.Line, Source: sourceLine(f), Code: f.Code, Effect: rule.Effect, Detail: f.Detail}
		if f.Line > 0 {
			c.Place += ":" + strconv.Itoa(f.Line)
		}
		// A rule that fired in several places is explained once, after the last.
		if i+1 == len(d.Reasons) || d.Reasons[i+1].Code != f.Code {
			c.Consequence, c.Remedy = rule.Consequence, Remedy(f.Code, d.Recommendation)
			if accept := "--accept " + string(f.Code); rule.Effect == rules.OpenRisk && !strings.Contains(c.Remedy, accept) {
				c.Remedy += " To take the risk on instead, pass `" + accept + "`."
			}
		}
		s.Reasons = append(s.Reasons, c)
	}
	return s
}

// sourceLine quotes the line of a finding from the model's RawCode.
func sourceLine(f pipeline.Finding) string {
	const longest = 200
	n := 0
	for line := range strings.Lines(f.Model.RawCode) {
		if n++; n == f.Line {
			return cells.Truncate(inert(strings.TrimSpace(line)), longest, "…")
		}
	}
	return ""
}

func (d dossier) assumptions() section {
	if d.declined() {
		return section{}
	}
	s := section{Title: "The patch assumes that", Items: slices.Clone(d.Assumptions)}
	if len(d.Accepted) > 0 {
		var codes []string
		for _, code := range d.Accepted {
			codes = append(codes, "`"+string(code)+"`")
		}
		s.Items = append(s.Items, "the risks taken on with `--accept` do not arise: "+someOf(codes, len(codes)))
	}
	return s
}

func (d dossier) survivors() section {
	return section{Title: "Deduplication", Items: survivorLines(d.Recommendation)}
}

func (d dossier) verification() section {
	v := d.Verdict
	if v == nil {
		return section{}
	}
	text := fmt.Sprintf("`incrementalize verify` (%s, %s): %s.", v.Mode, v.At.UTC().Format(time.DateOnly), v.Outcome)
	var kinds []string
	for _, kind := range v.Exercised {
		kinds = append(kinds, strings.ReplaceAll(string(kind), "_", " "))
	}
	if len(kinds) > 0 {
		text += " It exercised " + someOf(kinds, len(kinds)) + ", and says nothing of other changes."
	}
	return section{Title: "Verification", Text: []string{text}, Quote: v.Summary}
}

func (d dossier) diff() section {
	switch {
	case d.Patch == nil:
		return section{}
	case d.declined():
		return section{Title: "Template (UNSAFE: do not apply it)", Diff: inertLines(d.Patch.Diff())}
	}
	return section{Title: "Patch", Diff: inertLines(d.Patch.Diff())}
}

func (d dossier) rollout() section {
	if d.declined() {
		return section{}
	}
	return section{Title: "Rollout", Items: d.Rollout, Numbered: true}
}

// raise leaves a declined model to its remedies: no evidence undoes a refutation.
func (d dossier) raise() section {
	s := section{Title: "What would raise confidence"}
	if d.declined() {
		return s
	}
	if step := NextStep(d.Recommendation); step != "" {
		s.Items = append(s.Items, step)
	}
	unsaid := func(phrase string) bool { return !strings.Contains(strings.Join(s.Items, " "), phrase) }
	if !d.overview.Probed && unsaid("connection") {
		s.Items = append(s.Items, "Run with a connection, to prove the key and measure how late rows arrive.")
	}
	if d.RecordedBuilds < 2 && unsaid("incrementalize record") {
		s.Items = append(s.Items, "Run `incrementalize record` after each of the next few builds, to test the filter against what really changes.")
	}
	if (d.Verdict == nil || d.Verdict.Outcome != ledger.Verified) && unsaid("incrementalize verify") {
		s.Items = append(s.Items, "Run `incrementalize verify --select "+ShellWord(pipeline.Name(d.Node))+"`, to compare this patch with a full refresh.")
	}
	return s
}
