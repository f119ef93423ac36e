package compare

import (
	"context"
	"fmt"
)

// maxDaysRead bounds what comes back from the warehouse. It is over a century.
const maxDaysRead = 50_000

// groupFigures are the aggregates over hash groups, in the order that countGroups reads them.
var groupFigures = []string{
	"sum(n_a)", "sum(n_b)", sumWhere("n_a > n_b", "n_a - n_b"), sumWhere("n_b > n_a", "n_b - n_a"),
	countWhere("n_b = 0"), countWhere("n_a = 0"), countWhere("n_a > 0 and n_b > 0 and n_a <> n_b"), sumWhere("n_a <> n_b", "n_a + n_b"),
}

// countGroups groups identical rows, and takes the totals and the timeline from the same pass.
func (p *pair) countGroups(ctx context.Context) error {
	rows, err := p.rows(ctx, p.groupsSQL(), 1+len(groupFigures))
	if err != nil {
		return err
	}
	if len(rows) > maxDaysRead {
		p.note(fmt.Sprintf("%s holds too many days to place the differences by. Name another time column.", p.time.name))
		p.time = nil
		return p.countGroups(ctx)
	}
	r := &p.result
	r.RowsA, r.RowsB = 0, 0
	days := make([]Period, len(rows))
	for i, row := range rows {
		n, err := counts(row[1:])
		if err != nil {
			return err
		}
		days[i] = Period{RowsA: n[0], RowsB: n[1], MissingRows: n[2], ExtraRows: n[3]}
		if !row[0].Null {
			days[i].Label = &row[0].Text
		}
		r.RowsA += n[0]
		r.RowsB += n[1]
		r.MissingRows += n[2]
		r.ExtraRows += n[3]
		r.GroupsOnlyInA += n[4]
		r.GroupsOnlyInB += n[5]
		r.GroupsWithCountMismatch += n[6]
		r.RowsInMismatchedGroups += n[7]
	}
	r.RowDelta = r.RowsB - r.RowsA
	if p.time != nil {
		r.Time = newTimeline(days)
		r.Time.Column, r.Time.Picked = p.time.name, p.timePicked
	}
	return nil
}

func (p *pair) groupsSQL() string {
	day := "0"
	if p.time != nil {
		day = p.dialect.Truncate(p.time.alias, "day")
	}
	hashed := query([]string{"in_b", p.hash(p.columns...) + " as row_hash", day + " as row_day"}, p.both())
	groups := grouped(append(sideCounts(), "min(row_day) as group_day"), nest(hashed, "hashed"), "row_hash")
	days := grouped(outputs(append([]string{"group_day"}, groupFigures...)...), nest(groups, "hash_groups"), "group_day")
	return fmt.Sprintf("%s\nlimit %d", days, maxDaysRead+1)
}
