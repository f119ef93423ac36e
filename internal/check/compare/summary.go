package compare

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Summary is the result in one sentence, which names the days that differ.
func (c *Comparison) Summary() string {
	var sentence string
	switch c.Kind {
	case Equal:
		sentence = fmt.Sprintf("%s and %s hold the same %s", c.A, c.B, counted(c.RowsA, "row"))
	case FloatNoise:
		sentence = fmt.Sprintf("%s and %s differ only by float noise in %s%s", c.A, c.B, list(c.changedNames()), c.Time.when())
	case RankingTies:
		ranks := each(c.Ties, func(t Tie) string { return t.Column })
		sentence = fmt.Sprintf("%s and %s differ only by ranking ties in %s%s", c.A, c.B, list(ranks), c.Time.when())
	default:
		sentence = fmt.Sprintf("%s differs from %s: %s", c.B, c.A, strings.Join(c.differences(), "; "))
	}
	if c.Kind != Different && len(c.Columns.Types) > 0 {
		sentence += ", after casting " + list(each(c.Columns.Types, func(t TypeDifference) string { return t.Column }))
	}
	return escape(sentence) + "."
}

func (c *Comparison) differences() []string {
	var parts []string
	if rows := c.rowDifferences(); len(rows) > 0 {
		parts = append(parts, english.WordSeries(rows, "and")+c.Time.when())
	}
	if only := c.Columns.OnlyInA; len(only) > 0 {
		parts = append(parts, "it lacks the "+english.PluralWord(len(only), "column", "")+" "+list(only))
	}
	if only := c.Columns.OnlyInB; len(only) > 0 {
		parts = append(parts, "it adds the "+english.PluralWord(len(only), "column", "")+" "+list(only))
	}
	for _, t := range c.Columns.Types {
		if t.Conflict {
			parts = append(parts, fmt.Sprintf("its %s is %s, not %s", t.Column, t.B, t.A))
		}
	}
	return parts
}

// rowDifferences counts each row that differs once. A row whose key repeats cannot be paired, so it counts as missing or extra.
func (c *Comparison) rowDifferences() []string {
	var changed int64
	if c.Key != nil {
		changed = c.Key.ChangedRows
	}
	return nonZero(figure{"missing row", c.MissingRows - changed}, figure{"extra row", c.ExtraRows - changed}, figure{"changed row", changed})
}

func (c *Comparison) changedNames() []string {
	return each(c.ChangedColumns, func(column ChangedColumn) string { return column.Name })
}

// when names the days, with a space before it. It is empty for a nil Timeline.
func (t *Timeline) when() string {
	const maxSpans = 4
	if t == nil {
		return ""
	}
	if t.Days == 0 {
		return " where " + t.Column + " is null"
	}
	text := fmt.Sprintf(" on %s from %s to %s", counted(int64(t.Days), "day"), *t.FirstDay, *t.LastDay)
	if spans := t.spans(); t.Unit == Day && len(spans) <= maxSpans {
		text = " on " + english.WordSeries(spans, "and")
	}
	if t.Periods[len(t.Periods)-1].Label == nil {
		return text + " by " + t.Column + ", and where that is null"
	}
	return text + " by " + t.Column
}

// spans joins successive days.
func (t *Timeline) spans() []string {
	var spans []string
	var start string
	for i, period := range t.Periods {
		if period.Label == nil {
			continue
		}
		if i > 0 && period.follows(t.Periods[i-1]) {
			spans[len(spans)-1] = start + " to " + *period.Label
		} else {
			start = *period.Label
			spans = append(spans, start)
		}
	}
	return spans
}

func (p Period) follows(previous Period) bool {
	day, isDay := p.date()
	before, wasDay := previous.date()
	return isDay && wasDay && before.AddDate(0, 0, 1).Equal(day)
}

// Summary is the result in one sentence.
func (s *SchemaComparison) Summary() string {
	byKind := map[Kind]int{}
	for _, table := range s.Tables {
		byKind[table.Kind]++
	}
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, counted(int64(n), "table")+" "+what)
		}
	}
	add(byKind[Different], "different")
	add(len(s.OnlyInA), "only in "+s.A)
	add(len(s.OnlyInB), "only in "+s.B)
	add(len(s.Failures), "not compared")
	add(byKind[RankingTies], "equal but for ranking ties")
	add(byKind[FloatNoise], "equal but for float noise")
	add(byKind[Equal], "equal")
	return escape(fmt.Sprintf("%s against %s: %s.", s.B, s.A, english.WordSeries(parts, "and")))
}

// figure is a number of something.
type figure struct {
	name string
	n    int64
}

func nonZero(figures ...figure) []string {
	var texts []string
	for _, f := range figures {
		if f.n > 0 {
			texts = append(texts, counted(f.n, f.name))
		}
	}
	return texts
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func list(names []string) string { return escape(strings.Join(names, ", ")) }

// escape spells out the characters that could move a terminal's cursor, break a line or reorder text.
func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
