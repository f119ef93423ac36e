// Package databricks connects to a Databricks SQL warehouse from a dbt-databricks profile, through the Statement
// Execution API, and reads its query history and tables.
package databricks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Config holds the fields of a dbt-databricks profile. Printing it shows no secret.
type Config struct {
	Host string `yaml:"host"`
	// HTTPPath names a SQL warehouse, as in /sql/1.0/warehouses/ID.
	HTTPPath string `yaml:"http_path"`
	Catalog  string `yaml:"catalog"`
	Schema   string `yaml:"schema"`
	// Database is dbt's other spelling of Catalog.
	Database string `yaml:"database"`

	// Token is a personal access token. Without one, ClientID and ClientSecret are a service principal's OAuth secret.
	Token        string `yaml:"token"`
	ClientID     string `yaml:"client_id"`
	ClientSecret string `yaml:"client_secret"`
}

// Format prints the host, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprint(f, "Databricks workspace")
	if root, err := c.root(); err == nil {
		fmt.Fprint(f, " ", root.Host)
	}
}

// root is the workspace's address. It is plain HTTP only on this machine, where a token cannot be overheard.
func (c Config) root() (*url.URL, error) {
	host := strings.TrimSpace(c.Host)
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	address, err := url.Parse(host)
	if err != nil || address.Host == "" {
		return nil, errors.New("the Databricks profile has no valid host; set it in profiles.yml to the warehouse's server hostname")
	}
	if address.Scheme != "http" || !net.ParseIP(address.Hostname()).IsLoopback() {
		address.Scheme = "https"
	}
	return &url.URL{Scheme: address.Scheme, Host: address.Host}, nil
}

var warehousePath = regexp.MustCompile(`^/?sql/[\d.]+/(?:warehouses|endpoints)/([\w-]+)/?(?:\?o=(\d+))?$`)

// warehouse reads HTTPPath. The workspace's id is there only when several share the host.
func (c Config) warehouse() (id, workspace string, err error) {
	const remedy = "set http_path in profiles.yml to a SQL warehouse's, such as /sql/1.0/warehouses/1234abcd"
	if match := warehousePath.FindStringSubmatch(strings.TrimSpace(c.HTTPPath)); match != nil {
		return match[1], match[2], nil
	}
	if strings.Contains(c.HTTPPath, "protocolv1") {
		return "", "", errors.New("http_path names an all-purpose cluster, which the Statement Execution API does not serve " +
			"and system.query.history does not cover; " + remedy + ", or pass --offline")
	}
	return "", "", errors.New("the Databricks profile names no SQL warehouse; " + remedy)
}

func (c Config) tokens(ctx context.Context, root *url.URL) (oauth2.TokenSource, error) {
	switch {
	case c.Token != "":
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: strings.TrimSpace(c.Token)}), nil
	case c.ClientID != "" && c.ClientSecret != "":
		principal := clientcredentials.Config{
			ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: []string{"all-apis"},
			TokenURL: root.String() + "/oidc/v1/token", AuthStyle: oauth2.AuthStyleInHeader,
		}
		return principal.TokenSource(ctx), nil
	}
	return nil, errors.New("the Databricks profile has neither token nor client_id with client_secret; set one in profiles.yml, " +
		"since browser and Microsoft Entra logins are not supported")
}
