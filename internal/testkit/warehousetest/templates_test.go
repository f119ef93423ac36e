package warehousetest_test

import (
	"math/big"
	"strconv"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

func (c contract) sumHashes(t *testing.T) {
	var rows []string
	for i := range 100 {
		rows = append(rows, strconv.Itoa(i/2))
	}
	table, hash := c.Quote(c.Create(t, "summed", "n integer", rows...)), c.Dialect.Hash("n")
	sum := new(big.Int)
	for _, row := range warehousetest.Rows(t, c.Warehouse, "select "+hash+" from "+table) {
		term, ok := new(big.Int).SetString(row[0], 10)
		if !ok {
			t.Fatalf("the hash %q is not an integer", row[0])
		}
		sum.Add(sum, term)
	}
	if sum.IsInt64() {
		t.Fatalf("the sum %v is too small to test overflow", sum)
	}
	c.want(t, "select "+c.Dialect.SumHashes(hash)+" from "+table, row(sum.String()))
}

func (c contract) times(t *testing.T) {
	d := c.Dialect
	table := c.Quote(c.Create(t, "times", "n integer, d date, ts timestamp, tz timestamptz",
		"1, '2024-05-15', '2024-05-15 13:14:15.9', '2024-05-15 13:14:15.9+00:00'",
		"2, '1969-12-31', '1969-12-31 23:59:58.5', '1969-12-31 23:59:58.5+00:00'",
		"3, '2200-01-01', '2200-01-01 00:00:00', '2200-01-01 00:00:00+00:00'",
		"4, null, null, null"))
	week := "2024-05-13"
	if d == dialect.BigQuery { // whose weeks start on Sunday
		week = "2024-05-12"
	}
	for _, column := range []string{"d", "ts", "tz"} {
		epochs := [][]string{{"1715778855"}, {"-2"}, {"7258118400"}, {null}}
		if column == "d" {
			epochs[0], epochs[1] = row("1715731200"), row("-86400")
		}
		c.want(t, "select "+d.Epoch(column)+" from "+table+" order by n", epochs...)
		c.want(t, "select n from "+table+" where "+d.NotFuture(column)+" order by n", row("1"), row("2"))
		for expression, date := range map[string]string{
			d.Truncate(column, "day"):                    "2024-05-15",
			d.Truncate(column, "week"):                   week,
			d.Truncate(column, "month"):                  "2024-05-01",
			d.Truncate(column, "quarter"):                "2024-04-01",
			d.Truncate(column, "year"):                   "2024-01-01",
			d.Truncate(d.MinusDays(column, 76), "day"):   "2024-02-29",
			d.Truncate(d.MinusDays(column, 15), "month"): "2024-04-01",
		} {
			c.want(t, "select "+expression+" from "+table+" where n = 1", row(date))
		}
	}
	c.want(t, "select "+d.Epoch(d.MinusDays("max(d)", 1))+" from "+table+" where n = 1", row("1715644800"))
	c.want(t, "select "+d.NotFuture(d.Now()), row("true"))
}

func (c contract) tuple(t *testing.T) {
	all := c.Quote(c.Create(t, "all_keys", "a integer, b text", "1, 'x'", "1, 'y'", "2, 'x'", "2, 'y'"))
	changed := c.Quote(c.Create(t, "changed_keys", "a integer, b text", "1, 'y'", "2, 'x'"))
	c.want(t, "select a, b from "+all+" where (a, b) in (select "+c.Dialect.Tuple([]string{"a", "b"})+" from "+changed+") order by a",
		row("1", "y"), row("2", "x"))
	c.want(t, "select count(*) from "+all+" where a in (select "+c.Dialect.Tuple([]string{"a"})+" from "+changed+" where b = 'x')", row("2"))
}

func (c contract) text(t *testing.T) {
	d := c.Dialect
	c.want(t, "select "+d.Text("9007199254740993")+" || "+d.Text("cast('2024-02-29' as date)")+", "+d.Text("null"), row("90071992547409932024-02-29", null))
	for _, text := range []string{"", "it's", `"q"`, `a\b\`, `\'; select '`, "two\nlines\r\n", "-- /* $$ ? $1 :x {x} %s", "日本語 🙂"} {
		c.want(t, "select "+d.Literal(text), row(text))
	}
}
