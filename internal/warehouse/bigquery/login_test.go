//go:build cgo

package bigquery_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	fake "github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakebigquery"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/bigquery"
)

func TestLogins(t *testing.T) {
	project, dir := fake.Start(t), t.TempDir()
	key := string(project.NewKey(t))
	for name, content := range map[string]string{
		"key.json": key, "marked.json": "\ufeff" + key,
		"default.json": fmt.Sprintf(`{"type": "authorized_user", "client_id": %q, "client_secret": %q, "refresh_token": %q, "token_uri": %q, "quota_project_id": "billing"}`,
			fake.ClientID, fake.ClientSecret, fake.RefreshToken, project.URL+"/token"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "default.json"))
	secrets := fmt.Sprintf("method: oauth-secrets, project: p, client_id: %s, client_secret: %s, token_uri: '%s/token'", fake.ClientID, fake.ClientSecret, project.URL)

	for _, test := range []struct{ profile, token, quota, refusal string }{
		{profile: "method: service-account, keyfile: key.json", token: fake.AccountToken},
		{profile: "method: service-account, keyfile: marked.json, quota_project: q", token: fake.AccountToken, quota: "q"},
		{profile: "method: service-account-json, keyfile_json: " + key, token: fake.AccountToken},
		{profile: "method: service-account-json, keyfile_json: " + strings.ReplaceAll(key, `\n`, `\\n`), token: fake.AccountToken},
		{profile: "method: service-account-json, keyfile_json: " + base64.StdEncoding.EncodeToString([]byte(key)), token: fake.AccountToken},
		{profile: "method: oauth, database: p", token: fake.AccessToken, quota: "billing"},
		{profile: secrets + ", refresh_token: " + fake.RefreshToken, token: fake.AccessToken},
		{profile: "method: oauth, project: p, impersonate_service_account: " + fake.Impersonated, token: fake.ImpersonatedToken},

		{profile: "project: p", refusal: "has no method"},
		{profile: "method: external-oauth-wif", refusal: "is not supported"},
		{profile: "method: oauth", refusal: "has no project"},
		{profile: "method: service-account, keyfile: absent.json", refusal: "check keyfile"},
		{profile: "method: service-account, keyfile: '" + key + "'", refusal: "must be a path"},
		{profile: "method: service-account, keyfile: default.json", refusal: "service account's JSON key"},
		{profile: "method: service-account-json, keyfile_json: wrong-secret", refusal: "service account's JSON key"},
		{profile: secrets, refusal: "has no token or refresh_token"},
		{profile: secrets + ", refresh_token: wrong-secret", refusal: "check the credentials"},
		{profile: secrets + ", token: wrong-secret", refusal: "refused the access token"},
		{profile: "method: oauth, project: p, impersonate_service_account: other", refusal: "serviceAccountTokenCreator on other"},
	} {
		config := bigquery.Config{APIEndpoint: project.URL}
		if err := yaml.Unmarshal([]byte("{"+test.profile+"}"), &config); err != nil {
			t.Fatal(err)
		}
		w, err := bigquery.Open(project.Context(t.Context()), config, warehouse.Options{Dir: dir})
		if err == nil {
			_, err = w.Query(t.Context(), "select 1")
		}
		if test.refusal != "" {
			warehousetest.WantError(t, err, test.refusal, "PRIVATE KEY")
			warehousetest.WantError(t, fmt.Errorf("%#v %s", config, config.KeyfileJSON), "BigQuery", "wrong-secret", fake.ClientSecret, "PRIVATE KEY")
		} else if seen := project.Seen(); err != nil || seen.Token != test.token || seen.QuotaProject != test.quota {
			t.Errorf("%.80s: got %v with the token %q and the quota project %q", test.profile, err, seen.Token, seen.QuotaProject)
		}
	}
}
