package verify

import "github.com/incrementalize/incrementalize/internal/dialect"

// flavour is what a scratch schema needs to know of a warehouse beyond its dialect.
type flavour struct {
	// objects lists the name and type of everything in a schema. {catalog} is a quoted database and a dot, or nothing;
	// {path} is the quoted schema with its database; {database} and {schema} are strings.
	objects string
	// clone copies the table %[2]s to %[1]s without copying its data. It is empty where there is no such statement.
	clone string
	// grant is what lets a login create a schema.
	grant string
	// disarm holds the config() arguments that switch off settings which reach outside the schema.
	disarm string
	// bareSchemas is true when a schema's name cannot be qualified by its database.
	bareSchemas bool
	// exclusive is true when dbt cannot connect while we are connected.
	exclusive bool
}

var flavours = map[*dialect.Dialect]flavour{
	dialect.Snowflake: {
		objects: "select table_name, table_type from {catalog}information_schema.tables where table_schema = {schema}",
		clone:   "create transient table %[1]s clone %[2]s",
		grant:   "CREATE SCHEMA on the database",
	},
	dialect.BigQuery: {
		objects: "select table_name, table_type from {path}.INFORMATION_SCHEMA.TABLES",
		clone:   "create table %[1]s clone %[2]s",
		grant:   "bigquery.datasets.create on the project",
		disarm:  ", grant_access_to=none",
	},
	dialect.Databricks: {
		objects: "select table_name, table_type from {catalog}information_schema.tables where table_schema = {schema}",
		clone:   "create table %[1]s shallow clone %[2]s",
		grant:   "CREATE SCHEMA on the catalog",
		disarm:  ", location_root=none",
	},
	dialect.Redshift: {
		objects: "select table_name, table_type from svv_all_tables where database_name = {database} and schema_name = {schema}",
		grant:   "CREATE on the database", bareSchemas: true,
	},
	// information_schema would hide the tables that the login has no right to.
	dialect.Postgres: {
		objects: `select relname, case relkind when 'v' then 'VIEW' else 'TABLE' end
from pg_catalog.pg_class join pg_catalog.pg_namespace n on n.oid = relnamespace
where nspname = {schema} and relkind in ('r', 'p', 'v', 'm', 'f')`,
		grant: "CREATE on the database", bareSchemas: true,
	},
	dialect.DuckDB: {
		objects:   "select table_name, table_type from information_schema.tables where table_catalog = {database} and lower(table_schema) = {schema}",
		grant:     "write access to the database's file",
		exclusive: true,
	},
}
