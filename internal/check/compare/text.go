package compare

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
)

// WriteText writes the comparison for a terminal or a pipe.
func (c *Comparison) WriteText(w io.Writer) error {
	var p page
	p.comparison(c)
	_, err := io.WriteString(w, p.String())
	return err
}

// WriteText writes a line for each table, and then the whole comparison of each that has more to say.
func (s *SchemaComparison) WriteText(w io.Writer) error {
	var p page
	p.line("%s", s.Summary())
	if len(s.Tables) > 0 {
		rows := [][]string{{"table", "result", "rows in A", "rows in B", "missing", "extra"}}
		for _, c := range s.Tables {
			rows = append(rows, append([]string{c.B, strings.ReplaceAll(string(c.Kind), "_", " ")}, numbers(c.RowsA, c.RowsB, c.MissingRows, c.ExtraRows)...))
		}
		p.heading("A is %s, and B is %s", s.A, s.B)
		p.table(2, rows)
	}
	p.section("Only in "+s.A, s.OnlyInA)
	p.section("Only in "+s.B, s.OnlyInB)
	p.section("Not compared", each(s.Failures, func(f Failure) string { return f.Table + ": " + f.Error }))
	p.section("Notes", s.Notes)
	for _, c := range s.Tables {
		if c.Kind != Equal || len(c.Notes) > 0 || len(c.Columns.Types) > 0 || c.Columns.OrderDiffers || c.Key != nil && !c.Key.Unique {
			p.line("")
			p.comparison(c)
		}
	}
	_, err := io.WriteString(w, p.String())
	return err
}

// page collects lines. All text passes through line, which escapes it.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(escape(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) heading(format string, args ...any) {
	p.line("")
	p.line(format, args...)
}

func (p *page) section(title string, lines []string) {
	if len(lines) > 0 {
		p.heading("%s", title)
	}
	for _, line := range lines {
		p.line("  %s", line)
	}
}

// table aligns the first few columns to the left, and the others, which hold numbers, to the right.
func (p *page) table(left int, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = escape(row[i])
			widths[i] = max(widths[i], runewidth.StringWidth(row[i]))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = runewidth.FillLeft(cell, widths[i]); i < left {
				row[i] = runewidth.FillRight(cell, widths[i])
			}
		}
		p.line("  %s", strings.Join(row, "  "))
	}
}

func (p *page) figures(figures ...figure) {
	rows := make([][]string, len(figures))
	for i, f := range figures {
		rows[i] = []string{f.name, humanize.Comma(f.n)}
	}
	p.table(1, rows)
}

func (p *page) comparison(c *Comparison) {
	p.line("%s", c.Summary())
	rowsDiffer := c.MissingRows+c.ExtraRows > 0
	if rowsDiffer {
		p.heading("Rows (A is %s, and B is %s)", c.A, c.B)
		p.figures(figure{"in A", c.RowsA}, figure{"in B", c.RowsB}, figure{"row delta", c.RowDelta},
			figure{"missing from B", c.MissingRows}, figure{"extra in B", c.ExtraRows},
			figure{"hash groups only in A", c.GroupsOnlyInA}, figure{"hash groups only in B", c.GroupsOnlyInB},
			figure{"hash groups whose counts differ", c.GroupsWithCountMismatch}, figure{"rows in mismatched groups", c.RowsInMismatchedGroups})
	}
	p.section("Columns", columnLines(c))
	if c.Time != nil {
		p.timeline(c.Time)
	}
	if c.Key != nil && (rowsDiffer || !c.Key.Unique) {
		p.key(c.Key)
	}
	p.section("Columns whose values differ", changedLines(c))
	p.section("Ties", each(c.Ties, func(t Tie) string { return t.Column + " moved only among rows with the same " + list(t.TiedOn) }))
	p.section("Samples", each(c.Samples, sampleLine))
	p.section("Notes", c.Notes)
}

func columnLines(c *Comparison) []string {
	var lines []string
	add := func(label string, names []string) {
		if len(names) > 0 {
			lines = append(lines, label+": "+list(names))
		}
	}
	add("only in "+c.A, c.Columns.OnlyInA)
	add("only in "+c.B, c.Columns.OnlyInB)
	add("ignored", c.Columns.Ignored)
	for _, t := range c.Columns.Types {
		lines = append(lines, fmt.Sprintf("%s is %s in %s and %s in %s; compared as %s", t.Column, t.A, c.A, t.B, c.B, t.ComparedAs))
	}
	if c.Columns.OrderDiffers {
		lines = append(lines, "they are in another order; compared by name")
	}
	return lines
}

func (p *page) timeline(t *Timeline) {
	picked := ""
	if t.Picked {
		picked = " (picked from the time columns)"
	}
	p.heading("By %s of %s%s", t.Unit, t.Column, picked)
	rows := [][]string{{string(t.Unit), "rows in A", "rows in B", "missing", "extra"}}
	for _, period := range t.Periods {
		rows = append(rows, append([]string{*cmp.Or(period.Label, new("null"))}, numbers(period.RowsA, period.RowsB, period.MissingRows, period.ExtraRows)...))
	}
	p.table(1, rows)
	if t.Omitted > 0 {
		p.line("  and %s with smaller differences", counted(int64(t.Omitted), "more "+string(t.Unit)))
	}
}

func (p *page) key(k *KeyComparison) {
	holds := "unique on both sides"
	switch {
	case k.DuplicatedInA > 0 && k.DuplicatedInB > 0:
		holds = "not unique on either side"
	case k.DuplicatedInA > 0:
		holds = "not unique in A"
	case k.DuplicatedInB > 0:
		holds = "not unique in B"
	}
	p.heading("By key %s (%s)", list(k.Columns), holds)
	figures := []figure{{"missing from B", k.MissingRows}, {"extra in B", k.ExtraRows}, {"changed", k.ChangedRows}}
	if !k.Unique {
		figures = append(figures, figure{"duplicated in A", k.DuplicatedInA}, figure{"duplicated in B", k.DuplicatedInB},
			figure{"repeated keys whose rows differ", k.UnpairedKeys})
	}
	p.figures(figures...)
}

func changedLines(c *Comparison) []string {
	if c.Key == nil && c.MissingRows > 0 && c.ChangedColumns != nil && len(c.ChangedColumns) == 0 {
		return []string{"none by itself: the same values are combined into other rows"}
	}
	return each(c.ChangedColumns, func(column ChangedColumn) string {
		if column.Rows == nil {
			return column.Name
		}
		return column.Name + " (" + counted(*column.Rows, "row") + ")"
	})
}

func sampleLine(s Sample) string {
	values := strings.Join(each(s.Values, func(v Value) string { return v.Column + "=" + quoted(v.Text) }), ", ")
	switch {
	case len(s.Changes) > 0:
		return "changed " + values + ": " + strings.Join(each(s.Changes, func(c Change) string {
			return c.Column + " " + quoted(c.A) + " -> " + quoted(c.B)
		}), ", ")
	case s.RowsA == 1 && s.RowsB == 0:
		return "missing " + values
	case s.RowsA == 0 && s.RowsB == 1:
		return "extra " + values
	}
	return fmt.Sprintf("%d in A, %d in B: %s", s.RowsA, s.RowsB, values)
}

// quoted tells NULL from the word, and shows white space.
func quoted(value *string) string {
	if value == nil {
		return "null"
	}
	return strconv.QuoteToGraphic(*value)
}

func numbers(values ...int64) []string { return each(values, humanize.Comma) }
