// Package fakesnowflake is a loopback server that speaks enough of Snowflake's protocol for gosnowflake, and runs the
// SQL on embedded DuckDB. It needs cgo.
package fakesnowflake
