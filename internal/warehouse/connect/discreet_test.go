//go:build cgo

package connect_test

import (
	"fmt"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakebigquery"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakedatabricks"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakesnowflake"
	"github.com/incrementalize/incrementalize/internal/warehouse/connect"
	"github.com/incrementalize/incrementalize/manifest"
)

// The fakes repeat whatever credential they refuse, and whatever value they cannot cast.
func TestNoBackendsErrorShowsACredentialOrAValue(t *testing.T) {
	t.Parallel()
	s, d, b := fakesnowflake.Start(t).Config(), fakedatabricks.Start(t).Config(), fakebigquery.Start(t).Config()
	snowflake := fmt.Sprintf("type: snowflake, account: %s, user: %s, warehouse: %s, protocol: http, host: %s, port: %d, ", s.Account, s.User, s.Warehouse, s.Host, s.Port)
	databricks := fmt.Sprintf("type: databricks, host: %q, http_path: %s, ", d.Host, d.HTTPPath)
	bigquery := fmt.Sprintf("type: bigquery, method: oauth-secrets, project: %s, api_endpoint: %q, ", b.Project, b.APIEndpoint)
	const hidden, withheld = "*****", "may quote a row"
	for settings, want := range map[string]string{
		snowflake + "password: hunter2":                      hidden,
		snowflake + "authenticator: oauth, token: hunter2":   hidden,
		databricks + "token: hunter2":                        hidden,
		databricks + "client_id: id, client_secret: hunter2": hidden,
		bigquery + "token: hunter2":                          hidden,
		snowflake + fmt.Sprintf("password: %q", s.Password):  withheld,
		databricks + "token: " + d.Token:                     withheld,
		bigquery + "token: " + b.Token:                       withheld,
	} {
		project := projecttest.Write(t, "-- profiles.yml --\nshop: {target: dev, outputs: {dev: {"+settings+"}}}")
		located, err := manifest.Locate(manifest.LocateOptions{ProjectDir: project.Dir, WorkDir: project.Dir, Getenv: func(string) (string, bool) { return "", false }})
		if err != nil {
			t.Fatal(err)
		}
		conn, _, err := connect.Dial(t.Context(), located, connect.Options{})
		if err == nil {
			_, err = conn.Query(t.Context(), "select cast(cell as int) from (select concat('hun', 'ter2') as cell) as cells")
			_ = conn.Close()
		}
		warehousetest.WantError(t, err, want, "hunter2")
	}
}
