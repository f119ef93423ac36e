package slice

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// nests reports whether no small bucket straddles the edge of a large one.
func nests(small, large follow.Period) bool {
	return small <= large && (small != follow.Week || large == follow.Week)
}

// grainOf reads the step between a column's values from its type and its name.
func grainOf(name string, class dialect.Class) (unit, atMost follow.Period) {
	words := strings.Split(strings.ToLower(name), "_")
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(wanted, w) })
	}
	if class == dialect.Date {
		unit = follow.Day
	}
	named := follow.Instant
	for u := follow.Hour; u <= follow.Year; u++ {
		if has(u.String()) || u == follow.Day && has("date", "dt", "ds") && !has("time") {
			named = u
		}
	}
	switch {
	case class == dialect.Date || class == dialect.Unknown && named > follow.Instant:
		return max(unit, named), max(unit, named)
	case class.IsTime() || has("at", "ts", "time", "timestamp", "tstamp", "datetime"):
		return follow.Instant, named
	}
	return follow.Instant, max(named, follow.Day)
}

// unitOf is the finest step between the values of a class.
func unitOf(class dialect.Class) follow.Period {
	if class == dialect.Date {
		return follow.Day
	}
	return follow.Instant
}

// shiftDirections gives 1 for the functions that take a length of time away, and -1 for those that add it.
var shiftDirections = map[string]float64{
	"-": 1, "date_sub": 1, "timestamp_sub": 1, "datetime_sub": 1,
	"+": -1, "dateadd": -1, "date_add": -1, "timestamp_add": -1, "timestampadd": -1, "datetime_add": -1,
}

// timeStep is what a function that keeps times in order does to them.
type timeStep struct {
	// unit is what it truncates to, and moves is true when it may shift a time, as into another zone.
	unit  follow.Period
	moves bool
}

// timeStep recognises such a function, given its arguments other than the time, and the class of its result.
func (m *model) timeStep(e *rel.Expr, constants []*rel.Expr, class dialect.Class) (timeStep, bool) {
	switch {
	case isOneOf(e.Op, "date_trunc timestamp_trunc datetime_trunc trunc"):
		if len(constants) == 0 {
			return timeStep{unit: follow.Day}, class.IsTime()
		}
		part := constants[0]
		if part.Is("cast") {
			part = part.Args[0]
		}
		if part.Detail == "isoweek" || strings.HasPrefix(part.Detail, "week(") {
			return timeStep{moves: true}, true // a week that starts on another day than ours
		}
		unit, ok := follow.ParsePeriod(part.Detail)
		return timeStep{unit, len(constants) > 1}, ok
	case isOneOf(e.Op, "time_bucket time_slice"):
		_, known := m.duration(constants...).length()
		return timeStep{moves: true}, known
	case shiftDirections[e.Op] != 0:
		// Up to a day is a time zone written by hand. More makes it another time altogether.
		days, known := m.duration(constants...).length()
		return timeStep{moves: true}, known && days <= 1 && class.IsTime()
	case e.Op == "extract":
		return timeStep{follow.Day, len(constants) > 1}, class == dialect.Date
	case lineage.IsCoalesce(e) || isOneOf(e.Op, "last_day make_date date_from_parts add_months nullif greatest least"):
		return timeStep{}, false
	}
	// Any other argument of a conversion names a zone or a format.
	return timeStep{unitOf(class), len(constants) > 0}, class.IsTime()
}

// duration is a constant length of time: amount times a unit of so many days.
type duration struct {
	amount, days float64
	unit         follow.Period
	// vague is true when the amount is not known, and unread when the unit may not be either.
	vague, unread bool
}

func (d duration) length() (days float64, known bool) {
	return math.Abs(d.amount * d.days), !d.vague && !d.unread
}

// duration reads interval '6 days', interval 6 day, (hour, -5) or 6.
func (m *model) duration(parts ...*rel.Expr) duration {
	d := duration{amount: 1, unit: follow.Day, days: 1, vague: len(parts) == 0}
	for _, e := range parts {
		m.measure(e, &d)
	}
	return d
}

func (m *model) measure(e *rel.Expr, d *duration) {
	switch {
	case e.Is("-") && len(e.Args) == 1:
		d.amount = -d.amount
	case e.Kind != rel.Literal && !isOneOf(e.Op, "interval * cast"):
		d.vague, d.unread = true, d.unread || e.Op != "+" && e.Op != "-"
	}
	for _, arg := range e.Args {
		m.measure(arg, d)
	}
	if e.Op == "cast" {
		return
	}
	fields := strings.Fields(e.Detail)
	d.unread = d.unread || len(fields) > 2
	for _, field := range fields {
		unit, isUnit := follow.ParsePeriod(field)
		n, err := strconv.ParseFloat(field, 64)
		switch _, late := m.Symbol(field); {
		case late:
			d.vague = true
		case err == nil:
			d.amount *= n
		case !isUnit:
			d.unread = true
		case unit == follow.Hour:
			perDay := map[byte]float64{'m': 24 * 60, 's': 24 * 60 * 60}[strings.ToLower(field)[0]]
			d.unit, d.days = follow.Hour, 1/max(perDay, 24)
		default:
			d.unit, d.days = unit, float64(unit.Days())
		}
	}
}
