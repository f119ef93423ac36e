package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// Dedup describes a model that keeps one winning row for each key. It holds spans of the compiled SQL, and no tree.
type Dedup struct {
	// Form names the idiom: "qualify", "numbered subquery", "distinct on", "natural join" or "array_agg".
	Form       string
	At         rules.Place
	Key, Order []Term
	// Total is true when a known key shows that no two rows tie in the order.
	Total bool
	// DropsNulls is true when a winner is lost if any of its columns is NULL, as under a natural join.
	DropsNulls bool

	// Layers are the SELECTs that a winning row passes through, outermost first. Ranked is the one that orders the rows.
	Layers []Layer
	Ranked int
	// Input is nil unless every row comes from one row of one input. Alias is the name that the SQL knows it by, and
	// is empty when the FROM item gives it one.
	Input *Input
	Alias string
	// Used lists the input's columns that the model names or outputs. Shown lists those in its output, and is nil when
	// they are not all known.
	Used, Shown []string
	// Prefiltered is true when some of the input's rows never compete.
	Prefiltered bool

	// Filters are the conditions that can drop a winner. FilterCuts is the text to delete to be rid of them.
	Filters    []Term
	FilterCuts []parse.Span
	// Clocks are the output columns that the model computes from the clock, and ClockCuts their select items.
	Clocks    []Clock
	ClockCuts []parse.Span
	// Entangled says why the winners of two sets of rows do not give the winners of both.
	Entangled []rules.Finding
}

// Term is an expression in one layer.
type Term struct {
	parse.Span
	Layer int
	Text  string
	// Column is set when it is a plain column of what the layer reads, and Output when the layer selects it.
	Column, Output string
	// Direction is what follows a sort key, with a leading space: " desc nulls last".
	Direction string
	NotNull   bool
}

// Clock is an output column that is computed from the clock and from Operands.
type Clock struct {
	Name       string
	Expression Term
	Operands   []Term
}

// Layer is one SELECT over a single source.
type Layer struct {
	Columns []Passed
	// Star is true when the source's other columns pass through, but for those in Excluded.
	Star     bool
	Excluded []string
	Distinct bool
	// Last is the last select item. It is empty when no item can be added.
	Last parse.Span
}

// Passed is an output column of a layer. From is the source's column that it copies, if any.
type Passed struct{ Name, From string }

// Up returns the name under which the layer outputs one of its source's columns, or "".
func (l Layer) Up(column string) string {
	if i := slices.IndexFunc(l.Columns, func(p Passed) bool { return strings.EqualFold(p.From, column) }); i >= 0 {
		return l.Columns[i].Name
	}
	if l.Star && !l.Has(column) && !hasName(l.Excluded, column) {
		return column
	}
	return ""
}

// Has reports whether the layer is known to output a column of that name.
func (l Layer) Has(name string) bool {
	return slices.ContainsFunc(l.Columns, func(p Passed) bool { return strings.EqualFold(p.Name, name) })
}

func (l Layer) down(name string) string {
	if i := slices.IndexFunc(l.Columns, func(p Passed) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
		return l.Columns[i].From
	}
	if l.Star && !hasName(l.Excluded, name) {
		return name
	}
	return ""
}

// InputColumn returns the input's column that an output column of a layer copies, or "".
func (d *Dedup) InputColumn(layer int, name string) string {
	for _, l := range d.Layers[layer:] {
		if name == "" {
			break
		}
		name = l.down(name)
	}
	return name
}

// OutputColumn returns the model's column that holds a term, or "".
func (d *Dedup) OutputColumn(t Term) string {
	name := t.Output
	for _, l := range slices.Backward(d.Layers[:t.Layer]) {
		if name == "" {
			break
		}
		name = l.Up(name)
	}
	return name
}

// step is a layer while the tree is at hand.
type step struct {
	*block
	rel *relation
	// whole is true for an idiom that returns its first source's rows as they are, whatever its select list says.
	whole bool
}

// contest is the place where rows compete.
type contest struct {
	form string
	// window is nil for array_agg, which has a call in its place.
	window *window
	call   *parse.Expr
	// kept is the step that keeps the first rows, and ranked the one that orders them.
	kept, ranked int
	// numbering is the block whose text holds the ranking.
	numbering *block
}

// Dedup recognises a deduplication, given the SQL that the query was analysed from. It returns nil for any other
// model, after a few steps down the tree.
func (q *Query) Dedup(sql string) *Dedup {
	steps, c := findContest(q.root)
	if c == nil {
		return nil
	}
	steps, below := descend(steps)
	if c.ranked < 0 {
		c.ranked = slices.IndexFunc(steps, func(s step) bool { return slices.Contains(s.windows, c.window) })
	}
	summarises := slices.ContainsFunc(steps, func(s step) bool { return !s.whole && s.grouped() })
	tokens, err := parse.Tokens(sql, q.dialect)
	if c.ranked < 0 || summarises || err != nil {
		return nil
	}
	if c.numbering == nil {
		c.numbering = steps[c.ranked].block
	}
	r := &dedupReader{Dedup: &Dedup{Form: c.form, Ranked: c.ranked}, contest: c, query: q, steps: steps, sql: sql, tokens: tokens}
	if r.readRanking(); len(r.Key) == 0 {
		return nil
	}
	r.readLayers()
	r.readInput(below)
	r.readFilters()
	r.readClocks()
	r.readHazards()
	return r.Dedup
}

// findContest follows the output down through SELECTs that treat each row alone, to the one that keeps the winners.
func findContest(rel *relation) ([]step, *contest) {
	var steps []step
	for {
		blk, ok := rel.op.(*block)
		if !ok || len(blk.from) == 0 || blk.grouped() {
			return nil, nil
		}
		here, at := step{block: blk, rel: rel}, len(steps)
		if numbering := naturallyJoined(blk); numbering != nil {
			here.whole = true
			return append(steps, here), &contest{form: "natural join", window: blk.from[1].firstOnly.window, kept: at, ranked: at, numbering: numbering}
		}
		if inner, call := firstOfArray(blk); call != nil {
			return append(steps, step{block: inner, rel: rel, whole: true}), &contest{form: "array_agg", call: call, kept: at, ranked: at}
		}
		steps = append(steps, here)
		switch {
		case blk.winners != nil && blk.winners.function == distinctOn:
			return steps, &contest{form: distinctOn, window: blk.winners, kept: at, ranked: at}
		case blk.winners != nil:
			return steps, &contest{form: "qualify", window: blk.winners, kept: at, ranked: at}
		case len(blk.from) > 1 || len(blk.windows) > 0:
			return nil, nil
		case blk.from[0].firstOnly != nil:
			return steps, &contest{form: "numbered subquery", window: blk.from[0].firstOnly.window, kept: at, ranked: -1}
		}
		rel = blk.from[0].rel
	}
}

// descend adds the steps below the last. It returns what the lowest reads, or nil when that is a join.
func descend(steps []step) ([]step, *relation) {
	for {
		last := steps[len(steps)-1]
		if len(last.from) != 1 && !last.whole {
			return steps, nil
		}
		rel := last.from[0].rel
		blk, ok := rel.op.(*block)
		if !ok {
			return steps, rel
		}
		steps = append(steps, step{block: blk, rel: rel})
	}
}

// naturallyJoined recognises `select distinct t.* from t natural join numbered where rn = 1`, where numbered is t with
// a row number. It returns the block that numbers the rows.
func naturallyJoined(blk *block) *block {
	if len(blk.from) != 2 || !blk.node.Distinct || !blk.from[1].node.Natural || blk.from[1].firstOnly == nil || len(blk.where) != 1 {
		return nil
	}
	numbering, ok := blk.from[1].rel.op.(*block)
	if !ok || len(numbering.from) != 1 || len(numbering.where) > 0 || !sameRows(numbering.from[0].rel, blk.from[0].rel) {
		return nil
	}
	if qualifier := onlyStar(blk.node); qualifier == "" || blk.sourceNamed(qualifier) != 0 {
		return nil
	}
	return numbering
}

func sameRows(a, b *relation) bool {
	first, isScan := a.op.(*scan)
	second, isToo := b.op.(*scan)
	return a == b || isScan && isToo && first.input == second.input
}

// onlyStar returns the t of a select list that is just t.*.
func onlyStar(node *parse.Select) string {
	if node == nil || len(node.Items) != 1 {
		return ""
	}
	star := node.Items[0].Star
	if star == nil || len(star.Qualifier) != 1 || len(star.Exclude)+len(star.Replace)+len(star.Rename) > 0 {
		return ""
	}
	return star.Qualifier[0].Name
}

// firstOfArray recognises `select w.* from (select array_agg(t order by ...)[offset(0)] as w from t group by ...)`.
func firstOfArray(blk *block) (inner *block, call *parse.Expr) {
	name := onlyStar(blk.node)
	if name == "" || len(blk.from) != 1 || len(blk.where)+len(blk.qualify) > 0 {
		return nil, nil
	}
	inner, ok := blk.from[0].rel.op.(*block)
	if !ok || len(inner.from) != 1 || len(inner.groups) == 0 || len(inner.having)+len(inner.subtotals) > 0 || len(inner.node.Items) != 1 {
		return nil, nil
	}
	item := inner.node.Items[0]
	if item.Expr == nil || item.Expr.Op != "index" || len(item.Expr.Args) != 2 || !strings.EqualFold(item.Alias.Name, name) {
		return nil, nil
	}
	call, subscript, position := item.Expr.Args[0], item.Expr.Text, item.Expr.Args[1].Text
	first := position == "0" && !strings.HasSuffix(subscript, "ordinal") || position == "1" && strings.HasSuffix(subscript, "ordinal")
	if !first || call.Op != "array_agg" || len(call.Args) == 0 || len(call.Args[0].Path) != 1 || inner.sourceNamed(call.Args[0].Path[0].Name) != 0 {
		return nil, nil
	}
	return inner, call
}
