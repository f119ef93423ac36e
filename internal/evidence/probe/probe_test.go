package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

type querierFunc func(sql string) (warehouse.Result, error)

func (f querierFunc) Query(_ context.Context, sql string) (warehouse.Result, error) { return f(sql) }

func oneRow(values string) warehouse.Result {
	var row []warehouse.Cell
	for value := range strings.FieldsSeq(values) {
		row = append(row, warehouse.Cell{Text: value})
	}
	return warehouse.Result{Rows: [][]warehouse.Cell{row}}
}

var everything = Request{
	Relation: warehouse.Relation{Database: "db", Schema: "shop", Name: "orders"},
	Keys:     [][]string{{"id"}, {"shop", "number"}}, KeyParts: []string{"shop", "day"}, NotNull: []string{"note"},
	Times: []string{"made"}, RecentBy: "made",
	Lags:     []Lag{{Event: "made", Arrival: "load_id", ArrivalIsEpochText: true}},
	Rankings: []Ranking{{Partition: []string{"id"}, Order: []string{"made"}, Columns: []string{"note"}}},
}

func TestDryRun(t *testing.T) {
	for _, d := range dialect.All() {
		var out strings.Builder
		prober := New(Options{Dialect: d, DryRun: &out})
		p := prober.Tables(t.Context(), []Request{everything, everything})[0]
		slice := prober.Slices(t.Context(), []Slice{{Label: "two\nlines", From: "t", Key: []string{"id"}}})[0]
		if p.Rows != nil || p.BestKey() != nil || p.Time("made") != nil || p.Errors != nil || slice != (SliceResult{}) {
			t.Errorf("%s: a dry run answered %+v and %+v", d.Name, p, slice)
		}
		var purposes []string
		for query := range strings.SplitSeq(strings.TrimSpace(out.String()), "\n\n") {
			purpose, _, _ := strings.Cut(query, "\n")
			purposes = append(purposes, purpose)
			if err := sqldb.RequireQuery(d, query); err != nil {
				t.Errorf("%s: %v:\n%s", d.Name, err, query)
			}
		}
		want(t, d.Name, purposes, []string{
			"-- shop.orders: count rows and NULLs",
			"-- shop.orders: measure the times in made; the lag from made to load_id",
			"-- shop.orders: screen keys on a few rows (when run, those of the latest days of made)",
			"-- shop.orders: prove the key id, if it passed the screen and no better key held",
			"-- shop.orders: prove the key shop, number, if it passed the screen and no better key held",
			"-- shop.orders: count ties in the order of (made) within (id)",
			"-- two lines: count the slice's rows and check the key (id)",
		})
	}
}

func TestEstimatesOnlyScreen(t *testing.T) {
	for _, c := range []struct {
		estimate  int
		threshold float64
		want      KeyResult
	}{
		{900_000, 0, KeyResult{Duplicates: 50_000, Screened: true}},
		{900_000, 0.8, KeyResult{Duplicates: 7}},
		{1_010_000, 0, KeyResult{Duplicates: 7}},
	} {
		redshift := querierFunc(func(sql string) (warehouse.Result, error) {
			switch {
			case strings.Contains(sql, "approximate count"):
				return oneRow(fmt.Sprint("0 ", c.estimate, " 1000000 1700000000")), nil
			case strings.Contains(sql, "limit"):
				return oneRow("50000 0 50000"), nil
			}
			return oneRow("1000000 0 7"), nil
		})
		c.want.Columns = []string{"id"}
		prober := New(Options{Querier: redshift, Dialect: dialect.Redshift, ApproxThreshold: c.threshold})
		p := prober.Tables(t.Context(), []Request{{Keys: [][]string{{"id"}}}})[0]
		want(t, fmt.Sprint(c.estimate, c.threshold), p.Key([]string{"id"}), &c.want)
	}
}

func TestFailuresAreUnknown(t *testing.T) {
	for _, c := range []struct {
		result  warehouse.Result
		err     error
		message string
		queries int
	}{
		{err: context.DeadlineExceeded, message: "deadline", queries: 1},
		{message: "0 rows", queries: 2},
		{result: oneRow("1"), message: "1 columns", queries: 2},
		{result: oneRow("1 0.5"), message: `"0.5"`, queries: 2},
	} {
		queries := 0
		broken := querierFunc(func(string) (warehouse.Result, error) { queries++; return c.result, c.err })
		p := New(Options{Querier: broken, Dialect: dialect.Postgres}).Tables(t.Context(), []Request{everything})[0]
		if err := errors.Join(p.Errors...); p.Rows != nil || p.BestKey() != nil || !strings.Contains(fmt.Sprint(err), c.message) {
			t.Errorf("want no answer and an error with %q, got %+v", c.message, p)
		}
		want(t, "queries after "+c.message, queries, c.queries)
	}
	for message, options := range map[string]Options{"no connection": {Dialect: dialect.DuckDB}, "not supported": {}} {
		if p := New(options).Tables(t.Context(), []Request{everything})[0]; !strings.Contains(fmt.Sprint(p.Errors), message) {
			t.Errorf("want an error with %q, got %v", message, p.Errors)
		}
	}
}

func TestConcurrencyIsBoundedAcrossCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports atomic.Int64
		slow := querierFunc(func(string) (warehouse.Result, error) { time.Sleep(time.Second); return oneRow("1 0 0"), nil })
		prober := New(Options{Querier: slow, Dialect: dialect.DuckDB, Concurrency: 2, Progress: func(done, total int, _ string) {
			if done == total {
				reports.Add(1)
			}
		}})
		start := time.Now()
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { prober.Slices(t.Context(), slices.Repeat([]Slice{{From: "t"}}, 4)) })
		}
		calls.Wait()
		want(t, "simulated time of twelve queries, two at once", time.Since(start), 6*time.Second)
		want(t, "calls that reported their end", reports.Load(), 3)
	})
}
