//go:build cgo

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

// One model for each kind of filter, and one whose contract and unit test must keep working.
const dbtShop = `-- models/sources.yml --
sources:
  - name: raw
    tables: [{name: orders}, {name: events}, {name: hits}]
-- models/stg_orders.sql --
{{ config(materialized='ephemeral') }}
select * from {{ source('raw', 'orders') }}
-- models/fct_orders.sql --
{{ config(materialized='table') }}

with orders as (
    select * from {{ ref('stg_orders') }}
)

select order_id, amount, updated_at from orders
-- models/fct_orders.yml --
models:
  - name: fct_orders
    config:
      contract: {enforced: true}
    columns:
      - {name: order_id, data_type: bigint, data_tests: [unique]}
      - {name: amount, data_type: bigint}
      - {name: updated_at, data_type: timestamp}
unit_tests:
  - name: keeps_the_amount
    model: fct_orders
    given:
      - input: ref('stg_orders')
        format: sql
        rows: select 1::bigint as order_id, 5::bigint as amount, timestamp '2020-01-01' as updated_at
    expect:
      rows: [{order_id: 1, amount: 5}]
-- models/customer_totals.sql --
{{ config(materialized='table', merge_update_columns=['updated_at'], incremental_predicates=['1 = 0']) }}
select customer_id, sum(amount) as total, max(updated_at) as updated_at from {{ ref('stg_orders') }} group by 1
-- models/daily_events.sql --
{{ config(materialized='table') }}
select cast(event_time as date) as day, count(*) as events from {{ source('raw', 'events') }} group by 1
-- models/weekly_trend.sql --
{{ config(materialized='table') }}
with daily as (
    select cast(event_time as date) as day, count(*) as events from {{ source('raw', 'events') }} group by 1
)
select day, sum(events) over (order by day range between interval 6 days preceding and current row) as events from daily
-- models/monthly_hits.sql --
{{ config(materialized='table') }}
select date_trunc('month', hit_date) as month, count(*) as hits from {{ source('raw', 'hits') }} group by 1
`

const dbtShopData = `create schema raw;
create table raw.orders as
select range as order_id, range % 900 as customer_id, range % 7 as amount, timestamp '2024-01-01' + to_hours(range) as updated_at from range(5000);
create table raw.events as
select timestamp '2024-01-01' + to_hours(range) as event_time, event_time + interval 1 minute as loaded_at from range(5000);
create table raw.hits as select date '2024-01-01' + (range // 24)::int as hit_date from range(5000)`

// New rows, an update of an old order, and an event that is three months late.
const dbtShopChanges = `insert into raw.orders values (9001, 3, 50, '2024-08-09'), (9002, 2000, 60, '2024-08-10');
update raw.orders set amount = 99, updated_at = '2024-08-01' where order_id = 17;
insert into raw.events values ('2024-08-09', '2024-08-09'), ('2024-05-01 10:00', '2024-08-02');
insert into raw.hits values ('2024-07-26'), ('2024-08-09')`

func TestPatchedModelsEqualAFullRefreshUnderDbt(t *testing.T) {
	t.Parallel()
	project := dbttest.NewProject(t, dbttest.Txtar(dbtShop))
	project.Exec(dbtShopData)
	project.Dbt("build")
	if out := succeed(t, project.Dir, "patch", "--plain", "--ignore-roi", "--accept", "rows_may_change", "--accept", "key_may_change"); !strings.Contains(out, "5 actionable") {
		t.Fatalf("%s%s", out, succeed(t, project.Dir, "scan", "--plain", "--ignore-roi"))
	}
	models := []string{"fct_orders", "customer_totals", "daily_events", "weekly_trend", "monthly_hits"}
	for _, model := range models {
		project.Git("apply", "target/incrementalize/"+model+".patch")
	}

	// A rebuild would restore this row, so finding it gone shows that the run was incremental.
	project.Exec(dbtShopChanges + "; delete from fct_orders where order_id = 1")
	project.Dbt("build", "--no-partial-parse")
	for _, model := range models {
		project.Exec(fmt.Sprintf("create table %s_incremental as from %[1]s", model))
	}
	if left := entries(t, project.Dir, "--ignore-roi"); len(left) != 0 {
		t.Errorf("converted models were proposed again: %+v", left)
	}

	// A column that the contract gains is filled in for the old rows too.
	contract, sql := project.Read("models/fct_orders.yml"), project.Read("models/fct_orders.sql")
	project.Write("models/fct_orders.yml", strings.Replace(contract, "unit_tests:", "      - {name: customer_id, data_type: bigint}\nunit_tests:", 1))
	project.Write("models/fct_orders.sql", strings.Replace(sql, "updated_at from orders", "updated_at, customer_id from orders", 1))
	project.Dbt("run", "--select", "fct_orders")
	project.Exec("create table refilled as select order_id, customer_id from fct_orders; create table wanted as select order_id, customer_id from raw.orders")
	if missing, extra := project.Difference("wanted", "refilled"); missing+extra != 0 {
		t.Errorf("with a new column, %d rows are missing and %d extra", missing, extra)
	}
	project.Write("models/fct_orders.yml", contract)
	project.Write("models/fct_orders.sql", sql)

	project.Dbt("run", "--full-refresh")
	for _, model := range models {
		wantMissing := map[string]int{"fct_orders": 1}[model]
		if missing, extra := project.Difference(model, model+"_incremental"); missing != wantMissing || extra != 0 {
			t.Errorf("%s: %d rows missing and %d extra", model, missing, extra)
		}
	}
}
