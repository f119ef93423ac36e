package survivor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

// layout is what the stored winners hold: the model's columns without its clocks, and whatever else it takes to rank
// them again and to finish them in the view. Names are as the warehouse stores them.
type layout struct {
	*Draft
	source *source
	layers []layer
	// added holds each layer's new select items.
	added [][]string

	key, order []string
	seam       string
	// passes are the columns that hold the outcome of the conditions on the winners.
	passes []string
	// hidden are the stored columns that the view leaves out.
	hidden []string
	// clocks holds the view's expression for each of the draft's clocks.
	clocks []string
	edits  []rewrite.Edit
}

// layOut decides what to store. With a seam, winners from different sets of rows will meet, so they keep their key and
// order and none is filtered out.
func (d *Draft) layOut(src *source, seam string) (*layout, error) {
	l, err := d.tryLayout(src, seam, d.dedup.input != nil)
	if err != nil && seam == "" {
		// A lone dynamic table only refreshes faster for selecting what it ranks by.
		return d.tryLayout(src, "", false)
	}
	return l, err
}

func (d *Draft) tryLayout(src *source, seam string, ranks bool) (*layout, error) {
	l := &layout{Draft: d, source: src, layers: slices.Clone(d.dedup.layers), added: make([][]string, len(d.dedup.layers))}
	var err error
	if ranks {
		if l.key, err = l.keepAll(d.dedup.key, "dedup_key"); err != nil {
			return nil, err
		}
		if l.order, err = l.keepAll(d.dedup.order, "dedup_order"); err != nil {
			return nil, err
		}
	}
	cuts := d.dedup.clockCuts
	if seam != "" {
		if l.seam, err = l.lift(len(l.layers)-1, seam, false); err != nil {
			return nil, err
		}
		if l.passes, err = l.keepAll(d.dedup.filters, "passes_filter"); err != nil {
			return nil, err
		}
		cuts = slices.Concat(cuts, d.dedup.filterCuts)
	}
	for _, clock := range d.dedup.clocks {
		if err := l.moveClock(clock); err != nil {
			return nil, fmt.Errorf("%s cannot move to the view: %w", d.ident(clock.name), err)
		}
	}
	for _, span := range cuts {
		cut, err := src.cut(span)
		if err != nil {
			return nil, err
		}
		l.edits = append(l.edits, cut)
	}
	return l, l.writeAdditions()
}

func (l *layout) keepAll(terms []term, name string) (columns []string, err error) {
	for _, t := range terms {
		column, err := l.keep(t, name)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be stored with the winners: %w", l.quote(t), err)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// keep returns the stored column that holds a term, adding one if the model has none.
func (l *layout) keep(t term, name string) (string, error) {
	switch {
	case t.output != "":
		return l.lift(t.layer-1, t.output, false)
	case t.column != "":
		return l.lift(t.layer, t.column, false)
	}
	span, err := l.source.find(t.Span)
	if err != nil {
		return "", err
	}
	name, err = l.add(t.layer, "("+span.In(l.source.text)+")", passed{name: l.Dialect.Stored(name, false)})
	if err != nil {
		return "", err
	}
	return l.lift(t.layer-1, name, true)
}

// lift carries a column that a layer reads up to the output, and returns its name there.
func (l *layout) lift(layer int, name string, isNew bool) (string, error) {
	for ; layer >= 0; layer-- {
		if above := l.layers[layer].up(name); above != "" {
			name = above
			continue
		}
		var err error
		if name, err = l.add(layer, l.name(name), passed{name, name}); err != nil {
			return "", err
		}
		isNew = true
	}
	if isNew {
		l.hidden = append(l.hidden, name)
	}
	return name, nil
}

// add gives a layer one more select item, under a name that no layer above it has.
func (l *layout) add(depth int, sql string, column passed) (string, error) {
	at := &l.layers[depth]
	if at.distinct && depth <= l.dedup.ranked {
		return "", errors.New("another column would change what SELECT DISTINCT keeps")
	}
	if len(at.items) == 0 {
		return "", errGenerated
	}
	for wanted, n := column.name, 2; slices.ContainsFunc(l.layers[:depth+1], func(above layer) bool { return above.has(column.name) }); n++ {
		column.name = fmt.Sprintf("%s_%d", wanted, n)
	}
	if column.name != column.from {
		sql += " as " + l.name(column.name)
	}
	at.columns, l.added[depth] = append(slices.Clip(at.columns), column), append(l.added[depth], sql)
	return column.name, nil
}

func (l *layout) writeAdditions() error {
	for layer, items := range l.added {
		if len(items) == 0 {
			continue
		}
		e, err := l.source.addItems(l.layers[layer].last(), items)
		if err != nil {
			return fmt.Errorf("%s cannot be stored with the winners: %w", commas(items), err)
		}
		l.edits = append(l.edits, e)
	}
	return nil
}

// moveClock respells a clock's expression over the stored columns.
func (l *layout) moveClock(clock clock) error {
	span, err := l.source.find(clock.expression.Span)
	if err != nil {
		return err
	}
	if !l.source.portable(span) {
		return errors.New("it uses one of the model's own variables")
	}
	var edits []rewrite.Edit
	for _, operand := range clock.operands {
		stored, err := l.lift(operand.layer, operand.column, false)
		if err != nil {
			return err
		}
		if hasName([]string{l.ident(stored)}, l.Node.CompiledCode[operand.Start:operand.End]) {
			continue
		}
		place, err := l.source.find(operand.Span)
		if err != nil {
			return err
		}
		edits = append(edits, rewrite.Edit{Start: place.Start, End: place.End, Text: l.name(stored)})
	}
	text, err := l.source.edited(span, edits)
	l.clocks = append(l.clocks, text)
	return err
}

// name spells a column for a model's file.
func (d *Draft) name(column string) string { return jinja.Escape(d.ident(column)) }

func (d *Draft) names(columns []string) string { return commas(mapped(columns, d.name)) }
