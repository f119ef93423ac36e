package telemetry_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

// ran is a statement that began some seconds after four o'clock. Its id is its start.
func ran(start, seconds int, text string, edits ...func(*telemetry.Statement)) telemetry.Statement {
	s := telemetry.Statement{ID: fmt.Sprint("q", start), Text: text, Start: at(start), End: at(start + seconds), Execution: time.Duration(seconds) * time.Second}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func at(seconds int) time.Time { return four.Add(time.Duration(seconds) * time.Second) }

func by(environment string) string {
	return `/* {"app": "dbt", "target_name": "` + environment + `", "node_id": "model.shop.orders"} */`
}

func rows(n int64) func(*telemetry.Statement) {
	return func(s *telemetry.Statement) { s.RowsInserted = &n }
}

func typed(statementType string, labels ...string) func(*telemetry.Statement) {
	return func(s *telemetry.Statement) {
		s.Type = statementType
		for pair := range slices.Chunk(labels, 2) {
			s.Labels = append(s.Labels, telemetry.Label{Key: pair[0], Value: pair[1]})
		}
	}
}

func childOf(id string) func(*telemetry.Statement) {
	return func(s *telemetry.Statement) { s.ParentID = id }
}

func calls(id string, n int64) func(*telemetry.Statement) {
	return func(s *telemetry.Statement) { s.ID, s.Calls, s.Start, s.End = id, n, time.Time{}, time.Time{} }
}

func describe(h telemetry.History) string {
	parts := []string{fmt.Sprint(h.Relation, h.Environment)}
	for _, b := range h.Builds {
		parts = append(parts, describeBuild(b))
	}
	if h.DML != (telemetry.DML{}) {
		parts = append(parts, fmt.Sprintf("%+v", h.DML))
	}
	if h.Others != nil {
		parts = append(parts, fmt.Sprint("others ", h.Others))
	}
	return strings.Join(parts, "; ")
}

func describeBuild(b telemetry.Build) string {
	text := fmt.Sprintf("%s %s %gs", b.Source, b.ID, b.Seconds)
	if b.Rows != nil {
		text += fmt.Sprint(" rows=", *b.Rows)
	}
	if b.Calls > 0 {
		text += fmt.Sprint(" calls=", b.Calls)
	}
	if b.Incremental {
		text += " incremental"
	}
	return text
}

type statements = []telemetry.Statement

var twoEnvironments = statements{
	ran(0, 5, by("dev")+"create table shop.core.orders as select 1"),
	ran(1000, 400, by("prod")+"create table Prod.Marts.orders as select 1"),
	ran(2000, 1, "delete from prod.marts.orders"),
	ran(3000, 900, "create table shop.scratch.orders as select 1"),
}

var longName = strings.Repeat("o", 60)

var attributionCases = map[string]struct {
	adapter, environment, table string
	statements                  statements
	added                       []telemetry.Build
	want                        string
}{
	"by name, in any spelling": {
		adapter: "snowflake",
		statements: statements{
			ran(0, 1, "create or replace transient table shop.core.orders copy grants as (select 1);", rows(7)),
			ran(10, 2, `-- note`+"\n"+`CREATE TABLE "SHOP" . "CORE"."ORDERS" (a int) AS select 1`),
			ran(20, 3, "create table orders as select 1", func(s *telemetry.Statement) { s.Database, s.Schema = "SHOP", "CORE" }),
			ran(30, 4, `create table shop.core."orders" as select 1`),
		},
		want: "{SHOP CORE ORDERS}; history q0 1s rows=7; history q10 2s; history q20 3s",
	},
	"reading and mentioning are not writing": {
		statements: statements{
			ran(0, 1, "create table shop.core.orders_daily as select * from shop.core.orders"),
			ran(10, 1, "select '; delete from shop.core.orders', $a$; truncate orders$a$ /* ; update orders */"),
			ran(20, 1, "with o as (select * from shop.core.orders) insert into log select * from o"),
			ran(30, 1, "create procedure p() as begin select 1; delete from shop.core.orders; end"),
			ran(40, 1, by("dev")+"create table shop.core.orders clone prod.core.orders"),
			ran(50, 1, "create temp table orders as select 1"),
			ran(60, 1, by("dev")+"create view shop.core.orders__dbt_tmp as select 1"),
			ran(70, 1, "copy shop.core.orders to stdout"),
		},
		want: "{shop core orders}",
	},
	"changes by hooks and by others": {
		statements: statements{
			ran(0, 9, by("dev")+`create table "shop"."core"."orders__dbt_tmp" as (select 1)`),
			ran(10, 1, by("dev")+"delete from shop.core.orders where test"),
			ran(11, 1, by("dev")+"insert into shop.core.orders values (-1)"),
			ran(20, 1, "truncate table only other, core.orders"),
			ran(30, 1, "with n(a) as (select 1), m as (select 2) update orders set a = 1"),
			ran(40, 1, "begin; merge into shop.core.orders using x on true; commit"),
			ran(50, 1, "copy shop.core.orders (a) from stdin"),
		},
		want: "{shop core orders}dev; history q0 9s; {Inserts:2 Updates:1 Merges:1 Deletes:2}",
	},
	"hooks that write other tables": {
		statements: statements{
			ran(0, 9, by("dev")+"create table shop.core.orders as select 1"),
			ran(10, 50, by("dev")+"create table shop.backup.orders as select * from shop.core.orders"),
			ran(70, 99, by("dev")+"create table shop.core.audit as select 1"),
			ran(200, 99, by("dev")+"insert into shop.archive.orders select 1"),
		},
		want: "{shop core orders}dev; history q0 9s",
	},
	"the costliest environment": {
		statements: twoEnvironments,
		want:       "{prod marts orders}prod; history q1000 400s; {Inserts:0 Updates:0 Merges:0 Deletes:1}; others [{shop core orders}]",
	},
	"an environment by target name": {
		environment: "dev", statements: twoEnvironments,
		want: "{shop core orders}dev; history q0 5s; others [{prod marts orders}]",
	},
	"an environment by schema, with no comment": {
		environment: "SHOP.scratch", statements: twoEnvironments,
		want: "{shop scratch orders}; history q3000 900s; others [{prod marts orders} {shop core orders}]",
	},
	"an environment that is not there": {
		environment: "ci", statements: twoEnvironments,
		want: "{shop core orders}; others [{prod marts orders} {shop core orders}]",
	},
	"a trailing comment and a tag": {
		adapter: "snowflake",
		statements: statements{
			ran(0, 1, "create table p.c.orders as (select 1)\n"+by("prod")+";"),
			ran(10, 1, "create table q.c.orders as select 1", func(s *telemetry.Statement) { s.Tag = `{"node_id":"model.shop.orders"}` }),
			ran(500, 1, "create table p.c.orders as (select 'cut sho"),
		},
		want: "{P C ORDERS}prod; history q0 1s; history q500 1s; others [{Q C ORDERS}]",
	},
	"a contract on Redshift, split": {
		adapter: "redshift",
		statements: statements{
			ran(0, 1, by("prod")+"create table p.c.orders__dbt_tmp (a int generated always as identity)"),
			ran(1, 30, "insert into p.c.orders__dbt_tmp (a) (select 1)", rows(8)),
			ran(900, 1, by("prod")+"create table p.c.orders__dbt_tmp (a int)"),
		},
		want: "{p c orders}prod; history q1 31s rows=8",
	},
	"a contract in one batch": {
		statements: statements{ran(0, 30, "create table shop.core.orders__dbt_tmp (a int); insert into shop.core.orders__dbt_tmp select 1;")},
		want:       "{shop core orders}; history q0 30s",
	},
	"incremental on Redshift": {
		adapter: "redshift",
		statements: statements{
			ran(0, 20, by("prod")+`create temporary table "orders__dbt_tmp101500123456" as (select 1)`, rows(5)),
			ran(21, 2, by("prod")+`delete from p.c.orders where id in (select id from "orders__dbt_tmp101500123456")`),
			ran(23, 3, "insert into p.c.orders ("+strings.Repeat("a, ", 1320)),
			ran(30, 1, by("prod")+"insert into p.c.orders values (-1)"),
		},
		want: "{p c orders}prod; history q23 25s rows=5 incremental; {Inserts:1 Updates:0 Merges:0 Deletes:0}",
	},
	"before and after a conversion": {
		adapter: "snowflake",
		statements: statements{
			ran(0, 400, "create or replace table shop.core.orders as (select 1)"),
			ran(500, 1, "create or replace temporary view shop.core.orders__dbt_tmp as (select 1)"),
			ran(502, 9, "merge into shop.core.orders as d using shop.core.orders__dbt_tmp as s on true", rows(2),
				func(s *telemetry.Statement) { s.RowsUpdated = new(int64(3)) }),
		},
		want: "{SHOP CORE ORDERS}; history q0 400s; history q502 10s rows=5 incremental",
	},
	"a long name, cut to fit": {
		table:      longName,
		statements: statements{ran(0, 1, "create table shop.core."+longName[:54]+"__dbt_tmp as select 1")},
		want:       "{shop core " + longName + "}; history q0 1s",
	},
	"BigQuery scripts": {
		adapter: "bigquery",
		statements: statements{
			ran(0, 60, "declare d date; create or replace table `p-1`.`c`.`orders__dbt_tmp` options(a=\"it's\") as (select 1); "+
				"merge into `p-1.c.orders` using `p-1`.`c`.`orders__dbt_tmp` on false", typed("SCRIPT", "node_id", "model_shop_orders")),
			ran(1, 40, "create or replace table `p-1`.`c`.`orders__dbt_tmp` as (select 1)", childOf("q0")),
			ran(45, 10, "merge into `p-1.c.orders` using `p-1.c.orders__dbt_tmp` on false", childOf("q0"), rows(4)),
			ran(100, 9, "delete p-1.c.orders where true; select 1", typed("SCRIPT")),
			ran(101, 5, "delete p-1.c.orders where true", childOf("q100")),
		},
		want: "{p-1 c orders}; history q0 60s rows=4 incremental; {Inserts:0 Updates:0 Merges:0 Deletes:1}",
	},
	"redacted text": {
		adapter: "databricks",
		statements: statements{
			ran(0, 50, "<REDACTED>", typed("REPLACE", "@@dbt_model_name", "orders"), rows(9)),
			ran(51, 1, "<REDACTED>", typed("ALTER", "@@dbt_model_name", "orders")),
			ran(100, 1, "<REDACTED>", typed("CREATE", "@@dbt_model_name", "orders", "@@dbt_materialized", "incremental")),
			ran(102, 7, "<REDACTED>", typed("MERGE", "@@dbt_model_name", "orders", "@@dbt_materialized", "incremental")),
			ran(200, 60, "<REDACTED>", typed("REPLACE")),
			ran(300, 70, "<REDACTED>", typed("REPLACE")),
		},
		added: []telemetry.Build{{ID: "q200", Seconds: 65, Source: telemetry.FromRunResults}},
		want:  "{shop core orders}; history q0 50s rows=9; history q102 8s incremental; history q200 60s",
	},
	"one build in several sources": {
		statements: statements{
			ran(0, 50, "create table shop.core.orders as select 1"),
			ran(0, 50, "create table shop.core.orders as select 1", rows(3), func(s *telemetry.Statement) { s.ID = "" }),
			ran(100, 50, "create table shop.core.orders as select 1"),
		},
		added: []telemetry.Build{
			{ID: "alter", Start: at(98), End: at(155), Seconds: 57, Rows: new(int64(4)), Source: telemetry.FromRunResults},
			{Start: at(900), End: at(960), Seconds: 60, Source: telemetry.FromRunResults},
			{Start: at(900), End: at(960), Seconds: 60, Rows: new(int64(5)), Source: telemetry.FromLedger},
		},
		want: "{shop core orders}; history q0 50s rows=3; history q100 50s rows=4; ledger  60s rows=5",
	},
	"running totals": {
		statements: statements{
			ran(0, 8, "create table shop.core.orders__dbt_tmp as select 1", calls("a", 3)),
			ran(0, 9, "create table shop.core.orders__dbt_tmp as select 1", calls("a", 5)),
			ran(0, 2, "create temporary table orders__dbt_tmp11 as select 1", calls("b", 1)),
			ran(0, 1, "insert into shop.core.orders select * from orders__dbt_tmp11", calls("c", 1)),
			ran(0, 1, "update shop.core.orders set a = $1", calls("d", 40)),
		},
		added: []telemetry.Build{{Start: at(0), End: at(10), Seconds: 10, Source: telemetry.FromRunResults}},
		want: "{shop core orders}; history b 3s calls=1 incremental; history a 9s calls=4; run_results  10s; " +
			"{Inserts:0 Updates:40 Merges:0 Deletes:0}",
	},
}

// Each case also runs shuffled, with everything given twice as overlapping exports would.
func TestAttribution(t *testing.T) {
	for name, test := range attributionCases {
		t.Run(name, func(t *testing.T) {
			relation := warehouse.Relation{Database: "shop", Schema: "core", Name: "orders"}
			switch test.adapter {
			case "snowflake":
				relation = warehouse.Relation{Database: "SHOP", Schema: "CORE", Name: "ORDERS"}
			case "":
				test.adapter = "postgres"
			}
			if test.table != "" {
				relation.Name = test.table
			}
			var steps []func(*telemetry.Collector)
			for _, s := range test.statements {
				steps = append(steps, func(c *telemetry.Collector) { c.Add(s) })
			}
			for _, b := range test.added {
				steps = append(steps, func(c *telemetry.Collector) { c.AddBuild("model.shop.orders", b) })
			}
			collect := func() telemetry.History {
				c := telemetry.NewCollector(telemetry.CollectorOptions{
					Adapter: test.adapter, Environment: test.environment,
					Targets: []telemetry.Target{{UniqueID: "model.shop.orders", Relation: relation}},
				})
				for _, step := range steps {
					step(c)
				}
				c.Histories() // asking must change nothing
				return c.Histories()["model.shop.orders"]
			}
			first := collect()
			if got := describe(first); got != test.want {
				t.Fatalf("\n got %s\nwant %s", got, test.want)
			}
			steps = append(steps, steps...)
			random := rand.New(rand.NewPCG(1, 2))
			for range 20 {
				random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
				if diff := cmp.Diff(first, collect()); diff != "" {
					t.Fatalf("shuffled (-want +got):\n%s", diff)
				}
			}
		})
	}
}

func TestHistoryInFull(t *testing.T) {
	orders := warehouse.Relation{Database: "warehouse", Schema: "main", Name: "Orders"}
	twin := warehouse.Relation{Database: "warehouse", Schema: "raw", Name: "orders"}
	c := telemetry.NewCollector(telemetry.CollectorOptions{
		Adapter: "duckdb", Since: at(100),
		Targets: []telemetry.Target{{UniqueID: "model.shop.orders", Relation: orders}, {UniqueID: "model.shop.raw_orders", Relation: twin}},
	})
	costs := func(size string, credits float64) func(*telemetry.Statement) {
		return func(s *telemetry.Statement) {
			s.Database, s.Schema = "WAREHOUSE", "MAIN"
			s.Usage = telemetry.Usage{WarehouseSize: size, Credits: &credits, BytesScanned: new(int64(10))}
		}
	}
	c.Add(ran(0, 9, "create table warehouse.main.orders as select 1"))
	c.Add(ran(200, 3, "create table orders__dbt_tmp as select 1", costs("Small", 0.25), rows(6)))
	c.Add(ran(204, 5, "merge into orders using orders__dbt_tmp on true", costs("Large", 0.5)))
	c.Add(ran(300, 1, "delete from orders")) // could be either model
	c.Add(ran(900, 1, "select 1"))
	want := map[string]telemetry.History{
		"model.shop.orders": {Relation: orders, From: at(100), To: at(901), Builds: []telemetry.Build{{
			ID: "q204", Relation: orders, Start: at(200), End: at(209), Seconds: 8, Rows: new(int64(6)), Incremental: true,
			Source: telemetry.FromHistory, Usage: telemetry.Usage{WarehouseSize: "Large", Credits: new(0.75), BytesScanned: new(int64(20))},
		}}},
		"model.shop.raw_orders": {Relation: twin, From: at(100), To: at(901)},
	}
	if diff := cmp.Diff(want, c.Histories()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// A warehouse may cut text anywhere, and that must never turn one statement into several builds.
func TestTextCutAnywhere(t *testing.T) {
	target := telemetry.Target{UniqueID: "model.shop.orders", Relation: warehouse.Relation{Database: "shop", Schema: "core", Name: "orders"}}
	for _, test := range attributionCases {
		for _, s := range test.statements {
			for text := s.Text[:min(len(s.Text), 300)]; text != ""; text = text[:len(text)-1] {
				c := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: test.adapter, Targets: []telemetry.Target{target}})
				c.Add(ran(0, 1, text))
				if builds := c.Histories()[target.UniqueID].Builds; len(builds) > 1 {
					t.Errorf("%q gave %d builds", text, len(builds))
				}
			}
		}
	}
}
