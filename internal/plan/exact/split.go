package exact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// A model with no unit may still have a costly CTE that has one. That part is then kept in the state and refreshed by
// unit, and each run makes the table from it. What the rest does is no concern: it is computed anew every time.

// splittable lists what rules out a unit only above some operator.
var splittable = []rules.Code{
	rules.NoUnit, rules.DependsOnTotal, rules.RowLimit, rules.Subtotals, rules.Recursion, rules.InputNotRouted, rules.FewUnits,
	rules.ClockFilter, rules.ClockValue, rules.RandomValue,
}

const (
	// maxParts bounds the CTEs that are tried, from the last one back.
	maxParts = 12
	// maxSplitWork is the most of a rebuild that may remain. A part doubles what is stored, so it must earn its keep.
	maxSplitWork = 0.8
)

var partName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// split returns the plan of the part that saves most, or nil.
func (p *planner) split() *planner {
	query, err := parse.Parse(p.SQL, p.Dialect)
	if err != nil || query.Recursive || !strings.HasPrefix(strings.ToLower(p.SQL[query.Start:]), "with") ||
		slices.ContainsFunc(p.Findings, func(f rules.Finding) bool { return refutes(f) && !slices.Contains(splittable, f.Code) }) {
		return nil
	}
	whole := p.estimate()
	var best *planner
	for _, cte := range query.With[max(0, len(query.With)-maxParts):] {
		part := p.part(cte)
		if part == nil {
			continue
		}
		// The rest reads the part back, and writes the whole table.
		rest := max(0, whole.compute-part.cost.compute) + whole.write + part.cost.write*readCost/writeCost
		part = part.lookThrough()
		if part.Work = (part.Work*part.cost.rebuild() + rest) / (part.cost.compute + rest); part.Work <= maxSplitWork && (best == nil || part.Work < best.Work) {
			best = part
		}
	}
	return best
}

// part plans one CTE as if it were the model. It returns nil unless that works, and a table would hold the same as the CTE.
func (p *planner) part(cte parse.CTE) *planner {
	if cte.Name.Quoted || !partName.MatchString(cte.Name.Name) || cte.Columns != nil || cte.Query.OrderBy != nil {
		return nil
	}
	m := p.Model
	m.SQL, m.Rows, m.Keys = p.SQL[:cte.Query.End]+"\n) select * from "+cte.Name.Name, nil, nil
	part := planWhole(m)
	if part.Result.Plan == nil || !part.Query.Complete || !distinctNames(part.Query.Output) || !p.readsAllOf(part) || part.has(rules.BuildTimeStamp) {
		return nil
	}
	part.Result.Plan.Part = cte.Name.Name
	return part
}

// readsAllOf is false for a CTE that nothing uses.
func (p *planner) readsAllOf(part *planner) bool {
	return !slices.ContainsFunc(part.used.Scans, func(scan *rel.Scan) bool {
		return !slices.ContainsFunc(p.used.Scans, func(other *rel.Scan) bool { return other.Mention == scan.Mention })
	})
}

func distinctNames(fields []rel.Field) bool {
	seen := map[string]bool{"": true}
	for _, field := range fields {
		name := strings.ToLower(field.Name)
		if seen[name] {
			return false
		}
		seen[name] = true
	}
	return true
}
