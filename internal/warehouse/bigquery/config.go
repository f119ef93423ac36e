// Package bigquery connects to BigQuery from a dbt-bigquery profile, and reads its jobs and tables.
package bigquery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Config holds the fields of a dbt-bigquery profile. Printing it shows no secret.
type Config struct {
	// Method is oauth (the application default credentials), oauth-secrets, service-account or service-account-json.
	Method  string `yaml:"method"`
	Project string `yaml:"project"`
	Dataset string `yaml:"dataset"`
	// Database and Schema are dbt's other spellings of Project and Dataset.
	Database string `yaml:"database"`
	Schema   string `yaml:"schema"`

	// ExecutionProject runs the jobs, and so holds their history. It defaults to Project.
	ExecutionProject string `yaml:"execution_project"`
	QuotaProject     string `yaml:"quota_project"`
	// Location defaults to that of the data.
	Location    string `yaml:"location"`
	Reservation string `yaml:"reservation"`
	APIEndpoint string `yaml:"api_endpoint"`
	// MaximumBytesBilled bounds each query, as it does dbt's.
	MaximumBytesBilled int64 `yaml:"maximum_bytes_billed"`

	Keyfile     string `yaml:"keyfile"`
	KeyfileJSON Key    `yaml:"keyfile_json"`

	Token        string `yaml:"token"`
	RefreshToken string `yaml:"refresh_token"`
	ClientID     string `yaml:"client_id"`
	ClientSecret string `yaml:"client_secret"`
	TokenURI     string `yaml:"token_uri"`

	ImpersonateServiceAccount string   `yaml:"impersonate_service_account"`
	Scopes                    []string `yaml:"scopes"`
}

// Format prints the project, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "BigQuery project %s", cmp.Or(c.ExecutionProject, c.Project, c.Database))
}

// Key is a service account's key file, as JSON or as base64 of it. Printing it shows no secret.
type Key string

// Format prints a placeholder, whatever the verb.
func (Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, "***") }

// UnmarshalYAML also takes the file's fields as a mapping.
func (k *Key) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*k = Key(node.Value)
		return nil
	}
	var fields map[string]string
	if node.Decode(&fields) != nil { // its error would quote a value
		return errors.New("keyfile_json must hold the fields of a service account's key file")
	}
	text, err := json.Marshal(fields)
	*k = Key(text)
	return err
}
