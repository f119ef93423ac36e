package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

func (j *judgement) decision() Decision {
	d := Decision{
		Confidence: j.confidence, Plan: j.plan, Findings: j.held,
		Watermarks: j.watermarks(), Anchor: j.anchor.Name,
		LookbackDays: j.lookbackDays(), LookbackBasis: j.lookback.basis,
		Work: j.work(), WorkMeasured: j.share != nil, Lateness: j.lateness, Replay: j.replay,
		Measurements: j.measurements(), option: j.option,
	}
	for _, feed := range j.Feeds {
		d.Origins = appendNew(d.Origins, feed.Origin)
	}
	if j.plan.Strategy == scoring.NoStrategy {
		return d
	}
	d.Match, d.Summary, d.Assumptions, d.Rollout = j.match(), j.summary(), j.assumptions(), j.rollout()
	if j.plan.Strategy != scoring.Microbatch && j.Combines && j.microbatchObstacle() == "" {
		d.Alternative = "The inputs declare event_time, so --strategy microbatch would let dbt run and retry each " +
			j.batchSize().String() + " on its own."
	}
	d.Rewrite = &rewrite.Plan{Settings: j.settings(), Summary: d.Summary, Assumptions: d.Assumptions, Filter: j.filter()}
	for _, signal := range d.Blocking {
		if rules.Code(signal).Rule().Effect != rules.Signal {
			d.Rewrite.Warnings = append(d.Rewrite.Warnings, string(signal))
		}
	}
	return d
}

func (j *judgement) stamps() string {
	names := j.watermarks()
	for i, name := range names {
		names[i] = j.name(name)
	}
	return list(names, "or")
}

func (j *judgement) summary() string {
	anchor, days := j.name(j.anchor.Name), count(int64(j.lookbackDays()), "day")
	since := fmt.Sprintf("since %s before the newest stored %s", days, anchor)
	var text string
	switch {
	case j.plan.Strategy == scoring.Append:
		return fmt.Sprintf("Each run appends the rows whose %s is after the newest one stored.", anchor)
	case j.plan.Strategy == scoring.Microbatch:
		text = fmt.Sprintf("Each run rebuilds the latest batches of %s.", anchor)
	case j.mode == shape.Groups:
		text = fmt.Sprintf("Each run recomputes every %s with an input row stamped (%s) %s.", j.spell(j.names()), j.stamps(), since)
	case j.mode == shape.Buckets:
		bucket := j.bucket.String()
		if column := j.columns[0].Name; !strings.EqualFold(column, bucket) {
			bucket += " of " + j.name(column)
		}
		text = fmt.Sprintf("Each run recomputes every %s with an input row stamped (%s) %s.", bucket, j.stamps(), since)
	case j.mode == shape.Rows:
		text = fmt.Sprintf("Each run rewrites the rows whose input was stamped (%s) %s.", j.stamps(), since)
	case j.plan.Match == scoring.MatchTime && j.align > shape.Day:
		text = fmt.Sprintf("Each run replaces whole %ss, from the one that lies %s before the newest stored %s.", j.align, days, anchor)
	case j.plan.Match == scoring.MatchTime:
		text = fmt.Sprintf("Each run replaces the rows from %s before the newest stored %s.", days, anchor)
	default:
		text = fmt.Sprintf("Each run rewrites the rows whose %s is within %s of the newest one stored.", anchor, days)
	}
	if j.lateness != nil || j.lookback.widened {
		text += " The lookback is " + j.lookback.basis + "."
	}
	return text
}

// assumptions lists everything that the patch rests on. Each completes "Assumes that".
func (j *judgement) assumptions() []string {
	// The assumptions are about the sources, so they use the sources' names for things.
	var sources, columns []string
	for _, feed := range j.Feeds {
		if sources = appendNew(sources, feed.Source.Name); !feed.Parsed {
			columns = appendNew(columns, j.name(feed.Column))
		}
	}
	of, stamps, days := list(sources, "and"), cmp.Or(list(columns, "or"), j.stamps()), count(int64(j.lookback.days), "day")
	if of == "" {
		of = "the inputs"
	}
	var assumed []string
	assume := func(format string, args ...any) { assumed = appendNew(assumed, fmt.Sprintf(format, args...)) }
	switch {
	case j.plan.Strategy == scoring.Append:
		assume("rows of %s never change, and each arrives with a later %s than all before it", of, stamps)
	case j.evidence.Watermark.EventTime:
		assume("rows of %s arrive, and stop changing, within %s of their %s", of, days, stamps)
	case j.role == naming.ArrivalTime && j.plan.Match == scoring.MatchTime && j.mode == shape.Since:
		assume("%s is set when a row of %s arrives, and the row never changes afterwards", stamps, of)
	default:
		assume("%s moves whenever a row of %s arrives or changes, and is at most %s behind", stamps, of, days)
	}
	for _, driver := range j.Drivers {
		if fallback := j.fallback(driver); fallback != "" {
			assume("a row with no %s is as it was at its %s", j.name(driver.Stamp), j.name(fallback))
		}
	}
	assume("rows are never deleted from %s", of)
	if rate := j.evidence.Watermark.NullRate; rate == nil && (j.mode != shape.Since || !j.anchor.NotNull) {
		assume("%s is never NULL", stamps)
	}
	if j.plan.Match == scoring.MatchKey {
		assume("%s stays unique and never NULL", j.spell(j.key.columns))
	}
	if j.mode == shape.Groups || j.mode == shape.Buckets || j.plan.Match == scoring.MatchTime && j.role > naming.ArrivalTime {
		assume("a row's %s never changes", j.spell(j.names()))
	}
	j.assumeOfInputs(assume)
	for _, signal := range j.confidence.Accepted {
		if code := rules.Code(signal); !slices.Contains(alwaysStated, code) {
			assume("%s", code.Rule().Accepted)
		}
	}
	return assumed
}

// alwaysStated are the risks whose assumption a patch spells out in the model's own terms, accepted or not.
var alwaysStated = []rules.Code{rules.RowsMayChange, rules.AppendUnproven, rules.KeyUnproven, rules.JoinedInput, rules.MutableFilter, rules.MediumTier}

func (j *judgement) assumeOfInputs(assume func(format string, args ...any)) {
	var joined, seeds []string
	for _, side := range j.Joined {
		if side.Source.Kind == shape.Seed {
			seeds = append(seeds, side.Source.Name)
		} else {
			joined = append(joined, side.Source.Name)
		}
	}
	switch {
	case len(joined) == 0:
	case j.evidence.Watermark.EventTime && j.mode == shape.Since && j.plan.Strategy != scoring.Append:
		// The lookback may have been widened over just such changes, so it would be untrue to assume that there are none.
		assume("what a row takes from %s stops changing within %s too", list(joined, "and"), count(int64(j.lookback.days), "day"))
	default:
		assume("what a row takes from %s does not change once the row is built", list(joined, "and"))
	}
	for _, origin := range j.Required {
		assume("%s is never set back to NULL", origin)
	}
	if len(seeds) > 0 {
		assume("a change to the seed %s is followed by a --full-refresh", list(seeds, "or"))
	}
	if slices.ContainsFunc(j.Findings, func(f rules.Finding) bool { return f.Code == rules.MutableFilter }) {
		assume("%s", rules.MutableFilter.Rule().Accepted)
	}
}

// measurements says what the evidence showed, and how much of it there was.
func (j *judgement) measurements() []string {
	var lines []string
	note := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	target := j.facts.Target
	for _, key := range j.keys {
		if sameNames(key.columns, j.key.columns) && j.key.proof != scoring.KeyFailed {
			break // the candidates after the chosen one were never in the running
		}
		if result := target.Key(key.columns); result != nil && !result.Exact && result.Duplicates+result.Nulls > 0 {
			note("%s is not a key: at least %s and %s.", j.spell(key.columns), count(result.Duplicates, "duplicate"), count(result.Nulls, "NULL"))
		}
	}
	switch {
	case j.key.proof == scoring.KeyProbed && target.Rows != nil:
		note("%s is unique and never NULL in all %s.", j.spell(j.key.columns), count(*target.Rows, "row"))
	case j.key.proof == scoring.KeyDeclared:
		note("%s is a key, by %s.", j.spell(j.key.columns), j.key.grain.Proof)
	}
	if p := target.Time(j.anchor.Name); p != nil && !p.Max.IsZero() {
		note("%s runs from %s to %s: %s NULL, %s in the last 30 days, %s within an hour of the newest, and %s exactly at it.",
			j.name(j.anchor.Name), p.Min.Format(time.DateOnly), p.Max.Format(time.DateOnly),
			percent(p.NullRate()), percent(p.RecentShare()), percent(p.Concentration()), count(p.TiesAtMax, "row"))
	}
	if l := j.lateness; l != nil {
		note("Of %s at the source, 99%% were at most %s late, and the latest %s.", count(l.Rows, "row"), span(min(l.Percentile(0.99), l.Worst)), span(l.Worst))
	}
	if j.share != nil {
		note("A run would rewrite %s of the table.", percent(*j.share))
	}
	series, o := j.facts.Series, j.replay
	switch {
	case o.Known && o.Builds > 0:
		note("The ledger holds %s with changes, compared on up to %s each: %s, %s the newest stored time.",
			count(int64(o.Builds), "build"), count(o.Rows, j.unitNoun()), count(o.Changes, "change"), furthest(o.Reach))
		if o.Builds < minBuilds {
			note("It takes %d such builds to close a risk.", minBuilds)
		}
	case series.Pairs > 0 && series.ActivePairs == 0:
		note("Nothing changed in %s, so they prove nothing.", count(int64(series.Pairs), "recorded build"))
	}
	return lines
}

func (j *judgement) rollout() []string {
	name := j.Node.Name
	steps := []string{"No first --full-refresh is needed if the table is complete and was built by the current SQL."}
	if j.addsPartition() {
		steps[0] = "Run `dbt build --full-refresh --select " + name + "` once, so that the table gets its partitions."
	}
	tested := slices.ContainsFunc(j.Node.Keys, func(k manifest.Key) bool { return k.Tested && sameNames(k.Columns, j.key.columns) })
	switch {
	case j.plan.Match == scoring.MatchKey && !tested && len(j.key.columns) == 1:
		steps = append(steps, "Add unique and not_null tests on "+j.spell(j.key.columns)+".")
	case j.plan.Match == scoring.MatchKey && !tested:
		steps = append(steps, "Add a dbt_utils.unique_combination_of_columns test on "+j.spell(j.key.columns)+", and not_null on each.")
	case j.key.proof == scoring.KeyFailed && !j.Combines:
		steps = append(steps, rules.KeyNotExact.Rule().Remedy)
	}
	if strings.Contains(j.Node.RawCode, "target.") {
		steps = append(steps, "The model's Jinja reads the target. Only the SQL compiled for this one was analysed, so check what production adds.")
	}
	if j.ordered {
		steps = append(steps, "The ORDER BY will sort only each run's rows, so queries that rely on the stored order need their own.")
	}
	if j.facts.DML.Deletes > 0 {
		steps = append(steps, "Deletes were seen on this table. An incremental run does not carry deletions over, so reconcile them or accept stale rows.")
	}
	return append(steps,
		"Run --full-refresh after any change to the logic of this model or its parents, since stored rows keep the old logic.",
		"Watch for drift with `incrementalize verify --shadow --select "+name+"`, or a periodic --full-refresh.")
}

func furthest(reach time.Duration) string {
	if reach < time.Minute {
		return "none before"
	}
	return "the furthest " + span(reach) + " before"
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func percent(share float64) string {
	if share > 0 && share < 0.1 {
		return fmt.Sprintf("%.1f%%", max(share*100, 0.1))
	}
	return fmt.Sprintf("%.0f%%", share*100)
}

func span(d time.Duration) string {
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%.1f days", d.Hours()/24)
	case d >= 2*time.Hour:
		return count(int64(d.Hours()), "hour")
	}
	return count(int64(d.Minutes()), "minute")
}

func list(items []string, conjunction string) string {
	const most = 4
	if len(items) > most {
		items = append(slices.Clip(items[:most-1]), count(int64(len(items)-most+1), "other"))
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " " + conjunction + " " + items[len(items)-1]
}
