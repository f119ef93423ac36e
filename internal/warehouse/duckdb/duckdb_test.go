//go:build cgo

package duckdb_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/telemetry"
)

func closeNow(t *testing.T, w telemetry.Source) {
	t.Helper()
	if err := w.Close(); err != nil {
		t.Error(err)
	}
}

func create(t *testing.T, dir, file, sql string) {
	t.Helper()
	w := warehousetest.Connect(t, duckdb.Open, duckdb.Config{Path: file}, warehouse.Options{Dir: dir, Writable: true})
	if err := w.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
	closeNow(t, w)
}

func wantRow(t *testing.T, w telemetry.Source, sql string, want ...string) {
	t.Helper()
	if diff := cmp.Diff([][]string{want}, warehousetest.Rows(t, w, sql)); diff != "" {
		t.Errorf("%s\n(-want +got):\n%s", sql, diff)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "shop.duckdb", "create table t (n integer)")
	if err := os.WriteFile(filepath.Join(dir, "notes.duckdb"), []byte("not a database"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		config duckdb.Config
		want   string
	}{
		{duckdb.Config{}, "in memory"},
		{duckdb.Config{Path: ":memory:"}, "in memory"},
		{duckdb.Config{Path: "md:shop?motherduck_token=hunter2"}, "MotherDuck is not supported"},
		{duckdb.Config{Path: "ducklake:postgres:password=hunter2"}, "not a local file"},
		{duckdb.Config{Path: "missing.duckdb"}, "run `dbt build` first"},
		{duckdb.Config{Path: "notes.duckdb"}, "cannot open"},
		{duckdb.Config{Path: "shop.duckdb", Settings: map[string]string{"TimeZone": "Mars/Olympus"}}, "setting TimeZone"},
		{duckdb.Config{Path: "shop.duckdb", Settings: map[string]string{"no_such_key": "hunter2"}}, "setting no_such_key"},
	} {
		_, err := duckdb.Open(t.Context(), test.config, warehouse.Options{Dir: dir})
		warehousetest.WantError(t, err, test.want, "hunter2")
		if printed := fmt.Sprintf("%v %+[1]v %#[1]v", test.config); strings.Contains(printed, "hunter2") {
			t.Errorf("printed %s", printed)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "missing.duckdb")); err == nil {
		t.Error("a missing file was created")
	}
}

func TestAwkwardPaths(t *testing.T) {
	for _, folder := range []string{"my project", "C# 100%", "it's"} {
		dir := filepath.Join(t.TempDir(), folder)
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		create(t, dir, "shop.duckdb", "create table t as select 1 as n")
		w := warehousetest.Connect(t, duckdb.Open, duckdb.Config{Path: filepath.Join(dir, "shop.duckdb")}, warehouse.Options{Dir: "elsewhere"})
		wantRow(t, w, "select n, readonly from shop.main.t, duckdb_databases() where database_name = current_database()", "1", "true")
	}
}

func TestProfile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rates.csv"), []byte("rate\n7\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	create(t, dir, "shop.duckdb", "create view rates as from 'rates.csv'")
	create(t, dir, "landing.duckdb", "create table events as select timestamptz '2024-01-01 20:00:00+00' as seen_at")
	config := duckdb.Config{
		Path:     "shop.duckdb",
		Attach:   []duckdb.Attachment{{Path: "landing.duckdb", Alias: "raw", Type: "duckdb"}, {Path: "gone.duckdb"}},
		Settings: map[string]string{"TimeZone": "Asia/Tokyo", "s3_region": "eu-west-1", "autoinstall_known_extensions": "true"},
	}
	w := warehousetest.Connect(t, duckdb.Open, config, warehouse.Options{Dir: dir})
	wantRow(t, w, "select cast(seen_at as date), rate from raw.events, rates", "2024-01-02", "7")
	wantRow(t, w, "select current_setting('autoinstall_known_extensions'), bool_and(readonly) from duckdb_databases() where not internal", "false", "true")

	tables, err := w.Describe(t.Context(), []warehouse.Relation{{Database: "RAW", Schema: "main", Name: "Events"}})
	if err != nil || len(tables) != 1 || tables[0].Relation.Name != "Events" || *tables[0].Rows != 1 {
		t.Errorf("got %v, %v", tables, err)
	}
	checks := w.Check(t.Context())
	if len(checks) != 3 || checks[1].Err != nil {
		t.Fatalf("got %+v", checks)
	}
	warehousetest.WantError(t, checks[2].Err, "gone.duckdb")
	_, err = w.Query(t.Context(), "select * from gone.main.t")
	warehousetest.WantError(t, err, "gone.duckdb")
}

func TestOwnTypes(t *testing.T) {
	w := warehousetest.Connect(t, duckdb.Open, duckdb.Config{Path: "new.duckdb"}, warehouse.Options{Dir: t.TempDir(), Writable: true})
	const least, id = "-170141183460469231731687303715884105728", "123e4567-e89b-12d3-a456-426614174000"
	wantRow(t, w, "select '"+least+"'::hugeint, 18446744073709551615::ubigint, '"+id+"'::uuid, 'ab'::blob, 0.1::float, 0::decimal(5, 2)",
		least, "18446744073709551615", id, "6162", "0.1", "0.00")
}

func TestQueryIsReadOnlyOnAWritableConnection(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "shop.duckdb", "create table t as select 1 as n")
	w := warehousetest.Connect(t, duckdb.Open, duckdb.Config{Path: "shop.duckdb"}, warehouse.Options{Dir: dir, Writable: true})
	_, err := w.Query(t.Context(), "with one as (select 1) delete from t")
	warehousetest.WantError(t, err, "read-only")
	wantRow(t, w, "select n from t", "1")
}

// TestWriter stands in for dbt, in a process of its own: it holds a file for writing until its input ends.
func TestWriter(t *testing.T) {
	path := os.Getenv("WRITER_PATH")
	if path == "" {
		t.Skip("run by TestLock")
	}
	warehousetest.Connect(t, duckdb.Open, duckdb.Config{Path: path}, warehouse.Options{Writable: true})
	fmt.Println("holding")
	if _, err := io.ReadAll(os.Stdin); err != nil {
		t.Fatal(err)
	}
}

func TestLock(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "shop.duckdb", "create table t as select 1 as n")
	config := duckdb.Config{Path: filepath.Join(dir, "shop.duckdb")}
	w := warehousetest.Connect(t, duckdb.Open, config, warehouse.Options{})
	wantRow(t, w, "select n from t", "1")
	closeNow(t, w)

	writer := exec.Command(os.Args[0], "-test.run=^TestWriter$")
	writer.Env = append(os.Environ(), "WRITER_PATH="+config.Path)
	input, err := writer.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := writer.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if closeErr, waitErr := input.Close(), writer.Wait(); closeErr != nil || waitErr != nil {
			t.Error(closeErr, waitErr)
		}
	})
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "holding\n" {
		t.Fatalf("Close did not release the file: %q, %v", line, err)
	}
	_, err = duckdb.Open(t.Context(), config, warehouse.Options{})
	warehousetest.WantError(t, err, "wait for dbt to finish")
}
