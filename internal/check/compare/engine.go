package compare

import (
	"fmt"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// engine is a connection, and how to write SQL for it.
type engine struct {
	*dialect.Comparison
	warehouse warehouse.Warehouse
	dialect   *dialect.Dialect
}

func newEngine(conn warehouse.Warehouse, d *dialect.Dialect) (engine, error) {
	if d.Comparison == nil {
		return engine{}, fmt.Errorf("tables cannot be compared on %s: its adapter is not supported", d.Title)
	}
	return engine{Comparison: d.Comparison, warehouse: conn, dialect: d}, nil
}

func (e engine) tablesSQL(schema warehouse.Relation) string {
	catalog, database := "", "current_database()"
	if schema.Database != "" {
		catalog, database = e.dialect.Quote(schema.Database)+".", e.dialect.Literal(schema.Database)
	}
	return strings.NewReplacer(
		"{catalog}", catalog, "{path}", e.dialect.QuotePath(schema.Database, schema.Schema),
		"{database}", database, "{schema}", e.dialect.Literal(schema.Schema),
	).Replace(e.Tables)
}
