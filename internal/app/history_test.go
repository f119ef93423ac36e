package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// export is a Redshift history, written a statement at a time.
type export struct {
	strings.Builder
	id int
}

func newExport() *export {
	e := &export{}
	e.WriteString("query_id,status,database_name,start_time,execution_time,rows_inserted,query_text\n")
	return e
}

// add notes a statement on a day of 2024, where day 61 is that of the manifest.
func (e *export) add(day, hour, seconds, rows int, format string, args ...any) {
	month, date := 1+day/32, 1+(day-1)%31
	e.id++
	fmt.Fprintf(e, "%d,success,warehouse,2024-%02d-%02d %02d:00:00,%d,%d,%s\n", e.id, month, date, hour, seconds*1e6, rows, fmt.Sprintf(format, args...))
}

func TestRedshiftStrategyMatrix(t *testing.T) {
	t.Parallel()
	const keyed, keyless, timeless, neither = "id, updated_at", "note, loaded_at", "id", "note"
	rows := []struct {
		name, columns string
		rows          int
		outside, want string
	}{
		{"deletes_and_filter", keyed, 1000, "delete from %s where id = 1", "investigate delete+insert [deletes_observed_without_reconciliation]"},
		{"deletes_no_filter", timeless, 1000, "delete from %s where id = 1", "do_not_recommend  [missing_filter_column]"},
		{"key_filter_large", keyed, 10_000_001, "", "actionable_review delete+insert []"},
		{"key_filter_moderate", keyed, 10_000_000, "", "actionable_review merge []"},
		{"filter_only", keyless, 1000, "", "investigate append [append_only_not_proven]"},
		{"filter_and_updates", keyless, 1000, "update %s set note = null", "investigate delete+insert [mutations_observed_without_key slice_not_validated]"},
		{"key_only", timeless, 1000, "", "do_not_recommend  [missing_filter_column]"},
		{"no_key_or_filter", neither, 1000, "", "do_not_recommend  [missing_filter_column]"},
	}
	var archive strings.Builder
	archive.WriteString("-- adapter --\nredshift\n-- sources --\nkeyed: id bigint unique not_null, updated_at timestamp\nlog: note varchar, loaded_at timestamp\n")
	history, want := newExport(), map[string]string{}
	for _, row := range rows {
		source := map[bool]string{true: "keyed", false: "log"}[strings.HasPrefix(row.columns, "id")]
		fmt.Fprintf(&archive, "-- models/%s.sql --\nselect %s from {{ source('raw', '%s') }}\n", row.name, row.columns, source)
		for day := 40; day <= 60; day++ {
			history.add(day, 5, 400, row.rows, "create table main.%s__dbt_tmp as select 1", row.name)
		}
		if row.outside != "" {
			history.add(50, 12, 1, 0, row.outside, "main."+row.name)
		}
		want[row.name] = row.want
	}
	project := projecttest.Write(t, archive.String()+"-- history.csv --\n"+history.String())
	got := map[string]string{}
	for _, r := range scan(t, project, app.Options{Plain: true, Offline: true, History: []string{"history.csv"}}).Recommendations {
		got[r.Node.Name] = fmt.Sprintf("%s %s %v", r.Status, r.Plan.Strategy, r.Blocking)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestHistoryOpensAndClosesRisks(t *testing.T) {
	t.Parallel()
	history := newExport()
	for day := 20; day <= 60; day++ {
		history.add(day, 4, 1, 10, "insert into raw.views select 1")
		history.add(day, 4, 1, 10, "merge into raw.tickets using staged on true")
		history.add(day, 5, 400, 1000+day, "create table main.all_views__dbt_tmp as select 1")
		history.add(day, 5, 400, 1000+day, "create table main.all_tickets__dbt_tmp as select 1")
		history.add(day, 5, 400, 1000-day, "create table main.shrinking__dbt_tmp as select 1")
	}
	project := projecttest.Write(t, `-- adapter --
redshift
-- sources --
views: id bigint unique not_null, created_at timestamp
tickets: id bigint unique not_null, created_at timestamp
-- models/all_views.sql --
select * from {{ source('raw', 'views') }}
-- models/all_tickets.sql --
select * from {{ source('raw', 'tickets') }}
-- models/shrinking.sql --
select * from {{ source('raw', 'views') }}
-- history.csv --
`+history.String())
	got := map[string]string{}
	for _, r := range scan(t, project, app.Options{Plain: true, Offline: true, History: []string{"*.csv"}}).Recommendations {
		got[r.Node.Name] = fmt.Sprint(r.Blocking)
	}
	if diff := cmp.Diff(map[string]string{"all_views": "[]", "all_tickets": "[rows_may_change]", "shrinking": "[rows_vanish]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAConversionShowsWhatItSaved(t *testing.T) {
	t.Parallel()
	history := newExport()
	const comment = `/* {""app"": ""dbt"", ""node_id"": ""model.shop.orders""} */ `
	for day := 41; day <= 60; day++ {
		if day <= 50 {
			history.add(day, 5, 3600, 1000, `"%screate table main.orders__dbt_tmp as select 1"`, comment)
		} else {
			history.add(day, 5, 360, 10, `"%smerge into main.orders using orders__dbt_tmp on true"`, comment)
		}
	}
	project := projecttest.Write(t, "-- adapter --\nredshift\n-- models/orders.sql --\n{{ config(materialized='incremental') }} select 1\n-- history.csv --\n"+history.String())
	options := app.Options{Plain: true, Offline: true, History: []string{"history.csv"}}
	options.Vars = "{incremental_usd_per_hour: 10}"
	converted := scan(t, project, options).Converted
	if len(converted) != 1 || converted[0].Savings == nil {
		t.Fatalf("got %+v", converted)
	}
	if c := converted[0]; fmt.Sprintf("%d %d %.2f %.0f", c.Before.Builds, c.After.Builds, c.WorkShare, *c.Savings) != "10 10 0.10 3285" {
		t.Errorf("got %+v, saving %v", c, *c.Savings)
	}
}
