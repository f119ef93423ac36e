// Package fakedatabricks is a loopback server that speaks Databricks' Statement Execution API, and runs the SQL on
// embedded DuckDB. It needs cgo.
package fakedatabricks
