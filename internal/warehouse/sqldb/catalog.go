package sqldb

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Values writes relations as the rows of a VALUES list: position, database, schema and name.
func Values(d *dialect.Dialect, relations []warehouse.Relation) string {
	rows := make([]string, len(relations))
	for i, r := range relations {
		rows[i] = fmt.Sprintf("(%d, %s, %s, %s)", i, d.Literal(r.Database), d.Literal(r.Schema), d.Literal(r.Name))
	}
	return strings.Join(rows, ", ")
}

// Tables reads a catalog query that was given Values(relations). The result has a row per column, in order, that
// holds the relation's position, its rows, its bytes, and the column's name and type.
func Tables(relations []warehouse.Relation, result warehouse.Result) []warehouse.Table {
	var tables []warehouse.Table
	previous := -1
	for _, row := range result.Rows {
		position, err := strconv.Atoi(row[0].Text)
		if err != nil || position < 0 || position >= len(relations) {
			continue
		}
		if position != previous {
			tables = append(tables, warehouse.Table{Relation: relations[position], Rows: size(row[1]), Bytes: size(row[2])})
			previous = position
		}
		table := &tables[len(tables)-1]
		table.Columns = append(table.Columns, warehouse.Column{Name: row[3].Text, Type: row[4].Text})
	}
	return tables
}

// size reads a count of rows or bytes. It is nil for NULL and for the negative numbers that stand for "unknown".
func size(cell warehouse.Cell) *int64 {
	n, err := strconv.ParseInt(cell.Text, 10, 64)
	if err != nil || n < 0 {
		return nil
	}
	return &n
}
