package telemetry_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

func save(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "history.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, content string) (all []telemetry.Statement, notes []string, err error) {
	t.Helper()
	notes, err = telemetry.ReadExport(t.Context(), save(t, content), func(s telemetry.Statement) { all = append(all, s) })
	return all, notes, err
}

func expectStatements(t *testing.T, content string, want ...telemetry.Statement) {
	t.Helper()
	got, _, err := read(t, content)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

var four = time.Date(2024, time.February, 1, 4, 0, 0, 0, time.UTC)

func TestLayouts(t *testing.T) {
	const ctas = "create table t as\nselect 1"
	end := four.Add(7 * time.Minute)
	job := telemetry.Statement{
		ID: "j1", ParentID: "p", Text: "q", Type: "MERGE", Labels: []telemetry.Label{{Key: "node_id", Value: "model_s_t"}},
		Destination: warehouse.Relation{Database: "p-1", Schema: "d", Name: "t"}, Start: four, End: end, Execution: 7 * time.Minute,
		RowsInserted: new(int64(5)), Usage: telemetry.Usage{BytesBilled: new(int64(31457280)), SlotMillis: new(int64(7534)), Reserved: true},
	}
	const jobColumns = "job_id,parent_job_id,query,statement_type,state,start_time,end_time,total_bytes_billed,total_slot_ms,reservation_id,"
	const jobCells = "j1,p,q,MERGE,DONE,2024-02-01 04:00:00.000000 UTC,2024-02-01 04:07:00 UTC,31457280,7534,r,"
	const jobLabels = `"[{""key"":""node_id"",""value"":""model_s_t""}]"`
	const logTail = `,,,,,,,,,"dbt","client backend",,0` + "\n"
	tests := map[string]struct {
		content string
		want    telemetry.Statement
	}{
		"Snowflake ACCOUNT_USAGE": {
			"QUERY_ID,QUERY_TEXT,QUERY_TYPE,EXECUTION_STATUS,START_TIME,END_TIME,EXECUTION_TIME,ROWS_INSERTED,ROWS_PRODUCED,WAREHOUSE_SIZE,CREDITS_ATTRIBUTED_COMPUTE\n" +
				"a-1,q,MERGE,SUCCESS,2024-01-31T20:00:00-08:00,2024-01-31 20:07:00.000 -0800,418000,0,99,Large,1.125\na-2,q,UNKNOWN,FAIL,,,,,,,\n",
			telemetry.Statement{
				ID: "a-1", Text: "q", Type: "MERGE", Start: four, End: end, Execution: 418 * time.Second, RowsInserted: new(int64(0)),
				Usage: telemetry.Usage{WarehouseSize: "Large", Credits: new(1.125)},
			},
		},
		"Snowflake INFORMATION_SCHEMA": {
			"QUERY_TEXT,QUERY_TYPE,EXECUTION_STATUS,START_TIME,TOTAL_ELAPSED_TIME,ROWS_PRODUCED\n" +
				"q,CREATE_TABLE_AS_SELECT,SUCCESS,2024-02-01 04:00:00 Z,420000,99\nq,SELECT,RUNNING,2024-02-01 04:00:00,-1706760000000,\n",
			telemetry.Statement{Text: "q", Type: "CREATE_TABLE_AS_SELECT", Start: four, End: end, Execution: 7 * time.Minute, RowsInserted: new(int64(99))},
		},
		"Redshift": {
			"query_id|status|database_name|start_time|elapsed_time|execution_time|query_text\n" +
				`7|success   |shop    |2024-02-01 04:00:00|420000000|266374|create table t as\nselect 1     ` + "\n8|canceled|shop|||| x\n(2 rows)\n",
			telemetry.Statement{ID: "7", Text: ctas, Database: "shop", Start: four, End: end, Execution: 266374 * time.Microsecond},
		},
		"Redshift by its ids alone": {
			"query_id,query_text,start_time,execution_time\n7,q,2024-02-01 04:00:00,420000000\n",
			telemetry.Statement{ID: "7", Text: "q", Start: four, End: end, Execution: 7 * time.Minute},
		},
		"BigQuery, our columns": {
			jobColumns + "destination_project,destination_dataset,destination_table_id,rows_inserted,labels\n" + jobCells + "p-1,d,t,5," + jobLabels, job,
		},
		"BigQuery, flattened": {
			jobColumns + "destination_table.project_id,destination_table.dataset_id,destination_table.table_id,dml_statistics.inserted_row_count,error_result.reason,labels,referenced_tables.table_id\n" +
				jobCells + "p-1,d,t,5,," + jobLabels + ",a\n,,,,,,,,,,,,,,,,b\n" + jobCells + "p-1,d,t,5,invalidQuery,,\n", job,
		},
		"BigQuery, records as JSON text": {
			jobColumns + "destination_table,dml_statistics,error_result,labels\n" + jobCells +
				`"{""destination_table"":{""project_id"":""p-1"",""dataset_id"":""d"",""table_id"":""t""}}",{'inserted_row_count': 5},"{""reason"":null}",` + jobLabels, job,
		},
		"BigQuery, JSON": {
			`{"labels":[{"key":"node_id","value":"model_s_t"}],"job_id":"j1","parent_job_id":"p","query":"\u0071","statement_type":"MERGE","state":"DONE",
			"start_time":"1.70676E9","end_time":"2024-02-01T04:07:00Z","total_bytes_billed":"31457280","total_slot_ms":7534,"reservation_id":"r",
			"destination_table":{"project_id":"p-1","dataset_id":"d","table_id":"t"},"dml_statistics":{"inserted_row_count":"5"}}
			{"job_id":"j2","state":"DONE","error_result":{"reason":"stopped"}}`, job,
		},
		"BigQuery, REST": {
			`{"kind":"bigquery#jobList","jobs":[{"jobReference":{"jobId":"j1"},"status":{"state":"DONE"},
			"configuration":{"labels":{"node_id":"model_s_t"},"query":{"query":"q","destinationTable":{"projectId":"p-1","datasetId":"d","tableId":"t"}}},
			"statistics":{"parentJobId":"p","startTime":"1706760000000","endTime":"1706760420000","reservation_id":"r",
			"query":{"statementType":"MERGE","totalBytesBilled":"31457280","totalSlotMs":"7534","dmlStats":{"insertedRowCount":"5"}}}},
			{"jobReference":{"jobId":"j2"},"status":{"state":"DONE","errorResult":{"reason":"stopped"}}}],"nextPageToken":"]"}`, job,
		},
		"Databricks": {
			"statement_id,statement_text,statement_type,execution_status,start_time,total_duration_ms,execution_duration_ms,written_rows,query_tags,compute\n" +
				`s,<REDACTED>,REPLACE,FINISHED,2024-02-01T04:00:00.000+0000,420000,400000,9,{@@dbt_model_name -> t},"{""warehouse_id"":""w""}"`,
			telemetry.Statement{
				ID: "s", Text: "<REDACTED>", Type: "REPLACE", Start: four, End: end, Execution: 400 * time.Second, RowsInserted: new(int64(9)),
				Labels: []telemetry.Label{{Key: "@@dbt_model_name", Value: "t"}}, Usage: telemetry.Usage{Warehouse: "w"},
			},
		},
		"pg_stat_statements": {
			"queryid,query,calls,total_exec_time,rows\n-12,\"" + ctas + "\",4,8.120,400\n13,q,0,0,0\n",
			telemetry.Statement{ID: "-12", Text: ctas, Calls: 4, Execution: 2030 * time.Microsecond, RowsInserted: new(int64(100))},
		},
		"csvlog": {
			`2024-02-01 03:00:00.000 UTC,"u","shop",1,"h",6a.1,1,"SELECT",,3/1,0,ERROR,42P01,"relation does not exist"` + logTail +
				`2024-02-01 05:07:00.000 CET,"u","shop",1,"h",6a.1,2,"PARSE",,3/1,0,LOG,00000,"duration: 1.000 ms  parse <unnamed>: x"` + logTail +
				`2024-02-01 05:07:00.000 CET,"u","shop",1,"h",6a.1,3,"CREATE TABLE AS",,3/1,0,LOG,00000,"duration: 420000.000 ms  statement: ` + ctas + `"` + logTail,
			telemetry.Statement{ID: "6a.1:3", Text: ctas, Type: "CREATE TABLE AS", Database: "shop", Start: four, End: end, Execution: 7 * time.Minute},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { expectStatements(t, test.content, test.want) })
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const header = "QUERY_ID,QUERY_TEXT,START_TIME,EXECUTION_TIME,ROWS_INSERTED\n"
	const first = "a-1,\"select\n'é' \"\"x\"\"\",2024-02-01 04:00:00,420000,\n"
	const second = "a-2,q,2024-02-13 16:00:00,1000,1200345\n"
	const clean = header + first + second
	const record1 = `{"query_id":"a-1","query_text":"select\n'é' \"x\"","start_time":"2024-02-01 04:00:00","execution_time":420000}`
	const record2 = `{"QUERY_ID":"a-2","query_text":"q","start_time":1707840000,"execution_time":"1000","rows_inserted":1200345}`
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	later := four.Add(12*24*time.Hour + 12*time.Hour)
	for name, content := range map[string]string{
		"clean":                  clean,
		"gzip":                   zipped(t, clean),
		"BOM":                    "\ufeff" + clean,
		"UTF-16":                 encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16, big-endian":     encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"padded tabs":            edit(",", "\t "),
		"sep line":               "sep=;\n" + edit(",", ";"),
		"CR":                     edit("select\n", "select\n", "\n", "\r"),
		"CRLF":                   edit("select\n", "select\n", "\n", "\r\n"),
		"header in words":        edit("QUERY_ID", " Query Id ", "START_TIME", "startTime"),
		"title and blank rows":   "The \"query_text\" report\n\n" + header + first + "  \n,,,,\n" + second + "\n",
		"appended export":        header + first + "\ufeff" + header + "rows_inserted,execution_time,start_time,query_text,query_id\n1200345,1000,2024-02-13 16:00:00,q,a-2",
		"month first, seen late": edit("2024-02-01 04:00:00", "2/1/24 4:00 AM", "2024-02-13 16:00:00", "2/13/24 4:00 PM"),
		"day first, seen late":   edit("2024-02-01", "01/02/2024", "2024-02-13", "13/02/2024"),
		"thousands commas":       edit("420000", `"420,000"`, "1200345", `"1,200,345"`),
		"thousands points":       edit("420000", "420.000", "1200345", "1.200.345"),
		"exponent and NULL":      edit("420000,", "4.2E+05,NULL"),
		"JSON":                   "[" + record1 + ",\n" + record2 + "]",
		"wrapped JSON":           `{"columns":[{"name":"query_id"}],"data":[` + record1 + "," + record2 + `],"more":[{}]}`,
		"JSON with NaN":          strings.Replace(record1, "}", `,"rows_inserted": NaN,}`, 1) + record2,
		"JSON Lines":             record1 + "\r\n\r\n" + record2,
	} {
		t.Run(name, func(t *testing.T) {
			expectStatements(t, content,
				telemetry.Statement{ID: "a-1", Text: "select\n'é' \"x\"", Start: four, End: four.Add(7 * time.Minute), Execution: 7 * time.Minute},
				telemetry.Statement{ID: "a-2", Text: "q", Start: later, End: later.Add(time.Second), Execution: time.Second, RowsInserted: new(int64(1200345))})
		})
	}
}

func zipped(t *testing.T, text string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	if _, err := w.Write([]byte(text)); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	return b.String()
}

func TestBadExports(t *testing.T) {
	const header = "query_text,start_time,total_elapsed_time\n"
	const good = "\"select\n'secret'\",2024-02-01 04:00:00,1\n"
	archive := zipped(t, header+good)
	for content, want := range map[string]string{
		"":                       "the file is empty",
		"PK\x03\x04":             "Excel workbook",
		archive[:len(archive)-9]: "unexpected EOF",
		"secret,b\n1,2\n":        "history-sql",
		"query_id,start_time,execution_status\na,b,c\n":     "no column query_text; export",
		"query_text,start_time,warehouse_name\n":            "no column execution_time or total_elapsed_time or end_time",
		"query_text,start_time,execution_time\nq,45000,1":   "differs in unit; add query_id",
		header + good + "q,01/02/2024 04:00,1\n":            `line 4: column start_time: "01/02/2024 04:00" could have the day or the month first`,
		header + "q,2024-02-01 04:00:00,420.000\n":          `line 2: column total_elapsed_time: "420.000" could hold a decimal mark`,
		header + "q,2024-02-01 04:00:00 IST,1\n":            "ambiguous time zone",
		header + "q,2024-02-01 04:00:00,#REF!\n":            `"#REF!" is not a number`,
		header + "q,2024-02-01 04:00:00,1e17\n":             "too large",
		header + "q,,1\n":                                   "column start_time: a value is needed",
		header + "q,select secret,1\n":                      "column start_time: the value is not a time",
		header + good + "\"select 'secret":                  "line 4: a quote is never closed",
		header + "select secret, b,2024-02-01 04:00:00,1\n": "line 2: the row has 4 fields and the header has 3",
		"execution_status," + header + "OK?," + good:        `"OK?" is not a known status`,
		`[{"query_text":"secret","start_time":1},` + "\n":   "line 2: the JSON is never closed",
		`{"query_text":secret}`:                             "line 1: the record is not a valid JSON object",
		`{"query_text":` + strings.Repeat("[", 1000):        "nested more than 100 deep",
		header + `"secret` + strings.Repeat("x", 33<<20):    "line 2: a record is longer than 32 MB",
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := read(t, content)
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "history.txt") ||
				strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestExportNotes(t *testing.T) {
	for content, want := range map[string]string{
		"query_text,start_time,end_time\n":    "no successful statements",
		`{"rows": []}`:                        "no successful statements",
		"query,calls,mean_exec_time\nq,1,2.5": "totals without times",
		"statement_text,start_time,total_duration_ms\n<REDACTED>,2024-02-01 04:00:00,1": "lacks the text of 1 of 1",
	} {
		if _, notes, err := read(t, content); err != nil || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q: got %q, %v; want %q", content, notes, err, want)
		}
	}
}

func TestReadExportStopsWithItsContext(t *testing.T) {
	const rows = 100_000
	path := save(t, "query_text,start_time,total_elapsed_time\n"+strings.Repeat("q,2024-02-01 04:00:00,1\n", rows))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	_, err := telemetry.ReadExport(ctx, path, func(telemetry.Statement) { seen++; cancel() })
	if !errors.Is(err, context.Canceled) || seen == rows {
		t.Errorf("got %v after %d rows", err, seen)
	}
}

func TestStatements(t *testing.T) {
	result := warehouse.Result{
		Columns: []string{"QUERY_TEXT", "START_TIME", "EXECUTION_TIME", "ROWS_UPDATED", "WAREHOUSE_NAME"},
		Rows:    [][]warehouse.Cell{{{Text: "q"}, {Text: "2024-02-01T04:00:00Z"}, {Text: "1000.000"}, {Text: "3"}, {Text: "x", Null: true}}},
	}
	var got []telemetry.Statement
	if err := telemetry.Statements(result, func(s telemetry.Statement) { got = append(got, s) }); err != nil {
		t.Fatal(err)
	}
	want := []telemetry.Statement{{Text: "q", Start: four, End: four.Add(time.Second), Execution: time.Second, RowsUpdated: new(int64(3))}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
