package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A distribution sorts a table's rows into a few bins. Those of one table share a query, with a grouping set each.
type distribution interface {
	fmt.Stringer
	// sql returns the distribution's part of the query. Any names that it makes up end in suffix.
	sql(t *table, suffix string) binning
	// keep stores the answer, given the bins that have rows.
	keep(t *table, bins []bin) error
}

// binning is SQL for three steps, each of which can use the names given by the one before.
type binning struct {
	bounds []string // aggregates of the whole table
	values []string // of each row and the bounds
	// class and detail name the row's bin. The class is never NULL.
	class, detail string
	// least and greatest are aggregates of a bin.
	least, greatest string
}

var errNoBins = errors.New("the table had rows and now has none; probe again when no build is running")

type bin struct {
	class, rows             int64
	detail, least, greatest number
}

func (t *table) distributions(ctx context.Context, all Request) {
	var wanted []distribution
	for _, column := range all.Times {
		wanted = append(wanted, timeColumn(column))
	}
	for _, lag := range all.Lags {
		wanted = append(wanted, lagPair(lag))
	}
	together(ctx, t, wanted, t.distribute)
}

func (t *table) distribute(ctx context.Context, wanted []distribution) error {
	const width = 4 // columns for each distribution, after the count
	about := strings.Join(mapped(wanted, func(_ int, d distribution) string { return d.String() }), "; ")
	rows, err := t.numbers(ctx, t.label+": measure "+about, t.distributionSQL(wanted), 1+width*len(wanted))
	if err != nil {
		return err
	}
	for i, d := range wanted {
		var bins []bin
		for _, row := range rows {
			if own := row[1+width*i:]; !own[0].null {
				bins = append(bins, bin{rows: row[0].value, class: own[0].value, detail: own[1], least: own[2], greatest: own[3]})
			}
		}
		if len(bins) == 0 && *t.profile.Rows > 0 {
			t.fail(d.String(), errNoBins)
			continue
		}
		t.fail(d.String(), d.keep(t, bins))
	}
	return nil
}

func (t *table) distributionSQL(wanted []distribution) string {
	var bounds, values, bins, sets []string
	output := []string{"count(*) as bin_rows"}
	for i, d := range wanted {
		suffix := fmt.Sprintf("_%d", i)
		b, class, detail := d.sql(t, suffix), "class"+suffix, "detail"+suffix
		bounds, values = append(bounds, b.bounds...), append(values, b.values...)
		bins = append(bins, b.class+" as "+class, b.detail+" as "+detail)
		sets = append(sets, "("+class+", "+detail+")")
		output = append(output, class, detail, b.least+" as least"+suffix, b.greatest+" as greatest"+suffix)
	}
	measured := selectFrom(values, t.from+"\ncross join "+subquery(selectFrom(bounds, t.from), "bounds"))
	binned := selectFrom(slices.Concat([]string{"measured.*"}, bins), subquery(t.dialect.Fence(measured), "measured"))
	return selectFrom(output, subquery(binned, "binned")) + "\ngroup by grouping sets (" + commas(sets) + ")"
}
