package compare

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// flavour is what a comparison needs to know of a warehouse beyond its dialect.
type flavour struct {
	// tables lists a schema's tables and views. {catalog} is a quoted database and a dot, or nothing; {path} is the
	// quoted schema with its database; {database} and {schema} are strings.
	tables string
	// foldsTables is true when a table's name means the same in any case, even quoted.
	foldsTables bool

	double, timestamp, zoned string
	// anyDecimal is a type that holds every exact number. Where there is none, the scale is chosen to fit.
	anyDecimal string
	// trimScale is a function that makes 1.50 hash as 1.5 does, where values keep a scale of their own.
	trimScale string
	// singles are the names of the 32-bit float.
	singles []string
	// serialize is a function that makes text of the nested types that opaque matches. A cast does for all others.
	serialize string
	opaque    *regexp.Regexp
}

var flavours = map[*dialect.Dialect]flavour{
	dialect.Snowflake: {
		tables: "select table_name from {catalog}information_schema.tables where table_schema = {schema}",
		double: "float", timestamp: "timestamp_ntz", zoned: "timestamp_ltz",
	},
	dialect.BigQuery: {
		tables: "select table_name from {path}.INFORMATION_SCHEMA.TABLES",
		double: "float64", timestamp: "timestamp", zoned: "timestamp", anyDecimal: "bignumeric",
		opaque: regexp.MustCompile(`^(array|struct|json|geography|bytes)`), serialize: "to_json_string",
	},
	// Redshift's information_schema covers only the connected database.
	dialect.Redshift: {
		tables: "select table_name from svv_all_tables where database_name = {database} and schema_name = {schema}",
		double: "double precision", timestamp: "timestamp", zoned: "timestamptz", singles: []string{"real", "float4"},
		opaque: regexp.MustCompile(`^super`), serialize: "json_serialize",
	},
	// Postgres leaves materialized views out of information_schema.
	dialect.Postgres: {
		tables: `select table_name from information_schema.tables where table_catalog = {database} and table_schema = {schema}
union all
select matviewname from pg_catalog.pg_matviews where current_database() = {database} and schemaname = {schema}`,
		double: "double precision", timestamp: "timestamp", zoned: "timestamptz", singles: []string{"real", "float4"},
		anyDecimal: "numeric", trimScale: "trim_scale",
	},
	dialect.DuckDB: {
		tables: `select table_name from information_schema.tables
where lower(table_catalog) = lower({database}) and lower(table_schema) = lower({schema})`,
		foldsTables: true,
		double:      "double", timestamp: "timestamp", zoned: "timestamptz", singles: []string{"float", "real"},
	},
	dialect.Databricks: {
		tables:      "select table_name from {catalog}information_schema.tables where table_schema = lower({schema})",
		foldsTables: true,
		double:      "double", timestamp: "timestamp", zoned: "timestamp", singles: []string{"float", "real"},
		opaque: regexp.MustCompile(`^(array|struct|map|variant)`), serialize: "to_json",
	},
}

// engine is a connection, and how to write SQL for it.
type engine struct {
	flavour
	warehouse warehouse.Warehouse
	dialect   *dialect.Dialect
}

func newEngine(conn warehouse.Warehouse, d *dialect.Dialect) (engine, error) {
	f, ok := flavours[d]
	if !ok {
		return engine{}, fmt.Errorf("tables cannot be compared on %s: its adapter is not supported", d.Title)
	}
	return engine{flavour: f, warehouse: conn, dialect: d}, nil
}

func (e engine) tablesSQL(schema warehouse.Relation) string {
	catalog, database := "", "current_database()"
	if schema.Database != "" {
		catalog, database = e.dialect.Quote(schema.Database)+".", e.dialect.Literal(schema.Database)
	}
	return strings.NewReplacer(
		"{catalog}", catalog, "{path}", e.dialect.QuotePath(schema.Database, schema.Schema),
		"{database}", database, "{schema}", e.dialect.Literal(schema.Schema),
	).Replace(e.tables)
}
