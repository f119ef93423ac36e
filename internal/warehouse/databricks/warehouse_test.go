//go:build cgo

package databricks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/emulator"
	fake "github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakedatabricks"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/databricks"
	"github.com/incrementalize/incrementalize/telemetry"
)

func start(t *testing.T, options warehouse.Options, setup ...string) (*fake.Server, telemetry.Source) {
	t.Helper()
	workspace := fake.Start(t)
	for _, sql := range setup {
		if err := workspace.Run(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	return workspace, warehousetest.Connect(t, databricks.Open, workspace.Config(), options)
}

func TestLogins(t *testing.T) {
	workspace := fake.Start(t)
	path := workspace.Config().HTTPPath
	for _, test := range []struct {
		config  databricks.Config
		refusal string
	}{
		{databricks.Config{HTTPPath: path, ClientID: fake.ClientID, ClientSecret: fake.ClientSecret}, ""},
		{databricks.Config{HTTPPath: "sql/1.0/endpoints/" + fake.WarehouseID + "?o=123", Token: fake.Token + "\n"}, ""},
		{databricks.Config{HTTPPath: path, Token: "wrong-secret"}, "check the token"},
		{databricks.Config{HTTPPath: path, ClientID: fake.ClientID, ClientSecret: "wrong-secret"}, "check client_id and client_secret"},
		{databricks.Config{HTTPPath: path, ClientID: fake.ClientID}, "neither token nor"},
		{databricks.Config{HTTPPath: path + "0", Token: fake.Token}, "check http_path"},
		{databricks.Config{HTTPPath: "sql/protocolv1/o/123/0101-123456-abcd", Token: fake.Token}, "all-purpose cluster"},
		{databricks.Config{Token: fake.Token}, "names no SQL warehouse"},
	} {
		test.config.Host = workspace.URL + "/"
		_, err := databricks.Open(t.Context(), test.config, warehouse.Options{})
		if test.refusal != "" {
			warehousetest.WantError(t, err, test.refusal)
			warehousetest.WantError(t, fmt.Errorf("%#v", test.config), "Databricks", "wrong-secret", fake.Token)
		} else if err != nil {
			t.Errorf("%s: %v", test.config.HTTPPath, err)
		}
	}
	_, err := databricks.Open(t.Context(), databricks.Config{}, warehouse.Options{})
	warehousetest.WantError(t, err, "no valid host")
}

func TestChunksSurviveHiccups(t *testing.T) {
	workspace, w := start(t, warehouse.Options{})
	workspace.SetHiccups(
		emulator.Hiccup{Route: fake.Submit, Status: http.StatusTooManyRequests},
		emulator.Hiccup{Route: fake.Submit, Status: http.StatusServiceUnavailable, Body: "<html>"},
		emulator.Hiccup{Route: fake.Poll, Status: http.StatusOK, Body: "{}"},
		emulator.Hiccup{Route: fake.Poll, Status: http.StatusOK},
		emulator.Hiccup{Route: fake.GetChunk, Status: http.StatusBadGateway},
	)
	const query = "select * from range(1201)"
	rows := warehousetest.Rows(t, w, query)
	if len(rows) != 1201 || workspace.HiccupsLeft() != 0 || !slices.IsSortedFunc(rows, func(a, b []string) int {
		first, _ := strconv.Atoi(a[0])
		second, _ := strconv.Atoi(b[0])
		return first - second
	}) {
		t.Errorf("got %d rows, perhaps out of order, with %d hiccups left", len(rows), workspace.HiccupsLeft())
	}

	for want, hiccup := range map[string]emulator.Hiccup{
		"only the first 500 rows": {Route: fake.GetChunk, Status: http.StatusOK, Body: "{}"},
		"2 values for 1 columns":  {Route: fake.GetChunk, Status: http.StatusOK, Body: `{"data_array": [["1", "2"]]}`},
		"as CANCELED":             {Route: fake.Poll, Status: http.StatusOK, Body: `{"status": {"state": "CANCELED"}}`},
		"no id":                   {Route: fake.Submit, Status: http.StatusOK, Body: "{}"},
		"answered 502":            {Route: fake.Submit, Status: http.StatusBadGateway, Late: true}, // it may have run, so it is not sent again
	} {
		workspace.SetHiccups(hiccup)
		_, err := w.Query(t.Context(), query)
		warehousetest.WantError(t, err, want)
	}
}

func TestTimeoutCancelsTheStatement(t *testing.T) {
	workspace, w := start(t, warehouse.Options{Timeout: 500 * time.Millisecond})
	for want, faults := range map[string]fake.Faults{"stopped after": {}, "still starting": {Starting: true}} {
		workspace.SetFaults(faults)
		_, err := w.Query(t.Context(), "select max(hash(range)) from range(1000000000000)")
		if warehousetest.WantError(t, err, want); !errors.Is(err, context.DeadlineExceeded) || workspace.Running() != 0 {
			t.Errorf("got %v, with %d statements still running", err, workspace.Running())
		}
	}
}

func TestDescribe(t *testing.T) {
	workspace, w := start(t, warehouse.Options{},
		"create schema marts", "create table marts.sales as select cast(1 as decimal(12, 2)) as Amount", "create table marts.wages (n int)")
	workspace.SetFaults(fake.Faults{Denied: "wages"})
	want := warehouse.Table{Relation: warehouse.Relation{Name: "sales"}, Columns: []warehouse.Column{{Name: "Amount", Type: "decimal(12,2)"}}, Bytes: new(int64(8))}
	got, err := w.Describe(t.Context(), []warehouse.Relation{{Name: "wages"}, want.Relation})
	if diff := cmp.Diff([]warehouse.Table{want}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
