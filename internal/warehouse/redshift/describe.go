package redshift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/pgwire"
)

// Each query takes a list of schemas and a list of names, and starts its rows with a relation. They are joined here,
// because Redshift cannot join a view of the leader node's catalog with one of the compute nodes'.
const (
	columnsSQL = `select table_catalog, table_schema, table_name, column_name, data_type, numeric_precision, numeric_scale
from svv_columns where table_schema in (%s) and table_name in (%s) order by ordinal_position`
	otherColumnsSQL = `select database_name, schema_name, table_name, column_name, data_type, numeric_precision, numeric_scale
from svv_all_columns where database_name <> current_database() and schema_name in (%s) and table_name in (%s) order by ordinal_position`
	// sizesSQL leaves out the deleted rows that await a vacuum. A size is in blocks of 1 MiB.
	sizesSQL = `select rtrim("database"), rtrim("schema"), rtrim("table"),
  cast(coalesce(estimated_visible_rows, tbl_rows) as bigint), cast(size as bigint) * 1048576
from svv_table_info where "schema" in (%s) and "table" in (%s)`
)

// Describe gives sizes only for the connection's own database, and only to a user who may read SVV_TABLE_INFO.
func (w *connection) Describe(ctx context.Context, relations []warehouse.Relation) ([]warehouse.Table, error) {
	if len(relations) == 0 {
		return nil, nil
	}
	var wanted []warehouse.Relation
	for _, relation := range relations {
		wanted = append(wanted, w.spellings(relation)...)
	}
	found, err := w.readCatalog(ctx, wanted)
	if err != nil {
		return nil, fmt.Errorf("reading Redshift's catalog: %w", err)
	}
	var tables []warehouse.Table
	for _, relation := range relations {
		for _, spelling := range w.spellings(relation) {
			if table := found[spelling]; len(table.Columns) > 0 {
				table.Relation = relation
				tables = append(tables, table)
				break
			}
		}
	}
	return tables, nil
}

// spellings lists how a relation may be stored. By default Redshift puts even a quoted name in lower case.
func (w *connection) spellings(r warehouse.Relation) []warehouse.Relation {
	r.Database, r.Schema = cmp.Or(r.Database, w.config.database()), cmp.Or(r.Schema, w.config.Schema, "public")
	return []warehouse.Relation{r, {Database: strings.ToLower(r.Database), Schema: strings.ToLower(r.Schema), Name: strings.ToLower(r.Name)}}
}

func (w *connection) readCatalog(ctx context.Context, relations []warehouse.Relation) (map[warehouse.Relation]warehouse.Table, error) {
	var schemas, names []string
	for _, r := range relations {
		schemas, names = append(schemas, r.Schema), append(names, r.Name)
	}
	type source struct {
		sql      string
		optional bool // if the server refuses it
		read     func(*warehouse.Table, []warehouse.Cell)
	}
	sources := []source{{columnsSQL, false, addColumn}, {sizesSQL, true, setSize}}
	if slices.ContainsFunc(relations, func(r warehouse.Relation) bool { return !strings.EqualFold(r.Database, w.config.database()) }) {
		sources = append(sources, source{otherColumnsSQL, true, addColumn})
	}
	found := map[warehouse.Relation]warehouse.Table{}
	for _, source := range sources {
		result, err := w.Query(ctx, fmt.Sprintf(source.sql, literals(schemas), literals(names)))
		if err != nil && (!source.optional || pgwire.SQLState(err) == "") {
			return nil, err
		}
		for _, row := range result.Rows {
			relation := warehouse.Relation{Database: row[0].Text, Schema: row[1].Text, Name: row[2].Text}
			table := found[relation]
			source.read(&table, row[3:])
			found[relation] = table
		}
	}
	return found, nil
}

func addColumn(table *warehouse.Table, cells []warehouse.Cell) {
	column, precision, scale := warehouse.Column{Name: cells[0].Text, Type: cells[1].Text}, cells[2], cells[3]
	if column.Type == "numeric" && !precision.Null && !scale.Null {
		column.Type += "(" + precision.Text + "," + scale.Text + ")"
	}
	table.Columns = append(table.Columns, column)
}

func setSize(table *warehouse.Table, cells []warehouse.Cell) {
	for i, size := range []**int64{&table.Rows, &table.Bytes} {
		if n, err := strconv.ParseInt(cells[i].Text, 10, 64); err == nil {
			*size = &n
		}
	}
}

func literals(texts []string) string {
	distinct := slices.Compact(slices.Sorted(slices.Values(texts)))
	for i, text := range distinct {
		distinct[i] = dialect.Redshift.Literal(text)
	}
	return strings.Join(distinct, ", ")
}
