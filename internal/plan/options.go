package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/rewrite"
)

// maxTimes bounds the time columns that are tried, probed and recorded.
const maxTimes = 4

// option is one way of slicing a model.
type option struct {
	*shape.Trace
	mode shape.Mode
	// columns are the output columns that the slice is cut along, and anchor the one that the cutoff is read from.
	columns []shape.Column
	anchor  shape.Column
	// role is the weakest of the feeds' roles. A loader's stamp counts as a change time.
	role naming.Role
}

func (o *option) names() []string {
	names := make([]string, len(o.columns))
	for i, c := range o.columns {
		names[i] = c.Name
	}
	return names
}

// watermarks lists the columns that are compared with the cutoff.
func (o *option) watermarks() []string {
	if o.mode == shape.Since {
		return o.names()
	}
	var names []string
	for _, driver := range o.Drivers {
		names = appendNew(names, driver.Stamp)
	}
	return names
}

// label tells the option from the model's others, in probes and in the ledger.
func (o *option) label() string {
	mode := [...]string{shape.Since: "since", shape.Rows: "rows", shape.Buckets: "buckets", shape.Groups: "groups"}[o.mode]
	return mode + " " + strings.Join(o.names(), ",") + " by " + strings.Join(o.watermarks(), ",")
}

func (o *option) refutedBySQL() bool { return slices.ContainsFunc(o.Findings, refutes) }

func refutes(f rules.Finding) bool { return f.Code.Rule().Effect == rules.Refutes }

func roleOf(feeds []shape.Feed) naming.Role {
	if len(feeds) == 0 {
		return naming.PlannedTime
	}
	role := naming.ChangeTime
	for _, feed := range feeds {
		if !naming.IsLoaderStamp(feed.Column) {
			role = max(role, feed.Role())
		}
	}
	return role
}

// originRole ranks a column by where its values come from, whether or not changes travel along it.
func originRole(c shape.Column) naming.Role {
	var feeds []shape.Feed
	for _, origin := range c.Origins {
		feeds = append(feeds, shape.Feed{Origin: origin})
	}
	return roleOf(feeds)
}

func timesOf(table *shape.Table) []shape.Column {
	var times []shape.Column
	for _, c := range table.Columns() {
		if c.Name != "" && c.IsTime() {
			times = append(times, c)
		}
	}
	slices.SortStableFunc(times, func(a, b shape.Column) int { return cmp.Compare(originRole(a), originRole(b)) })
	return times
}

// enumerate lists the options, best first. One that finds changes by a stamp is kept only if the SQL allows it: the
// plain options already say what is wrong with the model.
func (d *Draft) enumerate(q *shape.Query) []*option {
	times := timesOf(d.table)
	times = times[:min(len(times), maxTimes)]
	wanted := d.Overrides.Watermark
	if c, ok := d.table.Column(wanted); ok && wanted != "" {
		return d.chosen(q, c, times)
	}
	var options []*option
	for _, c := range times {
		if wanted == "" {
			options = append(options, d.follow(q, shape.Since, []shape.Column{c}, nil))
		}
	}
	for _, pick := range d.stampPickers() {
		for _, o := range d.stamped(q, times, pick) {
			if !slices.ContainsFunc(options, func(known *option) bool { return known.label() == o.label() }) {
				options = append(options, o)
			}
		}
	}
	slices.SortStableFunc(options, d.prefer)
	return options
}

// chosen lists the options for a --watermark that the model outputs.
func (d *Draft) chosen(q *shape.Query, c shape.Column, times []shape.Column) []*option {
	since := d.follow(q, shape.Since, []shape.Column{c}, nil)
	if c.Class != dialect.Unknown && !c.Class.IsTime() {
		since.Findings = append(since.Findings, rules.Finding{Code: rules.UnusableWatermark, Detail: d.name(c.Name) + " is not a date or a timestamp"})
	}
	options := []*option{since}
	if !since.Reaches || since.refutedBySQL() {
		options = append(options, d.stamped(q, times, named(c.Name))...)
	}
	slices.SortStableFunc(options, d.prefer)
	return options
}

func (d *Draft) prefer(a, b *option) int {
	return cmp.Or(falseLast(!a.refutedBySQL(), !b.refutedBySQL()), falseLast(a.Reaches || a.refutedBySQL(), b.Reaches || b.refutedBySQL()),
		cmp.Compare(a.uncovered(), b.uncovered()), cmp.Compare(a.role, b.role), cmp.Compare(d.modeRank(a), d.modeRank(b)))
}

// modeRank puts the simplest filter first, unless only replacing partitions can spare the target's scan.
func (d *Draft) modeRank(o *option) int {
	if d.Dialect.Partitioned && o.mode == shape.Buckets {
		return -1
	}
	return int(o.mode)
}

func falseLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// stamped lists the options that look changes up in the model's inputs.
func (d *Draft) stamped(q *shape.Query, times []shape.Column, pick stampPicker) []*option {
	var options []*option
	keep := func(o *option, times []shape.Column) bool {
		var ok bool
		if o.anchor, ok = anchorFor(o, times); ok && !o.refutedBySQL() && len(o.Drivers) > 0 {
			options = append(options, o)
			return true
		}
		return false
	}
	hasRows := false
	for _, c := range times {
		if c.Revised || c.Optional || originRole(c) == naming.ChangeTime {
			continue
		}
		// A stamp is worth looking up only if it says more than the column itself.
		better := func(o *option) bool {
			return o.role <= naming.ArrivalTime && o.role < originRole(c) || d.Overrides.Watermark != ""
		}
		if !hasRows {
			rows := d.follow(q, shape.Rows, []shape.Column{c}, pick)
			hasRows = better(rows) && !rows.FilterOutput && keep(rows, times)
		}
		if buckets := d.follow(q, shape.Buckets, []shape.Column{c}, pick); better(buckets) && d.canLookUp(buckets) {
			keep(buckets, times)
		}
	}
	if (d.combines || d.joinsChanging()) && len(times) > 0 {
		if groups := d.groups(q, pick); groups != nil {
			keep(groups, times)
		}
	}
	return options
}

// joinsChanging reports whether the model has several sources, of which one says that its rows change.
func (d *Draft) joinsChanging() bool {
	sources := d.table.Sources()
	return len(sources) > 1 && slices.ContainsFunc(sources, changes)
}

func changes(source *shape.Source) bool { return source.TimeWithRole(naming.ChangeTime) != "" }

// uncovered counts the joined inputs that change on their own clock.
func (o *option) uncovered() int {
	n := 0
	for _, side := range o.Joined {
		if changes(side.Source) {
			n++
		}
	}
	return n
}

// canLookUp is false when the changed buckets would have to be queried from an ephemeral model, which has no relation.
func (d *Draft) canLookUp(o *option) bool {
	return !o.Trails && o.Slack == 0 || !o.hasEphemeralDriver()
}

func (o *option) hasEphemeralDriver() bool {
	return slices.ContainsFunc(o.Drivers, func(d shape.Driver) bool { return d.Input.CTE != "" })
}

// groups finds the output columns within which all of the model's grouping and ranking stays.
func (d *Draft) groups(q *shape.Query, pick stampPicker) *option {
	var singles []*option
	for _, c := range d.table.Columns() {
		if c.Name == "" || c.Revised || len(c.Origins) == 0 || c.IsTime() {
			continue
		}
		if o := d.follow(q, shape.Groups, []shape.Column{c}, pick); o.Combines && !o.refutedBySQL() {
			singles = append(singles, o)
		}
	}
	// Ids are less likely than attributes to change or to be NULL, and are as selective.
	if ids := slices.DeleteFunc(slices.Clone(singles), func(o *option) bool { return !isID(o.columns[0]) }); len(ids) > 0 {
		singles = ids
	}
	if len(singles) == 0 {
		return nil
	}
	var columns []shape.Column
	for _, o := range singles[:min(len(singles), maxKeyColumns)] {
		columns = append(columns, o.columns...)
	}
	if len(columns) > 1 {
		if together := d.follow(q, shape.Groups, columns, pick); together.Combines && !together.refutedBySQL() {
			return together
		}
	}
	return singles[0]
}

// anchorFor picks the output time that the cutoff is read from. Any time that cannot be in the future will do, because
// its newest stored value is no later than the last build. The stamp's own maximum is the tightest.
func anchorFor(o *option, times []shape.Column) (shape.Column, bool) {
	usable := slices.DeleteFunc(slices.Clone(times), func(c shape.Column) bool { return len(c.Origins) == 0 || c.Advanced })
	for _, c := range usable {
		if slices.ContainsFunc(o.Feeds, func(f shape.Feed) bool { return slices.Contains(c.Origins, f.Origin) }) {
			return c, true
		}
	}
	if len(usable) == 0 {
		return shape.Column{}, false
	}
	if o.mode != shape.Groups && originRole(o.columns[0]) == originRole(usable[0]) && !o.columns[0].Advanced {
		return o.columns[0], true
	}
	return usable[0], true
}

func (d *Draft) follow(q *shape.Query, mode shape.Mode, columns []shape.Column, pick stampPicker) *option {
	o := &option{mode: mode, columns: columns, anchor: columns[0]}
	o.Trace = q.Follow(shape.Request{
		Mode: mode, Columns: o.names(), Stamp: pick,
		CanPlace: func(site shape.Site) bool { return d.CanPlace != nil && d.CanPlace(d.site(site)) },
	})
	if o.role = roleOf(o.Feeds); mode == shape.Buckets || mode == shape.Groups {
		for i, driver := range o.Drivers {
			o.Drivers[i] = d.belowInlined(driver)
		}
	}
	return o
}

func (d *Draft) site(s shape.Site) rewrite.Site {
	alias := s.Alias.Name
	if s.Alias.Quoted {
		alias = d.Dialect.Ident(alias)
	}
	return rewrite.Site{
		Columns: filterColumns(s.Columns), Alias: alias, HasAlias: s.HasAlias, Qualify: s.Qualify,
		Table: rewrite.Span(s.Table), From: rewrite.Span(s.From), Where: rewrite.Span(s.Where), WhereHasOr: s.WhereHasOr,
		InWhere: s.InWhere, InTable: s.InTable, ReadBackDays: s.ReadBack,
	}
}

func filterColumns(columns []shape.Column) []rewrite.Column {
	out := make([]rewrite.Column, len(columns))
	for i, c := range columns {
		out[i] = rewrite.Column{Name: c.Name, IsDate: c.Class == dialect.Date}
	}
	return out
}
