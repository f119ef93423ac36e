package shape

import (
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// Unit is the size of a time bucket. Anything finer than a day counts as Hour, since a day holds such buckets whole.
type Unit uint8

// The bucket sizes.
const (
	Instant Unit = iota
	Hour
	Day
	Week
	Month
	Quarter
	Year
)

func (u Unit) String() string {
	return [...]string{"", "hour", "day", "week", "month", "quarter", "year"}[u]
}

// Days is the most days that one bucket spans.
func (u Unit) Days() int { return [...]int{0, 1, 1, 7, 31, 92, 366}[u] }

// ParseUnit reads a date part as the warehouses spell it.
func ParseUnit(text string) (Unit, bool) {
	switch strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "s") {
	case "microsecond", "millisecond", "second", "sec", "minute", "min", "mi", "hour", "hh", "hr", "h":
		return Hour, true
	case "day", "d", "dd":
		return Day, true
	case "week", "wk", "w":
		return Week, true
	case "month", "mm", "mon":
		return Month, true
	case "quarter", "q":
		return Quarter, true
	case "year", "yy", "yyyy", "y":
		return Year, true
	}
	return Instant, false
}

// timeStep is a function that keeps times in order, and what it does to them.
type timeStep struct {
	inner *expr
	unit  Unit // it truncates to this
	shift int  // it may move a time by this many days
	// parses is true when the inner value is not a time, so a filter cannot compare it with one.
	parses bool
}

// peel recognises one order-keeping function around a time.
func peel(e *expr, d *dialect.Dialect) (timeStep, bool) {
	if e.kind != scalarExpr {
		return timeStep{}, false
	}
	inner, constants := soleVariable(e.args)
	if inner == nil {
		return timeStep{}, false
	}
	step, ok := timeFunction(e, constants)
	step.inner = inner
	converts := e.op == "cast" || dateResults[e.op] || timestampResults[e.op] || zonedResults[e.op]
	switch class := inner.lineage.Class; {
	case converts && !class.IsTime():
		step.parses, step.shift = true, 0
	case d.OwnOffsets && class == dialect.ZonedTimestamp:
		step.shift = max(step.shift, 1)
	}
	return step, ok
}

func soleVariable(args []*expr) (variable *expr, constants []*expr) {
	for _, arg := range args {
		switch {
		case arg.isConstant():
			constants = append(constants, arg)
		case variable != nil:
			return nil, nil
		default:
			variable = arg
		}
	}
	return variable, constants
}

func timeFunction(e *expr, constants []*expr) (timeStep, bool) {
	var step timeStep
	switch e.op {
	case "date_trunc", "timestamp_trunc", "datetime_trunc", "trunc":
		return truncation(e, constants)
	case "time_bucket", "time_slice":
		days, ok := intervalDays(constants)
		return timeStep{shift: days}, ok
	case "+", "-", "dateadd", "date_add", "date_sub", "timestamp_add", "timestamp_sub", "timestampadd", "datetime_add", "datetime_sub":
		// Up to a day is a time zone written by hand. More makes it another time altogether.
		days, ok := intervalDays(constants)
		return timeStep{shift: 1}, ok && days <= 1 && e.lineage.Class.IsTime()
	case "last_day", "make_date", "date_from_parts":
		return step, false
	}
	if e.lineage.Class == dialect.Date {
		step.unit = Day
	}
	if len(constants) > 0 {
		step.shift = 1 // the other arguments name a zone
	}
	return step, e.lineage.Class.IsTime() && !sameType[e.op] && !timeShifts[e.op]
}

func truncation(e *expr, constants []*expr) (timeStep, bool) {
	if len(constants) == 0 {
		return timeStep{unit: Day}, e.lineage.Class.IsTime()
	}
	part := constants[0]
	if part.is("cast") {
		part = part.args[0]
	}
	if part.text == "isoweek" {
		return timeStep{shift: Week.Days() + 1}, true // a week that starts on another day than ours
	}
	unit, ok := ParseUnit(part.text)
	return timeStep{unit: unit, shift: len(constants) - 1}, ok
}

// intervalDays reads a constant length of time, rounding up: interval '6 days', interval 6 day, (hour, -5) or 6.
func intervalDays(parts []*expr) (int, bool) {
	var fields []string
	var collect func(e *expr)
	collect = func(e *expr) {
		for _, arg := range e.args {
			collect(arg)
		}
		if e.kind == literalExpr || e.op == "interval" {
			fields = append(fields, strings.Fields(e.text)...)
		}
	}
	for _, part := range parts {
		collect(part)
	}
	if len(fields) == 2 && !isNumber(fields[0]) {
		fields[0], fields[1] = fields[1], fields[0]
	}
	if len(fields) == 1 {
		fields = append(fields, "day")
	}
	if len(fields) != 2 {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimPrefix(fields[0], "-"))
	unit, ok := ParseUnit(fields[1])
	if unit == Hour {
		perDay := map[byte]int{'m': 24 * 60, 's': 24 * 60 * 60}[strings.ToLower(fields[1])[0]]
		perDay = max(perDay, 24)
		return (n + perDay - 1) / perDay, err == nil
	}
	return n * unit.Days(), ok && err == nil
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// chain is an expression and what it is an order-keeping function of, outermost first.
type chain struct {
	links  []*expr
	unit   Unit
	shift  int
	parses bool
}

func chainOf(e *expr, d *dialect.Dialect) chain {
	c := chain{links: []*expr{e}}
	for step, ok := peel(e, d); ok; step, ok = peel(step.inner, d) {
		c.links = append(c.links, step.inner)
		if step.unit == Week && c.unit > Week {
			step.shift += Week.Days() // weeks do not nest in months
		}
		c.unit, c.shift, c.parses = max(c.unit, step.unit), c.shift+step.shift, c.parses || step.parses
	}
	return c
}

func (c chain) base() *expr { return c.links[len(c.links)-1] }

// looksBack reports whether a row's value depends only on rows that sort before it or with it, and how many days back
// those can lie. It gives no bound for a frame counted in rows.
func (w *window) looksBack() (days int, bounded, ok bool) {
	switch {
	case w.function == "lead" || wholePartition[w.function]:
		return 0, false, false
	case w.frame == nil:
		// Snowflake and Redshift give these the whole partition by default.
		return 0, false, w.function != "last_value" && w.function != "nth_value"
	case w.frame.Start.Kind == parse.Following || w.frame.End.Kind == parse.Following:
		return 0, false, false
	case w.reach != nil && w.function != "lag" && !rankFunctions[w.function]:
		days, bounded = intervalDays([]*expr{w.reach})
	}
	return days, bounded, true
}

// unitOf is the finest step between an expression's values, going by its type alone.
func unitOf(e *expr) Unit {
	if e.lineage.Class == dialect.Date {
		return Day
	}
	return Instant
}
