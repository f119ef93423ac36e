// Package fakebigquery is a loopback server that speaks enough of BigQuery's REST API, and of Google's token services,
// for Google's client, and runs the SQL on embedded DuckDB. It needs cgo.
package fakebigquery
