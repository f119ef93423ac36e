package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// dedupReader copies what a Dedup needs out of the tree.
type dedupReader struct {
	*Dedup
	*contest
	query  *Query
	steps  []step
	sql    string
	tokens []parse.Token
}

// token returns the index of the first token that starts at or after an offset.
func (r *dedupReader) token(offset int) int {
	i, _ := slices.BinarySearchFunc(r.tokens, offset, func(t parse.Token, at int) int { return cmp.Compare(t.Start, at) })
	return i
}

func (r *dedupReader) text(span parse.Span) string {
	return strings.Join(strings.Fields(r.sql[span.Start:span.End]), " ")
}

func (r *dedupReader) entangle(code rules.Code, at rules.Place, detail string) {
	r.Entangled = union(r.Entangled, []rules.Finding{{Code: code, At: at, Detail: detail}})
}

func (r *dedupReader) term(layer int, node *parse.Expr, e *expr) Term {
	t := Term{Span: node.Span, Layer: layer, Text: r.text(node.Span), NotNull: e.lineage.NotNull}
	if e.kind == refExpr && e.source == 0 {
		t.Column = e.name
	}
	s := r.steps[layer]
	if i := slices.IndexFunc(s.rel.columns, func(c Column) bool { return c.expr != nil && c.expr.equal(e) }); i >= 0 && !s.whole {
		t.Output = s.rel.columns[i].Name
	}
	return t
}

func (r *dedupReader) readRanking() {
	blk := r.numbering
	var keys []*parse.Expr
	var order []parse.OrderItem
	w := r.window
	switch {
	case w == nil:
		r.At, keys, order = blk.at(r.call.Start), blk.node.GroupBy.Keys, r.call.OrderBy
		w = &window{partition: blk.groups}
		b := &binder{builder: &builder{model: &Model{Declared: Declared{ID: blk.owner}}, dialect: r.query.dialect}, block: blk, scope: &scope{block: blk}}
		w.order = b.bindOrder(order, b.bind)
	case w.function == distinctOn:
		keys, order = blk.node.DistinctOn, r.distinctOrder()
	default:
		if over := windowAt(blk.node, w.mark.at.Offset); over != nil {
			keys, order = over.PartitionBy, over.OrderBy
		}
	}
	if w.mark != nil {
		r.At, r.Total = w.mark.at, w.mark.ties == nil
	}
	if len(keys) != len(w.partition) || len(order) != len(w.order) {
		return
	}
	for i, node := range keys {
		if !w.partition[i].isConstant() {
			r.Key = append(r.Key, r.term(r.ranked, node, w.partition[i]))
		}
	}
	for i, item := range order {
		if e := w.order[i].expr; !e.isConstant() && (e.kind != subqueryExpr || len(e.lineage.Origins) > 0) {
			t := r.term(r.ranked, item.Expr, e)
			t.Direction = r.direction(item.Expr.End)
			r.Order = append(r.Order, t)
		}
	}
	r.DropsNulls = r.form == "natural join"
}

func windowAt(node *parse.Select, offset int) (found *parse.Window) {
	look := func(e *parse.Expr) bool {
		if e.Over != nil && e.Start == offset {
			found = e.Over
		}
		return found == nil
	}
	parse.Inspect(node.Qualify, look)
	for _, item := range node.Items {
		parse.Inspect(item.Expr, look)
	}
	return found
}

// distinctOrder returns the sort keys that decide among the rows of a DISTINCT ON. A block does not keep its query's
// ORDER BY, so the SQL is parsed again.
func (r *dedupReader) distinctOrder() (order []parse.OrderItem) {
	node := r.numbering.node
	if tree, err := parse.Parse(r.sql, r.query.dialect); err == nil {
		treeVisitor{query: func(q *parse.Query) {
			if body, ok := q.Body.(*parse.Select); ok && body.Span == node.Span {
				order = q.OrderBy
			}
		}}.walk(tree)
	}
	order = slices.DeleteFunc(order, func(item parse.OrderItem) bool {
		return slices.ContainsFunc(node.DistinctOn, func(key *parse.Expr) bool { return strings.EqualFold(r.text(key.Span), r.text(item.Expr.Span)) })
	})
	// A key that the two clauses spell differently still comes first.
	return order[max(0, len(order)-len(r.window.order)):]
}

func (r *dedupReader) direction(offset int) string {
	var words strings.Builder
	for _, token := range r.tokens[r.token(offset):] {
		word := strings.ToLower(token.Text)
		if !slices.Contains([]string{"asc", "desc", "nulls", "first", "last"}, word) {
			break
		}
		words.WriteString(" " + word)
	}
	return words.String()
}

func (r *dedupReader) readLayers() {
	for _, s := range r.steps {
		if s.whole {
			r.Layers = append(r.Layers, Layer{Star: true})
			continue
		}
		var layer Layer
		for _, c := range s.rel.columns {
			if c.key == wildcard {
				continue
			}
			passed := Passed{Name: c.Name}
			if c.expr != nil && c.expr.kind == refExpr && c.expr.source == 0 {
				passed.From = c.expr.name
			}
			layer.Columns = append(layer.Columns, passed)
		}
		if s.node != nil {
			r.readSelectList(&layer, s)
		}
		r.Layers = append(r.Layers, layer)
	}
	for _, terms := range [][]Term{r.Key, r.Order} {
		for i, t := range terms {
			if t.Output == "" && t.Column != "" {
				terms[i].Output = r.Layers[t.Layer].Up(t.Column)
			}
		}
	}
}

func (r *dedupReader) readSelectList(layer *Layer, s step) {
	layer.Distinct = s.node.Distinct && len(s.node.DistinctOn) == 0
	for _, item := range s.node.Items {
		star := item.Star
		if star == nil || star.Pattern || len(star.Qualifier) > 0 && s.sourceNamed(star.Qualifier[len(star.Qualifier)-1].Name) != 0 {
			continue
		}
		layer.Star = true
		for _, name := range star.Exclude {
			layer.Excluded = append(layer.Excluded, name.Name)
		}
		for _, rename := range star.Rename {
			layer.Excluded = append(layer.Excluded, rename.From.Name)
		}
	}
	if items := r.itemSpans(s.node); len(items) > 0 {
		layer.Last = items[len(items)-1]
	}
}

// itemSpans returns each select item with its alias. It returns nil when the list does not come before FROM.
func (r *dedupReader) itemSpans(node *parse.Select) []parse.Span {
	spans := make([]parse.Span, len(node.Items))
	next := node.FromSpan.Start
	for i, item := range slices.Backward(node.Items) {
		if item.Star != nil {
			spans[i].Start = item.Star.Start
		} else {
			spans[i].Start = item.Expr.Start
		}
		if spans[i].Start <= node.Start || spans[i].Start >= next {
			return nil
		}
		last := r.token(next) - 1
		if r.tokens[last].Text == "," {
			last--
		}
		spans[i].End, next = r.tokens[last].End, spans[i].Start
	}
	return spans
}

func (r *dedupReader) readInput(below *relation) {
	for i, s := range r.steps {
		picksWinners := r.DropsNulls && s.whole
		r.Prefiltered = r.Prefiltered || i >= r.ranked && len(s.where) > 0 && !picksWinners
	}
	var read *scan
	if below != nil {
		read, _ = below.op.(*scan)
	}
	src := r.steps[len(r.steps)-1].from
	if read == nil || src[0].node == nil {
		r.entangle(rules.NotRowByRow, r.At, "the rows that compete come from a join, a union or a limit")
		return
	}
	r.Input = read.input
	if src[0].node.Alias.Name == "" {
		r.Alias = r.query.dialect.Ident(r.query.dialect.Stored(src[0].alias.Name, src[0].alias.Quoted))
	}
	r.Shown = r.shownColumns()
	for _, c := range src[0].discovered {
		r.Used = union(r.Used, []string{c.Name})
	}
	for _, t := range slices.Concat(r.Key, r.Order) {
		if name := r.InputColumn(t.Layer+1, t.Column); name != "" {
			r.Used = union(r.Used, []string{name})
		}
	}
	for _, c := range r.Layers[0].Columns {
		if name := r.InputColumn(0, c.Name); name != "" {
			r.Used = union(r.Used, []string{name})
		}
	}
}

// shownColumns lists the input's columns that share an origin with the output.
func (r *dedupReader) shownColumns() (names []string) {
	if !r.Input.Table.Complete() || r.query.root.open() || r.call != nil {
		return nil
	}
	for _, c := range r.Input.Table.columns {
		shown := slices.ContainsFunc(r.query.root.columns, func(out Column) bool {
			return slices.ContainsFunc(out.Origins, func(o Origin) bool { return slices.ContainsFunc(c.Origins, o.is) })
		})
		if shown || len(c.Origins) == 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// readHazards notes whatever else lets one row's fate depend on other rows, or on the day of the build.
func (r *dedupReader) readHazards() {
	for _, m := range r.query.live {
		switch m.kind {
		case ceilingMark:
			r.entangle(rules.ClockFilter, m.at, "rows are held back by "+m.name)
		case windowMark, aggregateMark, totalMark, limitMark, subqueryMark:
			if m.at != r.At && !r.repeatsRanking(m) {
				r.entangle(rules.NotRowByRow, m.at, m.name+" depends on other rows than the winner")
			}
		case clockMark, randomMark, functionMark:
		}
	}
}

// repeatsRanking recognises a row number that is selected as well as tested, and so is always 1.
func (r *dedupReader) repeatsRanking(m *mark) bool {
	return r.window != nil && slices.ContainsFunc(r.numbering.windows, func(w *window) bool {
		return w.mark == m && w.function == r.window.function && len(w.partition) == len(r.window.partition) &&
			slices.EqualFunc(w.partition, r.window.partition, (*expr).equal) &&
			slices.EqualFunc(w.order, r.window.order, func(a, b sortKey) bool { return a.desc == b.desc && a.equal(b.expr) })
	})
}
