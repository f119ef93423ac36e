package randmodel

import (
	"fmt"
	"slices"
	"strings"
)

// from is a FROM clause, or one item of it.
type from struct {
	sql    string
	values scope
	// starred is what * gives, and alias the name of the first item, whose own columns are first.
	starred scope
	alias   string
	first   scope
	// conditions belong in the WHERE clause.
	conditions []string
}

func (g *generator) aliased(q query) from {
	alias := g.fresh("t")
	return item(q.sql+" as "+alias, alias, q.columns)
}

func item(sql, alias string, columns scope) from {
	values := slices.Clone(columns)
	for i, c := range values {
		values[i].sql = alias + "." + c.name
	}
	return from{sql: sql, values: values, starred: values, alias: alias, first: values}
}

// source makes one item of a FROM clause.
func (g *generator) source(depth int) from {
	var q query
	switch {
	case len(g.named) > 0 && g.sometimes(30, sharedCTE):
		q = pick(g.dice, g.named...)
	case depth > 0 && g.chance(60):
		q = g.derived(depth - 1)
	case g.sometimes(3, dateSpine):
		alias := g.fresh("t")
		return item("(select cast(x as date) as d from generate_series(date '2024-01-29', date '2024-02-02', interval 1 day) as days (x)) as "+alias, alias, scope{{name: "d", kind: day}})
	case g.sometimes(2, valuesList):
		alias := g.fresh("t")
		return item("(values (1, 'a'), (2, 'b'), (2, null), (null, 'A')) as "+alias+" (k, s)", alias, scope{{name: "k"}, {name: "s", kind: text}})
	default:
		return g.table()
	}
	return g.renamed(q)
}

// renamed gives a relation an alias, and now and then other names for its first columns.
func (g *generator) renamed(q query) from {
	if !g.sometimes(4, columnList) {
		return g.aliased(q)
	}
	q.columns = slices.Clone(q.columns)
	q.columns[0].name = g.fresh("c")
	f := g.aliased(q)
	f.sql += " (" + q.columns[0].name + ")"
	return f
}

func (g *generator) table() from {
	t := pick(g.dice, tables...)
	if !slices.ContainsFunc(g.model.Tables, func(read Table) bool { return read.ID == t.ID }) {
		if t.view = views[0]; t.IsView && g.sometimes(60, WorkingView) {
			t.view = pick(g.dice, views[1:]...)
		}
		g.model.Tables = append(g.model.Tables, t)
	}
	if t.IsView {
		g.use(view)
	} else if t.IsSeed {
		g.use(seed)
	}
	q := query{sql: t.Relation()}
	for _, c := range t.Columns {
		q.columns = append(q.columns, value{name: c.Name, kind: c.kind})
	}
	switch {
	case g.sometimes(2, unpivot):
		q.sql += " unpivot (amount for label in (k, j))"
		q.columns = slices.Concat(q.columns[:1], q.columns[3:], scope{{name: "label", kind: text}, {name: "amount"}})
		return g.aliased(q)
	case !slices.Contains(g.unaliased, t.Name) && g.sometimes(10, unaliased):
		g.unaliased = append(g.unaliased, t.Name)
		return item(q.sql, t.Name, q.columns)
	}
	return g.renamed(q)
}

// derived makes a subquery, a CTE or an ephemeral parent.
func (g *generator) derived(depth int) query {
	q := g.query(request{depth: depth})
	q.sql = "(" + q.sql + ")"
	if g.chance(40) {
		return q
	}
	name, list := g.fresh("q"), &g.ctes
	// An ephemeral parent cannot read the model's own CTEs.
	if len(g.ctes) == 0 && g.sometimes(20, ephemeral) {
		name, list = "__dbt__cte__"+name, &g.model.Ephemerals
	}
	*list, q.sql = append(*list, name+" as "+q.sql), name
	g.named = append(g.named, q)
	return q
}

func (g *generator) from(depth, joins int) from {
	f := g.source(depth)
	for range joins {
		f = g.join(f, depth)
	}
	return f
}

// beside adds an item to a FROM clause.
func (f from) beside(right from, sql string) from {
	f.sql, f.values, f.starred = f.sql+sql, slices.Concat(f.values, right.values), slices.Concat(f.starred, right.starred)
	f.conditions = slices.Concat(f.conditions, right.conditions)
	return f
}

func on(conditions []string) string { return clause(" on ", conditions, " and ", "") }

func (g *generator) join(left from, depth int) from {
	form := g.oneOf(innerJoin, innerJoin, leftJoin, leftJoin, leftJoin, rightJoin, fullJoin, fullJoin, semiJoin, antiJoin, asofJoin, lateralJoin, commaJoin, unnestSource)
	switch form {
	case asofJoin:
		return g.asof(left, depth)
	case lateralJoin:
		q := g.query(request{depth: max(depth-1, 0), outer: left.values})
		right := g.aliased(query{"(" + q.sql + ")", q.columns})
		return left.beside(right, fmt.Sprintf(pick(g.dice, "\n cross join lateral %s", "\n left join lateral %s on true", "\n, %s"), right.sql))
	case unnestSource:
		alias, name := g.fresh("t"), g.fresh("c")
		list, k := g.list(left.values)
		return left.beside(item("", alias, scope{{name: name, kind: k}}), fmt.Sprintf("\n cross join unnest(%s) as %s (%s)", list, alias, name))
	}

	right := g.source(depth)
	if g.sometimes(6, nestedJoin) {
		right = g.join(right, 0)
		right.sql = "(" + right.sql + ")"
	}
	if form == commaJoin {
		right.conditions = append(right.conditions, g.ties(left.values, right.values)...)
		return left.beside(right, pick(g.dice, "\n, ", "\n cross join ")+right.sql)
	}
	joined, sql := right, "\n "+string(form)+" "+right.sql
	if form == semiJoin || form == antiJoin {
		joined = from{}
	}
	shared := left.starred.where(func(v value) bool {
		others := right.starred.called(v.name)
		return len(left.starred.called(v.name)) == 1 && len(others) == 1 && others[0].kind == v.kind
	})
	if len(shared) > 0 && g.sometimes(25, using) {
		return g.using(left.beside(joined, sql), shared)
	}
	conditions := g.ties(left.values, right.values)
	if form == fullJoin && g.chance(60) {
		// The usual way to read a full join is by the coalesce of its keys.
		l, r := g.pair(left.values, right.values)
		if conditions[0] = l.sql + pick(g.dice, " = ", " = ", " is not distinct from ") + r.sql; l.kind == r.kind {
			merged := value{sql: "coalesce(" + l.sql + ", " + r.sql + ")", kind: l.kind}
			joined.values = append(slices.Clip(joined.values), merged, merged, merged)
		}
	}
	if g.chance(4) {
		conditions = append(conditions, g.test(pick(g.dice, left.values, right.values), 0))
	}
	return left.beside(joined, sql+on(conditions))
}

// using ends a join with some of the columns that both sides have.
func (g *generator) using(f from, shared scope) from {
	var names []string
	for _, i := range g.Perm(len(shared))[:min(len(shared), pick(g.dice, 1, 1, 2))] {
		merged := shared[i]
		merged.sql, names = merged.name, append(names, merged.name)
		at := slices.IndexFunc(f.starred, func(v value) bool { return v.name == merged.name })
		f.starred = slices.Insert(f.starred.where(func(v value) bool { return v.name != merged.name }), at, merged)
		f.values = append(f.values, merged, merged)
	}
	f.sql += " using (" + commas(names) + ")"
	return f
}

// asof joins to rows that are grouped by what the join compares, so that the nearest is only one.
func (g *generator) asof(left from, depth int) from {
	rows := g.source(depth)
	key, time := g.value(left.values), g.value(left.values)
	other := g.value(rows.values)
	columns := scope{{name: g.fresh("c"), kind: key.kind}, {name: g.fresh("c"), kind: time.kind}, {name: g.fresh("c"), kind: other.kind}}
	right := g.aliased(query{fmt.Sprintf("(select %s as %s, %s as %s, max(%s) as %s from %s group by 1, 2)",
		g.valueOf(rows.values, key.kind).sql, columns[0].name, g.valueOf(rows.values, time.kind).sql, columns[1].name, other.sql, columns[2].name, rows.sql), columns})
	conditions := []string{key.sql + " = " + right.values[0].sql, time.sql + pick(g.dice, " >= ", " < ") + right.values[1].sql}
	return left.beside(right, pick(g.dice, "\n asof join ", "\n asof left join ")+right.sql+on(conditions))
}

// list makes a list from one row, and gives the kind of its elements.
func (g *generator) list(s scope) (string, kind) {
	x := g.value(s)
	if x.kind == number && g.chance(40) {
		return "range(cast(" + x.sql + " % 3 as integer))", number
	}
	return "[" + x.sql + ", " + g.valueOf(s, x.kind).sql + "]", x.kind
}

// spelled leaves the alias off some of the columns whose name is theirs alone.
func (g *generator) spelled(f from) scope {
	values := slices.Clone(f.values)
	for i, v := range values {
		if v.name != "" && strings.Contains(v.sql, ".") && len(f.values.called(v.name)) == 1 && g.chance(30) {
			values[i].sql = v.name
		}
	}
	return values
}
