package webapi

import (
	"encoding/base64"
	"strconv"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

// Each of these respells a value that JSON carries as text, as sqldb.Format would write it. Text in another form stays as it is.

// Float drops an exponent.
func Float(text string) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return sqldb.Format(number, "")
	}
	return text
}

// Bytes turns base64 into hexadecimal.
func Bytes(text string) string {
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil {
		return sqldb.Format(raw, "BINARY")
	}
	return text
}

// Time reads ISO 8601, with or without an offset.
func Time(text string) string {
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return sqldb.Format(t, "TIMESTAMPTZ")
	}
	if t, err := time.Parse("2006-01-02T15:04:05.999999999", text); err == nil {
		return sqldb.Format(t, "TIMESTAMP")
	}
	return text
}
