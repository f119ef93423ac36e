package redshift_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/redshift"
)

const (
	secretKey      = "fake-secret-key"
	issuedPassword = "fake/issued+password"
)

// fakeAWS is Redshift's credentials API and the instance metadata service, on loopback.
type fakeAWS struct {
	lifetime time.Duration

	mu    sync.Mutex
	calls []string
}

// startAWS also hides the machine's own AWS settings.
func startAWS(t *testing.T, lifetime time.Duration) *fakeAWS {
	t.Helper()
	aws := &fakeAWS{lifetime: lifetime}
	server := httptest.NewServer(aws)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("[dev]\naws_access_key_id = PROFILE\naws_secret_access_key = "+secretKey), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_CONFIG_FILE", file+".absent")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	return aws
}

func (a *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	expires := time.Now().Add(a.lifetime).UTC()
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	signer := strings.Split(scope+"//", "/") // key, date, region
	switch {
	case r.URL.Path == "/latest/api/token":
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprint(w, "token")
	case strings.HasSuffix(r.URL.Path, "/security-credentials/"):
		a.calls = append(a.calls, "metadata")
		fmt.Fprint(w, "role")
	case strings.HasSuffix(r.URL.Path, "/security-credentials/role"):
		fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "INSTANCE", "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`, expires.Format(time.RFC3339))
	case r.Header.Get("X-Amz-Target") == "RedshiftServerless.GetCredentials":
		var body struct{ WorkgroupName, DBName string }
		err := json.NewDecoder(r.Body).Decode(&body)
		a.calls = append(a.calls, fmt.Sprintf("GetCredentials %s %s %s %s %v", signer[0], signer[2], body.WorkgroupName, body.DBName, err))
		fmt.Fprintf(w, `{"dbUser": "IAM:analyst", "dbPassword": %q, "expiration": %d}`, issuedPassword, expires.Unix())
	case r.FormValue("ClusterIdentifier") == "forbidden":
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>refused %s</Message></Error></ErrorResponse>", secretKey)
	default:
		action := r.FormValue("Action")
		a.calls = append(a.calls, strings.TrimSpace(strings.Join([]string{
			action, signer[0], signer[2], r.FormValue("ClusterIdentifier"), r.FormValue("DbName"), r.FormValue("DbUser"), r.FormValue("DbGroups.DbGroup.1"),
		}, " ")))
		fmt.Fprintf(w, "<%sResponse><%[1]sResult><DbUser>IAM:analyst</DbUser><DbPassword>%s</DbPassword><Expiration>%s</Expiration></%[1]sResult></%[1]sResponse>",
			action, issuedPassword, expires.Format(time.RFC3339))
	}
}

func (a *fakeAWS) seen() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.calls, "; ")
}

func TestIAM(t *testing.T) {
	base := start(t, `create user "IAM:analyst" password '`+issuedPassword+`'`).Config()
	for _, test := range []struct {
		name     string
		config   redshift.Config
		lifetime time.Duration
		want     string
	}{
		{
			"keys", redshift.Config{Method: "iam", User: "analyst", ClusterID: "dw", AccessKeyID: "KEY", SecretAccessKey: secretKey, DBGroups: []string{"bi"}},
			time.Hour, "GetClusterCredentials KEY eu-west-1 dw postgres analyst bi",
		},
		{
			"serverless", redshift.Config{Method: "iam", IAMProfile: "dev", IsServerless: true, ServerlessWorkGroup: "wg"},
			time.Hour, "GetCredentials PROFILE eu-west-1 wg postgres <nil>",
		},
		{
			"the machine's role", redshift.Config{Method: "iam_role", ClusterID: "dw"},
			time.Hour, "metadata; GetClusterCredentialsWithIAM INSTANCE eu-west-1 dw postgres",
		},
		{
			"a password about to expire", redshift.Config{Method: "iam_role", ClusterID: "dw", IAMProfile: "dev"},
			time.Second, "GetClusterCredentialsWithIAM PROFILE eu-west-1 dw postgres; GetClusterCredentialsWithIAM PROFILE eu-west-1 dw postgres",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			aws, c := startAWS(t, test.lifetime), test.config
			c.Host, c.Port, c.DBName, c.SSLMode, c.Region = base.Host, base.Port, base.DBName, base.SSLMode, "eu-west-1"
			w := warehousetest.Connect(t, redshift.Open, c, warehouse.Options{})
			if user := warehousetest.Rows(t, w, "select current_user")[0][0]; user != "IAM:analyst" || aws.seen() != test.want {
				t.Errorf("got the user %s after the calls %q, want %q", user, aws.seen(), test.want)
			}
		})
	}
}

func TestBadProfiles(t *testing.T) {
	aws := startAWS(t, time.Hour)
	for want, c := range map[string]redshift.Config{
		"has no user":                  {},
		"is not supported":             {Method: "browser_identity_center"},
		"has no cluster_id":            {Method: "iam", User: "u"},
		"has no serverless_work_group": {Method: "iam", IsServerless: true},
		"has no region":                {Method: "iam", User: "u", ClusterID: "dw", IAMProfile: "dev"},
		"go together":                  {Method: "iam", User: "u", ClusterID: "dw", SecretAccessKey: secretKey},
		"check iam_profile":            {Method: "iam", User: "u", ClusterID: "dw", IAMProfile: "absent"},
		"method: iam_role":             {Method: "iam", User: "u", ClusterID: "dw", Region: "eu-west-1"},
		"allow redshift:GetClusterCredentials": {
			Method: "iam", User: "u", ClusterID: "forbidden", Region: "eu-west-1", AccessKeyID: "KEY", SecretAccessKey: secretKey,
		},
	} {
		c.Host, c.DBName = "127.0.0.1", "dev"
		_, err := redshift.Open(t.Context(), c, warehouse.Options{})
		warehousetest.WantError(t, err, want)
		warehousetest.WantError(t, fmt.Errorf("%#v", c), "Redshift", secretKey)
	}
	if calls := aws.seen(); calls != "" {
		t.Errorf("got the calls %q, want none", calls)
	}
}
