// Package sqldb holds what the warehouse back ends share: turning database/sql rows into results, bounding statements
// in time, and telling a query from a write.
package sqldb

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Formatter writes a driver's value, which is not nil, as text. typeName is the driver's name for the column's type.
type Formatter func(value any, typeName string) string

// Collect reads all of rows and closes them.
func Collect(rows *sql.Rows, format Formatter) (result warehouse.Result, err error) {
	err = Batches(rows, format, math.MaxInt, func(all warehouse.Result) error {
		result = all
		return nil
	})
	return result, err
}

// Batches passes rows to use, at most size at a time, and closes them. The last batch may be empty.
func Batches(rows *sql.Rows, format Formatter, size int, use func(warehouse.Result) error) error {
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var batch warehouse.Result
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		batch.Columns = append(batch.Columns, column.Name())
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row := make([]warehouse.Cell, len(columns))
		for i, value := range values {
			if row[i].Null = value == nil; !row[i].Null {
				row[i].Text = format(value, columns[i].DatabaseTypeName())
			}
		}
		if batch.Rows = append(batch.Rows, row); len(batch.Rows) == size {
			if err := use(batch); err != nil {
				return err
			}
			batch.Rows = nil
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return use(batch)
}

// Format is the Formatter for the standard driver values. Times are written as SQL literals have them, and those with
// a zone in UTC.
func Format(value any, typeName string) string {
	switch v := value.(type) {
	case string:
		return v
	case float32:
		return strconv.FormatFloat(float64(v), 'f', -1, 32)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []byte:
		if typeName == "BLOB" || typeName == "BYTEA" || typeName == "BINARY" {
			return hex.EncodeToString(v)
		}
		return string(v)
	case time.Time:
		return formatTime(v, typeName)
	}
	return fmt.Sprint(value)
}

func formatTime(t time.Time, typeName string) string {
	const clock = "15:04:05.999999999"
	switch typeName {
	case "DATE":
		return t.Format(time.DateOnly)
	case "TIME":
		return t.Format(clock)
	case "TIMESTAMPTZ", "TIMESTAMP_TZ", "TIMESTAMP_LTZ":
		return t.UTC().Format(time.DateOnly + " " + clock + "-07:00")
	}
	return t.Format(time.DateOnly + " " + clock)
}
