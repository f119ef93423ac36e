package databricks

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

type manifest struct {
	Schema struct {
		Columns []struct {
			Name string `json:"name"`
			Type string `json:"type_text"`
		} `json:"columns"`
	} `json:"schema"`
	Rows      int  `json:"total_row_count"`
	Truncated bool `json:"truncated"`
}

type chunk struct {
	Rows [][]*string `json:"data_array"`
	Next int         `json:"next_chunk_index"` // 0 after the last
}

// result is a statement's rows, with each column's type.
type result struct {
	warehouse.Result
	types []string
}

// fetch reads every chunk of a statement that has succeeded.
func (w *connection) fetch(ctx context.Context, s *statement) (r result, err error) {
	for _, column := range s.Manifest.Schema.Columns {
		r.Columns, r.types = append(r.Columns, column.Name), append(r.types, column.Type)
	}
	for index, current := 0, s.Result; ; {
		if err := r.add(current.Rows); err != nil {
			return result{}, err
		}
		if current.Next <= index {
			break
		}
		index = current.Next
		if current, err = call[chunk](ctx, w, http.MethodGet, s.path()+"/result/chunks/"+strconv.Itoa(index), nil); err != nil {
			return result{}, err
		}
	}
	if s.Manifest.Truncated || len(r.Rows) < s.Manifest.Rows {
		return result{}, fmt.Errorf("the warehouse sent only the first %d rows of a result; try again, or select fewer models", len(r.Rows))
	}
	return r, nil
}

func (r *result) add(rows [][]*string) error {
	for _, row := range rows {
		if len(row) != len(r.Columns) {
			return fmt.Errorf("the warehouse sent a row of %d values for %d columns; try again", len(row), len(r.Columns))
		}
		cells := make([]warehouse.Cell, len(row))
		for i, value := range row {
			if cells[i].Null = value == nil; value != nil {
				cells[i].Text = format(*value, r.types[i])
			}
		}
		r.Rows = append(r.Rows, cells)
	}
	return nil
}

func format(text, typeText string) string {
	switch name, _, _ := strings.Cut(strings.ToUpper(typeText), "("); name {
	case "FLOAT", "DOUBLE":
		return webapi.Float(text)
	case "DECIMAL":
		if strings.Contains(text, "E") { // as Java writes the smallest, such as 0E-10
			return webapi.Float(text)
		}
	case "BINARY":
		return webapi.Bytes(text)
	case "TIMESTAMP":
		return webapi.Time(text)
	case "TIMESTAMP_NTZ":
		return webapi.Time(strings.TrimSuffix(text, "Z"))
	}
	return text
}
