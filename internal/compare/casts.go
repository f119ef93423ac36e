package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/dialect"
	"github.com/incrementalize/incrementalize/telemetry"
)

// column is one that both tables have.
type column struct {
	name  string // as A spells it
	alias string // what the queries call it
	// read is the expression that reads it from each side. Both give the same type, so that their hashes compare.
	read  [2]string
	class dialect.Class
	// castTo is empty when both sides have the same type.
	castTo string
	// single is true when either side is a 32-bit float.
	single bool
	// readType is the type that read gives, or empty when it is not known.
	readType string
}

const asText = "text"

func (e engine) pairColumns(a, b telemetry.Column) column {
	c := column{name: a.Name, class: dialect.Classify(a.Type)}
	if !strings.EqualFold(a.Type, b.Type) {
		c.castTo, c.class = e.commonType(a.Type, b.Type)
	}
	c.readType = cmp.Or(c.castTo, a.Type)
	for side, stored := range []telemetry.Column{a, b} {
		c.read[side] = e.read(stored, c.castTo)
		c.single = c.single || slices.Contains(e.singles, strings.ToLower(stored.Type))
	}
	return c
}

// commonType is the type in which values of two types can be compared.
func (e engine) commonType(a, b string) (string, dialect.Class) {
	x, y := dialect.Classify(a), dialect.Classify(b)
	numbers := isNumber(x) && isNumber(y)
	switch {
	case numbers && (x == dialect.Float || y == dialect.Float):
		return e.double, dialect.Float
	case numbers:
		name, class := e.anyDecimal, x
		if name == "" {
			name = fmt.Sprintf("decimal(38, %d)", max(scale(a), scale(b)))
		}
		if x != y {
			class = dialect.Decimal
		}
		return name, class
	case !x.IsTime() || !y.IsTime():
		return asText, dialect.String
	case x == dialect.ZonedTimestamp || y == dialect.ZonedTimestamp:
		return e.zoned, dialect.ZonedTimestamp
	}
	return e.timestamp, dialect.Timestamp
}

func (e engine) read(stored telemetry.Column, castTo string) string {
	x, typeName := e.dialect.Quote(stored.Name), strings.ToLower(stored.Type)
	switch {
	case castTo == asText && dialect.Classify(typeName) == dialect.Other:
		return e.nestedText(x)
	case castTo == asText:
		return e.dialect.Text(x)
	case castTo != "":
		x, typeName = "cast("+x+" as "+castTo+")", castTo
	}
	if e.trimScale != "" && typeName == e.anyDecimal {
		return e.trimScale + "(" + x + ")"
	}
	return x
}

// nestedText is text for a value that may be an array, a struct or the like.
func (e engine) nestedText(x string) string {
	if e.serialize != "" && e.opaque == nil {
		return e.serialize + "(" + x + ")"
	}
	return e.dialect.Text(x)
}

func isNumber(c dialect.Class) bool {
	return c == dialect.Integer || c == dialect.Decimal || c == dialect.Float
}

// scale is the 2 of decimal(12, 2), and 0 for a type that states none.
func scale(typeName string) int {
	_, rest, _ := strings.Cut(typeName, ",")
	n, err := strconv.Atoi(strings.Trim(rest, " )"))
	if err != nil {
		return 0
	}
	return n
}
