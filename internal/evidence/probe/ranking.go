package probe

import (
	"context"
	"fmt"
	"slices"
)

// withRanking adds a ranking to a list. One that is asked for twice counts the ties that matter to either.
func withRanking(rankings []Ranking, r Ranking) []Ranking {
	for i, other := range rankings {
		if rankingID(other.Partition, other.Order) != rankingID(r.Partition, r.Order) {
			continue
		}
		rankings[i].Columns = nil
		if len(other.Columns) > 0 && len(r.Columns) > 0 {
			rankings[i].Columns = union(other.Columns, r.Columns)
		}
		return rankings
	}
	return append(rankings, r)
}

func (t *table) rank(ctx context.Context, r Ranking) {
	partition, order := numbered("part_", len(r.Partition)), numbered("order_", len(r.Order))
	items := slices.Concat(aliased("part_", t.columns(r.Partition)), aliased("order_", t.columns(r.Order)))
	content, tied := "0", "count(*) > 1"
	if len(r.Columns) > 0 {
		content, tied = t.dialect.Hash(t.columns(r.Columns)...), "min(row_hash) <> max(row_hash)"
	}
	rows := selectFrom(append(items, content+" as row_hash"), t.from)
	places := grouped(slices.Concat(partition, order), subquery(rows, "candidates"),
		"count(*) as place_rows", "case when "+tied+" then 1 else 0 end as place_tied")
	groups := grouped(partition, subquery(places, "places"), "sum(place_rows) as group_rows", "sum(place_tied) as group_ties")

	about := fmt.Sprintf("ties in the order of (%s) within (%s)", commas(r.Order), commas(r.Partition))
	values, err := t.totals(ctx, t.label+": count "+about,
		[]string{"sum(group_rows)", countIf("group_rows > 0"), "sum(group_ties)"}, subquery(groups, "ranked"))
	if err != nil {
		t.fail(about, err)
		return
	}
	t.profile.rankings[rankingID(r.Partition, r.Order)] = &RankingResult{Rows: values[0], Groups: values[1], Ties: values[2]}
}

// grouped selects the columns in by, which may be none, and aggregates for each of their values.
func grouped(by []string, from string, aggregates ...string) string {
	query := selectFrom(slices.Concat(by, aggregates), from)
	if len(by) == 0 {
		return query
	}
	return query + "\ngroup by " + commas(by)
}
