package scoring_test

import (
	"slices"
	"testing"

	"github.com/incrementalize/incrementalize/scoring"
)

var (
	high      = scoring.ROI{Tier: scoring.High}
	merge     = scoring.Plan{Strategy: scoring.Merge, Match: scoring.MatchKey}
	appending = scoring.Plan{Strategy: scoring.Append}
	replacing = scoring.Plan{Strategy: scoring.DeleteInsert, Match: scoring.MatchTime}
)

type scoreCase struct {
	name     string
	evidence scoring.Evidence
	plan     scoring.Plan
	score    int
	status   scoring.Status
	blocking []scoring.Signal
}

func (c scoreCase) run(t *testing.T) {
	t.Helper()
	if c.evidence.ROI.Tier == "" {
		c.evidence.ROI.Tier = high.Tier
	}
	got := scoring.Score(c.evidence, c.plan)
	if got.Score != c.score || got.Status != c.status || !slices.Equal(got.Blocking, c.blocking) {
		t.Errorf("%s: got %d %s %v, want %d %s %v", c.name, got.Score, got.Status, got.Blocking, c.score, c.status, c.blocking)
	}
	sum := 0
	for _, step := range got.Steps {
		sum += step.Points
	}
	if sum != got.Score {
		t.Errorf("%s: the steps add up to %d, not %d: %v", c.name, sum, got.Score, got.Steps)
	}
}

func signals(codes ...scoring.Signal) []scoring.Signal { return codes }

func TestWorkedExamples(t *testing.T) {
	for _, c := range []scoreCase{
		{"a dimension with no timestamp", scoring.Evidence{}, scoring.Plan{}, 0, scoring.DoNotRecommend, signals("missing_filter_column")},
		{
			"a probed key and 30 days of inserts",
			scoring.Evidence{Key: scoring.KeyProbed, DML: scoring.DML{Inserts: 30, Days: 30}},
			merge, 75, scoring.ActionableReview, signals("incoming_slice_key_not_validated"),
		},
		{
			"deletes on the target",
			scoring.Evidence{Signals: signals("rows_may_change"), Key: scoring.KeyDeclared, DML: scoring.DML{Deletes: 2, Days: 30}},
			merge, 45, scoring.Investigate, signals("rows_may_change", "deletes_observed_without_reconciliation"),
		},
		{
			"no key, and under 30 days of inserts",
			scoring.Evidence{DML: scoring.DML{Inserts: 9, Days: 20}},
			appending, 55, scoring.Investigate, signals("append_only_not_proven"),
		},
	} {
		c.run(t)
	}
}

func TestPoints(t *testing.T) {
	const actionable, investigate = scoring.ActionableReview, scoring.Investigate
	declared := func(change func(*scoring.Evidence)) scoring.Evidence {
		e := scoring.Evidence{Key: scoring.KeyDeclared}
		change(&e)
		return e
	}
	for _, c := range []scoreCase{
		{"a declared key", declared(func(*scoring.Evidence) {}), merge, 70, actionable, nil},
		{"a named key", scoring.Evidence{Signals: signals("key_pending_exact_validation"), Key: scoring.KeyNamed}, merge, 60, investigate, signals("key_pending_exact_validation")},
		{"a named key, accepted", scoring.Evidence{Signals: signals("key_pending_exact_validation"), Key: scoring.KeyNamed, Accepted: signals("key_pending_exact_validation")}, merge, 60, actionable, nil},
		{"a failed key", scoring.Evidence{Key: scoring.KeyFailed, SliceSmall: true}, replacing, 40, investigate, signals("key_not_exact_or_nullable")},
		{"a failed key, and a ledger", scoring.Evidence{Key: scoring.KeyFailed, SliceSmall: true, ChangesCaught: true}, replacing, 90, actionable, nil},
		{"an unmeasured slice", scoring.Evidence{}, replacing, 70, investigate, signals("slice_not_validated")},
		{"updates and no key", scoring.Evidence{SliceSmall: true, DML: scoring.DML{Updates: 1}}, replacing, 50, investigate, signals("mutations_observed_without_key")},
		{"updates and a key", declared(func(e *scoring.Evidence) { e.DML.Updates = 1 }), merge, 70, actionable, nil},
		{"a stalled watermark", declared(func(e *scoring.Evidence) { e.Watermark.Advances = new(false) }), merge, 50, investigate, signals("watermark_not_advancing")},
		{"an advancing watermark", declared(func(e *scoring.Evidence) { e.Watermark.Advances = new(true) }), merge, 75, actionable, nil},
		{"a stale watermark", declared(func(e *scoring.Evidence) { e.Watermark.Stale = true }), merge, 60, actionable, signals("watermark_stale")},
		{"one NULL", declared(func(e *scoring.Evidence) { e.Watermark.NullRate = new(0.0001) }), merge, 70, actionable, nil},
		{"many NULLs", declared(func(e *scoring.Evidence) { e.Watermark.NullRate = new(0.06) }), merge, 55, investigate, nil},
		{"rare builds", declared(func(e *scoring.Evidence) { e.ROI.BuildsPerDay = new(0.19) }), merge, 60, actionable, signals("low_build_frequency")},
		{"the medium tier", declared(func(e *scoring.Evidence) { e.ROI.Tier = scoring.Medium }), merge, 70, investigate, signals("medium_tier")},
		{"the low tier", declared(func(e *scoring.Evidence) { e.ROI.Tier = scoring.Low }), merge, 0, scoring.DoNotRecommend, signals("low_roi")},
		{"an unknown signal", declared(func(e *scoring.Evidence) { e.Signals = signals("misspelt") }), merge, 70, investigate, signals("misspelt")},
		{
			"a refutation cannot be accepted",
			declared(func(e *scoring.Evidence) { e.Signals, e.Accepted = signals("hooks", "row_limit"), signals("row_limit") }),
			merge, 0, scoring.DoNotRecommend, signals("row_limit"),
		},
		{
			"everything proved",
			scoring.Evidence{Key: scoring.KeyProbed, SliceKeyChecked: true, TimeLocal: true, ChangesCaught: true, Watermark: scoring.Watermark{Advances: new(true)}},
			merge, 100, actionable, nil,
		},
	} {
		c.run(t)
	}
}

func TestChoose(t *testing.T) {
	usual := scoring.Warehouse{Merge: true, Append: true, DeleteInsert: true}
	redshiftLarge := scoring.Warehouse{Merge: true, Append: true, DeleteInsert: true, PrefersDeleteInsert: true}
	bigQuery := scoring.Warehouse{Merge: true, InsertOverwrite: true}
	byKey := scoring.Plan{Strategy: scoring.DeleteInsert, Match: scoring.MatchKey}
	overwrite := scoring.Plan{Strategy: scoring.InsertOverwrite, Match: scoring.MatchTime}
	for _, c := range []struct {
		name      string
		slice     scoring.Slice
		warehouse scoring.Warehouse
		want      scoring.Plan
	}{
		{"a key and a change time", scoring.Slice{HasKey: true, TimeMoves: true}, usual, merge},
		{"a key, where merges are slow", scoring.Slice{HasKey: true}, redshiftLarge, byKey},
		{"a key, and an adapter that cannot merge", scoring.Slice{HasKey: true}, scoring.Warehouse{DeleteInsert: true}, byKey},
		{"a change time and no key", scoring.Slice{TimeMoves: true}, usual, scoring.Plan{}},
		{"a fine time and nothing else", scoring.Slice{}, usual, appending},
		{"the same, once probed", scoring.Slice{Probed: true}, usual, replacing},
		{"the same, with signs of change", scoring.Slice{Changing: true}, usual, replacing},
		{"a failed key never appends", scoring.Slice{KeyFailed: true}, usual, replacing},
		{"a date and no key", scoring.Slice{Coarse: true}, usual, replacing},
		{"buckets", scoring.Slice{HasKey: true, Combines: true}, usual, replacing},
		{"buckets on BigQuery", scoring.Slice{HasKey: true, Combines: true}, bigQuery, overwrite},
		{"an event time on BigQuery", scoring.Slice{HasKey: true}, bigQuery, overwrite},
		{"one row a group", scoring.Slice{Unit: scoring.ChangedGroups, HasKey: true, KeySuffices: true}, usual, merge},
		{"several rows a group", scoring.Slice{Unit: scoring.ChangedGroups, HasKey: true}, usual, scoring.Plan{Strategy: scoring.DeleteInsert, Match: scoring.MatchGroup}},
		{"a group's top rows on BigQuery", scoring.Slice{Unit: scoring.ChangedGroups, HasKey: true, Evicts: true}, bigQuery, scoring.Plan{}},
	} {
		if got := scoring.Choose(c.slice, c.warehouse); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
