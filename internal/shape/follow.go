package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

func (s *scan) follow(t *tracer, _ *relation, columns []string, ax axis) placement {
	table := s.input.Table
	for _, name := range columns {
		if c, _ := table.lookup(name); c.Lineage != nil && c.Revised && (ax.combined || t.Mode == Buckets || t.Mode == Groups) {
			t.flag(rules.RowsChangeBucket, ax.at, table.Name+" revises "+c.Name+" as rows arrive")
		}
	}
	var upstream *Trace
	if t.Mode == Since {
		upstream = table.trace(columns[0])
		t.continueIn(upstream, ax)
		t.addDriver(Driver{Input: s.input, Stamp: columns[0], Columns: columns})
	} else if upstream = t.drive(s.input, columns, ax); upstream == nil {
		return placement{pushes: true, reached: true}
	}
	reaches := s.input.Stored || upstream.pushes
	return placement{pushes: reaches, reached: reaches}
}

// continueIn carries on into a parent model, along the column that the slice follows.
func (t *tracer) continueIn(upstream *Trace, ax axis) {
	t.inherit(upstream, ax)
	t.Combines, t.Latest = t.Combines || upstream.Combines, t.Latest || upstream.Latest
	t.Evicts, t.Trails = t.Evicts || upstream.Evicts, t.Trails || upstream.Trails
}

func (t *tracer) inherit(upstream *Trace, ax axis) {
	for _, feed := range upstream.Feeds {
		feed.Combined, feed.Parsed = feed.Combined || ax.combined, feed.Parsed || ax.parsed
		t.Feeds = union(t.Feeds, []Feed{feed})
	}
	t.hazards, t.sides = union(t.hazards, upstream.hazards), union(t.sides, upstream.sides)
	for _, g := range upstream.gates {
		g.upstream = true
		t.gates = union(t.gates, []gate{g})
	}
	t.filtersJoined = t.filtersJoined || upstream.filtersJoined
	t.align(&t.Align, upstream.Align)
	t.Slack = max(t.Slack, ax.shift+upstream.Slack)
}

// drive makes an input one of those in which changes are looked up, and returns the trace of its stamp.
func (t *tracer) drive(input *Input, columns []string, ax axis) *Trace {
	table := input.Table
	stamp := t.Stamp(table)
	if stamp == "" {
		t.side(&table.facts, table.liveMarks(), Joined, ax.at, nil)
		if t.Mode == Rows {
			t.flag(rules.UnusableWatermark, ax.at, table.Name+" has no time that says when a row changed")
		}
		return nil
	}
	if t.Mode != Rows {
		t.requireFixed(table, columns, ax)
	}
	upstream := table.trace(stamp)
	t.inherit(upstream, axis{shift: ax.shift})
	if upstream.Evicts {
		t.flag(rules.GroupCanVanish, ax.at, "rows can leave "+table.Name+" without a trace")
	}
	t.addDriver(Driver{Input: input, Stamp: stamp, Columns: columns, Latest: upstream.Latest})
	return upstream
}

func (t *tracer) addDriver(driver Driver) {
	same := func(d Driver) bool { return d.Input == driver.Input && slices.Equal(d.Columns, driver.Columns) }
	if !slices.ContainsFunc(t.Drivers, same) {
		t.Drivers = append(t.Drivers, driver)
	}
}

// requireFixed checks the columns that name a bucket or group: a row that moved would leave its old one stale.
func (t *tracer) requireFixed(table *Table, columns []string, ax axis) {
	if !ax.bare {
		t.flag(rules.UnusableWatermark, ax.at, "the bucket is computed from "+columns[0]+" in a way that a filter cannot repeat")
	}
	for _, name := range columns {
		c, ok := table.lookup(name)
		if !ok {
			continue
		}
		moves := func(o Origin) bool {
			return o.Source.Role(o.Column) == naming.ChangeTime || naming.IsLoaderStamp(o.Column)
		}
		if c.Optional || c.IsTime() && slices.ContainsFunc(c.Origins, moves) {
			t.flag(rules.RowsChangeBucket, ax.at, c.Name+" changes after a row arrives")
		}
	}
}

func (b *barrier) follow(t *tracer, _ *relation, columns []string, ax axis) placement {
	if b.finding.Code != "" {
		t.flag(b.finding.Code, b.finding.At, b.finding.Detail)
	}
	ax.exclusive = false
	t.descend(b.inner, columns, ax)
	return placement{}
}

func (op *setOp) follow(t *tracer, _ *relation, columns []string, ax axis) placement {
	ax.at = op.at
	followed := op.branches
	if op.kind != parse.Union {
		followed = op.branches[:1]
		kind := Joined
		if op.kind == parse.Except {
			kind = Negated
		}
		for _, other := range op.branches[1:] {
			t.side(&other.facts, other.liveMarks(), kind, op.at, nil)
		}
		// Which rows survive depends on every column of the first branch.
		for _, c := range op.branches[0].columns {
			t.addGate(op.at, c.Origins, filterGate)
		}
	}
	t.SameType = t.SameType && len(followed) == 1
	placed := placement{true, true, true}
	for _, branch := range followed {
		if len(branch.sources) == 0 {
			placed.filtered = false // constant rows never change, but must stay out of the slice
			continue
		}
		placed = placed.and(op.followBranch(t, branch, columns, ax))
	}
	return placed
}

func (op *setOp) followBranch(t *tracer, branch *relation, columns []string, ax axis) placement {
	names := make([]string, len(columns))
	for i, name := range columns {
		c, ok := op.counterpart(branch, name)
		if !ok {
			t.flag(rules.UnusableWatermark, op.at, "one branch of the union has no "+name)
			return placement{}
		}
		names[i] = c.Name
	}
	return t.descend(branch, names, ax)
}
