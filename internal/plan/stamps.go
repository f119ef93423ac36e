package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/shape"
)

// stampPicker names the column of an input that says when its rows changed, or "" when it has none.
type stampPicker func(input *shape.Table) string

func named(name string) stampPicker {
	return func(input *shape.Table) string {
		if i := slices.IndexFunc(input.Columns(), func(c shape.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
			return input.Columns()[i].Name
		}
		return ""
	}
}

// stampPickers gives each input's best stamp, then its next best, in case probes rule the first out.
func (d *Draft) stampPickers() []stampPicker {
	if d.Overrides.Watermark != "" {
		return []stampPicker{named(d.Overrides.Watermark)}
	}
	known := map[*shape.Table][]string{}
	nth := func(n int) stampPicker {
		return func(input *shape.Table) string {
			stamps, ok := known[input]
			if !ok {
				stamps = stampsOf(input)
				known[input] = stamps
			}
			if len(stamps) == 0 {
				return ""
			}
			return stamps[min(n, len(stamps)-1)]
		}
	}
	return []stampPicker{nth(0), nth(1)}
}

// stampsOf lists an input's change and arrival times, best first, or else its best event time.
func stampsOf(input *shape.Table) []string {
	role := func(c shape.Column) naming.Role { return roleOf(input.Feeds(c.Name)) }
	times := timesOf(input)
	slices.SortStableFunc(times, func(a, b shape.Column) int {
		return cmp.Or(cmp.Compare(role(a), role(b)), falseLast(a.NotNull, b.NotNull))
	})
	var stamps []string
	for i, c := range times {
		if role(c) <= naming.ArrivalTime || i == 0 && role(c) < naming.PlannedTime {
			stamps = append(stamps, c.Name)
		}
	}
	return stamps
}

// copyOf returns the source column that an input's column is, unchanged.
func copyOf(input *shape.Table, name string) (shape.Origin, bool) {
	c, ok := input.Column(name)
	if !ok || !c.Copied || !c.Stable() || len(c.Origins) != 1 {
		return shape.Origin{}, false
	}
	return c.Origins[0], true
}

// creationOf returns the creation time beside a driver's change time. In many tables a row that was never updated has
// no change time, and this one stands in.
func creationOf(driver shape.Driver) (column string, origin shape.Origin) {
	table := driver.Input.Table
	stamp, ok := copyOf(table, driver.Stamp)
	if !ok || stamp.Source.Role(stamp.Column) != naming.ChangeTime {
		return "", shape.Origin{}
	}
	for _, c := range timesOf(table) {
		if origin, ok := copyOf(table, c.Name); ok && origin.Source == stamp.Source && origin.Source.Role(origin.Column) == naming.CreationTime {
			return c.Name, origin
		}
	}
	return "", shape.Origin{}
}

// belowInlined moves a lookup from an ephemeral model down to its source. An ephemeral model has no relation to query,
// and one that is read twice is computed whole. The source can only show more changes, never fewer.
func (d *Draft) belowInlined(driver shape.Driver) shape.Driver {
	stamp, ok := copyOf(driver.Input.Table, driver.Stamp)
	// A unit test would have to mock the new input.
	if driver.Input.CTE == "" || !ok || stamp.Source.Kind != shape.Raw || len(d.Node.UnitTests) > 0 {
		return driver
	}
	below := shape.Driver{Input: &shape.Input{Table: stamp.Source.Table(), Stored: true}, Stamp: stamp.Column}
	for _, name := range driver.Columns {
		origin, ok := copyOf(driver.Input.Table, name)
		if !ok || origin.Source != stamp.Source {
			return driver
		}
		below.Columns = append(below.Columns, origin.Column)
	}
	return below
}
