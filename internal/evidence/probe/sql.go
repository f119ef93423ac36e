package probe

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// The user's columns appear only in the innermost select of a query, which renames them, so that no name of theirs can
// be taken for one of ours.

// numbered returns the names prefix0, prefix1 and so on.
func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// aliased gives expressions the names that numbered returns.
func aliased(prefix string, expressions []string) []string {
	return mapped(expressions, func(i int, x string) string { return x + " as " + prefix + strconv.Itoa(i) })
}

func mapped[T any](items []T, f func(int, T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = f(i, item)
	}
	return texts
}

func commas(items []string) string { return strings.Join(items, ", ") }

// selectFrom puts each item on a line of its own, since a dry run is for people to read.
func selectFrom(items []string, from string) string {
	return "select\n  " + strings.Join(items, ",\n  ") + "\nfrom " + from
}

// subquery does not indent, because a line break may be inside the user's name or string.
func subquery(query, alias string) string { return "(\n" + query + "\n) as " + alias }

func countIf(condition string) string { return "count(case when " + condition + " then 1 end)" }

func anyNull(columns []string) string { return strings.Join(columns, " is null or ") + " is null" }

// number is an integer of a result. It is 0 when it is NULL.
type number struct {
	value int64
	null  bool
}

// numbers runs a query whose rows each hold width integers.
func (p *Prober) numbers(ctx context.Context, purpose, sql string, width int) ([][]number, error) {
	result, err := p.query(ctx, purpose, sql)
	if err != nil {
		return nil, err
	}
	rows := make([][]number, len(result.Rows))
	for i, cells := range result.Rows {
		if len(cells) != width {
			return nil, fmt.Errorf("the warehouse returned %d columns instead of %d", len(cells), width)
		}
		rows[i] = make([]number, width)
		for j, cell := range cells {
			if rows[i][j], err = parseNumber(cell); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func parseNumber(cell warehouse.Cell) (number, error) {
	if cell.Null {
		return number{null: true}, nil
	}
	whole, fraction, _ := strings.Cut(cell.Text, ".")
	value, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || strings.Trim(fraction, "0") != "" {
		return number{}, fmt.Errorf("the warehouse returned %q instead of a whole number", cell.Text)
	}
	return number{value: value}, nil
}

// totals selects one row of aggregates. A sum over no rows is 0.
func (p *Prober) totals(ctx context.Context, purpose string, aggregates []string, from string) ([]int64, error) {
	rows, err := p.numbers(ctx, purpose, selectFrom(aliased("total_", aggregates), from), len(aggregates))
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("the warehouse returned %d rows instead of one", len(rows))
	}
	values := make([]int64, len(aggregates))
	for i, n := range rows[0] {
		values[i] = n.value
	}
	return values, nil
}
