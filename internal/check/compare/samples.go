package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

const (
	// samplesOfEachSort bounds the samples that are missing, extra, changed and duplicated.
	samplesOfEachSort = 3
	maxValueRunes     = 200
)

func (p *pair) fetchSamples(ctx context.Context) error {
	identity := p.key
	if len(identity) == 0 {
		identity = p.columns
	}
	const leading = 3 // the cells before the row's own: its sample's hash, n_a and n_b
	rows, err := p.rows(ctx, p.samplesSQL(identity), leading+len(p.columns))
	if err != nil {
		return err
	}
	samples := []Sample{}
	for i, row := range rows {
		n, err := counts(row[1:leading])
		if err != nil {
			return err
		}
		if i > 0 && rows[i-1][0] == row[0] { // B's row, after A's
			if n[0] == 1 && n[1] == 1 {
				samples[len(samples)-1].Changes = p.changes(rows[i-1][leading:], row[leading:])
			}
			continue
		}
		sample := Sample{RowsA: n[0], RowsB: n[1], Changes: []Change{}}
		for _, c := range identity {
			sample.Values = append(sample.Values, Value{Column: c.name, Text: shorten(row[leading+slices.Index(p.columns, c)])})
		}
		samples = append(samples, sample)
	}
	p.result.Samples = samples
	return nil
}

// samplesSQL selects one row from each side of a few of the groups that differ. Hashes choose them, so that the same
// tables give the same samples.
func (p *pair) samplesSQL(identity []column) string {
	const sort = "case when n_b = 0 then 1 when n_a = 0 then 2 when n_a = n_b then 3 else 4 end"
	values := each(p.columns, func(c column) string { return c.alias + "_shown" })
	shown := each(p.columns, func(c column) string {
		if c.mayLose() {
			return fmt.Sprintf("coalesce(%s, %s) as %s_shown", c.lostAlias(), p.dialect.Text(c.alias), c.alias)
		}
		return c.alias + " as " + c.alias + "_shown"
	})
	hashed := nest(query(append([]string{"in_b", p.hash(identity...) + " as id_hash", p.hash(p.columns...) + " as row_hash"}, shown...), p.both()), "hashed")
	groups := grouped(append(sideCounts(), "id_hash"), hashed, "id_hash") + "\nhaving " + p.imbalance("row_hash") + " <> 0"
	chosen := query([]string{
		"id_hash as chosen_hash", "n_a", "n_b", sort + " as sort_of", "row_number() over (partition by " + sort + " order by id_hash) as place",
	}, nest(groups, "differing"))
	copies := query(append([]string{
		"sort_of", "id_hash", "in_b", "n_a", "n_b", "row_number() over (partition by id_hash, in_b order by row_hash) as copy_number",
	}, values...), fmt.Sprintf("%s\njoin %s on id_hash = chosen_hash\nwhere place <= %d", hashed, nest(chosen, "chosen"), samplesOfEachSort))
	return query(append([]string{"id_hash", "n_a", "n_b"}, values...), nest(copies, "copies")) +
		"\nwhere copy_number = 1\norder by sort_of, id_hash, in_b"
}

func (p *pair) changes(a, b []warehouse.Cell) []Change {
	changes := []Change{}
	for i, c := range p.columns {
		if a[i] != b[i] {
			changes = append(changes, Change{Column: c.name, A: shorten(a[i]), B: shorten(b[i])})
		}
	}
	return changes
}

func shorten(cell warehouse.Cell) *string {
	if cell.Null {
		return nil
	}
	if runes := []rune(cell.Text); len(runes) > maxValueRunes {
		return new(string(runes[:maxValueRunes]) + "…")
	}
	return &cell.Text
}
