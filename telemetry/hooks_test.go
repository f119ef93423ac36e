package telemetry_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

func TestARunByHookCountsAllItsStatements(t *testing.T) {
	const table = "db.core.orders"
	emptyWrite := func(start int) []telemetry.Statement {
		return []telemetry.Statement{
			ran(start, 1, by("prod")+"create temporary table orders__dbt_tmp0401 as select 1 where false"),
			ran(start+1, 1, by("prod")+"insert into "+table+" select * from orders__dbt_tmp0401", rows(0)),
		}
	}
	refresh := func(start int) []telemetry.Statement {
		return slices.Concat([]telemetry.Statement{
			ran(start, 5, by("prod")+"select count(*) from "+table, typed("SELECT")),
			ran(start+5, 20, by("prod")+"create temporary table by_unit_changed_1 as select 1"),
			ran(start+25, 3, by("prod")+"delete from "+table+" where id in (select id from by_unit_pending)"),
			ran(start+28, 7, by("prod")+"insert into "+table+" select 1", rows(40)),
		}, emptyWrite(start+35), []telemetry.Statement{ran(start+37, 1, by("prod")+"commit")})
	}
	statements := slices.Concat(
		[]telemetry.Statement{ran(0, 100, by("prod")+"create table "+table+"__dbt_tmp as select 1", rows(900))},
		refresh(200), refresh(260), refresh(260),
		[]telemetry.Statement{
			ran(250, 9, by("dev")+"select count(*) from db.dev.orders"),
			ran(2000, 50, by("prod")+"create temporary table by_unit_changed_1 as select 1"), // the run was killed
			ran(3000, 1, "delete from "+table),
			ran(5000, 30, by("prod")+"create table db.core_by_unit.by_unit__orders_1 as select 1"),
			ran(5030, 100, by("prod")+"create table "+table+"__dbt_tmp as select 1", rows(950)),
			ran(5130, 4, by("prod")+"select count(*) from "+table),
		},
		emptyWrite(5134),
	)
	target := telemetry.Target{UniqueID: "model.shop.orders", Relation: warehouse.Relation{Database: "db", Schema: "core", Name: "orders"}, WrittenByHook: true}
	collector := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "postgres", Targets: []telemetry.Target{target}})
	for _, s := range slices.Backward(statements) {
		collector.Add(s)
	}
	history := collector.Histories()[target.UniqueID]
	var got []string
	for _, b := range history.Builds {
		got = append(got, fmt.Sprintf("at %v: %gs, %d rows, incremental %t", b.Start.Sub(four).Seconds(), b.Seconds, *b.Rows, b.Incremental))
	}
	want := []string{
		"at 0: 100s, 900 rows, incremental false", "at 200: 38s, 40 rows, incremental true", "at 260: 38s, 40 rows, incremental true",
		"at 5000: 136s, 950 rows, incremental true",
	}
	if diff := cmp.Diff(want, got); diff != "" || history.DML != (telemetry.DML{Deletes: 1}) {
		t.Errorf("got the outside changes %+v, and (-want +got):\n%s", history.DML, diff)
	}
}
