//go:build cgo

package duckdb

import (
	"context"
	"fmt"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

// describeSQL takes rows of position, database, schema and name. DuckDB ignores case in names, even quoted ones. Its
// row count is an estimate that still includes deleted rows, and it keeps no size in bytes.
const describeSQL = `
select wanted.i, t.estimated_size, null as bytes, c.column_name, c.data_type
from (values %s) as wanted (i, db, schema, name)
join duckdb_columns() as c
  on lower(c.database_name) = lower(coalesce(nullif(wanted.db, ''), current_database()))
 and lower(c.schema_name) = lower(coalesce(nullif(wanted.schema, ''), current_schema()))
 and lower(c.table_name) = lower(wanted.name)
left join duckdb_tables() as t on t.database_oid = c.database_oid and t.table_oid = c.table_oid
order by wanted.i, c.column_index`

func (w *connection) Describe(ctx context.Context, relations []warehouse.Relation) ([]warehouse.Table, error) {
	if len(relations) == 0 {
		return nil, nil
	}
	result, err := w.Query(ctx, fmt.Sprintf(describeSQL, sqldb.Values(dialect.DuckDB, relations)))
	if err != nil {
		return nil, fmt.Errorf("reading DuckDB's catalog: %w", err)
	}
	return sqldb.Tables(relations, result), nil
}
