//go:build cgo

package compare_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

func BenchmarkTables(b *testing.B) {
	s := warehousetest.DuckDB.Open(b)
	full := s.CreateAs(b, "whole", `select i as id, date '2026-01-01' + cast(i // 10000 as integer) as day, 'tenant ' || i % 997 as tenant, i / 7 as cost
		from range(1000000) as t (i)`)
	for _, bench := range []struct {
		name, where string
		key         []string
		want        compare.Kind
	}{
		{"equal", "true", nil, compare.Equal},
		{"equal with a key", "true", []string{"id"}, compare.Equal},
		{"lost days", "id >= 160000", nil, compare.Different},
		{"lost days with a key", "id >= 160000", []string{"id"}, compare.Different},
	} {
		other := s.CreateAs(b, "other", "select * from "+s.Quote(full)+" where "+bench.where)
		b.Run(bench.name, func(b *testing.B) {
			for b.Loop() {
				got, err := compare.Tables(b.Context(), s.Warehouse, warehousetest.DuckDB.Dialect, full, other, compare.Options{Key: bench.key})
				if err != nil || got.Kind != bench.want {
					b.Fatalf("got %+v, %v", got, err)
				}
			}
		})
	}
}
