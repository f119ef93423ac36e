package probe

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// lagEnds holds the upper end of each bin of lags but the last, in seconds. The first bin is that of early rows.
var lagEnds = []int64{
	-secondsPerDay - 1, 0, 60, 600, 3600, 6 * 3600, 12 * 3600,
	secondsPerDay, 2 * secondsPerDay, 3 * secondsPerDay, 5 * secondsPerDay, 7 * secondsPerDay, 14 * secondsPerDay,
	30 * secondsPerDay, 60 * secondsPerDay, 90 * secondsPerDay, 180 * secondsPerDay, 365 * secondsPerDay,
}

// lagPair is the distribution behind a Lateness. A bin's class is 1 when its rows count, and its detail is an index
// into lagEnds.
type lagPair Lag

func (l lagPair) String() string { return "the lag from " + l.Event + " to " + l.Arrival }

func (l lagPair) sql(t *table, suffix string) binning {
	d, arrival, lag := t.dialect, t.column(l.Arrival), "lag"+suffix
	seconds, first := d.Epoch(arrival), d.Epoch("min("+arrival+")")
	if l.ArrivalIsEpochText {
		// Whole seconds have ten digits from 2001 to 2286, and no one type reads the fraction in every warehouse.
		seconds = "cast(substring(" + d.Text(arrival) + ", 1, 10) as bigint)"
		first = "min(" + seconds + ")"
	}
	return binning{
		bounds: []string{fmt.Sprintf("%s + %d as backfill%s", first, secondsPerDay, suffix)},
		values: []string{
			seconds + " - " + d.Epoch(t.column(l.Event)) + " as " + lag,
			seconds + " > bounds.backfill" + suffix + " as is_later" + suffix,
		},
		class:  "case when is_later" + suffix + " and " + lag + " is not null then 1 else 0 end",
		detail: lagBin(lag, 0, len(lagEnds)),
		least:  "0", greatest: "max(" + lag + ")",
	}
}

// lagBin finds a lag's bin, from first to last, by halving: Postgres works the lag out anew for each comparison.
func lagBin(lag string, first, last int) string {
	if first == last {
		return strconv.Itoa(first)
	}
	middle := (first + last) / 2
	return fmt.Sprintf("case when %s <= %d then %s else %s end",
		lag, lagEnds[middle], lagBin(lag, first, middle), lagBin(lag, middle+1, last))
}

func (l lagPair) keep(t *table, bins []bin) error {
	bins = slices.DeleteFunc(bins, func(b bin) bool { return b.class == 0 })
	if len(bins) == 0 {
		return nil
	}
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Compare(a.detail.value, b.detail.value) })
	late := &Lateness{Worst: lateBy(bins[len(bins)-1].greatest.value)}
	for _, b := range bins {
		late.Rows += b.rows
		if b.detail.value == 0 {
			late.Early = b.rows
		}
		upTo := late.Worst
		if i := b.detail.value; i >= 0 && i < int64(len(lagEnds)) {
			upTo = min(upTo, lateBy(lagEnds[i]))
		}
		if last := len(late.Histogram) - 1; last >= 0 && late.Histogram[last].UpTo == upTo {
			late.Histogram[last].Rows += b.rows
		} else {
			late.Histogram = append(late.Histogram, Bin{UpTo: upTo, Rows: b.rows})
		}
	}
	t.profile.lags[[2]string{l.Event, l.Arrival}] = late
	return nil
}

// lateBy keeps a lag within what a Duration holds, which an event dated in the year 1 would not be.
func lateBy(seconds int64) time.Duration {
	const longest = math.MaxInt64 / int64(time.Second) / 2 // leaves room to add a margin
	return time.Duration(min(max(seconds, 0), longest)) * time.Second
}
