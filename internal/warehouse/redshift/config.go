// Package redshift connects to Amazon Redshift from a dbt-redshift profile, and reads its query history and catalog.
package redshift

import (
	"cmp"
	"fmt"
	"strings"
)

// Config holds the fields of a dbt-redshift profile. Printing it shows no secret.
type Config struct {
	// Method is database (a password, and the default), iam or iam_role.
	Method   string `yaml:"method"`
	Host     string `yaml:"host"`
	Port     int    `yaml:"port"`
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	Database string `yaml:"database"`
	Schema   string `yaml:"schema"`
	// Pass and DBName are dbt's other spellings of Password and Database.
	Pass   string `yaml:"pass"`
	DBName string `yaml:"dbname"`

	Role string `yaml:"role"`
	// QueryGroup picks a workload queue.
	QueryGroup string `yaml:"query_group"`
	// SSLMode is verify-ca unless it is disable or verify-full, as in dbt.
	SSLMode string `yaml:"sslmode"`
	// ConnectTimeout is in seconds.
	ConnectTimeout int `yaml:"connect_timeout"`

	// Region, ClusterID and ServerlessWorkGroup default to what Host says.
	Region              string `yaml:"region"`
	ClusterID           string `yaml:"cluster_id"`
	IsServerless        bool   `yaml:"is_serverless"`
	ServerlessWorkGroup string `yaml:"serverless_work_group"`

	IAMProfile      string   `yaml:"iam_profile"`
	AccessKeyID     string   `yaml:"access_key_id"`
	SecretAccessKey string   `yaml:"secret_access_key"`
	Autocreate      bool     `yaml:"autocreate"`
	DBGroups        []string `yaml:"db_groups"`
}

// Format prints the database, the host and the user, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "Redshift database %s on %s", c.database(), c.Host)
	if c.User != "" {
		fmt.Fprintf(f, " as %s", c.User)
	}
}

func (c Config) database() string { return cmp.Or(c.Database, c.DBName) }

func (c Config) sslMode() string {
	switch c.SSLMode {
	case "", "allow", "prefer", "require":
		return "verify-ca"
	}
	return c.SSLMode
}

func (c Config) serverless() bool { return c.IsServerless || strings.Contains(c.Host, "serverless") }

// endpoint reads a host such as NAME.ID.REGION.redshift.amazonaws.com. Both are empty for any other.
func (c Config) endpoint() (name, region string) {
	if labels := strings.Split(c.Host, "."); len(labels) >= 6 && strings.HasPrefix(labels[3], "redshift") {
		return labels[0], labels[2]
	}
	return "", ""
}
