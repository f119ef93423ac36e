package fingerprint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

const (
	// allHashes is the Below of a sample that holds every unit.
	allHashes uint64 = 1 << dialect.HashBits
	// censusShare is the share of the hashes, as one in so many, whose units are counted to estimate them all.
	censusShare = 32
)

// SQL returns the statements that Take runs, or none for a Spec that Take would refuse. It shows each sample's bound
// at its widest, since the first statement decides it, and hashes each column as if its type were unknown.
func SQL(d *dialect.Dialect, spec Spec) []string {
	if check(d, spec) != nil {
		return nil
	}
	w := writer{Dialect: d}
	statements := []string{w.survey(spec), w.tally(spec.Relation, spec.Columns, spec.timeColumns())}
	for i, view := range spec.Views {
		statements = append(statements,
			"-- The bound on the hash is lowered to suit the table's size.\n"+w.sample(spec, view, allHashes, spec.unitLimit(i)))
	}
	for _, input := range spec.Inputs {
		statements = append(statements, w.tally(input.Relation, input.Columns, input.timeColumns()))
	}
	return statements
}

// writer writes the statements. Its own aliases are bare; every name of the user's is quoted and qualified.
type writer struct {
	*dialect.Dialect
	tables []warehouse.Table
}

func (w writer) from(r warehouse.Relation) string {
	return "from " + w.QuotePath(r.Database, r.Schema, r.Name) + " as src"
}

func (w writer) column(name string) string { return "src." + w.Quote(name) }

func (w writer) unitColumn(c UnitColumn) string {
	if c.Truncate == "" {
		return w.column(c.Name)
	}
	return w.Truncate(w.column(c.Name), c.Truncate)
}

// value is a column with its type, where that is known.
func (w writer) value(relation warehouse.Relation, name string) dialect.Value {
	value := dialect.Value{SQL: w.column(name)}
	if i := slices.IndexFunc(w.tables, func(t warehouse.Table) bool { return t.Relation == relation }); i >= 0 {
		for _, c := range w.tables[i].Columns {
			if c.Name == name || value.Type == "" && strings.EqualFold(c.Name, name) {
				value.Type = c.Type
			}
		}
	}
	return value
}

func (w writer) rowHash(relation warehouse.Relation, columns []string) string {
	var values []dialect.Value
	for _, name := range slices.Sorted(slices.Values(columns)) {
		values = append(values, w.value(relation, name))
	}
	return w.RowHash.Of(values...)
}

func (w writer) unitHash(spec Spec, unit []UnitColumn) string {
	values := []dialect.Value{{SQL: fmt.Sprintf("cast(%d as bigint)", spec.Salt), Type: "bigint"}}
	for _, column := range sortedUnit(unit) {
		value := w.value(spec.Relation, column.Name)
		if column.Truncate != "" {
			value = dialect.Value{SQL: w.unitColumn(column), Type: "date"}
		}
		values = append(values, value)
	}
	return w.RowHash.Of(values...)
}

func date(t Instant) string { return "cast('" + t.Time().Format(time.DateOnly) + "' as date)" }

func timestamp(x string) string { return "cast(" + x + " as timestamp)" }

// instant is the time x as an Instant. Clamping comes first, because infinity has no epoch.
func (w writer) instant(x string) string {
	days := w.Truncate(x, "day")
	return fmt.Sprintf("case when %s < %s then %d when %s > %s then %d else %s end",
		days, date(earliest), earliest, days, date(farthest), farthest, w.Epoch(x))
}

// notFuture converts the clock instead of each value where that is the same, and so much cheaper.
func (w writer) notFuture(x string) string {
	if w.OwnOffsets {
		return w.NotFuture(x)
	}
	return timestamp(x) + " <= " + timestamp(w.Now())
}

// survey reads only the time and unit columns. Its one row holds the clock, the start of a week, the engine's hash,
// the number of rows, each time's Max and Latest, and each view's census.
func (w writer) survey(spec Spec) string {
	aDate := date(dateOf(2024, time.February))
	outer := []string{
		w.Epoch(w.Now()), w.Epoch(w.Truncate(aDate, "week")),
		w.Hash("cast(1 as bigint)", w.Text("'a'"), aDate, timestamp("'2024-02-01 01:02:03'")), "count(*)",
	}
	inner := []string{"1 as one"}
	for i, name := range spec.Times {
		t := fmt.Sprintf("t%d", i)
		inner = append(inner, w.column(name)+" as "+t)
		outer = append(outer, w.instant("max("+t+")"), w.instant("max(case when "+w.notFuture(t)+" then "+t+" end)"))
	}
	for i, view := range spec.Views {
		inner = append(inner, fmt.Sprintf("%s as u%d", w.unitHash(spec, view.Unit), i))
		outer = append(outer, fmt.Sprintf("count(distinct case when u%d < %d then u%[1]d end)", i, allHashes/censusShare))
	}
	return selectList(named(outer)) + fromQuery(selectList(inner)+w.from(spec.Relation), "surveyed")
}

// tally is the one scan that hashes every row. Each row of its result holds a count and a sum, then for each time
// column: 0 if the row is grouped by it, the day, and 1 for the rows that are not after the column's Split.
func (w writer) tally(relation warehouse.Relation, columns []string, times []TimeColumn) string {
	inner := []string{w.rowHash(relation, columns) + " as row_hash"}
	grouped := []string{"count(*) as row_count", w.SumHashes("row_hash") + " as row_sum"}
	outer := []string{"row_count", "row_sum"}
	var sets []string
	for i, column := range times {
		t, d, g, z := w.column(column.Name), fmt.Sprintf("d%d", i), fmt.Sprintf("g%d", i), fmt.Sprintf("z%d", i)
		inner = append(inner, w.Truncate(t, "day")+" as "+d)
		grouped = append(grouped, "grouping("+d+") as "+g, d)
		outer = append(outer, g, w.instant(d))
		if column.Split == Null {
			outer, sets = append(outer, "0"), append(sets, "("+d+")")
			continue
		}
		next := timestamp("'" + (column.Split + 1).Time().Format(time.DateTime) + "'")
		inner = append(inner, fmt.Sprintf("case when %s < %s then 1 else 0 end as %s", timestamp(t), next, z))
		grouped, outer, sets = append(grouped, z), append(outer, z), append(sets, "("+d+", "+z+")")
	}
	sums := selectList(grouped) + fromQuery(selectList(inner)+w.from(relation), "hashed")
	if len(times) == 0 {
		return sums
	}
	return selectList(named(outer)) + fromQuery(sums+"\ngroup by grouping sets ("+strings.Join(sets, ", ")+")", "tallied")
}

// sample hashes only the rows of the units below a bound. Each row of its result holds a unit's hash, count, sum and times.
func (w writer) sample(spec Spec, view View, below uint64, limit int) string {
	unit := w.unitHash(spec, view.Unit)
	inner := []string{unit + " as unit_hash", w.rowHash(spec.Relation, spec.Columns) + " as row_hash"}
	outer := []string{"unit_hash", "count(*)", w.SumHashes("row_hash")}
	for i, name := range spec.Times {
		inner = append(inner, fmt.Sprintf("%s as t%d", w.column(name), i))
		outer = append(outer, w.instant(fmt.Sprintf("max(t%d)", i)))
	}
	var joins strings.Builder
	for i, stamp := range view.Stamps {
		alias := fmt.Sprintf("s%d", i)
		var keys, matches []string
		for k, column := range stamp.Join {
			inner = append(inner, fmt.Sprintf("%s as %s_%d", w.unitColumn(column), alias, k))
			keys = append(keys, fmt.Sprintf("k%d", k))
			matches = append(matches, fmt.Sprintf("%s.k%d = sampled.%[1]s_%[2]d", alias, k))
		}
		// Grouping keeps a stamp that has two rows for a key from doubling the unit's.
		fmt.Fprintf(&joins, "\nleft join (\nselect %s, max(stamp) as stamp %s\ngroup by %[1]s\n) as %[3]s on %s",
			strings.Join(keys, ", "), fromQuery(strings.TrimRight(stamp.SQL, "; \t\r\n"), "supplied"),
			alias, strings.Join(matches, " and "))
		outer = append(outer, w.instant("max("+alias+".stamp)"))
	}
	rows := fmt.Sprintf("%s%s\nwhere %s < %d", selectList(inner), w.from(spec.Relation), unit, below)
	return fmt.Sprintf("%s%s%s\ngroup by unit_hash\norder by 1\nlimit %d",
		selectList(named(outer)), fromQuery(rows, "sampled"), joins.String(), limit)
}

func selectList(items []string) string { return "select\n  " + strings.Join(items, ",\n  ") + "\n" }

func fromQuery(query, alias string) string { return "from (\n" + query + "\n) as " + alias }

func named(items []string) []string {
	for i := range items {
		items[i] += fmt.Sprintf(" as c%d", i)
	}
	return items
}
