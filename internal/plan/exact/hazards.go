package exact

import (
	"cmp"
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
)

// findHazards looks for whatever can change the result while the inputs stay as they are.
func (p *planner) findHazards() {
	var columns, stamps []*rel.Column
	for _, field := range p.Query.Output {
		if isBuildStamp(field.Column) {
			stamps = append(stamps, field.Column)
		} else {
			columns = append(columns, field.Column)
		}
	}
	p.used = rel.Use(p.Query.Root, append(columns, p.Query.Rest...))
	for _, stamp := range stamps {
		p.add(rules.BuildTimeStamp, stamp.Value.At, stamp.Name+" is the time of the build")
	}
	for _, call := range p.used.Impure {
		switch {
		case call.Kind == rel.Clock && call.ShapesRows:
			p.add(rules.ClockFilter, call.At, "which rows there are depends on the clock")
		case call.Kind == rel.Clock:
			p.add(rules.ClockValue, call.At, "a column is computed from the clock")
		case call.Op == "sample":
			p.add(rules.RowLimit, call.At, "the rows are a sample")
		case call.Kind == rel.Volatile:
			p.add(rules.RandomValue, call.At, call.Op+" can give another result each time")
		case call.Kind == rel.External:
			p.add(rules.InputNotWatchable, call.At, "rows come from "+call.Op)
		default:
			p.add(rules.UserFunction, call.At, call.Op+" is not known to be built in")
		}
	}
	for _, scan := range p.used.Scans {
		if scan.Table.ID == "" && samePath(p.Path, p.Dialect.SplitPath(scan.Table.Name)) {
			p.add(rules.InputNotWatchable, scan.At, "the model reads its own table")
		}
	}
	if !slices.ContainsFunc(p.used.Scans, func(scan *rel.Scan) bool { return !p.input(scan).IsSeed }) {
		p.add(rules.StaticModel, -1, cmp.Or(ifAny(p.used.Scans, "it reads only seeds"), "it reads no table"))
	}
}

func ifAny[T any](items []T, text string) string {
	if len(items) == 0 {
		return ""
	}
	return text
}

// isBuildStamp reports whether a column is just the time of the build, in some type or zone.
func isBuildStamp(c *rel.Column) bool {
	if _, projected := c.Owner.(*rel.Project); !projected {
		return false
	}
	e := c.Value
	for e.Is("cast") || e.Is("at time zone") || e.Is("convert_timezone") || e.Is("timezone") {
		i := slices.IndexFunc(e.Args, func(arg *rel.Expr) bool { return arg.Kind != rel.Literal })
		if i < 0 || e.Class == dialect.Date || !e.IsConstant() {
			return false
		}
		e = e.Args[i]
	}
	return e.Kind == rel.Clock && len(e.Args) == 0 && e.Class != dialect.Date
}
