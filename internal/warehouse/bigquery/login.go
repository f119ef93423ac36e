package bigquery

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/api/impersonate"
	"google.golang.org/api/option"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

// defaultScopes are dbt's. Drive is for the tables that read a spreadsheet.
var defaultScopes = []string{
	"https://www.googleapis.com/auth/bigquery",
	"https://www.googleapis.com/auth/cloud-platform",
	"https://www.googleapis.com/auth/drive",
	"https://www.googleapis.com/auth/userinfo.email",
}

// credentials are a source of tokens, and the projects that come with it.
type credentials struct {
	tokens                oauth2.TokenSource
	project, quotaProject string
}

func (c Config) scopes() []string {
	if len(c.Scopes) == 0 {
		return defaultScopes
	}
	return c.Scopes
}

func (c Config) credentials(ctx context.Context, dir string) (credentials, error) {
	own, err := c.ownCredentials(ctx, dir)
	if err != nil || c.ImpersonateServiceAccount == "" {
		return own, err
	}
	tokens, err := impersonate.CredentialsTokenSource(ctx,
		impersonate.CredentialsConfig{TargetPrincipal: c.ImpersonateServiceAccount, Scopes: c.scopes()},
		option.WithHTTPClient(oauth2.NewClient(ctx, own.tokens)))
	return credentials{tokens: tokens, project: own.project}, err
}

func (c Config) ownCredentials(ctx context.Context, dir string) (credentials, error) {
	switch c.Method {
	case "oauth":
		found, err := google.FindDefaultCredentials(ctx, c.scopes()...)
		if err != nil {
			return credentials{}, fmt.Errorf("no Google credentials were found; run `gcloud auth application-default login`: %w", err)
		}
		return credentials{found.TokenSource, found.ProjectID, gjson.GetBytes(found.JSON, "quota_project_id").Str}, nil
	case "oauth-secrets":
		return c.oauthSecrets(ctx)
	case "service-account":
		key, err := c.readKeyfile(dir)
		if err != nil {
			return credentials{}, err
		}
		return c.serviceAccount(ctx, "keyfile", key)
	case "service-account-json":
		key, err := base64.StdEncoding.DecodeString(string(c.KeyfileJSON))
		if err != nil {
			key = []byte(c.KeyfileJSON)
		}
		return c.serviceAccount(ctx, "keyfile_json", key)
	case "":
		return credentials{}, missing("method")
	}
	return credentials{}, fmt.Errorf("the BigQuery method %q is not supported; use a target with oauth, oauth-secrets, "+
		"service-account or service-account-json, or pass --history and --offline", c.Method)
}

func (c Config) oauthSecrets(ctx context.Context) (credentials, error) {
	switch {
	case c.RefreshToken != "":
		client := oauth2.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret, Endpoint: google.Endpoint}
		client.Endpoint.TokenURL = cmp.Or(c.TokenURI, client.Endpoint.TokenURL)
		return credentials{tokens: client.TokenSource(ctx, &oauth2.Token{RefreshToken: c.RefreshToken})}, nil
	case c.Token != "":
		return credentials{tokens: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: c.Token})}, nil
	}
	return credentials{}, missing("token or refresh_token")
}

func (c Config) readKeyfile(dir string) ([]byte, error) {
	if c.Keyfile == "" {
		return nil, missing("keyfile")
	}
	path, err := sqldb.Resolve(c.Keyfile, dir)
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(path)
	if gjson.Valid(c.Keyfile) && err != nil { // the error would quote the key
		return nil, errors.New("keyfile must be a path; for the key itself, use keyfile_json and the method service-account-json")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the key; check keyfile in profiles.yml: %w", err)
	}
	key, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), key)
	return key, err
}

func (c Config) serviceAccount(ctx context.Context, field string, key []byte) (credentials, error) {
	account, err := google.JWTConfigFromJSON(key, c.scopes()...)
	if err != nil {
		return credentials{}, fmt.Errorf("%s does not hold a service account's JSON key; download one, and correct profiles.yml", field)
	}
	// A key that came through an environment variable has its line breaks escaped.
	account.PrivateKey = bytes.ReplaceAll(account.PrivateKey, []byte(`\n`), []byte("\n"))
	return credentials{tokens: account.TokenSource(ctx), project: gjson.GetBytes(key, "project_id").Str}, nil
}

func (c Config) loginRemedy() string {
	remedy := "check the credentials in profiles.yml"
	if c.Method == "oauth" {
		remedy = "run `gcloud auth application-default login`"
	}
	if c.ImpersonateServiceAccount != "" {
		remedy += ", and hold roles/iam.serviceAccountTokenCreator on " + c.ImpersonateServiceAccount
	}
	return remedy
}

func missing(field string) error {
	return fmt.Errorf("the BigQuery profile has no %s; set it in profiles.yml", field)
}
