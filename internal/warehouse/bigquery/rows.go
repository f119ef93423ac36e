package bigquery

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	api "google.golang.org/api/bigquery/v2"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

func readRows(fields []*api.TableFieldSchema, rows []*api.TableRow) (result warehouse.Result, err error) {
	for _, field := range fields {
		result.Columns = append(result.Columns, field.Name)
	}
	for _, row := range rows {
		if row == nil || len(row.F) != len(fields) {
			return result, fmt.Errorf("BigQuery sent a row that does not have the result's %d columns; try again", len(fields))
		}
		cells := make([]warehouse.Cell, len(fields))
		for i, cell := range row.F {
			if cells[i].Null = cell == nil || cell.V == nil; !cells[i].Null {
				cells[i].Text = format(cell.V, fields[i].Type)
			}
		}
		result.Rows = append(result.Rows, cells)
	}
	return result, nil
}

// format writes a value as text. An array or a record stays in the API's JSON.
func format(value any, fieldType string) string {
	text, ok := value.(string)
	if !ok {
		nested, _ := json.Marshal(value) // it has just been decoded from JSON
		return string(nested)
	}
	switch fieldType {
	case "FLOAT", "FLOAT64":
		return webapi.Float(text)
	case "BYTES":
		return webapi.Bytes(text)
	case "DATETIME":
		return webapi.Time(text)
	case "TIMESTAMP":
		if micros, err := strconv.ParseInt(text, 10, 64); err == nil {
			return sqldb.Format(time.UnixMicro(micros), "TIMESTAMPTZ")
		}
	}
	return text
}
