package fingerprint_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	fp "github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

func TestEveryBackEnd(t *testing.T) {
	for _, b := range warehousetest.Backends() {
		t.Run(b.Name, func(t *testing.T) {
			s := b.Open(t)
			name := func(column string) string { return b.Dialect.Stored(column, false) }
			key := []fp.UnitColumn{{Name: name("id")}}
			month := []fp.UnitColumn{{Name: name("placed"), Truncate: "month"}}
			loads := s.Create(t, "loads", "id integer, loaded timestamp",
				"1, '2024-01-31 10:00:00'", "1, '2024-01-31 11:00:00'", "2, '2024-03-01 08:00:00'", "5, '2024-02-29 09:30:00'")
			spec := fp.Spec{
				Relation: s.Relation("orders"),
				Columns:  []string{name("id"), `it's "odd"`, name("placed"), name("due"), name("seen")},
				Times:    []string{name("placed"), name("due"), name("seen")},
				Views: []fp.View{{Unit: key, Stamps: []fp.Stamp{
					{Name: "load", SQL: "select id as k0, loaded as stamp from " + s.Quote(loads) + " -- at the source", Join: key},
				}}, {Unit: month}},
				Inputs: []fp.Input{
					{ID: "customers", Relation: s.Relation("customers"), Columns: []string{name("id"), name("changed")}, ChangeTime: name("changed")},
					{ID: "loads", Relation: loads, Columns: []string{name("id")}},
				},
			}
			var snapshots []fp.Snapshot
			build := func(orders []string, customers ...string) fp.Snapshot {
				s.Create(t, "orders", `id integer, "it's ""odd""" text, placed timestamp, due date, seen timestamptz`, orders...)
				s.Create(t, "customers", "id integer, changed timestamp", customers...)
				snapshot, err := fp.Take(t.Context(), s.Warehouse, b.Dialect, spec)
				if err != nil {
					t.Fatal(err)
				}
				snapshots, spec.Previous = append(snapshots, snapshot), &snapshot
				return snapshot
			}
			orders := []string{
				"1, 'secret', '2024-01-31 09:00:00', '9999-12-31', '2024-01-31 09:00:00+00:00'",
				"2, null, '2024-03-01 09:30:00.25', '2024-03-05', '2024-03-01 09:30:00+00:00'",
				"3, '', null, '0001-01-01', null",
			}
			if empty := build(nil, "1, '2024-01-01'"); empty.Rows != 0 || empty.Times[0].Max != fp.Null {
				t.Errorf("an empty table gave %+v", empty)
			}
			first := build(orders, "1, '2024-01-01'", "2, '2024-02-01'")
			checkFirstSnapshot(t, first)
			build(append(orders, "5, 'late', '2024-02-28 09:30:00', null, '2024-03-01 18:00:00+00:00'"), "1, '2024-03-02'", "2, '2024-02-01'")

			series := seriesOf(snapshots)
			got := []string{
				brief(series.Replay(fp.Filter{Anchor: name("placed"), Stamp: name("placed"), Unit: key})),
				brief(series.Replay(fp.Filter{Anchor: name("placed"), Stamp: "load", Unit: key})),
				brief(series.Replay(fp.Filter{Anchor: name("placed"), Stamp: name("placed"), Write: fp.ReplaceUnit, Unit: month})),
				brief(series.Replay(fp.Filter{Anchor: name("seen"), Stamp: name("seen"), Write: fp.Append})),
				fmt.Sprintf("%+v %+v", series.Input("customers"), series.Input("loads")),
			}
			want := []string{
				"1 builds, 1 changes, 0 late, reach 48h0m0s", "1 builds, 1 changes, 0 late, reach 24h0m0s",
				"1 builds, 1 changes, 0 late, reach 48h0m0s", "1 builds, 1 changes, 0 late, reach 0s",
				"{ID:customers Pairs:2 Moved:2 Updated:1} {ID:loads Pairs:2 Moved:0 Updated:0}",
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func brief(o fp.Outcome) string {
	return fmt.Sprintf("%d builds, %d changes, %d late, reach %v", o.Builds, o.Changes, o.LateOrTied, o.Reach)
}

func checkFirstSnapshot(t *testing.T, s fp.Snapshot) {
	t.Helper()
	if s.Hash == "" {
		t.Error("the snapshot does not name its hash")
	}
	var got []string
	for _, c := range s.Times {
		got = append(got, fmt.Sprintf("max %s, latest %s, %d null, %d buckets",
			c.Max.Time().Format(time.DateTime), c.Latest.Time().Format(time.DateTime), c.Nulls.Rows, len(c.Buckets)))
	}
	want := []string{
		"max 2024-03-01 09:30:00, latest 2024-03-01 09:30:00, 1 null, 2 buckets",
		"max 2199-12-31 23:59:59, latest 2024-03-05 00:00:00, 0 null, 3 buckets",
		"max 2024-03-01 09:30:00, latest 2024-03-01 09:30:00, 1 null, 2 buckets",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, sample := range s.Samples {
		var total fp.Tally
		for _, unit := range sample.Units {
			total = fp.Tally{Rows: total.Rows + unit.Rows, Sum: total.Sum + unit.Sum}
		}
		if total != s.Tally || total.Rows != 3 {
			t.Errorf("the units of %v add up to %+v, and the table to %+v", sample.Unit, total, s.Tally)
		}
	}
	if s.WeekStart > time.Monday || time.Since(s.Clock.Time()).Abs() > time.Hour {
		t.Errorf("weeks start on %v, and the clock reads %v", s.WeekStart, s.Clock.Time())
	}
}

// canned answers each query with the next row, whose cells are separated by spaces.
type canned []string

func (*canned) Describe(context.Context, []warehouse.Relation) ([]warehouse.Table, error) {
	return nil, nil
}

func (c *canned) Query(context.Context, string) (warehouse.Result, error) {
	var row []warehouse.Cell
	for text := range strings.FieldsSeq((*c)[0]) {
		row = append(row, warehouse.Cell{Text: text})
	}
	*c = (*c)[1:]
	return warehouse.Result{Rows: [][]warehouse.Cell{row}}, nil
}

func TestTakeRefuses(t *testing.T) {
	columns := []string{"a"}
	key := []fp.UnitColumn{{Name: "a"}}
	for want, test := range map[string]struct {
		spec    fp.Spec
		answers canned
	}{
		"no columns to hash":       {},
		"the limit is 4":           {spec: fp.Spec{Columns: columns, Times: strings.Fields("a b c d e")}},
		"a view has no columns":    {spec: fp.Spec{Columns: columns, Views: []fp.View{{}}}},
		`truncates a to "hour"`:    {spec: fp.Spec{Columns: columns, Views: []fp.View{{Unit: []fp.UnitColumn{{Name: "a", Truncate: "hour"}}}}}},
		"the name of another time": {spec: fp.Spec{Columns: columns, Times: columns, Views: []fp.View{{Unit: key, Stamps: []fp.Stamp{{Name: "a"}}}}}},
		"changed while it was":     {spec: fp.Spec{Columns: columns}, answers: canned{"0 0 1 5", "6 123456789012345678901234.000"}},
		`returned "1.5"`:           {spec: fp.Spec{Columns: columns}, answers: canned{"0 0 1 1.5"}},
		"too few columns":          {spec: fp.Spec{Columns: columns}, answers: canned{"0"}},
	} {
		_, err := fp.Take(t.Context(), &test.answers, dialect.DuckDB, test.spec)
		warehousetest.WantError(t, err, want)
	}
	_, err := fp.Take(t.Context(), nil, dialect.Generic, fp.Spec{Columns: columns})
	warehousetest.WantError(t, err, "no hash function")
}

func TestCompareNeedsTheSameHashes(t *testing.T) {
	before := fp.Snapshot{Engine: 1, Columns: "a"}
	for after, want := range map[*fp.Snapshot]bool{
		{Engine: 1, Columns: "a"}: true, {Engine: 2, Columns: "a"}: false, {Engine: 1, Columns: "b"}: false,
		{Hash: "duckdb-2", Engine: 1, Columns: "a"}: false,
	} {
		if _, ok := fp.Compare(before, *after); ok != want {
			t.Errorf("Compare with %+v: %v, want %v", *after, ok, want)
		}
	}
}
