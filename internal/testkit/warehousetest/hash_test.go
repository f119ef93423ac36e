package warehousetest_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// hashes returns the hash of a table's rows in two ways: with the types in the catalog, and with none.
func (c contract) hashes(t testing.TB, table warehouse.Relation) []string {
	t.Helper()
	tables, err := c.Warehouse.Describe(t.Context(), []warehouse.Relation{table})
	if err != nil {
		t.Fatal(err)
	}
	var values []dialect.Value
	var names []string
	for _, column := range tables[0].Columns {
		name := c.Dialect.Quote(column.Name)
		values, names = append(values, dialect.Value{SQL: name, Type: column.Type}), append(names, name)
	}
	return []string{c.Dialect.RowHash.Of(values...), c.Dialect.Hash(names...)}
}

func (c contract) wantHashes(t *testing.T, table warehouse.Relation, distinct int) {
	t.Helper()
	for _, hash := range c.hashes(t, table) {
		c.want(t, fmt.Sprintf("select count(distinct h), count(*) - count(h), min(h) >= 0 and max(h) < %d from (select %s as h from %s) as hashed",
			1<<dialect.HashBits, hash, c.Quote(table)), row(strconv.Itoa(distinct), "0", "true"))
	}
}

func (c contract) hash(t *testing.T) {
	distinct := []string{
		"1, 2, 'a', 'b'", "2, 1, 'a', 'b'", "1, 2, 'b', 'a'", "1, 1, 'a', 'a'", "2, 2, 'a', 'a'",
		"1, null, 'a', 'b'", "null, 1, 'a', 'b'", "0, 1, 'a', 'b'", "null, null, null, null", "0, 0, '', ''",
		"1, 2, 'ab', ''", "1, 2, '', 'ab'", "1, 2, null, 'ab'", "1, 2, 'a,b', 'c'", "1, 2, 'a', 'b,c'", "1, 2, 'a|b', 'c'", "1, 2, 'a', 'b|c'",
		"1, 2, 'null', 'ab'", "1, 2, 'NULL', 'ab'", "1, 2, 'A', 'b'", "1, 2, 'a ', 'b'", "1, 2, 'SKU-0000-LOT0004', ''", "1, 2, 'SKU-0009-LOT0009', ''",
	}
	c.wantHashes(t, c.Create(t, "hashed", "i integer, j integer, s text, u text", append(distinct, distinct...)...), len(distinct))

	// Two changes must not cancel out, as they do when a hash is an XOR of its columns'.
	digits := c.Quote(c.Create(t, "digits", "n integer", strings.Split("0123456789", "")...))
	c.wantHashes(t, c.CreateAs(t, "crossed", fmt.Sprintf(
		"select a.n as w, b.n as x, c.n as y, d.n as z from %s as a cross join %[1]s as b cross join %[1]s as c cross join %[1]s as d", digits)), 10000)

	for typeName, values := range map[string][]string{
		"decimal(38, 2)": {"0", "-0.01"}, "double precision": {"0.5", "0.25"}, "boolean": {"true", "false"}, "date": {"'2024-01-01'", "'2024-01-02'"},
		"timestamp":   {"'2024-01-01 00:00:00.000001'", "'2024-01-01 00:00:00.000002'"},
		"timestamptz": {"'2024-01-01 00:00:00.000001+00:00'", "'2024-01-01 00:00:00.000002+00:00'"},
	} {
		c.wantHashes(t, c.Create(t, "hashed_type", "x "+typeName, append(values, "null")...), 3)
	}
}

// typeValues holds, for each type of a real engine, values that a weak hash confuses. " | " separates them.
var typeValues = map[string]map[string]string{
	"duckdb": {
		"tinyint": "0 | -1 | -128 | 127", "utinyint": "0 | 255", "smallint": "0 | -1", "usmallint": "0 | 65535", "integer": "0 | -1 | -2147483648",
		"uinteger": "0 | 4294967295", "bigint": "0 | -1 | 1 | 4294967295 | 4294967296", "ubigint": "0 | 18446744073709551615",
		"hugeint":  "0 | -1 | 1 | 18446744073709551616 | 18446744073709551617 | '-170141183460469231731687303715884105728'",
		"uhugeint": "0 | 1 | 18446744073709551616 | 18446744073709551617", "bignum": "0 | -1 | 18446744073709551617",
		"decimal(4, 1)": "0 | -0.1 | 0.1", "decimal(18, 2)": "0 | -0.01",
		"decimal(38, 0)": "0 | -1 | 1 | 18446744073709551615 | 18446744073709551616 | -18446744073709551616 | 18446744073709551617 | 36893488147419103234",
		"float":          "0 | 1 | 1.0000001 | 'nan' | 'inf' | '-inf'", "double": "0 | 0.3 | 0.30000000000000004 | 5e-324 | 'nan' | 'inf'",
		"varchar": "'' | ' ' | chr(0) | '....' | 'é' | 'e' || chr(769)", "varchar collate nocase": "'a' | 'A'",
		"blob": `'' | '\x00' | 'SKU-0000-LOT0004' | 'SKU-0009-LOT0009'`, "bit": "'0' | '00' | '1'", "enum('a', 'b')": "'a' | 'b'",
		"json": `'null' | '1' | '"1"' | '{}' | '[]'`,
		"uuid": "'80000000-0000-0000-0000-000000000001' | '80000000-0000-0001-0000-000000000000' | '80000000-0000-0000-0000-000000000000'",
		"date": "'1970-01-01' | 'infinity' | '-infinity'", "time": "'00:00:00' | '24:00:00' | '00:00:00.000001'", "timetz": "'12:00:00+01' | '11:00:00+00'",
		"time_ns":      "'00:00:00' | '00:00:00.000000001'",
		"timestamp_ns": "'2024-01-01' | '2024-01-01 00:00:00.000000001'", "timestamp_ms": "'2024-01-01' | '2024-01-01 00:00:00.001'",
		"timestamp_s": "'1970-01-01' | '1970-01-01 00:00:01'", "interval": "'1 month' | '30 days' | '720 hours' | '0 days'",
		"integer[]": "[] | [null] | [0] | [0, 0] | [1, 2] | [2, 1] | [1, null] | [null, 1]", "integer[2]": "[1, 2] | [2, 1] | [null, null]",
		"integer[][]":      "[] | [[]] | [null] | [[1], [2]] | [[1, 2]] | [[1, 2], []]",
		"varchar[]":        "[''] | ['NULL'] | [null] | ['a, b'] | ['a', 'b'] | ['SKU-0000-LOT0004'] | ['SKU-0009-LOT0009']",
		"decimal(38, 2)[]": "[0] | [-0.01]", "interval[]": "[interval 1 month] | [interval 30 day]",
		"struct(a integer, b integer)": "{a: null, b: null} | {a: 1, b: null} | {a: null, b: 1}",
		"map(varchar, integer)":        "map {} | map {'a': null} | map {'a': 1, 'b': 2} | map {'a': 2, 'b': 1}",
		"union(a integer, b integer)":  "union_value(a := 1) | union_value(b := 1)", "geometry": "'POINT(1 2)' | 'POINT(2 1)'",
	},
	"postgres": {
		"smallint": "0 | -1", "bigint": "0 | -1 | 1 | 4294967296 | 4294967297", "numeric": "0 | -0.01 | 1e-40 | 'nan'", "money": "0 | 0.01",
		"real": "0 | 1 | 1.0000001 | 'nan' | 'infinity'", "double precision": "0 | 0.3 | 0.30000000000000004 | 'nan' | '-infinity'",
		"text": `'' | ' ' | '""' | ',' | '\'`, "char(3)": "'' | 'a'", "bytea": `'' | '\x00' | '\x0000'`, "varbit": "'' | '0' | '00'",
		"json": `'null' | '1' | '"1"'`, "jsonb": `'null' | '{}' | '[]' | '{"a": null}' | '[[1], [2]]' | '[[1, 2]]'`, "xml": "'<a/>' | '<b/>'",
		"uuid": "'00000000-0000-0000-0000-000000000001' | '00000000-0000-0001-0000-000000000000'",
		"date": "'0001-01-01' | '0001-01-01 BC' | 'infinity'", "time": "'00:00' | '24:00'", "timetz": "'12:00+01' | '11:00+00'",
		"interval": "'1 month' | '30 days' | '720 hours'", "inet": "'10.0.0.1' | '10.0.0.1/8'", "point": "'(1,2)' | '(2,1)'",
		"int4range": "'empty' | '(,)' | '[1,2)'", "tsvector": "'' | 'a' | 'a:1'",
		"integer[]": "'{}' | '{null}' | '{1,2}' | '{2,1}' | '{{1},{2}}' | '{{1,2}}' | '[0:1]={1,2}'",
		"text[]":    `'{""}' | '{"NULL"}' | '{null}' | '{"a,b"}' | '{a,b}'`,
	},
}

// TestRealHashes looks for collisions, which only a real engine can show.
func TestRealHashes(t *testing.T) {
	for _, b := range warehousetest.Backends() {
		if typeValues[b.Name] == nil {
			continue
		}
		t.Run(b.Name, func(t *testing.T) {
			c := contract{b, b.Open(t)}
			t.Run("every type", c.hashEveryType)
			t.Run("near-equal text", c.hashNearText)
			t.Run("swaps", c.hashSwaps)
		})
	}
}

func (c contract) hashEveryType(t *testing.T) {
	for typeName, list := range typeValues[c.Name] {
		t.Run(typeName, func(t *testing.T) {
			values := append(strings.Split(list, " | "), "null")
			table := c.Create(t, "hashed_type", "x "+typeName)
			for _, value := range values { // one by one, or they would be cast to a common type first
				c.Run(t, "insert into "+c.Quote(table)+" values ("+value+"), ("+value+")")
			}
			c.wantHashes(t, table, len(values))
		})
	}
	if c.Dialect == dialect.DuckDB { // whose files hold a variant only in their newest format
		view := c.Relation("variants")
		c.Run(t, "create view "+c.Quote(view)+" as select unnest([1::variant, 1::variant, '1'::variant, true::variant, [1]::variant, null]) as x")
		c.wantHashes(t, view, 5)
	}
}

// hashNearText moves two counters through every position in a block of eight bytes.
func (c contract) hashNearText(t *testing.T) {
	c.wantHashes(t, c.CreateAs(t, "near", `
		select repeat('S', cast(pad as integer)) || lpad(cast(a as text), 4, '0') || '-LOT' || lpad(cast(b as text), 4, '0') || tail as s
		from generate_series(0, 7) as p(pad), generate_series(0, 99) as x(a), generate_series(0, 99) as y(b), (values (''), ('-and more')) as t(tail)`),
		8*100*100*2)
}

// hashSwaps swaps two values between two keys. The sum misses that exactly when the step from one value to the other
// changes both keys' hashes by the same amount.
func (c contract) hashSwaps(t *testing.T) {
	for _, swap := range []struct{ typeName, one, other string }{
		{"bigint", "33", "40"}, {"boolean", "true", "false"}, {"bigint", "0", "null"}, {"text", "'a'", "'b'"}, {"decimal(38, 2)", "0", "-0.01"},
	} {
		key := dialect.Value{SQL: "k", Type: "bigint"}
		value := func(x string) dialect.Value {
			return dialect.Value{SQL: "cast(" + x + " as " + swap.typeName + ")", Type: swap.typeName}
		}
		h, one, other := c.Dialect.RowHash.Of, value(swap.one), value(swap.other)
		c.want(t, fmt.Sprintf("select count(distinct %s - %s), count(distinct %s - %s) from generate_series(0, 19999) as keys(k)",
			h(key, one), h(key, other), h(one, key), h(other, key)), row("20000", "20000"))
	}
}

// BenchmarkRowHash sets the hash of an ordinary row beside its MD5.
func BenchmarkRowHash(b *testing.B) {
	for _, backend := range warehousetest.Backends() {
		if typeValues[backend.Name] == nil {
			continue
		}
		c := contract{backend, backend.Open(b)}
		table := c.CreateAs(b, "orders", `select id, 'SKU-' || id as sku, 'user' || id || '@example.com' as email, cast(id / 100.0 as decimal(18, 2)) as amount,
			cast(id as double precision) / 7 as weight, timestamp '2024-01-01' + id * interval '1 second' as placed_at from generate_series(1, 100000) as ids(id)`)
		hashes := c.hashes(b, table)
		for name, sum := range map[string]string{
			"typed": c.Dialect.SumHashes(hashes[0]), "untyped": c.Dialect.SumHashes(hashes[1]),
			"md5": "max(md5(concat_ws('|', id, sku, email, amount, weight, placed_at)))",
		} {
			b.Run(backend.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					warehousetest.Rows(b, c.Warehouse, "select "+sum+" from "+c.Quote(table))
				}
			})
		}
	}
}
