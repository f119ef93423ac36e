//go:build cgo

package ledger

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	fp "github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

// roundTrip adds a snapshot to a new ledger, and returns what is read back and the size of its file.
func roundTrip(t testing.TB, snapshot fp.Snapshot) (*fp.Snapshot, int64) {
	l, record := Open(t.TempDir()), hourly(0)
	record.Snapshot = &snapshot
	if _, err := l.Add(record); err != nil {
		t.Fatal(err)
	}
	m := l.Read(orders)
	e := m.Evidence(record.Relation, record.Definition)
	return m.LastSnapshot(e), must(os.Stat(m.path(e.snapshotName()))).Size()
}

func TestTheLargestSnapshotFits(t *testing.T) {
	s := warehousetest.DuckDB.Open(t)
	columns := strings.Fields("id a b c d")
	items := []string{"select range as id"}
	for _, name := range columns[1:] {
		items = append(items, fmt.Sprintf("timestamp '2024-01-01' - to_seconds(cast(hash(range, '%s') %% 7000000000 as bigint)) as %[1]s", name))
	}
	query := strings.Join(items, ", ")
	spec := fp.Spec{Relation: s.CreateAs(t, "wide", query+" from range(100000)"), Columns: columns, Times: columns[1:]}
	for i := range fp.MaxViews {
		spec.Views = append(spec.Views, fp.View{Unit: []fp.UnitColumn{{Name: "id"}, {Name: columns[i%5]}}})
	}
	input := s.CreateAs(t, "input", query+" from range(3000)")
	for i := range fp.MaxInputs {
		spec.Inputs = append(spec.Inputs, fp.Input{ID: fmt.Sprint(i), Relation: input, Columns: columns[:1+i%5], ChangeTime: columns[1+i%4]})
	}
	for _, spec := range []fp.Spec{spec, {Relation: spec.Relation, Columns: columns, Times: spec.Times, Views: spec.Views[:1]}} {
		snapshot := must(fp.Take(t.Context(), s.Warehouse, dialect.DuckDB, spec))
		read, size := roundTrip(t, snapshot)
		equal(t, &snapshot, read)
		if units := len(snapshot.Samples[0].Units); size > 190_000 || units < 1000 {
			t.Errorf("%d bytes hold a first sample of %d units", size, units)
		}
	}
}

// BenchmarkRecord compares fingerprinting a fact table with the cheapest way to rebuild it: copying it. Set
// INCREMENTALIZE_BENCH_ROWS for another size than a million.
func BenchmarkRecord(b *testing.B) {
	s := warehousetest.DuckDB.Open(b)
	source := s.CreateAs(b, "source", `
		select id, hash(id, 1) % 500000 as customer_id, hash(id, 2) % 20000 as product_id,
			['placed', 'paid', 'shipped', 'returned'][1 + id % 4] as status, md5(cast(id as varchar)) as reference,
			cast(1 + hash(id, 3) % 9 as int) as quantity, cast(hash(id, 4) % 100000 / 100 as decimal(12, 2)) as amount,
			hash(id, 5) % 1000 / 997 as discount, id % 7 = 0 as is_gift, created_at, cast(created_at as date) as order_date,
			created_at + to_seconds(cast(hash(id, 6) % 400000 as int)) as updated_at
		from (select range as id, timestamp '2021-01-01' + to_seconds(id * 94608000 // n) as created_at
			from (select `+cmp.Or(os.Getenv("INCREMENTALIZE_BENCH_ROWS"), "1000000")+` as n), range(n))`)
	spec := fp.Spec{
		Relation: s.Relation("fact"),
		Columns:  strings.Fields("id customer_id product_id status reference quantity amount discount is_gift created_at order_date updated_at"),
		Times:    strings.Fields("created_at order_date updated_at"),
		Views:    []fp.View{{Unit: []fp.UnitColumn{{Name: "id"}}}},
	}
	rebuild := func() {
		s.Run(b, "create or replace table "+s.Quote(spec.Relation)+" as select * from "+s.Quote(source))
		s.Run(b, "checkpoint")
	}
	take := func() { spec.Previous = new(must(fp.Take(b.Context(), s.Warehouse, dialect.DuckDB, spec))) }
	rebuild()
	take()
	var rebuilding, taking time.Duration
	for b.Loop() {
		rebuilding += timed(rebuild)
		taking += timed(take)
	}
	_, size := roundTrip(b, *spec.Previous)
	b.ReportMetric(taking.Seconds()/float64(b.N), "take-s")
	b.ReportMetric(taking.Seconds()/rebuilding.Seconds(), "take/rebuild")
	b.ReportMetric(float64(size), "record-bytes")
	b.ReportMetric(float64(len(spec.Previous.Samples[0].Units)), "sampled-rows")
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}
