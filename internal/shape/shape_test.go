package shape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// What a shape leads to is tested from whole projects, in testdata/cases.

func analyse(sql string) *Query {
	table := func(name string, complete bool, key string, columns ...string) *Input {
		d := Declared{ID: name, Name: name, Relation: []string{name}, Complete: complete}
		for _, column := range columns {
			class := dialect.Integer
			if strings.HasSuffix(column, "_at") {
				class = dialect.Timestamp
			}
			d.Columns = append(d.Columns, DeclaredColumn{Name: column, Class: class})
		}
		if key != "" {
			d.Keys = []Key{{Columns: []string{key}, Proof: ByTest}}
		}
		return &Input{Table: Base(d, Raw), Stored: true}
	}
	return Analyze(Model{Declared: Declared{ID: "m", Name: "m"}, SQL: sql, Dialect: dialect.DuckDB, Inputs: []*Input{
		table("orders", true, "id", "id", "user_id", "updated_at"),
		table("users", true, "user_id", "user_id", "region"),
		table("items", true, "item", "item", "id"),
		table("unknown", false, ""),
	}})
}

func TestGrain(t *testing.T) {
	for sql, want := range map[string]string{
		"select id as order_id from orders": "[order_id]",
		"select user_id from orders":        "",
		"select user_id, cast(updated_at as date) as d, count(*) from orders group by 1, 2":  "[user_id d]",
		"select id, user_id, count(*) as n from orders group by all":                         "[id] [id user_id]",
		"select user_id, count(*) from orders group by rollup (user_id)":                     "",
		"select distinct user_id, updated_at from orders":                                    "[user_id updated_at]",
		"select * from orders left join users using (user_id)":                               "[id]",
		"select o.id, i.item from orders o join items i on i.id = o.id":                      "[item]",
		"select o.id, i.item from orders o left join items i on i.id = o.id":                 "[id item]",
		"select o.id from orders o join unknown u on u.id = o.id":                            "",
		"select id, x from orders, unnest([1, 2]) as t (x)":                                  "",
		"select id, unnest([1, 2]) as x from orders":                                         "",
		"select id from orders union all select item from items":                             "",
		"select id from orders union select item from items":                                 "[id]",
		"with t (a, b, c) as (select * from orders) select a from t":                         "[a]",
		"select * from unknown qualify row_number() over (partition by a, b order by c) = 1": "[a b]",
		"select * from unknown qualify rank() over (partition by a order by c) = 1":          "",
	} {
		var keys []string
		for _, key := range analyse(sql).Table.Keys() {
			keys = append(keys, fmt.Sprint(key.Columns))
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestLineage(t *testing.T) {
	for sql, want := range map[string]string{
		"select updated_at as x from orders":                                          "[orders.updated_at] stable time",
		"select date_trunc('day', updated_at) as y, y as x from orders":               "[orders.updated_at] stable time",
		"select * rename (updated_at as x) from orders":                               "[orders.updated_at] stable time",
		"select * replace (id + 1 as x) from (select id, 0 as x from orders)":         "[orders.id] stable",
		"select max(updated_at) as x from orders":                                     "[orders.updated_at] time",
		"select region as x from orders left join users using (user_id)":              "[users.region]",
		"select id as x from orders union all select item from items":                 "[orders.id items.item] stable",
		"with t as (select * from unknown) select loaded_at as x from t":              "[unknown.loaded_at] stable time",
		"select now() as x from orders":                                               "[] time",
		"select distinct on (user_id) id as x from orders order by user_id, id":       "[orders.id]",
		"select list_transform([id], id -> id + user_id) as x from orders":            "[orders.id orders.user_id] stable",
		"select (select max(item) from items i where i.id = o.id) as x from orders o": "[items.item]",
	} {
		c, ok := analyse(sql).Table.Column("x")
		if !ok {
			t.Errorf("%s: no column x", sql)
			continue
		}
		got := fmt.Sprint(c.Origins)
		if c.Stable() {
			got += " stable"
		}
		if c.IsTime() {
			got += " time"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestRepeatedCTEsDoNotExplode(t *testing.T) {
	var sql strings.Builder
	sql.WriteString("with c0 as (select * from orders)")
	for i := 1; i <= 60; i++ {
		fmt.Fprintf(&sql, ", c%d as (select * from c%d union all select * from c%[2]d)", i, i-1)
	}
	if trace := analyse(sql.String() + " select * from c60").Follow(Request{Columns: []string{"updated_at"}}); len(trace.Feeds) != 1 || trace.Reaches {
		t.Errorf("got %+v", trace)
	}
}

func TestASummaryThatIsTooLargeSaysSo(t *testing.T) {
	branches := make([]string, maxInherited+1)
	for i := range branches {
		branches[i] = fmt.Sprintf("select id, updated_at from tenant_%d", i)
	}
	wide := analyse(strings.Join(branches, " union all "))
	child := Analyze(Model{SQL: "select * from m", Dialect: dialect.DuckDB, Inputs: []*Input{{Table: wide.Table, CTE: "m"}}})
	if findings := child.Findings(); len(wide.Findings()) != 0 || len(findings) != 1 || findings[0].Code != rules.TooManyInputs {
		t.Errorf("the model has %v, and its child %v", wide.Findings(), findings)
	}
}

func TestRepeatedAliasesDoNotExplode(t *testing.T) {
	var sql strings.Builder
	sql.WriteString("select id as a0")
	for i := 1; i <= 80; i++ {
		fmt.Fprintf(&sql, ", a%d + a%[1]d as a%d", i-1, i)
	}
	if c, _ := analyse(sql.String() + " from orders group by all").Table.Column("a80"); fmt.Sprint(c.Origins) != "[orders.id]" {
		t.Errorf("got %v", c.Origins)
	}
}

func FuzzAnalyze(f *testing.F) {
	f.Add("with t as (select *, row_number() over (partition by id order by updated_at desc) rn from orders) select * exclude (rn) from t where rn = 1")
	f.Add("select date_trunc('day', o.updated_at) d, count(*) from orders o full join users u using (user_id), unnest(o.id) group by rollup (1) having sum(id) > 1")
	f.Add("select distinct on (1) coalesce(a.x, b.x) x_at, greatest(a.y_at, b.y_at) from unknown a natural join unknown b where exists (select 1) union by name values (1)")
	f.Add("with recursive r (a, b) as (select 1, 2 union all select * from r) select *, sum(a) over (order by b range 1 preceding) from r unpivot (v for n in (a, b)) limit 1")
	f.Add("select distinct on (0) coalesce()")
	f.Fuzz(func(t *testing.T, sql string) {
		q := analyse(sql)
		if !q.Understood && len(q.Findings()) == 0 {
			t.Error("SQL that is not understood must say so")
		}
		for _, c := range q.Table.Columns() {
			for mode := Since; mode <= Groups; mode++ {
				q.Follow(Request{Mode: mode, Columns: []string{c.Name}, Stamp: func(*Table) string { return "updated_at" }, CanPlace: func(Site) bool { return true }})
			}
		}
	})
}
