package duckdb

import (
	"regexp"
	"strings"
)

// scheme matches the start of md:, s3://, ducklake: and the like, but not a Windows drive.
var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+_]+:`)

// isFile reports whether path names a local file rather than a URL or a connection string.
func isFile(path string) bool {
	connectionString := strings.Contains(path, "password=") || strings.Contains(path, "dbname=") || strings.Contains(path, "host=")
	return !scheme.MatchString(path) && !connectionString && !strings.HasPrefix(path, ":memory:")
}

// printable is path without the parts that may hold a password or a token.
func printable(path string) string {
	if isFile(path) || path == ":memory:" {
		return path
	}
	return scheme.FindString(path) + "***"
}
