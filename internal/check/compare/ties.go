package compare

import (
	"context"
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// ranks are the columns that may be ranks. Values alone cannot tell a rank from a quantity or an id.
func (p *pair) ranks() []column {
	return keep(p.columns, func(c column) bool {
		numbered := c.named("row") && c.named("num", "no", "number")
		return c.class == dialect.Integer && (numbered ||
			c.named("rank", "ranking", "rnk", "rk", "rn", "rownum", "rownumber", "seq", "sequence", "position", "pos", "ordinal", "nth"))
	})
}

// checkTies finds RankingTies when the tables are equal without their ranks, so that no row is lost, and every rank
// that differs has only moved among tied rows.
func (p *pair) checkTies(ctx context.Context) error {
	ranks := p.ranks()
	others := without(p.columns, ranks)
	sets := [][]column{others}
	for _, rank := range ranks {
		sets = append(sets, append([]column{rank}, others...))
	}
	differs, err := p.differ(ctx, sets)
	if err != nil || differs[0] {
		return err
	}
	var ties []Tie
	var moved []ChangedColumn
	for i, rank := range ranks {
		if !differs[1+i] {
			continue
		}
		tiedOn, err := p.tiedOn(ctx, rank, others)
		if err != nil || tiedOn == nil {
			return err
		}
		ties, moved = append(ties, Tie{Column: rank.name, TiedOn: names(tiedOn)}), append(moved, ChangedColumn{Name: rank.name})
	}
	if ties != nil {
		p.result.Kind, p.result.Ties = RankingTies, ties
		if len(p.result.ChangedColumns) == 0 {
			p.result.ChangedColumns = moved
		}
	}
	return nil
}

// tiedOn returns the columns that keep their values at each rank, which are what the window was partitioned and ordered
// by. It returns nil unless they explain the moves.
func (p *pair) tiedOn(ctx context.Context, rank column, others []column) ([]column, error) {
	sets := make([][]column, len(others))
	for i, c := range others {
		sets[i] = []column{rank, c}
	}
	if len(sets) == 0 {
		return nil, nil
	}
	differs, err := p.differ(ctx, sets)
	if err != nil {
		return nil, err
	}
	steady := keep(others, func(c column) bool { return !differs[slices.Index(others, c)] })
	if !slices.ContainsFunc(steady, mayOrder) {
		return nil, nil
	}

	x := rank.alias
	groups := grouped([]string{
		"min(" + x + ") as lowest", "max(" + x + ") as highest", "count(distinct " + x + ") as places", "count(*) - count(" + x + ") as unranked",
		p.imbalance(p.hash(rank)) + " as rank_gap", p.imbalance(p.hash(append([]column{rank}, others...)...)) + " as row_gap",
	}, p.both(), p.hash(steady...))
	n, err := p.aggregate(ctx, []string{
		countWhere("row_gap <> 0 and (rank_gap <> 0 or unranked > 0 or highest - lowest + 1 <> places)"),
		"case when min(lowest) in (0, 1) then 0 else 1 end",
	}, nest(groups, "tied"))
	if err != nil || n[0]+n[1] > 0 {
		return nil, err
	}
	if ranked, err := p.rankedByOneOf(ctx, rank, steady, others); !ranked {
		return nil, err
	}
	return steady, nil
}
