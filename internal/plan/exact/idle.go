package exact

import (
	"fmt"
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// tinyRows is the size under which a rebuild is quicker than a refresh's own statements.
const tinyRows = 500

// findIdleness looks for reasons to leave a model alone, though a plan for it would be right.
func (p *planner) findIdleness() {
	var known int64
	static, allKnown := true, true
	for i, scan := range p.used.Scans {
		input := p.input(scan)
		static, allKnown = static && input.IsStatic, allKnown && (input.Rows != nil || input.IsStatic)
		if input.Rows != nil && !slices.ContainsFunc(p.used.Scans[:i], func(earlier *rel.Scan) bool { return earlier.Table == scan.Table }) {
			known += *input.Rows
		}
	}
	switch {
	case len(p.used.Scans) == 0:
		p.add(rules.StaticModel, -1, "it reads no table")
	case static:
		p.add(rules.StaticModel, -1, "all that it reads comes from seeds")
	case p.Unit != nil || p.Slow:
	case allKnown && known < tinyRows:
		p.add(rules.TinyModel, -1, fmt.Sprintf("its inputs have %d rows", known))
	case p.Rows != nil && *p.Rows > 0 && *p.Rows < tinyRows && known < smallInput:
		p.add(rules.TinyModel, -1, fmt.Sprintf("it has %d rows, and nothing shows that its inputs are large or its builds slow", *p.Rows))
	}
}

// IsStatic reports whether a query gives the same rows on every run, as long as its inputs do.
func IsStatic(query *rel.Query) bool {
	columns := slices.Clone(query.Rest)
	for _, field := range query.Output {
		columns = append(columns, field.Column)
	}
	return rel.Use(query.Root, columns).Impure == nil && !slices.ContainsFunc(query.Scans, func(scan *rel.Scan) bool { return scan.Table.ID == "" })
}
