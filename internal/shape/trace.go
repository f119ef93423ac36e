package shape

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// Mode is a way of choosing the slice of a model that an incremental run recomputes.
type Mode uint8

// The modes. All but Since find what changed by a stamp on the model's inputs, which it need not output.
const (
	// Since takes the rows whose time column is at or after a cutoff.
	Since Mode = iota
	// Rows takes the rows made from input rows that changed. The time column only shows which inputs drive the model.
	Rows
	// Buckets takes every row in the days, weeks or months of a time column in which an input row changed.
	Buckets
	// Groups takes every row of the entities for which an input row changed.
	Groups
)

// Request asks what would happen if a model were sliced along some of its output columns.
type Request struct {
	Mode    Mode
	Columns []string // exactly one, except for Groups
	// Stamp picks the column of an input that says when its rows changed, or "" when it has none.
	Stamp func(input *Table) string
	// CanPlace says whether a filter can be written at a site. When it is nil no sites are chosen.
	CanPlace func(Site) bool
}

// Trace says how changes in the sources travel to the slice.
type Trace struct {
	// Feeds are the source columns that must move for a change to land in the slice.
	Feeds []Feed
	// Joined are the sources whose changes can land anywhere, though nothing in the SQL says that they do change.
	Joined []Side
	// Required are the source columns that a row must have a value in. One that lost its value would stay in the table.
	Required []Origin
	// Findings are the reasons why the slice may miss a change.
	Findings []rules.Finding
	Ties     []*Tie

	// Align is the bucket that a cutoff must start, and Slack the days that time zones may add to the lookback.
	Align Unit
	Slack int
	// Bucket is the truncation between the inputs and the followed column, in the modes that use a stamp.
	Bucket Unit
	// Combines is true when rows that share the followed value are grouped, ranked or joined with each other.
	Combines bool
	// Latest is true when the time is the newest of a group's, so that a stored row's time moves.
	Latest bool
	// Evicts is true when a new row can remove a stored row of the slice, which a merge would not notice.
	Evicts bool
	// Trails is true when a change also reaches later times, through a running or rolling window.
	Trails bool

	// Drivers are the inputs in which changes are looked up. Under Since, the stamp is the followed column.
	Drivers []Driver
	// Sites are where the filter goes. FilterOutput is true when they alone do not leave exactly the slice.
	Sites        []Site
	FilterOutput bool
	// Reaches is true when the filter cuts the scan of every feed.
	Reaches bool
	// SameType is true when every site's column is the followed column itself, so that one literal suits them all.
	SameType bool

	hazards []hazard
	sides   []Side
	gates   []gate
	pushes  bool // a warehouse can push a filter on the column down to the scans by itself
	// filtersJoined is true when a row's presence depends on which row of another input it refers to.
	filtersJoined bool
}

// Feed is a source column that the slice follows.
type Feed struct {
	Origin
	// Parsed is true when the column is not itself the time, but text or a number that holds it.
	Parsed bool
	// Combined is true when rows are grouped by the column, so that it must not change.
	Combined bool
}

// SideKind says how an input that the slice does not follow affects the output.
type SideKind uint8

// The kinds of side input. All but Joined change old rows merely by growing.
const (
	Joined SideKind = iota
	Summarised
	Total
	Negated
)

// Side is a source that the slice does not follow.
type Side struct {
	Source *Source
	Kind   SideKind
	At     rules.Place
	only   *mark // it matters only if the output depends on this
}

// Driver is an input whose changed rows decide the slice.
type Driver struct {
	Input   *Input
	Stamp   string
	Columns []string // the input's names for the followed columns
	// Latest is true when the stamp is the newest of several rows', which hides any that are NULL.
	Latest bool
}

// Site is a place in the model's compiled SQL where a filter can go.
type Site struct {
	Columns []Column
	// Input is set when the site reads one of the model's inputs directly.
	Input *Input
	// Alias qualifies the columns. Qualify is false where they need no qualifier.
	Alias             parse.Ident
	HasAlias, Qualify bool
	// Table is the FROM item to filter, From the whole clause, and Where the block's condition, empty if it has none.
	Table, From, Where parse.Span
	WhereHasOr         bool
	// InWhere and InTable say whether the filter may join the WHERE clause, and whether it may wrap the FROM item.
	InWhere, InTable bool
	// ReadBack is how many days before the cutoff must be read too.
	ReadBack int
}

// hazard is a finding that may hold only while the output depends on some construct.
type hazard struct {
	rules.Finding
	only *mark
}

// Follow traces a slice from the model's output down to its sources.
func (q *Query) Follow(request Request) *Trace {
	trace := q.trace(request)
	q.judge(trace, request)
	return trace
}

func (q *Query) trace(request Request) *Trace {
	t := &tracer{Trace: &Trace{SameType: true}, Request: request, dialect: q.dialect}
	placed := t.descend(q.root, request.Columns, axis{exclusive: true, bare: true})
	t.FilterOutput = t.FilterOutput || !placed.filtered
	t.Reaches, t.pushes = placed.reached, placed.pushes
	if request.Mode == Since {
		t.align(&t.Align, t.Bucket)
	}
	if t.Evicts && t.finerThanBucket {
		t.flag(rules.GroupCanVanish, t.evictsAt, "rows are dropped by comparing them with others of the same "+t.Bucket.String())
	}
	return t.Trace
}

// named gives the wildcard's trace to one of the columns that it stands for.
func (t *Trace) named(column string) *Trace {
	out := *t
	out.Feeds = slices.Clone(t.Feeds)
	for i := range out.Feeds {
		if out.Feeds[i].Column == wildcard {
			out.Feeds[i].Column = column
		}
	}
	return &out
}

// tracer carries one request down an operator tree.
type tracer struct {
	*Trace
	Request
	dialect *dialect.Dialect

	seen            map[visit]bool
	finerThanBucket bool
	evictsAt        rules.Place
}

type visit struct {
	rel    *relation
	column string
	axis   axis
}

// axis is what the operators above have done with the followed columns.
type axis struct {
	at rules.Place // the last place they were seen, for messages

	exclusive bool // a filter here would change nothing outside the slice
	bare      bool // and it could be written on the columns themselves
	parsed    bool
	combined  bool
	unit      Unit
	shift     int // days that zones and odd weeks may have moved it
	readBack  int
	firstOnly *window
}

// placement is what a trace found below one relation.
type placement struct {
	filtered bool // every path has a site
	pushes   bool // the warehouse would carry a filter from here to the scans
	reached  bool // the scans are cut, given a filter here if there is none below
}

func (p placement) and(other placement) placement {
	return placement{p.filtered && other.filtered, p.pushes && other.pushes, p.reached && other.reached}
}

// opaque is the placement as seen from above an operator that the warehouse does not push filters through.
func (p placement) opaque() placement {
	return placement{filtered: p.filtered, reached: p.filtered && p.reached}
}

func (t *tracer) descend(rel *relation, columns []string, ax axis) placement {
	if rel.op == nil {
		t.flag(rules.UnusableWatermark, ax.at, columns[0]+" is generated, not read from an input")
		return placement{}
	}
	if rel.uses <= 1 {
		return rel.op.follow(t, rel, columns, ax)
	}
	ax.exclusive, ax.at = false, rules.Place{Node: ax.at.Node}
	// Without this, CTEs that each read the last one twice would take exponential time.
	if v := (visit{rel, columns[0], ax}); !t.seen[v] {
		if t.seen == nil {
			t.seen = map[visit]bool{}
		}
		t.seen[v] = true
		rel.op.follow(t, rel, columns, ax)
	}
	return placement{}
}

func (t *tracer) flag(code rules.Code, at rules.Place, detail string) {
	t.flagIf(nil, code, at, detail)
}

func (t *tracer) flagIf(only *mark, code rules.Code, at rules.Place, detail string) {
	t.hazards = union(t.hazards, []hazard{{rules.Finding{Code: code, At: at, Detail: detail}, only}})
}

// align widens a bucket. Weeks and months have no common boundary, so a column that needs both gets slack.
func (t *tracer) align(bucket *Unit, unit Unit) {
	if min(*bucket, unit) == Week && max(*bucket, unit) > Week {
		t.Slack += Week.Days()
		t.FilterOutput = true
	}
	*bucket = max(*bucket, unit)
}

// side notes a relation whose changes the slice does not follow. The marks are those of the columns that are used.
func (t *tracer) side(rel *facts, marks []*mark, kind SideKind, at rules.Place, only *mark) {
	add := func(sources []*Source, kind SideKind, only *mark) {
		for _, source := range sources {
			known := func(s Side) bool { return s.Source == source && s.Kind == kind && (s.only == nil || s.only == only) }
			if !slices.ContainsFunc(t.sides, known) {
				t.sides = append(t.sides, Side{Source: source, Kind: kind, At: at, only: only})
			}
		}
	}
	add(rel.sources, kind, only)
	for _, m := range union(marks, rel.rowMarks) {
		switch {
		case m.kind == totalMark || m.kind == limitMark:
			add(m.sources, Total, m)
		case m.summarises():
			add(m.sources, Summarised, m)
		}
	}
}

func (m *mark) summarises() bool {
	return m.kind == aggregateMark || m.kind == windowMark && !m.deduplicates
}
