package fingerprint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// How long the buckets stay short. An input's are coarser, since all that is asked of them is whether rows left.
const (
	tableDailyMonths, tableMonthlyYears = 36, 10
	inputDailyMonths, inputMonthlyYears = 2, 1
)

var errMoving = errors.New("the table changed while it was being read; record again once the build has finished")

// Take fingerprints a table with two scans, one more for each view, and one of each input.
func Take(ctx context.Context, q Querier, d *dialect.Dialect, spec Spec) (Snapshot, error) {
	t := taker{q: q, w: writer{Dialect: d}, spec: spec}
	if err := t.take(ctx); err != nil {
		return Snapshot{}, fmt.Errorf("cannot fingerprint %s: %w", spec.Relation.Name, err)
	}
	return t.snapshot, nil
}

func check(d *dialect.Dialect, spec Spec) error {
	if d.RowHash.Name == "" {
		return fmt.Errorf("no hash function is known for %s", d.Title)
	}
	return spec.validate()
}

type taker struct {
	q        Querier
	w        writer
	spec     Spec
	snapshot Snapshot
}

func (t *taker) take(ctx context.Context) error {
	if err := check(t.w.Dialect, t.spec); err != nil {
		return err
	}
	if err := t.describe(ctx); err != nil {
		return err
	}
	s := &t.snapshot
	s.Hash, s.Salt, s.Columns, s.Times = t.w.RowHash.Name, t.spec.Salt, digest(t.spec.Columns), t.spec.timeColumns()
	rows, units, err := t.survey(ctx)
	if err != nil {
		return err
	}
	if s.Tally, err = t.tally(ctx, t.spec.Relation, t.spec.Columns, s.Times); err != nil {
		return err
	}
	if s.Rows != rows {
		return errMoving
	}
	for i := range s.Times {
		column := &s.Times[i]
		column.fold(newCalendar(column.Latest.or(s.Clock), tableDailyMonths, tableMonthlyYears))
	}
	for i := range t.spec.Views {
		if err := t.sample(ctx, i, units[i]); err != nil {
			return err
		}
	}
	for _, input := range t.spec.Inputs {
		if err := t.input(ctx, input); err != nil {
			return fmt.Errorf("input %s: %w", input.ID, err)
		}
	}
	s.fit()
	return nil
}

// describe learns the columns' types, which decide how each is hashed.
func (t *taker) describe(ctx context.Context) (err error) {
	relations := []warehouse.Relation{t.spec.Relation}
	for _, input := range t.spec.Inputs {
		relations = append(relations, input.Relation)
	}
	t.w.tables, err = t.q.Describe(ctx, relations)
	return err
}

// survey notes the clock and the maxima, and returns the number of rows and an estimate of each view's units.
func (t *taker) survey(ctx context.Context) (rows int64, units []int64, err error) {
	s := &t.snapshot
	units = make([]int64, len(t.spec.Views))
	err = eachRow(ctx, t.q, t.w.survey(t.spec), func(c *cells) {
		s.Clock, s.WeekStart, s.Engine, rows = c.instant(), c.instant().Time().Weekday(), uint64(c.number()), c.number()
		for i := range s.Times {
			s.Times[i].Max, s.Times[i].Latest = c.instant(), c.instant()
		}
		for i := range units {
			units[i] = c.number() * censusShare
		}
	})
	return rows, units, err
}

// tally returns a relation's total, and leaves the days of each time column in it, not yet folded.
func (t *taker) tally(ctx context.Context, relation warehouse.Relation, columns []string, times []TimeColumn) (total Tally, err error) {
	err = eachRow(ctx, t.q, t.w.tally(relation, columns, times), func(c *cells) {
		rows := c.tally()
		if len(times) == 0 {
			total = rows
		}
		for i := range times {
			grouped, start, early := c.number() == 0, c.instant(), c.number() == 1
			if !grouped {
				continue
			}
			if times[i].add(start, early, rows); i == 0 {
				total = total.plus(rows)
			}
		}
	})
	return total, err
}

func (t *taker) sample(ctx context.Context, index int, units int64) error {
	view, limit := t.spec.Views[index], t.spec.unitLimit(index)
	sample := Sample{Unit: sortedUnit(view.Unit), Times: slices.Clone(t.spec.Times), Below: allHashes}
	for _, stamp := range view.Stamps {
		sample.Times = append(sample.Times, stamp.Name)
	}
	// The estimate is rough, so aim past the limit.
	if wanted := int64(limit) * 3 / 2; units > wanted {
		sample.Below = allHashes / uint64(units) * uint64(wanted)
	}
	err := eachRow(ctx, t.q, t.w.sample(t.spec, view, sample.Below, limit), func(c *cells) {
		unit := Unit{Hash: uint64(c.number()), Tally: c.tally()}
		for range sample.Times {
			unit.Times = append(unit.Times, c.instant())
		}
		sample.Units = append(sample.Units, unit)
	})
	if len(sample.Units) >= limit && limit > 0 {
		sample.Below = sample.Units[len(sample.Units)-1].Hash + 1
	}
	t.snapshot.Samples = append(t.snapshot.Samples, sample)
	return err
}

func (t *taker) input(ctx context.Context, input Input) error {
	times := input.timeColumns()
	total, err := t.tally(ctx, input.Relation, input.Columns, times)
	if err != nil {
		return err
	}
	state := InputState{ID: input.ID, Columns: digest(input.Columns), Tally: total}
	if len(times) > 0 {
		state.ChangeTime = &times[0]
		state.ChangeTime.fold(newCalendar(times[0].lastDay(t.snapshot.Clock), inputDailyMonths, inputMonthlyYears))
	}
	t.snapshot.Inputs = append(t.snapshot.Inputs, state)
	return nil
}

func emptyTimeColumn(name string) TimeColumn {
	return TimeColumn{Name: name, Max: Null, Latest: Null, Split: Null}
}

func (s Spec) timeColumns() (columns []TimeColumn) {
	for _, name := range s.Times {
		column := emptyTimeColumn(name)
		if s.Previous != nil && s.Previous.TimeColumn(name) != nil {
			column.Split = s.Previous.TimeColumn(name).Latest
		}
		columns = append(columns, column)
	}
	return columns
}

func (in Input) timeColumns() []TimeColumn {
	if in.ChangeTime == "" {
		return nil
	}
	return []TimeColumn{emptyTimeColumn(in.ChangeTime)}
}

// add takes rows of one day, which are early when they are not after Split.
func (c *TimeColumn) add(t Instant, early bool, rows Tally) {
	if t == Null {
		c.Nulls = c.Nulls.plus(rows)
		return
	}
	c.Buckets = append(c.Buckets, Bucket{t.midnight(), rows})
	if early && t.midnight() == c.Split.midnight() {
		c.BeforeSplit = c.BeforeSplit.plus(rows)
	}
}

// lastDay is the last day with rows that is not after the clock, or else the clock.
func (c *TimeColumn) lastDay(clock Instant) Instant {
	last := Null
	for _, bucket := range c.Buckets {
		if bucket.Start <= clock {
			last = max(last, bucket.Start)
		}
	}
	return last.or(clock)
}

// fold sorts the days and merges them into a calendar's buckets.
func (c *TimeColumn) fold(calendar Calendar) {
	days := c.Buckets
	slices.SortFunc(days, func(a, b Bucket) int { return cmp.Compare(a.Start, b.Start) })
	c.Calendar, c.Buckets = calendar, nil
	for _, bucket := range days {
		bucket.Start = calendar.start(bucket.Start)
		if last := len(c.Buckets) - 1; last >= 0 && c.Buckets[last].Start == bucket.Start {
			c.Buckets[last].Tally = c.Buckets[last].plus(bucket.Tally)
		} else {
			c.Buckets = append(c.Buckets, bucket)
		}
	}
}

func (t Instant) or(fallback Instant) Instant {
	if t == Null {
		return fallback
	}
	return t
}

func digest(columns []string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(columns)), "\x00")))
	return hex.EncodeToString(sum[:8])
}
