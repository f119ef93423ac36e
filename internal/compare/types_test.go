package compare_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/compare"
	"github.com/incrementalize/incrementalize/internal/warehousetest"
)

// TestOwnTypes covers the types that only some warehouses have.
func TestOwnTypes(t *testing.T) {
	cases := map[string][]struct {
		a, b string
		want compare.Kind
	}{
		"postgres": {
			{"1.50::numeric", "1.5::numeric", compare.Equal},
			{"1.5::numeric", "1.51::numeric", compare.Different},
			{"0.1::real", "0.1::float8", compare.FloatNoise},
			{`'{"a": 1}'::json`, `'{"a": 2}'::json`, compare.Different},
			{`'{"a": 1}'::json`, `'{"a": 1}'::jsonb`, compare.Equal},
			{"'x'::char(5)", "'x'::varchar(9)", compare.Equal},
			{"array[1, 2]", "array[2, 1]", compare.Different},
			{"'infinity'::date", "'-infinity'::date", compare.Different},
		},
		"duckdb": {
			{"1::hugeint", "1::integer", compare.Equal},
			{"0::hugeint", "(-1)::hugeint", compare.Different},
			{"0::integer", "(-1)::bigint", compare.Different},
			{"0::decimal(38, 2)", "(-0.01)::decimal(38, 2)", compare.Different},
			{"0.1::float", "0.1::double", compare.FloatNoise},
			{"[1, 2]", "[2, 1]", compare.Different},
			{"[]::integer[]", "null::integer[]", compare.Different},
			{"[null]::integer[]", "null::integer[]", compare.Different},
			{"{'a': 1}", "{'a': 2}", compare.Different},
			{"[1]::integer[]", "[1]::bigint[]", compare.Equal},
			{"'infinity'::date", "'-infinity'::date", compare.Different},
		},
	}
	for _, b := range warehousetest.Backends() {
		if cases[b.Name] == nil {
			continue
		}
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			s := b.Open(t)
			for _, test := range cases[b.Name] {
				x, y := s.CreateAs(t, "a", "select "+test.a+" as v"), s.CreateAs(t, "b", "select "+test.b+" as v")
				got, err := compare.Tables(t.Context(), s.Warehouse, b.Dialect, x, y, compare.Options{})
				if err != nil || got.Kind != test.want {
					t.Errorf("%s and %s: got %+v, %v; want %s", test.a, test.b, got, err, test.want)
				}
				got, err = compare.Tables(t.Context(), s.Warehouse, b.Dialect, x, y, compare.Options{Key: []string{"v"}, ShowValues: true})
				if err != nil || len(got.Notes) > 0 || (got.Kind == compare.Equal) != (test.want == compare.Equal) {
					t.Errorf("%s and %s as keys: got %+v, %v", test.a, test.b, got, err)
				}
			}
		})
	}
}
