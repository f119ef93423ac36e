package tabular

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Mark is the character that a file writes before a fraction. The zero value means that it is not known.
type Mark byte

// The decimal marks.
const (
	Point Mark = '.'
	Comma Mark = ','
)

var (
	// ErrNumber means that a cell holds no number, or a negative one.
	ErrNumber = errors.New("is not a number of zero or more; correct it or leave it empty")
	// ErrAmbiguousNumber means that a cell is one number with a decimal point and another with a decimal comma.
	ErrAmbiguousNumber = errors.New("could hold a decimal mark or a thousands separator, and nothing in the file " +
		"settles which; save the numbers without thousands separators, and with a decimal point where they have a fraction")
)

var (
	groupSpaces = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "’", "")
	withPoint   = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$`)
	withComma   = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)
)

// IsNull reports whether a trimmed cell is empty or holds a tool's word for a missing value.
func IsNull(cell string) bool {
	switch cell {
	case "", "NULL", "null", "Null", "(null)", "[NULL]", "<null>", `\N`, `\\N`, "None", "NaN", "nan", "NaT", "<NA>",
		"N/A", "n/a", "#N/A":
		return true
	}
	return false
}

// IsPlaceholder is like IsNull, but also knows the words that could be the name of a schema or a table.
func IsPlaceholder(cell string) bool {
	switch cell {
	case "NA", "na", "-", "--", "–", "—", "none", "NONE", "nil", "<nil>", "(NULL)", "<NULL>", "undefined":
		return true
	}
	return IsNull(cell)
}

// ParseNumber reads a number that is not negative. whole says that its column has no fractions, which settles 1.234.
// The mark is used only for a value that could be read both ways.
func ParseNumber(cell string, whole bool, mark Mark) (float64, error) {
	if n, size := leadingDigits(cell); size == len(cell) && size > 0 && size < 19 {
		return float64(n), nil
	}
	if isPlainDecimal(cell, mark) {
		if n, err := strconv.ParseFloat(cell, 64); err == nil {
			return n, nil
		}
	}
	cell = groupSpaces.Replace(cell)
	shown, valid := markOf(cell, whole)
	switch {
	case !valid:
		return 0, ErrNumber
	case shown != 0:
		mark = shown
	case mark == 0 && strings.ContainsAny(cell, ".,"):
		return 0, ErrAmbiguousNumber
	}
	if mark == Comma {
		cell = strings.ReplaceAll(strings.ReplaceAll(cell, ".", ""), ",", ".")
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(cell, ",", ""), 64)
	if err != nil {
		return 0, ErrNumber
	}
	return n, nil
}

// isPlainDecimal spares the commonest fractions the regular expressions.
func isPlainDecimal(cell string, mark Mark) bool {
	before, after, _ := strings.Cut(cell, ".")
	_, integer := leadingDigits(before)
	_, fraction := leadingDigits(after)
	return integer == len(before) && fraction == len(after) && (fraction != 3 || before == "0" || mark == Point)
}

// MarkOf returns the decimal mark that a cell proves its file to use, or 0.
func MarkOf(cell string, whole bool) Mark {
	if !strings.ContainsAny(cell, ".,") {
		return 0
	}
	mark, _ := markOf(groupSpaces.Replace(cell), whole)
	return mark
}

func markOf(cell string, whole bool) (mark Mark, valid bool) {
	point, comma := withPoint.MatchString(cell), withComma.MatchString(cell)
	if point && comma && whole && !strings.HasSuffix(cell, "000") {
		point, comma = !strings.Contains(cell, "."), !strings.Contains(cell, ",")
	}
	switch {
	case point == comma:
		return 0, point
	case point:
		return Point, true
	}
	return Comma, true
}

func leadingDigits(text string) (n int64, size int) {
	for ; size < len(text) && text[size]-'0' <= 9; size++ {
		n = n*10 + int64(text[size]-'0')
	}
	return n, size
}
