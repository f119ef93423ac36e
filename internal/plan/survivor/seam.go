package survivor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

const (
	day = 24 * time.Hour
	// maxArrivals bounds the arrival times that are probed.
	maxArrivals = 3
	// maxLiveShare is the most of the input that a seam may leave live for the sake of a round date.
	maxLiveShare = 0.1
)

// seam is the input's column that says when a row arrived, and what is held against it.
type seam struct {
	lineage.Value
	profile  *probe.TimeProfile
	findings []rules.Finding
}

func (s seam) usable() bool { return !slices.ContainsFunc(s.findings, refutes) }

func refutes(f rules.Finding) bool { return f.Code.Rule().Effect == rules.Refutes }

func mayBeTime(c lineage.Value) bool { return c.Class.IsTime() || c.Class == dialect.Unknown }

// roleOf goes by the source's name for a column, so that renaming an event time does not make it an arrival time.
func roleOf(c lineage.Value) naming.Role {
	if len(c.Origins) == 0 || c.Revised() || c.Optional || c.Has(lineage.Clock, lineage.Random) || c.Advanced {
		return naming.PlannedTime
	}
	roles := mapped(c.Origins, lineage.Origin.Role)
	switch role := slices.Max(roles); {
	case role != slices.Min(roles):
		return max(role, naming.OtherTime)
	case role == naming.OtherTime:
		return naming.RoleOf(c.Name)
	default:
		return role
	}
}

// arrivals lists the input's arrival times, those that a source declares first.
func (d *Draft) arrivals() []lineage.Value {
	if d.dedup.input == nil {
		return nil
	}
	found := slices.DeleteFunc(slices.Clone(d.dedup.input.columns), func(c lineage.Value) bool { return !c.IsTime() || roleOf(c) != naming.ArrivalTime })
	return found[:min(len(found), maxArrivals)]
}

func (d *Draft) firstArrival() string {
	if arrivals := d.arrivals(); len(arrivals) > 0 {
		return arrivals[0].Name
	}
	return ""
}

// seamCandidates is the column that --watermark names, in the output or in the input, or else the arrival times.
func (d *Draft) seamCandidates() []lineage.Value {
	if d.Choices.Watermark == "" || d.dedup.input == nil {
		return d.arrivals()
	}
	named := d.Dialect.Stored(d.Choices.Watermark, false)
	if c, ok := d.dedup.input.column(cmp.Or(d.dedup.inputColumn(0, named), named)); ok {
		return []lineage.Value{c}
	}
	return nil
}

// chooseSeam returns the first candidate that is not ruled out, or else the first.
func (d *Draft) chooseSeam(f *Facts) seam {
	seams := mapped(d.seamCandidates(), func(c lineage.Value) seam { return d.judgeSeam(c, f) })
	if len(seams) > 0 {
		return seams[max(0, slices.IndexFunc(seams, seam.usable))]
	}
	detail := "the rows that compete come from more than one table"
	if input := d.dedup.input; input != nil && d.Choices.Watermark != "" {
		detail = input.Name + " has no column " + d.Choices.Watermark
	} else if input != nil {
		detail = "no known column of " + input.Name + " is an arrival time"
	}
	return seam{findings: []rules.Finding{{Code: rules.NoSeam, Detail: detail}}}
}

func (d *Draft) judgeSeam(c lineage.Value, f *Facts) seam {
	s := seam{Value: c, profile: f.Input.Time(d.probedName(c.Name))}
	hold := func(code rules.Code, format string, args ...any) {
		s.findings = append(s.findings, rules.Finding{Code: code, Detail: d.ident(c.Name) + " " + fmt.Sprintf(format, args...)})
	}
	role, arrival := roleOf(c), d.firstArrival()
	switch lag := f.Input.Lag(d.probedName(c.Name), d.probedName(arrival)); {
	case !mayBeTime(c):
		hold(rules.NoSeam, "is not a date or a timestamp")
	case s.profile != nil && s.profile.Future > 0:
		hold(rules.SeamInFuture, "runs into the future: %s of its values are ahead of the clock, up to %s",
			number(s.profile.Future), s.profile.Max.Format(time.DateOnly))
	case s.profile != nil && s.profile.Rows > 0 && s.profile.Nulls == s.profile.Rows:
		hold(rules.SeamNotArrival, "is always NULL")
	case role == naming.ArrivalTime:
		if s.profile == nil {
			hold(rules.SeamUnproven, "was not probed")
		}
	case lag != nil && lag.Early > 0:
		hold(rules.SeamNotArrival, "is over a day ahead of the arrival time %s in %s of the rows", d.ident(arrival), number(lag.Early))
	case lag != nil && lag.Worst > time.Duration(d.lookbackDays())*day:
		hold(rules.SeamNotArrival, "is up to %.1f days behind the arrival time %s", float64(lag.Worst)/float64(day), d.ident(arrival))
	case role == naming.PlannedTime || role == naming.CreationTime || arrival != "" && lag == nil:
		hold(rules.SeamNotArrival, "is a business time, not an arrival time")
	default:
		hold(rules.SeamUnproven, "is not known to be an arrival time")
	}
	if c.Class == dialect.Unknown {
		hold(rules.WatermarkTypeUnknown, "has no known type")
	}
	return s
}

// lookbackDays allows for loads that commit out of order.
func (d *Draft) lookbackDays() int {
	if d.Choices.LookbackDays != nil {
		return *d.Choices.LookbackDays
	}
	return 1
}

// settled is the latest day before which no more rows will arrive. Without a probe it goes by the build's date.
func (d *Draft) settled(s seam) time.Time {
	last := d.Manifest.GeneratedAt.UTC().Truncate(day)
	if s.profile != nil && !s.profile.LastDay.IsZero() {
		last = s.profile.LastDay
	}
	// A day at least, since the column's time zone is unknown.
	return last.AddDate(0, 0, -max(1, d.lookbackDays()))
}

// seamDate prefers the start of a month or a week, so that the patch stays the same from one day to the next.
func (d *Draft) seamDate(s seam) time.Time {
	latest := d.settled(s)
	for _, date := range []time.Time{latest.AddDate(0, 0, 1-latest.Day()), latest.AddDate(0, 0, -int(latest.Weekday()+6)%7)} {
		if s.profile == nil || s.profile.ShareSince(date) <= maxLiveShare {
			return date
		}
	}
	return latest
}

// seamLiteral pins a zoned seam to UTC, since the two sides may be built by connections in different zones.
func (d *Draft) seamLiteral(s seam) string {
	text := d.seamDate(s).Format(time.DateOnly)
	if s.Class == dialect.ZonedTimestamp {
		text += " 00:00:00+00:00"
	}
	return d.Dialect.Literal(text)
}
