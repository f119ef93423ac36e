package tabular

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how a file writes a date that ends in the year. The zero value means that it is not known.
type DateOrder uint8

// The orders of day and month.
const (
	DayFirst DateOrder = iota + 1
	MonthFirst
)

var (
	// ErrTime means that a cell holds no time.
	ErrTime = errors.New("is not a time; write it as 2024-01-31T14:05:00Z")
	// ErrAmbiguousDate means that a cell is one date with the day first and another with the month first.
	ErrAmbiguousDate = errors.New("could have the day or the month first, and nothing in the file settles which; " +
		"write times as 2024-01-31T14:05:00Z")
	// ErrMixedDates is ErrAmbiguousDate in a file that has dates of both orders.
	ErrMixedDates = errors.New("could have the day or the month first, and the file has dates of both kinds; " +
		"write times as 2024-01-31T14:05:00Z")
	// ErrZone means that a time ends in something other than an offset or an abbreviation with one meaning.
	ErrZone = errors.New("has an unknown or ambiguous time zone; export times in UTC or with an offset such as +05:30")
)

// zoneHours leaves out CST and IST, which name several zones each.
var zoneHours = map[string]int{
	"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "HKT": 8, "SGT": 8,
	"AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}

var (
	spelledTime = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?` +
		`(\d{1,4}|[a-z]{3,9})([-/. ]) *(\d{1,2}|[a-z]{3,9})[-/., ]+(\d{1,4})` +
		`(?:(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *([ap]m)?)? *([-+a-z].*)?$`)
	wideSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
)

// clock is a time in parts, before they are checked.
type clock struct {
	year, month, day, hour, minute, second, nanos int
	zone                                          string
}

// ParseTime reads a time and returns it in UTC, which is also the zone of a time that names none.
// The order is used only for a date that could be read both ways.
func ParseTime(cell string, order DateOrder) (time.Time, error) {
	if c, ok := isoClock(cell); ok {
		if t, err := c.time(); err == nil {
			return t, nil
		}
	}
	if n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil {
		return numericTime(n)
	}
	parts := spelledTime.FindStringSubmatch(wideSpaces.Replace(cell))
	if parts == nil {
		return time.Time{}, ErrTime
	}
	c := clock{hour: atoi(parts[5]), minute: atoi(parts[6]), second: atoi(parts[7]), nanos: nanos(parts[8]), zone: parts[10]}
	if half := strings.ToLower(parts[9]); half != "" {
		if c.hour %= 12; half == "pm" {
			c.hour += 12
		}
	}
	if err := c.setDate(parts[1], parts[3], parts[4], order); err != nil {
		return time.Time{}, err
	}
	return c.time()
}

// OrderOf returns the order of day and month that a cell shows its file to use, or 0. Points mean that the day is first.
func OrderOf(cell string) DateOrder {
	if _, size := leadingDigits(cell); size > 2 {
		return 0
	}
	parts := spelledTime.FindStringSubmatch(wideSpaces.Replace(cell))
	if parts == nil || atoi(parts[1]) == 0 || atoi(parts[3]) == 0 {
		return 0
	}
	order := orderOf(atoi(parts[1]), atoi(parts[3]))
	if order == 0 && parts[2] == "." {
		return DayFirst
	}
	return order
}

func orderOf(first, second int) DateOrder {
	switch {
	case second > 12:
		return MonthFirst
	case first > 12:
		return DayFirst
	}
	return 0
}

// IsDate reports whether a cell that ParseTime reads as a midnight gives only the day.
func IsDate(cell string) bool {
	n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return !strings.Contains(cell, ":") && (err != nil || n < lastDayNumber)
}

// IsZoneless reports whether a time is written without its zone, and so may be a local one.
func IsZoneless(cell string) bool {
	parts := spelledTime.FindStringSubmatch(wideSpaces.Replace(cell))
	return parts == nil || parts[10] == ""
}

func (c *clock) setDate(first, second, third string, order DateOrder) error {
	a, b := atoi(first), atoi(second)
	if c.year = atoi(third); len(third) == 2 {
		c.year += 2000
	}
	switch {
	case a == 0:
		c.month, c.day = monthNumber(first), b
	case len(first) == 4:
		c.year, c.month, c.day = a, max(b, monthNumber(second)), atoi(third)
	case b == 0:
		c.month, c.day = monthNumber(second), a
	default:
		if shown := orderOf(a, b); shown != 0 {
			order = shown
		}
		if order == 0 && a != b {
			return ErrAmbiguousDate
		}
		if c.month, c.day = a, b; order == DayFirst {
			c.month, c.day = b, a
		}
	}
	return nil
}

// isoClock reads 2024-01-31 14:05:00 and whatever follows. Nearly every time has this form, so it is read by hand.
func isoClock(s string) (c clock, ok bool) {
	if len(s) < 19 || s[4] != '-' || s[7] != '-' || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return c, false
	}
	ok = true
	pair := func(at int) int {
		tens, ones := s[at]-'0', s[at+1]-'0'
		ok = ok && tens <= 9 && ones <= 9
		return int(tens)*10 + int(ones)
	}
	c = clock{year: pair(0)*100 + pair(2), month: pair(5), day: pair(8), hour: pair(11), minute: pair(14), second: pair(17)}
	if c.zone = s[19:]; c.zone != "" && c.zone[0] == '.' {
		_, size := leadingDigits(c.zone[1:])
		c.nanos, c.zone = nanos(c.zone[1:1+size]), c.zone[1+size:]
	}
	return c, ok
}

func (c *clock) time() (time.Time, error) {
	offset, ok := zoneOffset(c.zone)
	if !ok {
		return time.Time{}, ErrZone
	}
	t := time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, c.nanos, time.UTC)
	if c.year < 1970 || c.year > 2200 || c.month < 1 || c.month > 12 || c.hour > 23 || c.minute > 59 || c.second > 60 ||
		c.day < 1 || c.day > 28 && t.Day() != c.day {
		return time.Time{}, ErrTime
	}
	return t.Add(-offset), nil
}

func zoneOffset(zone string) (time.Duration, bool) {
	zone = strings.TrimPrefix(strings.TrimPrefix(zone[skipSpaces(zone, 0):], "UTC"), "GMT")
	switch {
	case zone == "" || zone == "Z" || zone == "z":
		return 0, true
	case zone[0] != '+' && zone[0] != '-':
		hours, ok := zoneHours[zone]
		return time.Duration(hours) * time.Hour, ok
	}
	hours, size := leadingDigits(zone[1:])
	rest := strings.TrimPrefix(zone[1+size:], ":")
	minutes, minuteSize := leadingDigits(rest)
	if size == 4 {
		hours, minutes = hours/100, hours%100
	}
	offset := time.Duration(hours*60+minutes) * time.Minute
	if zone[0] == '-' {
		offset = -offset
	}
	return offset, size > 0 && size <= 4 && minuteSize <= 2 && minuteSize == len(rest) && hours <= 14 && minutes < 60
}

// The range of a spreadsheet's day numbers in this century.
const firstDayNumber, lastDayNumber = 36500, 73000

// numericTime reads a spreadsheet's day number or a Unix time. For this century each unit has a range of its own.
func numericTime(n float64) (time.Time, error) {
	const unixEpochDay, millisPerDay = 25569, 24 * 60 * 60 * 1000
	if n > firstDayNumber && n < lastDayNumber {
		return time.UnixMilli(int64(math.Round((n - unixEpochDay) * millisPerDay))).UTC(), nil
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := n / perSecond; seconds > 9e8 && seconds < 4.2e9 {
			return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), nil
		}
	}
	return time.Time{}, ErrTime
}

func monthNumber(name string) int {
	for month := time.January; month <= time.December; month++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(month.String()), strings.ToLower(name)) {
			return int(month)
		}
	}
	return 0
}

func atoi(digits string) int {
	n, _ := leadingDigits(digits)
	return int(n)
}

// nanos reads the digits of a fraction of a second.
func nanos(digits string) int {
	n := atoi(digits[:min(len(digits), 9)])
	for range 9 - len(digits) {
		n *= 10
	}
	return n
}
