// Package snowflake connects to Snowflake from a dbt-snowflake profile, and reads its query history and catalog.
package snowflake

import (
	"cmp"
	"fmt"
	"strings"
)

// Config holds the fields of a dbt-snowflake profile. Printing it shows no secret.
type Config struct {
	Account   string `yaml:"account"`
	User      string `yaml:"user"`
	Role      string `yaml:"role"`
	Warehouse string `yaml:"warehouse"`
	Database  string `yaml:"database"`
	Schema    string `yaml:"schema"`

	// Authenticator is empty for a password or a key pair. Otherwise it is oauth, jwt, programmatic_access_token,
	// externalbrowser, username_password_mfa or an Okta URL.
	Authenticator string `yaml:"authenticator"`
	Password      string `yaml:"password"`
	// PrivateKey is PEM, or DER in base64.
	PrivateKey           string `yaml:"private_key"`
	PrivateKeyPath       string `yaml:"private_key_path"`
	PrivateKeyPassphrase string `yaml:"private_key_passphrase"`
	// Token is a refresh token when the OAuth client's id and secret are set, and an access token otherwise.
	Token             string `yaml:"token"`
	OAuthClientID     string `yaml:"oauth_client_id"`
	OAuthClientSecret string `yaml:"oauth_client_secret"`

	Host      string `yaml:"host"`
	Port      int    `yaml:"port"`
	Protocol  string `yaml:"protocol"`
	ProxyHost string `yaml:"proxy_host"`
	ProxyPort int    `yaml:"proxy_port"`
	// InsecureMode skips the check for revoked certificates.
	InsecureMode bool `yaml:"insecure_mode"`
	// ConnectTimeout bounds the login, in seconds.
	ConnectTimeout int `yaml:"connect_timeout"`
}

// Format prints the user and the account, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "Snowflake account %s", c.Account)
	if c.User != "" {
		fmt.Fprintf(f, " as %s", c.User)
	}
}

// account is spelled as a host name must be, as in dbt.
func (c Config) account() string { return strings.ReplaceAll(c.Account, "_", "-") }

func (c Config) host() string {
	if _, region, _ := strings.Cut(strings.ToLower(c.Account), "."); strings.HasPrefix(region, "cn-") {
		return cmp.Or(c.Host, c.account()+".snowflakecomputing.cn")
	}
	return cmp.Or(c.Host, c.account()+".snowflakecomputing.com")
}
