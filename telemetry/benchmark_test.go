package telemetry_test

import (
	"bufio"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

var historyRows = flag.Int("history-rows", 200_000, "rows in the export that BenchmarkHistory generates")

const (
	benchmarkModels = 1000
	rowsPerBuild    = 16
)

// BenchmarkHistory reports speed as a multiple of a bare encoding/csv read of the same file, and all the memory that the
// process has taken from the system.
func BenchmarkHistory(b *testing.B) {
	path, targets := generateHistory(b, *historyRows)
	var bare, ours time.Duration
	var memory runtime.MemStats
	for b.Loop() {
		runtime.GC() // or the last round's results would count towards this one's memory
		start := time.Now()
		readBare(b, path)
		bare += time.Since(start)

		start = time.Now()
		c := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "snowflake", Targets: targets})
		if _, err := telemetry.ReadExport(b.Context(), path, c.Add); err != nil {
			b.Fatal(err)
		}
		builds := 0
		for _, h := range c.Histories() {
			builds += len(h.Builds)
		}
		ours += time.Since(start)
		if want := (*historyRows + rowsPerBuild - 1) / rowsPerBuild; builds != want {
			b.Fatalf("found %d builds, want %d", builds, want)
		}
	}
	runtime.ReadMemStats(&memory)
	b.ReportMetric(bare.Seconds()/ours.Seconds(), "x-encoding/csv")
	b.ReportMetric(float64(b.N**historyRows)/ours.Seconds(), "rows/s")
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}

func readBare(b *testing.B, path string) {
	b.Helper()
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	r := csv.NewReader(bufio.NewReaderSize(file, 256<<10))
	r.ReuseRecord = true
	for err == nil {
		_, err = r.Read()
	}
	if !errors.Is(err, io.EOF) {
		b.Fatal(err)
	}
}

func generateHistory(b *testing.B, rows int) (path string, targets []telemetry.Target) {
	b.Helper()
	for m := range benchmarkModels {
		targets = append(targets, telemetry.Target{
			UniqueID: fmt.Sprint("model.shop.fct_", m), Relation: warehouse.Relation{Database: "SHOP", Schema: "CORE", Name: fmt.Sprint("FCT_", m)},
		})
	}
	path = filepath.Join(b.TempDir(), "history.csv")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(file)
	// A bufio.Writer keeps its first error for Flush.
	_, _ = w.WriteString("QUERY_ID,QUERY_TEXT,QUERY_TYPE,DATABASE_NAME,SCHEMA_NAME,WAREHOUSE_NAME,WAREHOUSE_SIZE,EXECUTION_STATUS," +
		"START_TIME,END_TIME,TOTAL_ELAPSED_TIME,EXECUTION_TIME,ROWS_INSERTED,ROWS_PRODUCED,BYTES_SCANNED\n")
	for i := range rows {
		const layout = "2006-01-02 15:04:05.000 -0700"
		text, statementType := generateStatement(i)
		_, _ = fmt.Fprintf(w, "01b1e7b1-0001-9d95-0005-%012x,\"%s\",%s,SHOP,CORE,TRANSFORMING,Large,SUCCESS,%s,%s,9000,8500,%d,%d,%d\n",
			i, text, statementType, at(i).Format(layout), at(i+9).Format(layout), i, i, i*1000)
	}
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return path, targets
}

// generateStatement returns a row's text, with its quotes doubled, and its type.
func generateStatement(row int) (text, statementType string) {
	const query = "select o.order_id, o.customer_id, sum(p.amount) as amount\nfrom shop.core.stg_orders as o\n" +
		"left join shop.core.stg_payments as p on p.order_id = o.order_id\nwhere o.status <> 'void'\ngroup by 1, 2"
	m := row / rowsPerBuild % benchmarkModels
	switch row % rowsPerBuild {
	case 0:
		return fmt.Sprintf("create or replace transient table shop.core.fct_%d as (\n%s\n)\n"+
			`/* {""app"": ""dbt"", ""target_name"": ""prod"", ""node_id"": ""model.shop.fct_%d""} */;`, m, query, m), "CREATE_TABLE_AS_SELECT"
	case 1:
		return "insert into shop.raw.events\n" + query, "INSERT"
	case 2:
		return fmt.Sprintf("delete from shop.core.fct_%d where order_id = %d", m, row), "DELETE"
	case 3:
		return fmt.Sprintf("grant select on shop.core.fct_%d to role reporter", m), "GRANT"
	}
	return query, "SELECT"
}

// BenchmarkScript reports how much longer a script takes when it is ten times as long.
func BenchmarkScript(b *testing.B) {
	targets := []telemetry.Target{{UniqueID: "model.shop.m", Relation: warehouse.Relation{Database: "SHOP", Schema: "CORE", Name: "M"}}}
	for name, statement := range map[string]string{
		"plain":        "delete from shop.core.m where id = %d;",
		"dbt in names": "delete from shop.core.m where dbt_id = %d;",
		"staged":       "insert into shop.core.m select * from t%d__dbt_tmp;",
		"many tables":  "create table t%d__dbt_tmp as select 1;",
	} {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			for b.Loop() {
				for i, n := range []int{1000, 10000} {
					var script strings.Builder
					script.WriteString(`/* {"node_id": "model.shop.m"} */`)
					for k := range n {
						fmt.Fprintf(&script, statement, k)
					}
					start := time.Now()
					c := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "snowflake", Targets: targets})
					c.Add(telemetry.Statement{Text: script.String(), Start: at(0), End: at(1)})
					c.Histories()
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "x-time")
		})
	}
}
