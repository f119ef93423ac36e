// Package duckdb opens the database file of a dbt-duckdb profile with an embedded engine. In a build without cgo, Open
// only says that the engine is absent.
package duckdb

import "fmt"

// Config holds the fields of a dbt-duckdb profile. Printing it shows no secret.
type Config struct {
	Path string `yaml:"path"`
	// Attach lists further databases that models read or write.
	Attach []Attachment `yaml:"attach"`
	// Settings are applied to every connection, as dbt applies them. TimeZone decides where a day begins.
	Settings map[string]string `yaml:"settings"`
}

// Attachment is one entry of a profile's attach list. Printing it shows no secret.
type Attachment struct {
	Path     string `yaml:"path"`
	Alias    string `yaml:"alias"`
	Type     string `yaml:"type"`
	ReadOnly bool   `yaml:"read_only"`
}

// Format prints the file's name, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "DuckDB %s", printable(c.Path))
}

// Format prints the attachment's name, whatever the verb.
func (a Attachment) Format(f fmt.State, _ rune) {
	if a.Alias != "" {
		fmt.Fprint(f, a.Alias)
		return
	}
	fmt.Fprint(f, printable(a.Path))
}
