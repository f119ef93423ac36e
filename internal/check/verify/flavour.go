package verify

import (
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// flavour is what a scratch schema needs to know of a warehouse beyond its dialect.
type flavour struct {
	// objects lists the name and type of everything in a schema. [Place.fill] completes it, and the other SQL here.
	objects string
	// clone copies the table %[2]s to %[1]s without copying its data. It is empty where there is no such statement.
	clone string
	// grant is what lets a login create a schema.
	grant string
	// disarm holds the config() arguments that switch off settings which reach outside the schema.
	disarm string
	// needsAnalyze is true when a new table has no statistics.
	needsAnalyze bool

	readers readersFunc
	// revoke takes the schema from the reader that is added to it, and seal takes its tables from everyone.
	revoke, seal string
	// unsealed lists those whom seal does not stop.
	unsealed readersFunc
	// turnReadOnly is a condition that holds, and forbids every write but that of the statement which it is in.
	turnReadOnly string

	// session holds the patterns of the statements that change only a session. routines lists what a query can call.
	session  []string
	routines string
	// known lists every word that may stand before a bracket, where dbt's engine may have functions that ours lacks.
	known string
	// oneDatabase is true when a session can write to only one database, which a name may then leave out.
	oneDatabase bool
	// renameMoves is true when a new name without a schema would move a table to the session's.
	renameMoves bool
}

// postgresSettings leaves out those that change the login, or how the text of a statement is read.
const postgresSettings = `set (?:local |session )?(?!«?(?:role|session_authorization|standard_conforming_strings|backslash_quote|client_encoding|\w*read_only)\b)` +
	`(?:time zone\b|transaction isolation level\b|` + anyPath + ` (?:=|to\b))`

// bareSchemas holds the warehouses in which a schema's name cannot be qualified by its database. It stands apart from
// flavours, whose readers use it.
var bareSchemas = map[*dialect.Dialect]bool{dialect.Postgres: true, dialect.Redshift: true}

var flavours = map[*dialect.Dialect]flavour{
	dialect.Snowflake: {
		objects: "select table_name, table_type from {catalog}information_schema.tables where table_schema = {schema}",
		clone:   "create transient table %[1]s clone %[2]s",
		grant:   "CREATE SCHEMA on the database",
		readers: shownGrants("current_role()", snowflakeReader), revoke: "revoke all privileges on schema {path} from ",
		session: []string{`alter session (?:un)?set\b`, `use warehouse\b`, `(?:un)?set [\w(]`}, renameMoves: true,
	},
	dialect.BigQuery: {
		objects: "select table_name, table_type from {path}.INFORMATION_SCHEMA.TABLES",
		clone:   "create table %[1]s clone %[2]s",
		grant:   "bigquery.datasets.create on the project",
		disarm:  ", grant_access_to=none",
		// A dataset inherits the project's roles, which SQL can neither list nor revoke.
		readers: always("whoever has a role that reads data in its project"),
		session: []string{`declare\b`, `set [\w(@]`},
	},
	dialect.Databricks: {
		objects: "select table_name, table_type from {catalog}information_schema.tables where table_schema = {schema}",
		clone:   "create table %[1]s shallow clone %[2]s",
		grant:   "CREATE SCHEMA on the catalog",
		disarm:  ", location_root=none",
		readers: shownGrants("current_user()", databricksReader),
		session: []string{`declare\b`, `set (?!.*\bparser\b)(?:time zone\b|(?:var |variable )?` + anyPath + ` =)`, `use catalog\b`}, renameMoves: true,
	},
	dialect.Redshift: {
		objects: "select table_name, table_type from svv_all_tables where database_name = {database} and schema_name = {schema}",
		grant:   "CREATE on the database",
		readers: listedBy("select usename from pg_user where not usesuper and usename <> current_user and has_schema_privilege(usename, {schema}, 'usage')"),
		session: []string{postgresSettings}, oneDatabase: true,
	},
	// information_schema would hide the tables that the login has no right to.
	dialect.Postgres: {
		objects: `select relname, case relkind when 'v' then 'VIEW' else 'TABLE' end
from pg_catalog.pg_class join pg_catalog.pg_namespace n on n.oid = relnamespace
where nspname = {schema} and relkind in ('r', 'p', 'v', 'm', 'f')`,
		grant: "CREATE on the database", needsAnalyze: true,
		readers: listedBy(`select distinct case grantee when 0 then 'public' else grantee::regrole::text end
from pg_catalog.pg_namespace, aclexplode(nspacl) where nspname = {schema} and grantee <> nspowner`),
		revoke: "revoke all on schema {path} from ", seal: postgresSeal, unsealed: listedBy(postgresUnsealed),
		turnReadOnly: "(select pg_catalog.set_config('transaction_read_only', 'on', true)) = 'on'",
		session:      []string{postgresSettings}, routines: postgresRoutines, oneDatabase: true,
	},
	dialect.DuckDB: {
		objects: "select table_name, table_type from information_schema.tables where table_catalog = {database} and lower(table_schema) = {schema}",
		grant:   "write access to the database's folder",
		readers: always(),
		// Other settings name files to write.
		session: []string{`(?:set|pragma) (?:session |global )?(?:variable|time zone|timezone|calendar|threads|(?:max_)?memory(?:_limit)?|search_path|schema|` +
			`preserve_insertion_order|default_\w*order|default_collation|integer_division|ieee_floating_point_ops|max_expression_depth|(?:en|dis)able_progress_bar)\b`},
		routines: duckDBRoutines, known: duckDBKnown, oneDatabase: true,
	},
}

// fill completes a flavour's SQL. {catalog} is a quoted database and a dot, or nothing; {path} is the quoted schema with
// its database; {database} and {schema} are strings.
func (p Place) fill(template string) string {
	catalog := ""
	if p.Database != "" {
		catalog = p.Dialect.Quote(p.Database) + "."
	}
	return strings.NewReplacer("{catalog}", catalog, "{path}", p.path(""), "{database}", p.Dialect.Literal(p.Database), "{schema}", p.Dialect.Literal(p.Schema)).Replace(template)
}
