package shape

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// binder resolves the expressions of one block.
type binder struct {
	*builder
	block *block
	scope *scope

	aliases      []Column // the select list so far
	aliasesFirst bool
	parameters   []parse.Ident // of the enclosing lambdas
}

func (b *binder) bind(node *parse.Expr) *expr {
	switch node.Kind {
	case parse.Column:
		return b.column(node.Path)
	case parse.Number, parse.String:
		e := literal(node.Text, node.Start)
		if node.Kind == parse.String && b.model.FromClock != nil && b.model.FromClock(node.Text) {
			b.addMark(e, clockMark, "the time at which dbt started")
		}
		return e
	case parse.Keyword:
		e := literal("", node.Start)
		e.op, e.lineage.NotNull = node.Op, node.Op != "null"
		return e
	case parse.Subquery:
		return b.subquery(node)
	case parse.Call:
		return b.call(node)
	case parse.Cast:
		return b.cast(node)
	case parse.Operator, parse.Case, parse.Interval:
	}
	outer := b.parameters
	b.parameters = append(slices.Clip(outer), node.Path...)
	args := b.bindAll(node.Args)
	b.parameters = outer
	if slices.ContainsFunc(args, func(arg *expr) bool { return arg.kind != literalExpr && isTime(arg.lineage.Class, arg.name) }) {
		for _, arg := range args {
			b.noteClockWord(arg)
		}
	}
	e := combine(operatorName(node), node.Start, args...)
	e.text = strings.ToLower(node.Text)
	e.lineage.Class = resultClass(e)
	return e
}

func operatorName(node *parse.Expr) string {
	switch node.Kind { // the other kinds carry their own name
	case parse.Case:
		return "case"
	case parse.Interval:
		return "interval"
	}
	return node.Op
}

func literal(text string, offset int) *expr {
	return &expr{kind: literalExpr, text: text, lineage: &Lineage{NotNull: true}, offset: offset}
}

func (b *binder) bindAll(nodes []*parse.Expr) []*expr {
	exprs := make([]*expr, len(nodes))
	for i, node := range nodes {
		exprs[i] = b.bind(node)
	}
	return exprs
}

func (b *binder) bindOrder(items []parse.OrderItem, bind func(*parse.Expr) *expr) []sortKey {
	keys := make([]sortKey, len(items))
	for i, item := range items {
		keys[i] = sortKey{bind(item.Expr), item.Desc}
	}
	return keys
}

func (b *binder) addMark(e *expr, kind markKind, name string) *mark {
	m := &mark{kind: kind, at: b.at(e.offset), name: name, sources: b.block.sources()}
	e.lineage.marks = union(e.lineage.marks, []*mark{m})
	return m
}

func (b *binder) cast(node *parse.Expr) *expr {
	arg, class := b.bind(node.Args[0]), b.dialect.Classify(node.Text)
	if class.IsTime() {
		b.noteClockWord(arg)
	}
	e := combine("cast", node.Start, arg)
	e.text = node.Text
	e.lineage.Class, e.lineage.NotNull = class, arg.lineage.NotNull
	return e
}

// noteClockWord marks a literal such as 'yesterday', which reads the clock wherever a time is expected.
func (b *binder) noteClockWord(e *expr) {
	if e.kind == literalExpr && clockWords[strings.ToLower(e.text)] {
		b.addMark(e, clockMark, "'"+e.text+"'")
	}
}

func (b *binder) call(node *parse.Expr) *expr {
	args := make([]*expr, len(node.Args))
	for i, arg := range node.Args {
		if part, ok := datePartArgument(node, i, b.dialect); ok {
			args[i] = literal(part, arg.Start)
		} else {
			args[i] = b.bind(arg)
		}
	}
	op := node.Op
	if op == "extract" && len(args) == 2 && strings.EqualFold(args[0].text, "date") {
		op, args = "date", args[1:]
	}
	if (dateResults[op] || timestampResults[op]) && len(args) == 1 {
		b.noteClockWord(args[0])
	}
	e := combine(op, node.Start, args...)
	e.lineage.Class, e.lineage.NotNull = resultClass(e), neverNull(e)
	if b.dialect.StrictTimeTypes && zonedOnBigQuery[e.op] {
		e.lineage.Class = dialect.ZonedTimestamp
	}
	if node.Filter != nil {
		e.lineage.absorb(b.bind(node.Filter).lineage)
	}
	for _, key := range b.bindOrder(node.OrderBy, b.bind) {
		e.lineage.absorb(key.lineage)
	}
	switch {
	case node.Over != nil:
		b.windowCall(e, node.Over)
	case isAggregate(node):
		b.aggregateCall(e, node)
	case node.Op == "columns":
		b.note(rules.SQLNotUnderstood, node.Start, "columns chosen by a pattern are not analysed")
	case readsClock(node):
		b.addMark(e, clockMark, node.Op)
	case randomFunctions[node.Op]:
		b.addMark(e, randomMark, node.Op+"()")
	case len(node.Path) > 1 && !builtInSchemas[strings.ToLower(node.Path[0].Name)]:
		b.addMark(e, functionMark, node.Op+"()")
	}
	return e
}

func (b *binder) aggregateCall(e *expr, node *parse.Expr) {
	e.kind = aggregateExpr
	if node.Filter != nil || node.Distinct {
		e.text = "partial"
	}
	b.block.aggregates = true
	if len(b.block.sources()) == 0 {
		return // it ranges over one row's own array, or over constants
	}
	e.lineage.Revised, e.lineage.grows = true, e.op == "count" || e.op == "max"
	e.lineage.fills = skipsNulls[e.op]
	m := b.addMark(e, aggregateMark, e.op+"()")
	if b.block.node.GroupBy == nil {
		m.kind = totalMark
	}
	if listAggregates[e.op] && len(node.OrderBy) == 0 {
		m.ties = &Tie{At: m.at, Name: m.name}
	}
}

func (b *binder) windowCall(e *expr, over *parse.Window) {
	w := &window{function: e.op, partition: b.bindAll(over.PartitionBy), order: b.bindOrder(over.OrderBy, b.bind), frame: over.Frame}
	if f := over.Frame; f != nil && f.Range && f.Start.Offset != nil {
		w.reach = b.bind(f.Start.Offset)
	}
	e.kind, e.window = windowExpr, w
	for _, key := range w.keys() {
		e.lineage.absorb(key.lineage)
	}
	e.lineage.Revised = len(b.block.sources()) > 0
	e.lineage.ranks, e.lineage.grows = rankFunctions[e.op], e.op == "count" && len(w.order) == 0
	if neighbour := (e.op == "lag" || e.op == "lead") && len(e.args) > 0; neighbour {
		e.lineage.fills = e.args[0].lineage.NotNull || e.args[0].among(w.keys())
	} else {
		e.lineage.fills = skipsNulls[e.op] && over.Frame == nil
	}
	w.mark = b.addMark(e, windowMark, e.op+"()")
	b.block.windows = append(b.block.windows, w)
}

// keys lists what a window partitions and orders by.
func (w *window) keys() []*expr {
	keys := slices.Clone(w.partition)
	for _, key := range w.order {
		keys = append(keys, key.expr)
	}
	return keys
}

// subquery is a query inside an expression.
type subquery struct {
	rel  *relation
	expr *expr
	mark *mark
	kind SideKind
}

func (b *binder) subquery(node *parse.Expr) *expr {
	inner := &scope{parent: b.scope.parent, block: b.block}
	rel := b.query(node.Query, inner)
	e := combine(node.Op, node.Start, b.bindAll(node.Args)...)
	e.kind = subqueryExpr
	e.lineage.marks = union(e.lineage.marks, rel.rowMarks)
	for _, c := range rel.columns {
		if node.Op != "exists" {
			e.lineage.marks = union(e.lineage.marks, c.marks)
			e.lineage.Origins = union(e.lineage.Origins, c.Origins)
		}
	}
	sub := &subquery{rel: rel, expr: e, mark: b.addMark(e, subqueryMark, "a subquery"), kind: Summarised}
	if node.Op == "" {
		e.lineage.Optional = len(rel.sources) > 0
		sub.kind = Total
		if inner.correlated {
			sub.kind = Joined
		}
	}
	b.block.subqueries = append(b.block.subqueries, sub)
	return e
}

// conjuncts binds a condition, split at its ANDs.
func (b *binder) conjuncts(node *parse.Expr) []*expr {
	var exprs []*expr
	for _, part := range splitAnd(node) {
		if !slices.ContainsFunc(b.model.Ignore, func(s parse.Span) bool { return s.Start <= part.Start && part.End <= s.End }) {
			exprs = append(exprs, b.condition(part))
		}
	}
	return exprs
}

func splitAnd(node *parse.Expr) []*parse.Expr {
	switch {
	case node == nil:
		return nil
	case node.Kind != parse.Operator || node.Op != "and":
		return []*parse.Expr{node}
	}
	var parts []*parse.Expr
	for _, arg := range node.Args {
		parts = append(parts, splitAnd(arg)...)
	}
	return parts
}

// condition binds one conjunct, and notes what its form says about the subqueries and clocks in it.
func (b *binder) condition(node *parse.Expr) *expr {
	first := len(b.block.subqueries)
	bound := *b.bind(node)
	e := &bound
	e.offset = node.Start
	for _, sub := range b.block.subqueries[first:] {
		switch {
		case sub.expr.op == "":
		case e.kind == subqueryExpr && e.op != "all":
			sub.kind = Joined
		default:
			sub.kind = Negated
		}
	}
	if high, low, ok := e.bound(); ok && high.lineage.StampsBuild() && !low.lineage.has(clockMark) {
		e.lineage = &Lineage{}
		e.lineage.absorb(low.lineage)
		m := b.addMark(e, ceilingMark, high.lineage.marks[0].name)
		m.origins, m.limit = low.lineage.Origins, high
	}
	return e
}
