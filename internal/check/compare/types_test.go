package compare_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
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
			{"0.1::float8", "0.1::real", compare.Different},
			{"98765432.10::numeric(18, 2)", "98765500::real", compare.Different},
			{"9007199254740991::bigint", "9007199254740991::float8", compare.Equal},
			{"9223372036854775807::bigint", "9223372036854775807::float8", compare.Different},
			{"0.10000000000000000001", "0.1::float8", compare.Different},
			{"interval '1 month'", "interval '30 days'", compare.Different},
			{"array['x']::varchar(3)[]", "array['x']", compare.Equal},
			{"array[1]", "array['1']", compare.Different},
			{"true", "'true'::text", compare.Different},
			{"array[1, 2]", "array[2, 1]", compare.Different},
			{"'infinity'::date", "'-infinity'::date", compare.Different},
		},
		"duckdb": {
			{"1::hugeint", "1::integer", compare.Equal},
			{"0::hugeint", "(-1)::hugeint", compare.Different},
			{"0::integer", "(-1)::bigint", compare.Different},
			{"0::decimal(38, 2)", "(-0.01)::decimal(38, 2)", compare.Different},
			{"0.1::float", "0.1::double", compare.FloatNoise},
			{"0.1::double", "0.1::float", compare.Different},
			{"98765432.10::decimal(18, 2)", "98765500::float", compare.Different},
			{"1790000000000000000::bigint", "1.79e18::double", compare.Equal},
			{"1790000000000000001::bigint", "1.79e18::double", compare.Different},
			{"1.79e18::double", "1790000000000000001::bigint", compare.Different},
			{"9223372036854775807::bigint", "9223372036854775807::double", compare.Different},
			{"0.3::decimal(38, 20)", "0.3::double", compare.Equal},
			{"1e30::decimal(38, 0)", "null::decimal(38, 10)", compare.Different},
			{"'170141183460469231731687303715884105727'::hugeint", "'170141183460469231731687303715884105727'::uhugeint", compare.Equal},
			{"'2026-01-01 00:00:00.000000001'::timestamp_ns", "'2026-01-01'::timestamp", compare.Different},
			{"'2026-01-01 00:00:00.000000001'::timestamp_ns", "'2026-01-01'::timestamptz", compare.Different},
			{"'2026-01-01 00:00:00.000001'::timestamp_ns", "'2026-01-01 00:00:00.000001'::timestamp", compare.Equal},
			{"'2026-01-01'::timestamp_s", "'2026-01-01'::timestamptz", compare.Equal},
			{"interval 1 month", "interval 30 day", compare.Different},
			{"'a'::enum('a', 'b')", "'a'", compare.Equal},
			{"[1]", "['1']", compare.Different},
			{"[0.1::float]", "[0.1::double]", compare.Different},
			{"{'a': 1}", "{'a': '1'}", compare.Different},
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
