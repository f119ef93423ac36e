package randmodel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// TimedSources lists the sources of [Timed], as package projecttest takes them.
const TimedSources = `events: id bigint unique not_null, user_id bigint, kind bigint, amount bigint, event_time timestamp, loaded_at timestamp
orders: id bigint, user_id bigint, kind bigint, amount bigint, event_time timestamp, updated_at timestamp
hits: user_id bigint, kind bigint, amount bigint, event_time timestamp
users: user_id bigint unique, region bigint
`

// Timed makes a model of the kind that a time filter may convert, with any views and ephemeral models that it reads.
// It returns their sources by name, and each parent's name starts with the model's.
func Timed(random *rand.Rand, name string) map[string]string {
	g := &composer{dice: dice{random}, name: name, files: map[string]string{}}
	g.model()
	return g.files
}

// A column's part decides which operators may use it.
type part int

const (
	identifier part = iota
	dimension
	measure
	eventTime
	stamp
)

type field struct {
	name string
	part part
}

// step is a relation under construction: something to select from, and its columns.
type stage struct {
	from    string
	columns []field
}

// composer composes one model, and any parents, from random operators.
type composer struct {
	dice
	name  string
	files map[string]string
	ctes  []string
	made  int
}

var sourceColumns = map[string][]field{
	"events": {{"id", identifier}, {"user_id", identifier}, {"kind", dimension}, {"amount", measure}, {"event_time", eventTime}, {"loaded_at", stamp}},
	"orders": {{"id", identifier}, {"user_id", identifier}, {"kind", dimension}, {"amount", measure}, {"event_time", eventTime}, {"updated_at", stamp}},
	"hits":   {{"user_id", identifier}, {"kind", dimension}, {"amount", measure}, {"event_time", eventTime}},
}

func (g *composer) source() stage {
	name := pick(g.dice, "events", "events", "orders", "orders", "hits")
	return stage{"{{ source('raw', '" + name + "') }}", sourceColumns[name]}
}

func (g *composer) fresh(prefix string) string {
	g.made++
	return fmt.Sprintf("%s_%d", prefix, g.made)
}

// model applies up to four operators, each in a CTE, a subquery or a parent model.
func (g *composer) model() {
	s := g.source()
	sql := ""
	for remaining := 1 + g.IntN(4); remaining > 0; {
		body, columns := pick(g.dice, operators...)(g, s)
		if body == "" {
			continue
		}
		if remaining--; remaining == 0 {
			sql = body
			break
		}
		s = stage{g.store(body), columns}
	}
	g.files[g.name] = g.withCTEs(sql)
}

func (g *composer) withCTEs(body string) string {
	if len(g.ctes) > 0 {
		body, g.ctes = "with "+strings.Join(g.ctes, ",\n")+"\n"+body, nil
	}
	return body + "\n"
}

func (g *composer) store(body string) string {
	switch g.IntN(6) {
	case 0:
		return "(" + body + ")"
	case 1:
		name := g.fresh(g.name + "_view")
		g.files[name] = "{{ config(materialized='view') }}\n" + g.withCTEs(body)
		return "{{ ref('" + name + "') }}"
	case 2:
		name := g.fresh(g.name + "_inlined")
		g.files[name] = "{{ config(materialized='ephemeral') }}\n" + g.withCTEs(body)
		return "{{ ref('" + name + "') }}"
	}
	name := g.fresh("step")
	g.ctes = append(g.ctes, name+" as (\n    "+body+"\n)")
	return name
}

// one picks a column of one of the parts, or "".
func (g *composer) one(s stage, parts ...part) string {
	fitting := slices.DeleteFunc(slices.Clone(s.columns), func(c field) bool { return !slices.Contains(parts, c.part) })
	if len(fitting) == 0 {
		return ""
	}
	return pick(g.dice, fitting...).name
}

func (s stage) has(name string) bool {
	return slices.ContainsFunc(s.columns, func(c field) bool { return c.name == name })
}

func (s stage) with(name string, p part) []field {
	return append(slices.Clone(s.columns), field{name, p})
}

func fieldNames(columns []field) string {
	var list []string
	for _, c := range columns {
		list = append(list, c.name)
	}
	return strings.Join(list, ", ")
}

// selectf returns nothing when an operator lacks a column that it needs.
func selectf(format string, arguments ...any) string {
	if slices.Contains(arguments, "") {
		return ""
	}
	return fmt.Sprintf(format, arguments...)
}

func (g *composer) bucket(time string) string {
	if time == "" {
		return ""
	}
	return fmt.Sprintf(pick(g.dice, "cast(%s as date)", "cast(%s as date)", "date_trunc('day', %s)", "date_trunc('week', %s)", "date_trunc('month', %s)",
		"date_trunc('hour', %s)", "cast(%s - interval '5 hours' as date)"), time)
}

func (g *composer) partition(s stage) string {
	return pick(g.dice, g.one(s, identifier), g.one(s, identifier), g.one(s, dimension), g.one(s, eventTime), g.bucket(g.one(s, eventTime, stamp)))
}

var operators = []func(*composer, stage) (string, []field){
	addFilter, dropColumns, addBucket, addLookup, addBranch, addGroups, addGroups, addGroups, addWindow, addWindow, deduplicate, deduplicate, topN, joinSummary, sweep,
}

func addFilter(g *composer, s stage) (string, []field) {
	condition := pick(g.dice,
		selectf("%s > 2", g.one(s, measure)), selectf("%s < 7 or %s <> 1", g.one(s, measure), g.one(s, dimension)),
		selectf("%s >= '2024-01-12'", g.one(s, eventTime, stamp)), selectf("%s %% 3 <> 0", g.one(s, identifier)))
	return selectf("select * from %s as t where %s", s.from, condition), s.columns
}

func dropColumns(g *composer, s stage) (string, []field) {
	kept := slices.DeleteFunc(slices.Clone(s.columns), func(field) bool { return g.IntN(4) == 0 })
	return selectf("select "+pick(g.dice, "", "", "distinct ")+"%s from %s as t", fieldNames(kept), s.from), kept
}

func addBucket(g *composer, s stage) (string, []field) {
	name := g.fresh("bucket")
	return selectf("select *, %s as %s from %s as t", g.bucket(g.one(s, eventTime)), name, s.from), s.with(name, eventTime)
}

func addLookup(g *composer, s stage) (string, []field) {
	if !s.has("user_id") {
		return "", nil
	}
	name := g.fresh("region")
	return selectf("select t.*, u.region as %s from %s as t %s {{ source('raw', 'users') }} as u on u.user_id = t.user_id",
		name, s.from, pick(g.dice, "join", "left join")), s.with(name, dimension)
}

func addBranch(g *composer, s stage) (string, []field) {
	other := g.source()
	var left, right []string
	var columns []field
	for _, c := range s.columns {
		if name := g.one(other, c.part); name != "" {
			if other.has(c.name) {
				name = c.name
			}
			if name == "id" {
				name += " + 100000"
			}
			left, right, columns = append(left, c.name), append(right, name), append(columns, c)
		}
	}
	return selectf("select %s from %s as t\n    %s\n    select %s from %s", strings.Join(left, ", "), s.from,
		pick(g.dice, "union all", "union all", "union"), strings.Join(right, ", "), other.from), columns
}

func addGroups(g *composer, s stage) (string, []field) {
	var keys, items []string
	var columns []field
	add := func(expression, name string, p part) {
		if expression != "" && !slices.Contains(items, expression+" as "+name) {
			items, columns = append(items, expression+" as "+name), append(columns, field{name, p})
		}
	}
	addKey := func(expression, name string, p part) {
		if add(expression, name, p); expression != "" {
			keys = append(keys, expression)
		}
	}
	if g.IntN(3) > 0 {
		addKey(g.bucket(g.one(s, eventTime, eventTime, pick(g.dice, eventTime, eventTime, stamp))), g.fresh("period"), eventTime)
	}
	if id := g.one(s, identifier); g.IntN(2) == 0 {
		addKey(id, id, identifier)
	}
	if name := g.one(s, dimension); g.IntN(3) == 0 {
		addKey(name, name, dimension)
	}
	add(pick(g.dice, "count(*)", selectf("sum(%s)", g.one(s, measure))), g.fresh("total"), measure)
	if g.IntN(3) > 0 {
		add(selectf(pick(g.dice, "max(%s)", "max(%s)", "max(%s)", "min(%s)"), g.one(s, stamp, pick(g.dice, stamp, eventTime))), g.fresh("edge"), stamp)
	}
	by := strings.Join(keys, ", ")
	if g.IntN(10) == 0 {
		by = selectf("rollup (%s)", by)
	}
	having := pick(g.dice, " ", " ", " ", " ", " having count(*) > 1", " having count(*) % 2 = 1")
	return selectf("select %s from %s as t group by %s%s", strings.Join(items, ", "), s.from, by, having), columns
}

func addWindow(g *composer, s stage) (string, []field) {
	value, time, name := g.one(s, measure), g.one(s, eventTime), g.fresh("windowed")
	call := pick(g.dice,
		selectf("sum(%s) over (partition by %s)", value, g.partition(s)),
		selectf("rank() over (partition by %s order by %s desc)", g.partition(s), value),
		selectf("sum(%s) over (partition by %s order by %s)", value, g.partition(s), time),
		selectf("sum(%s) over (order by %s range between interval 4 days preceding and current row)", value, time),
		selectf("sum(%s) over (partition by %s order by %s range between interval 9 days preceding and current row)", value, g.one(s, dimension), time),
		selectf("sum(%s) over (order by %s range between current row and interval 9 days following)", value, time),
		selectf("sum(%s) over ()", value))
	return selectf("select *, %s as %s from %s as t", call, name, s.from), s.with(name, measure)
}

// deduplicate orders by every column last, so that ties are between equal rows.
func deduplicate(g *composer, s stage) (string, []field) {
	over := selectf("row_number() over (partition by %s order by %s %s, %s)", g.partition(s), g.one(s, stamp, eventTime, pick(g.dice, stamp, measure)),
		pick(g.dice, "desc", "desc", "asc"), fieldNames(s.columns))
	if g.IntN(2) == 0 {
		return selectf("select * from %s as t qualify %s = 1", s.from, over), s.columns
	}
	return selectf("select %s from (select *, %s as position from %s as t) as numbered where position = 1", fieldNames(s.columns), over, s.from), s.columns
}

func topN(g *composer, s stage) (string, []field) {
	return selectf("select * from %s as t qualify rank() over (partition by %s order by %s desc) <= 2", s.from, g.partition(s), g.one(s, measure)), s.columns
}

func joinSummary(g *composer, s stage) (string, []field) {
	own, theirs := selectf("cast(t.%s as date)", g.one(s, eventTime)), "cast(event_time as date)"
	if s.has("user_id") && g.IntN(2) == 0 {
		own, theirs = "t.user_id", "user_id"
	}
	name := g.fresh("others")
	return selectf("select t.*, s.n as %s from %s as t %s (select %s as k, sum(amount) as n from %s group by 1) as s on s.k = %s",
		name, s.from, pick(g.dice, "join", "left join"), theirs, g.source().from, own), s.with(name, measure)
}

// sweep applies an operator through which one row can change any other.
func sweep(g *composer, s stage) (string, []field) {
	name := g.fresh("share")
	switch g.IntN(3) {
	case 0:
		return selectf("select * from %s as t order by %s desc, %s limit 40", s.from, g.one(s, measure), fieldNames(s.columns)), s.columns
	case 1:
		return selectf("select *, (select sum(amount) from %s) as %s from %s as t", g.source().from, name, s.from), s.with(name, measure)
	}
	return selectf("select * from %s as t where not exists (select 1 from {{ source('raw', 'events') }} e where e.amount = 0 and e.user_id = t.%s)",
		s.from, g.one(s, identifier)), s.columns
}
