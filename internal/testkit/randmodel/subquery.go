package randmodel

import "fmt"

// test makes a condition on a row that has a subquery.
func (g *generator) test(row scope, depth int) string {
	form := g.oneOf(exists, notExists, in, in, notIn, notIn, quantified, scalarSubquery)
	if form == exists || form == notExists {
		return string(form) + " (" + g.query(request{depth: depth, outer: row, like: scope{{kind: number}}}).sql + ")"
	}
	needle := g.value(row)
	r := request{depth: depth, like: scope{{kind: needle.kind}}, total: form == scalarSubquery}
	if g.chance(25) || r.total {
		r.outer = row
	}
	operator := string(form)
	switch form {
	case quantified:
		operator = pick(g.dice, "= any", "<> all", "> any", "<= all")
	case scalarSubquery:
		operator = pick(g.dice, "<=", "is distinct from")
	case in, notIn:
		if r.outer == nil && g.chance(15) {
			second := g.value(row)
			needle.sql, r.like = "("+needle.sql+", "+second.sql+")", append(r.like, value{kind: second.kind})
		} else if wider[needle.kind] != nil && g.sometimes(10, mixedTypes) {
			r.like[0].kind = pick(g.dice, wider[needle.kind]...)
		}
	}
	// The wrappings tell a NULL from false.
	return fmt.Sprintf(pick(g.dice, "%s", "%s", "%s", "%s", "not (%s)", "(%s) is not false"), needle.sql+" "+operator+" ("+g.query(r).sql+")")
}

// subqueryValue makes a value of a row that has a subquery.
func (g *generator) subqueryValue(row scope, depth int) value {
	if g.chance(45) {
		return value{sql: "cast(" + g.test(row, depth) + " as integer)"}
	}
	g.use(scalarSubquery)
	r := request{depth: depth, like: scope{{kind: pick(g.dice, number, number, text, day)}}, total: true}
	if g.chance(85) {
		r.outer = row
	}
	return value{sql: "(" + g.query(r).sql + ")", kind: r.like[0].kind}
}
