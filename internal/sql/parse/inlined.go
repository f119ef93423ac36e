package parse

import (
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// InlinePrefix starts the name of the CTE that dbt makes of an ephemeral model.
const InlinePrefix = "__dbt__cte__"

// Inlined spans the queries of the ephemeral parents that dbt put before a model's own SQL.
func Inlined(sql string, d *dialect.Dialect) (span Span) {
	if !strings.Contains(sql, InlinePrefix) {
		return span
	}
	tree, err := Parse(sql, d)
	if err != nil {
		return span
	}
	for _, with := range tree.With {
		if !strings.HasPrefix(strings.ToLower(with.Name.Name), InlinePrefix) {
			break
		}
		span = Span{Start: tree.With[0].Query.Start, End: with.Query.End}
	}
	return span
}
