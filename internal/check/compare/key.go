package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

func (p *pair) chooseKey() error {
	if len(p.options.Key) > 0 {
		var err error
		if p.key, err = p.find(p.options.Key...); err == nil {
			return nil
		}
		if !p.lenient {
			return fmt.Errorf("the key column %w", err)
		}
		p.unfit = append(p.unfit, describeOptions(Options{Key: p.options.Key})...)
	}
	if p.options.DeclaredKey == nil {
		return nil
	}
	for _, relation := range p.relations {
		if declared := p.options.DeclaredKey(relation); len(declared) > 0 {
			var err error
			if p.key, err = p.find(declared...); err != nil {
				p.note(fmt.Sprintf("The declared key (%s) was not used, because not all of its columns are compared.", list(declared)))
			}
			break
		}
	}
	return nil
}

// matchByKey groups by the key's values. Among billions of keys, two would share a hash.
func (p *pair) matchByKey(ctx context.Context) error {
	const paired = "n_a = 1 and n_b = 1"
	items := append(sideCounts(), p.imbalance(p.hash(p.columns...))+" as row_gap")
	figures := []string{
		sumWhere("n_b = 0", "n_a"), sumWhere("n_a = 0", "n_b"), sumWhere("n_a > 1", "n_a - 1"), sumWhere("n_b > 1", "n_b - 1"),
		countWhere(paired + " and row_gap <> 0"), countWhere("n_a > 0 and n_b > 0 and n_a + n_b > 2 and row_gap <> 0"),
	}
	values := without(p.columns, p.key)
	for _, c := range values {
		items = append(items, fmt.Sprintf("min(%s) <> max(%[1]s) as %s_differs", p.hash(c), c.alias))
		figures = append(figures, countWhere(paired+" and "+c.alias+"_differs"))
	}
	keys := grouped(items, p.both(), each(p.key, func(c column) string {
		if c.class == dialect.Other { // JSON and the like cannot be grouped by
			return p.hash(c)
		}
		if c.mayLose() {
			return c.alias + ", " + c.lostAlias()
		}
		return c.alias
	})...)
	n, err := p.aggregate(ctx, figures, nest(keys, "by_key"))
	if err != nil {
		return err
	}
	p.result.Key = &KeyComparison{
		Columns: names(p.key), Unique: n[2]+n[3] == 0, MissingRows: n[0], ExtraRows: n[1],
		DuplicatedInA: n[2], DuplicatedInB: n[3], ChangedRows: n[4], UnpairedKeys: n[5],
	}
	p.result.ChangedColumns = []ChangedColumn{}
	for i, rows := range n[len(n)-len(values):] {
		if rows > 0 {
			p.result.ChangedColumns = append(p.result.ChangedColumns, ChangedColumn{Name: values[i].name, Rows: &rows})
		}
	}
	return nil
}

// sumColumns adds the columns whose values differ as a whole. That means something only when the row counts agree.
func (p *pair) sumColumns(ctx context.Context) error {
	differs, err := p.differ(ctx, slices.Collect(slices.Chunk(p.columns, 1)))
	if err != nil {
		return err
	}
	changed := append([]ChangedColumn{}, p.result.ChangedColumns...)
	for i, c := range p.columns {
		if differs[i] && !p.changed(c) {
			changed = append(changed, ChangedColumn{Name: c.name})
		}
	}
	p.result.ChangedColumns = changed
	return nil
}

func (p *pair) changed(c column) bool {
	return slices.ContainsFunc(p.result.ChangedColumns, func(changed ChangedColumn) bool { return changed.Name == c.name })
}
