package ledger

import (
	"os"
	"testing"
	"time"

	fp "github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// The files in testdata/ledger are never regenerated: users have ledgers like them.
func TestEveryFormatOpens(t *testing.T) {
	want := fixtureRecord()
	check := func(l *Ledger) {
		t.Helper()
		equal(t, []string{orders}, must(l.Models()))
		m := intact(t, l)
		equal(t, want.Builds, m.Builds(time.Time{}))
		equal(t, Evidence{Relation: want.Relation, Definition: want.Definition, Snapshots: 1, BuildID: want.BuildID, BuiltAt: want.BuiltAt},
			m.Evidence(want.Relation, want.Definition))
		if m.Records != 1 || !m.Has(want.BuildID) || !m.WasTable || *m.PredictedShare != *want.PredictedShare {
			t.Errorf("got %+v", m)
		}
		verdicts, _ := l.Verdicts(orders)
		equal(t, []Verdict{fixtureVerdict()}, verdicts)
	}
	l := Open(t.TempDir())
	ok(t, os.CopyFS(l.dir, os.DirFS("../../../testdata/ledger/v1")))
	dir := l.modelDir(orders)
	old, _ := readAll(dir, names(l), recordKind, wireRecord.record)
	equal(t, want, old[0].value)
	check(l)
	ok(t, l.Migrate(orders))
	equal(t, nil, recordKind.among(names(l)))
	check(l)
	private(t, l)

	v2, fresh := &Ledger{dir: "../../../testdata/ledger/v2"}, Open(t.TempDir())
	for n := range fixtureBuilds {
		add(t, fresh, hourly(n))
	}
	equal(t, contentOf(t, fresh), contentOf(t, v2))
}

// fixtureBuilds is how many hourly records testdata/ledger/v2 holds.
const fixtureBuilds = 40

func fixtureRecord() Record {
	const march1, day = 1709251200, 86400
	start := time.Date(2024, time.March, 2, 6, 0, 0, 123456789, time.UTC)
	created := fp.TimeColumn{
		Name: "created", Max: march1 + 3600, Latest: march1 + 60, Nulls: fp.Tally{Rows: 1, Sum: 7},
		Calendar: fp.Calendar{Months: 1293840000, Days: 1614556800, Tail: march1 + 32*day},
		Buckets: []fp.Bucket{
			{Start: -365 * day, Tally: fp.Tally{Rows: 1, Sum: 1<<32 - 1}},
			{Start: march1, Tally: fp.Tally{Rows: 5_000_000_000, Sum: 36}},
		},
		Split: march1 + 30, BeforeSplit: fp.Tally{Rows: 4, Sum: 9},
	}
	relation := warehouse.Relation{Database: "analytics", Schema: "marts", Name: "orders"}
	return Record{
		UniqueID: orders, Relation: relation,
		BuildID: "run-1", BuiltAt: start.Add(time.Minute), Definition: "5d41402a", Materialized: "table", PredictedShare: new(0.03),
		Builds: []Build{{ID: "q0", Relation: relation, Start: start.AddDate(0, 0, -1), Seconds: 61}, {
			ID: "q1", Relation: relation, Start: start, End: start.Add(time.Minute), Seconds: 59.5, Rows: new(int64(0)), Incremental: true,
			WarehouseSize: "Small", WarehouseType: "STANDARD", Credits: new(0.25), BytesBilled: new(int64(1 << 40)), SlotMillis: new(int64(9000)),
		}},
		Snapshot: &fp.Snapshot{
			Clock: march1 + 120, WeekStart: time.Monday, Engine: 1<<60 - 1, Columns: "0123456789abcdef",
			Tally: fp.Tally{Rows: 5_000_000_002, Sum: 42},
			Times: []fp.TimeColumn{created, {Name: "never", Max: fp.Null, Latest: fp.Null, Split: fp.Null}},
			Samples: []fp.Sample{{
				Unit:  []fp.UnitColumn{{Name: "created", Truncate: "month"}, {Name: "id"}},
				Times: []string{"created", "never", "loaded"}, Below: 1 << 60,
				Units: []fp.Unit{
					{Hash: 0, Tally: fp.Tally{Rows: 1, Sum: 11}, Times: []fp.Instant{march1 + 5, fp.Null, 0}},
					{Hash: 1<<60 - 2, Tally: fp.Tally{Rows: 300, Sum: 12}, Times: []fp.Instant{-day, fp.Null, march1}},
				},
			}},
			Inputs: []fp.InputState{
				{ID: "seed.shop.countries", Columns: "aa", Tally: fp.Tally{Rows: 200, Sum: 3}},
				{ID: "model.shop.customers", Columns: "bb", Tally: fp.Tally{Rows: 9, Sum: 4}, ChangeTime: &created},
			},
		},
	}
}

func fixtureVerdict() Verdict {
	return Verdict{
		UniqueID: orders, PatchHash: "7d793037", Definition: "5d41402a", Outcome: Diverged, Mode: Shadow,
		Summary: "3 rows are missing on 2024-02-27", Exercised: []ChangeKind{Inserts, LateRows, Updates, Deletes, Rerun},
		At: time.Date(2024, time.March, 3, 9, 0, 0, 0, time.UTC), Steps: 4,
		IncrementalSeconds: new(2.5), FullSeconds: new(60.0), WorkShare: new(0.04),
	}
}
