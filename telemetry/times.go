package telemetry

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/telemetry/internal/tabular"
)

var (
	errNeeded   = errors.New("is needed; fill it in or remove the row")
	errBackward = errors.New("is before the start; export both times with their zone")
	errDateOnly = errors.New("has no time of day, without which the statement cannot be timed or put in order; " +
		"export full times, and do not let a spreadsheet shorten them")
)

// times fills in whichever of start, end and duration the row leaves out.
func (r *rowReader) times(s *Statement) {
	if calls := r.count(fieldCalls); calls != nil {
		s.Calls = *calls
	}
	execution, executed := r.duration(fieldExecution, 1)
	elapsed, timed := r.duration(fieldElapsed, s.Calls)
	measure := fieldElapsed
	switch {
	case r.has(fieldLogMessage):
		execution, elapsed, timed = s.Execution, s.Execution, true
	case !timed:
		elapsed, timed, measure = execution, executed, fieldExecution
	case !executed:
		execution = elapsed
	}
	s.Start, s.End, s.Execution = r.time(fieldStart), r.time(fieldEnd), execution
	r.settleDates(s, timed)
	if timed && r.exported && !s.Start.IsZero() && !s.End.IsZero() {
		r.checkUnit(s, measure, elapsed)
	}
	switch {
	case r.has(fieldCalls):
		if s.Calls == 0 {
			r.require(fieldCalls)
		}
	case s.Start.IsZero() && (s.End.IsZero() || !timed):
		r.require(fieldStart, fieldExecution, fieldElapsed, fieldEnd)
	case s.End.IsZero() && !timed:
		r.require(fieldExecution, fieldElapsed, fieldEnd)
	case s.Start.IsZero():
		s.Start = s.End.Add(-elapsed)
	case timed && !s.End.After(s.Start): // missing, or cut to the minute, or across a change of the clocks
		s.End = s.Start.Add(elapsed)
	case s.End.Before(s.Start):
		r.fail(fieldEnd, r.text(fieldEnd), errBackward)
	case !timed:
		s.Execution = s.End.Sub(s.Start)
	}
}

// require reports the first of the fields whose column is empty.
func (r *rowReader) require(fields ...field) {
	if i := slices.IndexFunc(fields, func(f field) bool { return r.has(f) && r.text(f) == "" }); i >= 0 {
		r.fail(fields[i], "", errNeeded)
	}
}

// settleDates keeps a date without a time of day from passing for midnight. A full time and a duration can replace it.
// Otherwise it serves only for a statement that is a build by itself, since the steps of one are told by their order.
func (r *rowReader) settleDates(s *Statement, timed bool) {
	isDate := func(t time.Time, f field) bool { return isWhole(t, 24*time.Hour) && tabular.IsDate(r.text(f)) }
	startIsDate, endIsDate := isDate(s.Start, fieldStart), isDate(s.End, fieldEnd)
	dated := fieldStart
	if !startIsDate {
		dated = fieldEnd
	}
	switch {
	case !startIsDate && !endIsDate:
	case timed && !startIsDate && !s.Start.IsZero():
		s.End = time.Time{}
	case timed && !endIsDate && !s.End.IsZero():
		s.Start = time.Time{}
	case !timed || lastVerb(s) >= verbDelete:
		r.fail(dated, r.text(dated), errDateOnly)
	default:
		s.Start, s.End = r.time(dated), time.Time{}
		if s.ID == "" && lastVerb(s) != verbNone {
			s.ID = r.nameDated(s)
		}
	}
}

func isWhole(t time.Time, unit time.Duration) bool {
	return t.Unix()%int64(unit/time.Second) == 0 && t.Nanosecond() == 0 && !t.IsZero()
}

// nameDated makes an id for a statement that has only a date. Like rows of one export get other ids, so each counts.
// An export that overlaps it gives them the same ones again, so none counts twice.
func (r *rowReader) nameDated(s *Statement) string {
	content := fnv.New64a()
	_, _ = fmt.Fprint(content, s.Start.Unix(), s.Execution, s.Text) // a hash cannot fail
	sum := content.Sum64()
	r.dated[sum]++
	return fmt.Sprintf("%s-%x-%d", s.Start.Format(time.DateOnly), sum, r.dated[sum])
}

// unitDoubt counts the writes whose execution time is far less than their span, against all that were long enough to tell.
// One such write was queued. If most are, the column is in another unit.
type unitDoubt struct {
	short, all int
	err        error
}

// checkUnit holds a duration against the time from start to end, to catch one that was converted to another unit.
// Only writes are held to it: a query's end may wait for its client, and no figure rests on its duration.
func (r *rowReader) checkUnit(s *Statement, measure field, stated time.Duration) {
	const factor = 10 // less than any two units differ by
	span, rounding := s.End.Sub(s.Start), 2*time.Second
	gap := (span - stated).Abs()
	if gap <= rounding && measure == fieldElapsed { // as in nearly every row
		return
	}
	if isWhole(s.Start, time.Minute) && isWhole(s.End, time.Minute) {
		rounding = time.Minute
	}
	clocksChanged := (gap-time.Hour).Abs() <= rounding && tabular.IsZoneless(r.text(fieldEnd))
	short, long := gap > rounding && stated < span/factor, gap > rounding && stated/factor > span
	telling := short || long || measure == fieldExecution && span > rounding
	if !telling || clocksChanged || lastVerb(s) == verbNone {
		return
	}
	if r.doubt.all++; !short && !long {
		return
	}
	problem := fmt.Errorf("means %v, but the start and the end are %v apart; export it in %s, as the warehouse keeps it, and both times in one zone",
		stated, span, unitNames[r.unit])
	if long || measure == fieldElapsed {
		r.fail(measure, r.text(measure), problem)
		return
	}
	r.doubt.short++
	r.doubt.err = r.cellError(r.sources[measure][0].column, r.text(measure), problem)
}

var unitNames = map[time.Duration]string{time.Millisecond: "milliseconds", time.Microsecond: "microseconds"}

func (d unitDoubt) verdict() error {
	if d.short > d.all/2 {
		return d.err
	}
	return nil
}
