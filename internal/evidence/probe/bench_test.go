//go:build cgo

package probe

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
)

const factTable = `create table fact as
select i // 3 as order_id, i as line_id, md5(i::varchar) as line_uuid, hash(i) %% 100000 as customer_id,
  ['placed', 'paid', 'shipped', 'returned'][(1 + hash(i, 1) %% 4)::int] as status, 'sku-' || hash(i, 2) %% 5000 as sku,
  (hash(i, 3) %% 100000 / 100)::decimal(12, 2) as amount, hash(i, 4) %% 1000 / 7 as weight, i %% 11 = 0 as is_gift,
  created_at, created_at + to_seconds(hash(i, 5) %% 200000) as updated_at,
  created_at + to_seconds(hash(i, 6) %% 300000) as loaded_at
from (select i, timestamp '2021-01-01' + to_seconds(i * 94608000 // %[1]d) as created_at from range(%[1]d) as r(i))`

// BenchmarkTypicalRequest reports the time of probing a fact table as a ratio to that of copying it, which is the
// cheapest rebuild there can be. INCREMENTALIZE_BENCH_ROWS sets its size.
func BenchmarkTypicalRequest(b *testing.B) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("INCREMENTALIZE_BENCH_ROWS"), "1000000"))
	if err != nil {
		b.Fatalf("INCREMENTALIZE_BENCH_ROWS: %v", err)
	}
	w, err := duckdb.Open(b.Context(), duckdb.Config{Path: filepath.Join(b.TempDir(), "bench.duckdb")},
		warehouse.Options{Writable: true, Timeout: time.Hour})
	if err != nil {
		b.Fatal(err)
	}
	defer w.Close()
	timed := func(statement string) time.Duration {
		start := time.Now()
		if err := w.Exec(b.Context(), statement); err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	timed(fmt.Sprintf(factTable, rows))
	request := Request{
		Relation: warehouse.Relation{Name: "fact"},
		Keys:     [][]string{{"order_id"}, {"line_id"}, {"line_uuid"}},
		Times:    []string{"created_at", "updated_at", "loaded_at"},
		Lags:     []Lag{{Event: "created_at", Arrival: "loaded_at"}},
	}
	prober := New(Options{Querier: w, Dialect: dialect.DuckDB})
	var rebuilding time.Duration
	for b.Loop() {
		b.StopTimer()
		rebuilding += timed("create or replace table rebuilt as select * from fact")
		b.StartTimer()
		profile := prober.Tables(b.Context(), []Request{request})[0]
		if len(profile.Errors) > 0 || !slices.Equal(profile.BestKey(), []string{"line_id"}) {
			b.Fatalf("key %v, errors %v", profile.BestKey(), profile.Errors)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(rebuilding), "probe/rebuild")
}
