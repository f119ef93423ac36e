package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// table gathers the answers about one relation, one query at a time.
type table struct {
	*Prober
	dialect *dialect.Dialect
	label   string
	from    string
	profile Profile

	estimates map[columnSet]int64 // of distinct values
	screened  map[columnSet]bool
	standing  map[columnSet]bool // passed every screen, and not yet counted
}

func newTable(p *Prober, r warehouse.Relation) *table {
	d := p.options.Dialect
	return &table{
		Prober: p, dialect: d,
		label: strings.TrimPrefix(r.Schema+"."+r.Name, "."),
		from:  d.QuotePath(r.Database, r.Schema, r.Name) + " as probed",
		profile: Profile{
			Relation: r,
			keys:     map[columnSet]*KeyResult{},
			nulls:    map[string]*int64{},
			times:    map[string]*TimeProfile{},
			lags:     map[[2]string]*Lateness{},
			rankings: map[[2]columnSet]*RankingResult{},
		},
		estimates: map[columnSet]int64{},
		screened:  map[columnSet]bool{},
		standing:  map[columnSet]bool{},
	}
}

// answer returns a profile for each request.
func (t *table) answer(ctx context.Context, requests []Request) []Profile {
	bestKeys := make([][]string, len(requests))
	if all := merge(requests); t.summarize(ctx, all) {
		t.distributions(ctx, all)
		for i, request := range requests {
			bestKeys[i] = t.findKey(ctx, request)
		}
		for _, ranking := range all.Rankings {
			t.rank(ctx, ranking)
		}
	}
	profiles := make([]Profile, len(requests))
	for i := range profiles {
		profiles[i] = t.profile
		profiles[i].Errors = slices.Clone(t.profile.Errors)
		profiles[i].bestKey = slices.Clone(bestKeys[i])
	}
	return profiles
}

// merge asks each question once. NotNull gains every column that may be part of a key.
func merge(requests []Request) (all Request) {
	for _, r := range requests {
		all.Keys = distinctKeys(slices.Concat(all.Keys, r.Keys))
		all.NotNull = union(all.NotNull, r.NotNull, slices.Concat(r.Keys...), r.KeyParts)
		all.Times = union(all.Times, r.Times)
		if r.RecentBy != "" {
			all.Times = union(all.Times, []string{r.RecentBy})
		}
		all.Lags = union(all.Lags, r.Lags)
		for _, ranking := range r.Rankings {
			all.Rankings = withRanking(all.Rankings, ranking)
		}
	}
	return all
}

// union keeps the first of each item, in order.
func union[T comparable](lists ...[]T) (items []T) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// figure is one aggregate over the whole table.
type figure struct {
	about, sql string
	keep       func(value int64)
}

func (f figure) String() string { return f.about }

// summarize counts rows and NULLs in one scan, and reports whether the table can be read.
func (t *table) summarize(ctx context.Context, all Request) bool {
	var figures []figure
	for _, column := range all.NotNull {
		figures = append(figures, figure{"NULLs in " + column, countIf(t.column(column) + " is null"),
			func(n int64) { t.profile.nulls[column] = &n }})
	}
	for _, key := range all.Keys {
		if sql, ok := t.dialect.ApproxDistinct(t.keyValue(t.columns(key))); ok {
			figures = append(figures, figure{"distinct values of " + commas(key), sql,
				func(n int64) { t.estimates[setOf(key)] = n }})
		}
	}
	err := t.count(ctx, figures)
	if len(figures) > 0 && worthSplitting(ctx, err) {
		// A table that cannot be read at all should cost two queries, not one for each column.
		if err = t.count(ctx, nil); err == nil {
			together(ctx, t, figures, t.count)
		}
	}
	t.fail("rows", err)
	return err == nil || errors.Is(err, errDryRun)
}

func (t *table) count(ctx context.Context, figures []figure) error {
	aggregates := append(mapped(figures, func(_ int, f figure) string { return f.sql }),
		"count(*)", t.dialect.Epoch(t.dialect.Now()))
	values, err := t.totals(ctx, t.label+": count rows and NULLs", aggregates, t.from)
	if err != nil {
		return err
	}
	for i, f := range figures {
		f.keep(values[i])
	}
	t.profile.Rows, t.profile.Now = &values[len(figures)], utc(values[len(figures)+1])
	return nil
}

// together asks all the questions in one query. When that fails it halves them, until only those at fault are lost.
func together[Q fmt.Stringer](ctx context.Context, t *table, questions []Q, ask func(context.Context, []Q) error) {
	if len(questions) == 0 {
		return
	}
	err := ask(ctx, questions)
	if half := len(questions) / 2; half > 0 && worthSplitting(ctx, err) {
		together(ctx, t, questions[:half], ask)
		together(ctx, t, questions[half:], ask)
	} else if err != nil {
		t.fail(strings.Join(mapped(questions, func(_ int, q Q) string { return q.String() }), "; "), err)
	}
}

// worthSplitting is false after a timeout, since each further try could cost as much again.
func worthSplitting(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, errDryRun) && !errors.Is(err, context.DeadlineExceeded)
}

func (t *table) fail(about string, err error) {
	if err != nil && !errors.Is(err, errDryRun) {
		t.profile.Errors = append(t.profile.Errors, fmt.Errorf("probing %s (%s): %w", t.label, about, err))
	}
}

func (t *table) column(name string) string { return "probed." + t.dialect.Quote(name) }

func (t *table) columns(names []string) []string {
	return mapped(names, func(_ int, name string) string { return t.column(name) })
}

func utc(epoch int64) time.Time { return time.Unix(epoch, 0).UTC() }
