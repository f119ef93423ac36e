//go:build unix

package app_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

const growthColumns = ": id bigint unique not_null, n bigint, updated_at timestamp"

// joined is a chain of CTEs, each of which joins one more table to the last.
func joined(n int, step string) string {
	sources, sql := "t0"+growthColumns+"\n", "with c0 as (select * from {{ source('raw', 't0') }})"
	for i := 1; i <= n; i++ {
		sources += fmt.Sprint("t", i, growthColumns, "\n")
		sql += fmt.Sprintf(",\nc%d as (%s)", i, fmt.Sprintf(step, fmt.Sprint("c", i-1), fmt.Sprintf("{{ source('raw', 't%d') }}", i)))
	}
	return fmt.Sprintf("-- sources --\n%s-- models/m.sql --\n%s\nselect * from c%d\n", sources, sql, n)
}

func united(n int) string {
	var sources, columns string
	var branches []string
	for i := range 200 {
		columns += fmt.Sprintf(", c%d bigint", i)
	}
	for i := range n {
		sources += fmt.Sprint("t", i, growthColumns, columns, "\n")
		branches = append(branches, fmt.Sprintf("select * from {{ source('raw', 't%d') }}\n", i))
	}
	return "-- sources --\n" + sources + "-- models/m.sql --\n" + strings.Join(branches, "union all\n")
}

func chained(n int) string {
	var archive strings.Builder
	archive.WriteString("-- sources --\nt" + growthColumns + "\n-- models/m0.sql --\nselect * from {{ source('raw', 't') }}\n")
	for i := 1; i < n; i++ {
		fmt.Fprintf(&archive, "-- models/m%d.sql --\nselect id, n + 1 as n, updated_at from {{ ref('m%d') }}\n", i, i-1)
	}
	return archive.String()
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkGrowth reports how many times longer a scan takes for a project ten times the size. It takes the least
// processor time at each size. An exact scan plans the plain alternative too.
func BenchmarkGrowth(b *testing.B) {
	joins := func(step string) func(int) string { return func(n int) string { return joined(n, step) } }
	for _, shape := range []struct {
		name    string
		size    int
		project func(n int) string
	}{
		{"full joins", 6, joins("select id, n, updated_at from %s full join %s using (id, n, updated_at)")},
		{"merging joins", 6, joins("select coalesce(l.id, r.id) as id, coalesce(l.n, r.n) as n, l.updated_at from %s l join %s r on l.id = r.id")},
		{"lookups", 9, joins("select l.id, l.n + r.n as n, l.updated_at from %s l left join %s r on l.id = r.id")},
		{"union branches", 50, united},
		{"chained models", 100, chained},
	} {
		for _, planner := range []string{"plain", "exact"} {
			b.Run(shape.name+"/"+planner, func(b *testing.B) {
				small, large := projecttest.Write(b, shape.project(shape.size)), projecttest.Write(b, shape.project(10*shape.size))
				var times [2][]time.Duration
				for b.Loop() {
					for i, project := range []*projecttest.Project{small, large} {
						start := processorTime(b)
						if r := scan(b, project, app.Options{Plain: planner == "plain", Offline: true, IgnoreROI: true}).Recommendations[0]; !r.Understood {
							b.Fatal(verdict(r))
						}
						times[i] = append(times[i], processorTime(b)-start)
					}
				}
				b.ReportMetric(float64(slices.Min(times[1]))/float64(slices.Min(times[0])), "x-for-ten-times")
				b.ReportMetric(float64(slices.Min(times[1]).Milliseconds()), "large-ms")
			})
		}
	}
}
