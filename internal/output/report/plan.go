package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// Plan writes a model's SQL as the planner sees it: the operators, then the route from each input to the unit.
func Plan(name string, result exact.Result, d *dialect.Dialect) string {
	var out strings.Builder
	block := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s\n", title)
		}
		for _, line := range lines {
			fmt.Fprintf(&out, "  %s\n", inert(line))
		}
	}
	if out.WriteString(inert(name)); result.Plan != nil {
		fmt.Fprintf(&out, ": refreshed by %s\n", inert(spelledUnits(result.Plan, d)))
		block("Views looked through", viewsOf(result.Plan))
	} else {
		out.WriteString(": no exact plan\n")
	}
	if result.Query != nil {
		block("Operators", strings.Split(strings.TrimSpace(result.Query.String()), "\n"))
	}
	var routes, findings []string
	for i, route := range result.Routes {
		line := fmt.Sprintf("%d. %s", i+1, route.Scan.Table.Name)
		switch {
		case len(route.Key) == 0:
			line += ": any change rebuilds the table"
		case route.Through == nil:
			line += fmt.Sprintf(": %s is the unit", listed(route.Key))
		default:
			line += fmt.Sprintf(": %s equals %s of route %d", listed(route.Key), listed(route.Equals), slices.Index(result.Routes, route.Through)+1)
		}
		if result.Plan != nil && result.Plan.Watches[i].Unit != nil {
			line += ", for " + spelledColumns(d, result.Plan.Watches[i].Unit)
		}
		if len(route.Clock) > 0 {
			line += "; follows the clock in " + listed(route.Clock)
		}
		routes = append(routes, line)
	}
	for _, f := range result.Findings {
		findings = append(findings, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", f.Code.Rule().Effect, f.Code, f.Detail), ": "))
	}
	block("Routes", routes)
	block("Findings", findings)
	return out.String()
}

func listed[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	if len(texts) == 1 {
		return texts[0]
	}
	return "(" + strings.Join(texts, ", ") + ")"
}
