package app_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

var backendModels = map[string]string{
	"all_orders":  "select order_id, amount, created_at from {{ source('raw', 'orders') }}",
	"daily":       "select cast(created_at as date) as order_date, sum(amount) as amount from {{ source('raw', 'orders') }} group by 1",
	"per_shopper": "select shop_id, user_id, sum(amount) as amount, max(updated_at) as updated_at from {{ source('raw', 'orders') }} group by 1, 2",
}

// Every query that the tool composes itself, and every patch's incremental SQL, must run in each dialect.
func TestProbesRecordsAndPatchesRunOnEveryBackend(t *testing.T) {
	t.Parallel()
	for _, backend := range warehousetest.Backends() {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			session := backend.Open(t)
			var archive strings.Builder
			archive.WriteString("-- adapter --\n" + backend.Name + "\n-- sources --\norders: ?\n")
			for name, sql := range backendModels {
				archive.WriteString("-- models/" + name + ".sql --\n" + sql + "\n")
			}
			project := projecttest.Write(t, archive.String())
			inSession := moveIntoSession(project, session, "orders", "all_orders", "daily", "per_shopper")
			manifest := project.ReadFile("target/manifest.json")

			options := app.Options{Plain: true, IgnoreROI: true, History: []string{"none.csv"}, Warn: func(message string) {
				if !strings.Contains(message, "none.csv") {
					t.Error(message)
				}
			}}
			options.Use(session.Warehouse)
			for day := 60; day <= 63; day++ {
				session.Create(t, "orders", "order_id integer, shop_id integer, user_id integer, amount integer, created_at timestamp, updated_at timestamp", ordersUntil(day)...)
				for name, sql := range backendModels {
					session.CreateAs(t, name, inSession(project.Compile(name, sql, nil).SQL))
				}
				project.WriteFile("target/manifest.json", strings.NewReplacer(`"first"`, fmt.Sprintf(`"day %d"`, day), "06:00:00Z", fmt.Sprintf("06:%02d:00Z", day-60)).Replace(manifest))
				project.WriteFile("none.csv", "query_id,query_text,execution_status,start_time,execution_time\n")
				if _, err := app.Record(open(t, project, options)); err != nil {
					t.Fatal(err)
				}
			}
			result, err := app.Scan(open(t, project, options))
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]string{}
			for _, r := range result.Recommendations {
				got[r.Node.Name] = fmt.Sprintf("%s %v, measured %v on %d builds", r.Plan.Strategy, r.Match, r.WorkMeasured, r.Replay.Builds)
				slice := project.Compile(r.Node.Name, r.Patch.Files[0].After, func(sql string) (values []string) {
					for _, row := range warehousetest.Rows(t, session.Warehouse, inSession(sql)) {
						values = append(values, row[0])
					}
					return values
				})
				if n := len(warehousetest.Rows(t, session.Warehouse, inSession(slice.SQL))); n == 0 || n > 20 {
					t.Errorf("%s: the incremental run would write %d rows", r.Node.Name, n)
				}
			}
			want := map[string]string{"all_orders": "merge [order_id]", "daily": "delete+insert [order_date]", "per_shopper": "merge [shop_id user_id]"}
			if backend.Dialect.Partitioned {
				want["all_orders"], want["daily"] = "insert_overwrite [created_at]", "insert_overwrite [order_date]"
			}
			for name := range want {
				if backend.Dialect.Adapter.MergeNeeds != "" {
					want[name] = strings.Replace(want[name], "merge", "delete+insert", 1)
				}
				want[name] += ", measured true on 3 builds"
				got[name] = strings.ToLower(got[name])
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// moveIntoSession points the manifest at the session's one schema, for sources and models alike. It returns a function
// that does the same to SQL.
func moveIntoSession(project *projecttest.Project, session *warehousetest.Session, tables ...string) func(sql string) string {
	inSession := func(sql string) string {
		for _, name := range tables {
			r := session.Relation(name)
			for _, schema := range []string{"raw", "main"} {
				sql = strings.ReplaceAll(sql, project.Relation(schema, name), project.Dialect.QuotePath(r.Database, r.Schema, r.Name))
			}
		}
		return sql
	}
	sqlField := regexp.MustCompile(`"(relation_name|compiled_code)":"([^"\\]|\\.)*"`)
	project.WriteFile("target/manifest.json", sqlField.ReplaceAllStringFunc(project.ReadFile("target/manifest.json"), func(field string) string {
		key, value, _ := strings.Cut(field, ":")
		return fmt.Sprintf("%s:%q", key, inSession(gjson.Parse(value).Str))
	}))
	return inSession
}

// ordersUntil has two orders a day, of which one is amended 20 days later.
func ordersUntil(day int) []string {
	at := func(day int) string {
		return time.Date(2024, 1, 1+day, 9, 0, 0, 0, time.UTC).Format("'2006-01-02 15:04:05'")
	}
	var rows []string
	for id := range 2 * day {
		amount, updated := 5, id/2
		if id%2 == 0 && id/2+20 < day {
			amount, updated = 9, id/2+20
		}
		rows = append(rows, fmt.Sprintf("%d, %d, %d, %d, %s, %s", id, id%2, id%45, amount, at(id/2), at(updated)))
	}
	return rows
}
