package report

import (
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/prose"
)

const (
	gutter = "  "
	// Below these widths a last column of prose moves under its row, and a name is no longer cut to make room.
	minProseWidth, minNameWidth = 34, 16
)

// layout is how a grid fits the terminal.
type layout struct {
	// widths has an entry for each column that is shown in line.
	widths []int
	// prose is the width to which the last column wraps, or 0 when it does not.
	prose int
	// below is true when the columns past widths go under their row.
	below bool
}

func (l layout) total() int {
	total := 0
	for _, width := range l.widths {
		total += width + len(gutter)
	}
	return total - len(gutter)
}

// fit gives up, in turn: one line a row, the last column's place, long names, and the columns furthest right.
func fit(g grid, room int) layout {
	l := layout{widths: make([]int, len(g.Columns))}
	for i, column := range g.Columns {
		l.widths[i] = len(column.Title)
		for _, row := range g.Rows {
			l.widths[i] = max(l.widths[i], cells.StringWidth(row[i]))
		}
	}
	if room == 0 || l.total() <= room {
		return l
	}
	if last := len(l.widths) - 1; !g.Columns[last].Numeric {
		if left := room - l.total() + l.widths[last]; left >= minProseWidth {
			l.widths[last], l.prose = left, left
			return l
		}
		l.widths, l.below = l.widths[:last], true
	}
	for name := l.widths[0]; ; l.widths, l.below = l.widths[:len(l.widths)-1], true {
		l.widths[0] = name
		l.widths[0] = min(name, max(name-(l.total()-room), min(minNameWidth, room)))
		if l.total() <= room || len(l.widths) == 1 {
			return l
		}
	}
}

// table writes an aligned grid. The second column of each row is painted with the row's ink.
func (c *console) table(g grid, inkOf func(row int) ink) {
	for _, row := range g.Rows {
		for i := range row {
			row[i] = inert(row[i])
		}
	}
	l := fit(g, c.room())
	titles := make([]string, len(l.widths))
	for i := range titles {
		titles[i] = l.cell(g, i, strings.ToUpper(g.Columns[i].Title))
	}
	c.println(c.paint(inkFaint, strings.TrimRight(strings.Join(titles, gutter), " ")))
	for n, row := range g.Rows {
		shown, more := slices.Clone(row[:len(l.widths)]), []string(nil)
		last := len(shown) - 1
		if l.prose > 0 {
			more = prose.Wrap(shown[last], l.prose)
			shown[last], more = more[0], more[1:]
		}
		for i := range shown {
			if shown[i] = l.cell(g, i, shown[i]); i == 1 {
				shown[i] = c.paint(inkOf(n), shown[i])
			}
		}
		c.println(strings.Join(shown, gutter))
		for _, line := range more {
			c.println(strings.Repeat(" ", l.total()-l.prose) + l.cell(g, last, line))
		}
		if l.below {
			c.prose(gutter, inkFaint, overflow(g.Columns[last+1:], row[last+1:]))
		}
	}
}

func (l layout) cell(g grid, i int, text string) string {
	spare := l.widths[i] - cells.StringWidth(text)
	switch {
	case spare < 0:
		return cells.FillRight(cells.Truncate(text, l.widths[i], "…"), l.widths[i])
	case g.Columns[i].Numeric:
		return strings.Repeat(" ", spare) + text
	case i == len(l.widths)-1:
		return text
	}
	return text + strings.Repeat(" ", spare)
}

// overflow labels the cells that found no room in line.
func overflow(columns []column, row []string) string {
	var parts []string
	for i, text := range row {
		switch {
		case text == noFigure:
		case columns[i].Numeric:
			parts = append(parts, strings.ToLower(columns[i].Title)+" "+text)
		default:
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "; ")
}
