package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// mayOrder reports whether rows could be ranked by a column. Ranks that keep only their day, name or id have been
// shuffled within a partition, which is a wrong order rather than a tie.
func mayOrder(c column) bool {
	if isNumber(c.class) {
		return !c.named("id", "key", "year", "quarter", "month", "week", "day") || c.class != dialect.Integer
	}
	return c.class.IsTime() && c.class != dialect.Date && !c.named("year", "quarter", "month", "week", "day", "date")
}

// rankedByOneOf reports whether the data shows a rank to follow one of the steady columns, and none of the others.
// Keeping its value at each rank is not enough, since a constant and a partition's number do that too.
func (p *pair) rankedByOneOf(ctx context.Context, rank column, steady, others []column) (bool, error) {
	candidates, measures := keep(steady, mayOrder), keep(others, mayOrder)
	// The window's partition is not known. It is the steady columns that order nothing, or else all but the one that does.
	partitions := [][]column{without(steady, candidates)}
	for i := 0; i < len(candidates) && len(candidates) > 1; i++ {
		partitions = append(partitions, without(steady, candidates[i:i+1]))
	}
	for _, partition := range partitions {
		followed, err := p.followed(ctx, rank, partition, measures)
		if err != nil {
			return false, err
		}
		if len(followed) > 0 {
			return len(without(followed, steady)) == 0, nil
		}
	}
	return false, nil
}

// followed returns the measures that, in either table, only rise or only fall as the rank does within each partition.
func (p *pair) followed(ctx context.Context, rank column, partition, measures []column) ([]column, error) {
	items := []string{"in_b"}
	for _, x := range aliases(slices.Concat([]column{rank}, measures)) {
		items = append(items, x, fmt.Sprintf("lag(%s) over (partition by in_b, %s order by %s) as %[1]s_before", x, p.hash(partition...), rank.alias))
	}
	var figures []string
	for _, x := range aliases(measures) {
		for side := range 2 {
			steps := func(sign string) string {
				// Two values at one rank count as a step each way.
				return countWhere(fmt.Sprintf("in_b = %d and (%s %s %[2]s_before or %[2]s <> %[2]s_before and %[4]s = %[4]s_before)", side, x, sign, rank.alias))
			}
			figures = append(figures, steps(">"), steps("<"))
		}
	}
	n, err := p.aggregate(ctx, figures, nest(query(items, p.both()), "stepped"))
	if err != nil {
		return nil, err
	}
	oneWay := func(rises, falls int64) bool { return (rises > 0) != (falls > 0) }
	return keep(measures, func(c column) bool {
		steps := n[4*slices.Index(measures, c):]
		return oneWay(steps[0], steps[1]) || oneWay(steps[2], steps[3])
	}), nil
}
