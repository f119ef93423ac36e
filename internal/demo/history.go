package demo

import (
	"fmt"
	"math"
	"time"
)

const (
	day = 24 * time.Hour
	// shopDays is how long the shop has been open, and historyDays how much of that the export covers.
	shopDays, historyDays = 180, 30
)

// workload is how a model's nightly build is imagined to run on Snowflake, as of the last night.
type workload struct {
	model         string
	seconds, rows float64
	spilledGB     float64
	// convertedDaysAgo is when a model that is now incremental stopped being a table.
	convertedDaysAgo int
}

var workloads = []workload{
	{model: "fct_parcel_scans", seconds: 1560, rows: 216e6},
	{model: "fct_order_lines", seconds: 1380, rows: 215e6, spilledGB: 12},
	{model: "daily_searches", seconds: 1020, rows: 1086},
	{model: "fct_orders", seconds: 780, rows: 108e6},
	{model: "current_stock", seconds: 540, rows: 23e6},
	{model: "fct_reviews", seconds: 380, rows: 34e6},
	{model: "order_deciles", seconds: 690, rows: 108e6},
	{model: "review_requests", seconds: 450, rows: 74e6},
	{model: "dim_books", seconds: 4, rows: 600},
	{model: "fct_newsletter_opens", seconds: 600, rows: 36e6, convertedDaysAgo: 12},
	{model: "order_summaries", seconds: 1860, rows: 108e6},
}

// history simulates an export of Snowflake's QUERY_HISTORY, up to and including the build that starts at until.
func (s *Shop) history(until time.Time) []byte {
	export := []byte("SIMULATED for the incrementalize demo: no warehouse ran these statements\n" +
		"query_id,start_time,execution_time,execution_status,warehouse_size,rows_produced,bytes_spilled_to_local_storage,query_text\n")
	for daysAgo := historyDays - 1; daysAgo >= 0; daysAgo-- {
		start := s.lastBuild.AddDate(0, 0, -daysAgo)
		if start.After(until) {
			break
		}
		for i, w := range workloads {
			grown := 1 - float64(daysAgo)/shopDays
			// Each night is up to 6% off the trend.
			wobble := 1 + float64((daysAgo*daysAgo*7+daysAgo*(i+3)+i*5)%13-6)/100
			seconds, rows := w.seconds*grown*wobble, w.rows*grown
			statement := "create or replace table bookshop.analytics." + w.model + " as (select ...)"
			if daysAgo < w.convertedDaysAgo {
				seconds, rows = seconds/14, w.rows/shopDays
				statement = fmt.Sprintf("insert into bookshop.analytics.%s select * from bookshop.analytics.%[1]s__dbt_tmp", w.model)
			}
			export = fmt.Appendf(export, `simulated-%02d-%02d,%s,%.0f,SUCCESS,Large,%.0f,%.0f,"%s /* {""app"": ""dbt"", ""target_name"": ""prod"", ""node_id"": ""model.bookshop.%s""} */"`+"\n",
				historyDays-daysAgo, i, start.Format(time.RFC3339), seconds*1000, rows, math.Ldexp(w.spilledGB*grown, 30), statement, w.model)
		}
	}
	return export
}
