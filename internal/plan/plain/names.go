package plain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// What the names of a source's columns suggest. They nominate a column, and what is then taken on trust is an obligation.

// grade ranks a time as a watermark. Lower is better.
type grade int

const (
	// promised is the stamp of a loader that documents it as moving on every write.
	promised = grade(naming.ChangeTime) - 1
	arrival  = grade(naming.ArrivalTime)
	creation = grade(naming.CreationTime)
	other    = grade(naming.OtherTime)
	planned  = grade(naming.PlannedTime)
)

// gradeOf is the weakest grade of some columns.
func gradeOf(origins ...lineage.Origin) grade {
	if len(origins) == 0 {
		return planned
	}
	weakest := promised
	for _, o := range origins {
		if !naming.IsLoaderStamp(o.Column) {
			weakest = max(weakest, grade(o.Role()))
		}
	}
	return weakest
}

func originsOf(feeds []follow.Feed) []lineage.Origin {
	return mapped(feeds, func(f follow.Feed) lineage.Origin { return f.Origin })
}

func sourcesOf(origins []lineage.Origin) (sources []*lineage.Table) {
	seen := map[*lineage.Table]bool{}
	for _, o := range origins {
		if !seen[o.Source] {
			sources, seen[o.Source] = append(sources, o.Source), true
		}
	}
	return sources
}

// times lists a source's time columns.
func times(source *lineage.Table) (origins []lineage.Origin) {
	for _, c := range source.Columns {
		if (lineage.Value{Name: c.Name, Class: c.Class}).IsTime() {
			origins = append(origins, lineage.Origin{Source: source, Column: c.Name})
		}
	}
	return origins
}

// TimeWithRole returns a source's first time column of that role, or "".
func TimeWithRole(source *lineage.Table, role naming.Role) string {
	if found := only(times(source), func(o lineage.Origin) bool { return o.Role() == role }); len(found) > 0 {
		return found[0].Column
	}
	return ""
}

func hasChangeTime(source *lineage.Table) bool { return TimeWithRole(source, naming.ChangeTime) != "" }

// saysItChanges reports whether a source has a column that is there to show updates.
func saysItChanges(source *lineage.Table) bool {
	return slices.ContainsFunc(times(source), follow.Moves)
}

// missesUpdates reports whether a feed's source says that its rows change, in another column.
func missesUpdates(f follow.Feed) bool { return !follow.Moves(f.Origin) && hasChangeTime(f.Source) }

// isStamp reports whether a feed is taken to be written with its row, and not to be a fact about it.
func isStamp(f follow.Feed) bool {
	return gradeOf(f.Origin) <= arrival && !missesUpdates(f) && (!f.Combined || !follow.Moves(f.Origin))
}

// byGrade lists the times among some columns, best first.
func byGrade(columns []lineage.Value) []lineage.Value {
	found := only(columns, lineage.Value.IsTime)
	slices.SortStableFunc(found, func(a, b lineage.Value) int { return cmp.Compare(gradeOf(a.Origins...), gradeOf(b.Origins...)) })
	return found
}

func isID(name string, class dialect.Class) bool {
	_, ok := naming.KeyRank(name)
	return ok && !class.IsTime() && class != dialect.Float && class != dialect.Boolean
}

func isIDValue(v lineage.Value) bool { return isID(v.Name, v.Class) && !v.IsTime() }

// namesItsRow reports whether a column is named as its own table's id.
func namesItsRow(o lineage.Origin) bool {
	return strings.EqualFold(o.Column, "id") || isID(o.Column, dialect.Unknown) && naming.Identifies(o.Column, o.Source.Name)
}

// setOnce reports whether a column is of a kind that no update touches: its row's own id, or the time of its creation.
// A column that merely has a unique test, such as an email address, is not.
func setOnce(o lineage.Origin) bool {
	inKey := slices.ContainsFunc(o.Source.Keys, func(key []string) bool { return hasName(key, o.Column) })
	return namesItsRow(o) || inKey && isID(o.Column, dialect.Unknown) || o.Role() == naming.CreationTime && slices.Contains(times(o.Source), o)
}

// copyOf returns the source column that a value is, unchanged.
func copyOf(v lineage.Value) (lineage.Origin, bool) {
	if !v.Copied || v.Revised() || v.Optional || len(v.Origins) != 1 {
		return lineage.Origin{}, false
	}
	return v.Origins[0], true
}

// creationOf returns the creation time beside a driver's change time. In many tables a row that was never updated has
// no change time, and this one stands in.
func creationOf(driver follow.Driver) (column string, origin lineage.Origin) {
	stamp, ok := copyOf(driver.Stamp)
	if !ok || stamp.Role() != naming.ChangeTime {
		return "", lineage.Origin{}
	}
	for _, c := range driver.Fields {
		if origin, ok := copyOf(c); ok && c.IsTime() && origin.Source == stamp.Source && origin.Role() == naming.CreationTime {
			return c.Name, origin
		}
	}
	return "", lineage.Origin{}
}
