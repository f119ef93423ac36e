package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Role says what a source's time column records, whatever a model goes on to call it.
func (o Origin) Role() naming.Role { return o.Source.Role(o.Column) }

// Findings lists what holds whichever way the model is sliced: clocks, randomness and SQL that was not analysed.
func (q *Query) Findings() []rules.Finding {
	findings := slices.Clone(q.root.gaps)
	add := func(code rules.Code, m *mark, detail string) {
		findings = union(findings, []rules.Finding{{Code: code, At: m.at, Detail: detail}})
	}
	for _, m := range q.root.rowMarks {
		if m.kind == clockMark {
			add(rules.ClockFilter, m, "rows are chosen by "+m.name)
		}
	}
	for _, c := range q.root.columns {
		for _, m := range c.marks {
			switch {
			case m.kind != clockMark:
			case c.StampsBuild():
				add(rules.BuildTimeStamp, m, c.Name+" is set from "+m.name)
			default:
				add(rules.ClockValue, m, c.Name+" depends on "+m.name)
			}
		}
	}
	for _, m := range q.live {
		switch m.kind {
		case randomMark:
			add(rules.RandomValue, m, "the output depends on "+m.name)
		case functionMark:
			add(rules.UserFunction, m, m.name+" is defined outside the project's SQL")
		}
	}
	return findings
}

// Limits reports the limits and samples that choose among the rows of every source. A trace finds them too, but a model
// without a time has nothing to trace.
func (q *Query) Limits() (findings []rules.Finding) {
	for _, m := range q.root.rowMarks {
		if m.kind == limitMark && len(m.sources) == len(q.root.sources) {
			findings = append(findings, rules.Finding{Code: rules.RowLimit, At: m.at, Detail: "rows are chosen by " + m.name})
		}
	}
	return findings
}

func (q *Query) depends(m *mark) bool { return m == nil || slices.ContainsFunc(q.live, m.same) }

// judge turns what a trace collected into findings, now that all of its feeds are known.
func (q *Query) judge(t *Trace, request Request) {
	for _, h := range t.hazards {
		if h.Code == rules.BucketCanEmpty && (request.Mode == Groups || request.Mode == Rows || t.Latest) {
			h.Code = rules.GroupCanVanish
		}
		if q.depends(h.only) {
			t.add(h.Code, h.At, h.Detail)
		}
	}
	for _, feed := range t.Feeds {
		if feed.Combined && feed.Role() == naming.ChangeTime {
			t.add(rules.RowsChangeBucket, rules.Place{}, fmt.Sprintf("rows are combined by %s, which moves when a row changes", feed))
		}
	}
	for _, side := range t.sides {
		if q.depends(side.only) {
			t.judgeSide(side)
		}
	}
	t.judgeGates(q.replaces(t, request))
	for _, m := range q.live {
		if m.ties != nil {
			t.Ties = union(t.Ties, []*Tie{m.ties})
		}
		switch {
		case m.kind != ceilingMark:
		case len(m.origins) == 0:
			t.add(rules.JoinedInput, m.at, "a generated calendar grows with "+m.name)
		case request.Mode != Since || !all(m.origins, t.followsFixed) || !all(t.Feeds, q.hasCeiling):
			t.add(rules.ClockFilter, m.at, "rows are held back by "+m.name)
		}
	}
	q.judgeSnapshots(t)
}

// hasCeiling reports whether the clock holds a feed's rows back. One that it lets through would carry the cutoff past
// the rows that are still waiting.
func (q *Query) hasCeiling(feed Feed) bool {
	return slices.ContainsFunc(q.live, func(m *mark) bool { return m.kind == ceilingMark && slices.ContainsFunc(m.origins, feed.is) })
}

func (t *Trace) add(code rules.Code, at rules.Place, detail string) {
	if !slices.ContainsFunc(t.Findings, func(f rules.Finding) bool { return f.Code == code && f.At == at }) {
		t.Findings = append(t.Findings, rules.Finding{Code: code, At: at, Detail: detail})
	}
}

func (t *Trace) feedsFrom(source *Source) bool {
	return slices.ContainsFunc(t.Feeds, func(f Feed) bool { return f.Source == source })
}

func (t *Trace) follows(origin Origin) bool {
	return slices.ContainsFunc(t.Feeds, func(f Feed) bool { return f.is(origin) })
}

func (t *Trace) followsFixed(origin Origin) bool {
	return t.follows(origin) && origin.Source.Role(origin.Column) != naming.ChangeTime
}

func (t *Trace) judgeSide(side Side) {
	name := side.Source.Name
	switch {
	case side.Kind == Joined || !side.Source.mayGrow() && !t.feedsFrom(side.Source):
		i := slices.IndexFunc(t.Joined, func(s Side) bool { return s.Source == side.Source })
		if i < 0 {
			t.Joined = append(t.Joined, side)
		} else if t.Joined[i].Kind == Joined {
			t.Joined[i] = side
		}
	case side.Kind == Summarised:
		t.add(rules.JoinedAggregate, side.At, "a summary of "+name+" is joined here")
	case side.Kind == Total:
		t.add(rules.DependsOnTotal, side.At, "a figure over all of "+name+" is used here")
	default:
		t.add(rules.AntiJoin, side.At, "rows that match "+name+" are left out")
	}
}

// replaces reports whether a slice is written as whole days or whole groups, which drops the rows that left them.
func (q *Query) replaces(t *Trace, request Request) bool {
	c, _ := q.root.lookup(request.Columns[0])
	return request.Mode == Groups && q.Combines() ||
		request.Mode == Buckets && c.Lineage != nil && (c.Class == dialect.Date || t.Bucket > Instant && !c.Copied)
}

func (t *Trace) judgeGates(replaces bool) {
	filtersJoined := t.filtersJoined || slices.ContainsFunc(t.gates, func(g gate) bool { return g.kind != referenceGate && !t.feedsFrom(g.Source) })
	for _, g := range t.gates {
		if t.feedsFrom(g.Source) && g.mayChange() && (g.kind != referenceGate || filtersJoined) {
			t.judgeGate(g, replaces)
		}
	}
}

func (t *Trace) judgeGate(g gate, replaces bool) {
	role := g.Role()
	// A model that recomputes whole groups sees its own input's deletions. All that can go wrong is a group emptying.
	recomputed := replaces && !g.upstream
	switch {
	case g.kind == presenceGate:
		// Values are filled in far more often than cleared, and filling one in only adds a row.
		if role != naming.CreationTime && !t.follows(g.Origin) {
			t.Required = union(t.Required, []Origin{g.Origin})
		}
	case naming.MarksDeletion(g.Column) && !recomputed:
		t.add(rules.SoftDelete, g.at, "rows are filtered on "+g.String())
	case role == naming.CreationTime, t.followsFixed(g.Origin), g.kind == floorGate && role <= naming.ArrivalTime:
	case g.kind == referenceGate:
		t.add(rules.MutableFilter, g.at, "rows are filtered on what "+g.String()+" refers to")
	default:
		t.add(rules.MutableFilter, g.at, "rows are filtered on "+g.String())
	}
}

func (q *Query) judgeSnapshots(t *Trace) {
	closes := func(o Origin) bool {
		return o.Source.Kind == Snapshot && t.feedsFrom(o.Source) && (strings.EqualFold(o.Column, "dbt_valid_to") || o.Column == wildcard)
	}
	for _, g := range t.gates {
		if g.kind != referenceGate && closes(g.Origin) {
			t.add(rules.SnapshotValidity, g.at, "rows are filtered on "+g.String())
		}
	}
	for _, c := range q.root.columns {
		if i := slices.IndexFunc(c.Origins, closes); i >= 0 {
			t.add(rules.SnapshotValidity, rules.Place{}, "the output includes dbt_valid_to of "+c.Origins[i].Source.Name)
		}
	}
}

// Feeds returns the source columns that one of the table's times follows, or none when its SQL breaks the link.
func (t *Table) Feeds(column string) []Feed {
	trace := t.trace(column)
	if slices.ContainsFunc(trace.hazards, func(h hazard) bool { return h.only == nil }) {
		return nil
	}
	return trace.Feeds
}

// Origins lists the columns of a source that the table's values come from.
func (t *Table) Origins(source *Source) []string {
	var names []string
	for _, c := range t.columns {
		for _, origin := range c.Origins {
			if origin.Source == source && origin.Column != wildcard {
				names = union(names, []string{origin.Column})
			}
		}
	}
	return names
}

// Ties lists the model's own rankings that the output depends on and whose order is not known to be total.
func (q *Query) Ties() (ties []*Tie) {
	for _, m := range q.live {
		if m.ties != nil && m.at.Node == q.Table.ID {
			ties = append(ties, m.ties)
		}
	}
	return ties
}
