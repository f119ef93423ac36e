package telemetry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

// buildsIn reads exports in which Q is the statement that builds the table orders, and lists its builds' starts and seconds.
func buildsIn(t *testing.T, exports ...string) (string, error) {
	t.Helper()
	orders := telemetry.Target{UniqueID: "model.p.orders", Relation: warehouse.Relation{Database: "DB", Schema: "NA", Name: "ORDERS"}}
	c := telemetry.NewCollector(telemetry.CollectorOptions{Adapter: "snowflake", Targets: []telemetry.Target{orders}})
	for _, export := range exports {
		if _, err := telemetry.ReadExport(t.Context(), save(t, strings.ReplaceAll(export, "Q", "create table orders as select 1")), c.Add); err != nil {
			return "", err
		}
	}
	var builds []string
	for _, b := range c.Histories()[orders.UniqueID].Builds {
		builds = append(builds, fmt.Sprint(b.Start.Format("Jan 2 15:04 "), b.Seconds))
	}
	return strings.Join(builds, ", "), nil
}

const (
	timedHeader = "query_text,start_time,total_elapsed_time"
	timedRow    = "\nQ,2026-06-28 06:00:00,400000"
	failedRow   = "\nQ,2026-06-28 07:00:00,2000"
	spanHeader  = "query_text,start_time,end_time"
	spanRow     = "\nQ,2026-06-28 06:00:00,2026-06-28 06:06:40"
	oneBuild    = "Jun 28 06:00 400"
)

func TestOddExportsGiveTheCleanFigures(t *testing.T) {
	datedRows := timedHeader + strings.Repeat("\nQ,2026-06-27,400000\nQ,2026-06-28,400000", 2)
	const fourBuilds = "Jun 27 00:00 400, Jun 27 00:00 400, Jun 28 00:00 400, Jun 28 00:00 400"
	type test struct {
		exports []string
		want    string
	}
	files := func(exports ...string) []string { return exports }
	tests := map[string]test{
		"a status does not make it Redshift's": {files("query_id,status,query_text,start_time,execution_time\na-1,SUCCESS,Q,2026-06-28 06:00:00,400000"), oneBuild},
		"a status in JSON": {files(`{"query_text":"Q","start_time":"2026-06-28 06:00:00","total_elapsed_time":400000,"result":"ok"}
			{"query_text":"Q","start_time":"2026-06-28 07:00:00","total_elapsed_time":2000,"result":"error"}`), oneBuild},
		"dates and no ids":         {files(datedRows), fourBuilds},
		"dates, exported twice":    {files(datedRows, datedRows), fourBuilds},
		"dates, appended twice":    {files(datedRows + "\n" + datedRows), fourBuilds},
		"a date for the start":     {files(spanHeader + ",total_elapsed_time\nQ,2026-06-28,2026-06-28 06:06:40,400000"), oneBuild},
		"a date for the end":       {files(spanHeader + ",total_elapsed_time\nQ,2026-06-28 06:00:00,2026-06-29,400000"), oneBuild},
		"a real midnight":          {files(spanHeader + "\nQ,1782604800,2026-06-28 00:06:40"), "Jun 28 00:00 400"},
		"times cut to the minute":  {files(spanHeader + ",total_elapsed_time\nQ,2026-06-28 06:00,2026-06-28 06:01,900"), "Jun 28 06:00 0.9"},
		"the clocks go forward":    {files(spanHeader + ",total_elapsed_time\nQ,2026-03-29 00:59:50,2026-03-29 02:00:10,20000"), "Mar 29 00:59 20"},
		"a query's end is late":    {files(spanHeader + ",total_elapsed_time" + spanRow + ",400000\nselect 1,2026-06-28 06:00:00,2026-06-28 06:06:40,400"), oneBuild},
		"one build was queued":     {files(spanHeader + ",execution_time,warehouse_name" + spanRow + ",400000,w\nQ,2026-06-29 06:00:00,2026-06-29 06:06:40,400,w"), oneBuild + ", Jun 29 06:00 0.4"},
		"mixed but plain dates":    {files(timedHeader + "\nQ,13/06/2026 06:00,1000\nQ,06/14/2026 06:00,1000"), "Jun 13 06:00 1, Jun 14 06:00 1"},
		"points put the day first": {files(timedHeader + "\nQ,12.06.2026 06:00,1000"), "Jun 12 06:00 1"},
		"a row of totals":          {files(timedHeader + timedRow + "\n\nTotal:,,400000"), oneBuild},
		"NaN among other keys":     {files(`{"rows_inserted":NaN,"query_text":"Q","start_time":"2026-06-28 06:00:00","total_elapsed_time":400000}`), oneBuild},
		"an underlined header":     {files(timedHeader + "\n----------,----------,------" + timedRow), oneBuild},
		"a stray byte in comments": {files(timedHeader + "\nQ -- caf\xe9,2026-06-28 06:00:00,400000"), oneBuild},
		"a schema called NA":       {files(timedHeader + ",schema_name" + timedRow + ",NA" + failedRow + ",EU"), oneBuild},
	}
	for _, name := range []string{"STATUS", "query_status", "STATE", "How it went"} {
		tests["statuses under "+name] = test{files(timedHeader + "," + name + failedRow + ",FAIL" + timedRow + ",SUCCESS"), oneBuild}
	}
	for _, none := range []string{"NA", `\\N`, `\N`, "-", "0", "0.0"} {
		tests["the error "+none] = test{files(timedHeader + ",error_code" + timedRow + "," + none + failedRow + ",2003"), oneBuild}
		tests["success and the error "+none] = test{files(timedHeader + ",execution_status,error_code" + timedRow + ",SUCCESS," + none), oneBuild}
	}
	for name, test := range tests {
		if got, err := buildsIn(t, test.exports...); got != test.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestOddExportsNameTheirFault(t *testing.T) {
	const drawn = "line 2: the table is drawn for a screen"
	for export, want := range map[string]string{
		spanHeader + ",total_elapsed_time" + spanRow + ",400":                                              `line 2: column total_elapsed_time: "400" means 400ms, but the start and the end are 6m40s apart; export it in milliseconds`,
		spanHeader + ",total_elapsed_time" + spanRow + ",400000000":                                        "are 6m40s apart",
		spanHeader + ",execution_time,warehouse_name" + spanRow + ",400,w":                                 `column execution_time: "400" means 400ms`,
		spanHeader + ",elapsed_time" + spanRow + ",400000":                                                 "export it in microseconds",
		timedHeader + "\nQ,13/06/2026 06:00,1\nQ,06/14/2026 06:00,1\nQ,06/12/2026 06:00,1":                 `line 4: column start_time: "06/12/2026 06:00" could have the day or the month first, and the file has dates of both kinds`,
		timedHeader + "\nQ,06.12.2026 06:00,1\nQ,06.14.2026 06:00,1":                                       "dates of both kinds",
		spanHeader + "\nQ,2026-06-28,2026-06-28 06:06:40":                                                  `column start_time: "2026-06-28" has no time of day`,
		spanHeader + "\nQ,46201,46201.25":                                                                  `"46201" has no time of day`,
		timedHeader + "\nmerge into orders using orders__dbt_tmp,2026-06-28,1":                             "has no time of day",
		timedHeader + ",note" + timedRow + "," + failedRow + ",FAIL":                                       `line 3: column note: "FAIL" looks like a status`,
		timedHeader + ",is_success" + timedRow + ",true" + failedRow + ",false":                            `column is_success: "true" is not a known status`,
		" query_text | start_time | total_elapsed_time\n------------+------------+-----\n Q | 46201.5 | 1": drawn,
		"| query_text | start_time | total_elapsed_time |\n|---|---|--:|\n| Q | 46201.5 | 1 |":             drawn,
		"+---+\n| query_text | start_time | total_elapsed_time |\n|----+----+----|\n| Q | 46201.5 | 1 |":   "line 3: the table is drawn",
		timedHeader + "\ncreate table caf\xe9 as select 1,2026-06-28 06:00:00,1":                           "line 2: the name of a table cannot be read",
		timedHeader + "\nQ,2026-06-28 06:00:00,400\xa0000":                                                 "save the file as UTF-8",
		`{"query_text":"Q","start_time":46201.5,"total_elapsed_time":Infinity}`:                            `column total_elapsed_time: "Infinity" is not a number`,
		"q\x00u\x00e\x00r\x00y\x00":                                                                        "save the file as UTF-8",
	} {
		if got, err := buildsIn(t, export); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "history.txt") {
			t.Errorf("%q: got %q, %v; want the error %q", export, got, err, want)
		}
	}
}

func TestNoteNamesTheColumnThatFailedEveryRow(t *testing.T) {
	_, notes, err := read(t, timedHeader+",error_message"+timedRow+",no error")
	if err != nil || len(notes) != 1 || !strings.HasSuffix(notes[0], `to judge by its column "error_message"`) {
		t.Errorf("got %q, %v", notes, err)
	}
}
