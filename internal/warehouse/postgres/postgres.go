// Package postgres connects to Postgres from a dbt-postgres profile, and reads its catalog and pg_stat_statements.
package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/pgwire"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Config holds the fields of a dbt-postgres profile. Printing it shows no secret.
type Config struct {
	Host     string `yaml:"host"`
	Port     int    `yaml:"port"`
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	Database string `yaml:"database"`
	// Pass and DBName are dbt's other spellings of Password and Database.
	Pass   string `yaml:"pass"`
	DBName string `yaml:"dbname"`

	Role       string `yaml:"role"`
	SearchPath string `yaml:"search_path"`
	// ConnectTimeout is in seconds.
	ConnectTimeout int `yaml:"connect_timeout"`

	SSLMode     string `yaml:"sslmode"`
	SSLCert     string `yaml:"sslcert"`
	SSLKey      string `yaml:"sslkey"`
	SSLRootCert string `yaml:"sslrootcert"`
}

// Format prints the database, the host and the user, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "Postgres database %s on %s as %s", cmp.Or(c.Database, c.DBName), c.Host, c.User)
}

type connection struct {
	*pgwire.DB
	name string
}

// Open connects to the profile's database. Each Query runs in a read-only transaction.
func Open(ctx context.Context, config Config, options warehouse.Options) (telemetry.Source, error) {
	d := dialect.Postgres
	// Literals are written, and times read, in these forms whatever the server's defaults.
	setup := []string{"set standard_conforming_strings = on", "set datestyle = 'ISO'"}
	for _, role := range d.SplitPath(config.Role) {
		setup = append(setup, "set role "+d.Quote(role))
	}
	if config.SearchPath != "" {
		setup = append(setup, "select set_config('search_path', "+d.Literal(config.SearchPath)+", false)")
	}
	db, err := pgwire.Open(ctx, pgwire.Server{
		Dialect: d, AsLibpq: true, Host: config.Host, Port: config.Port, ConnectTimeout: config.ConnectTimeout,
		Database: cmp.Or(config.Database, config.DBName), User: config.User, Password: cmp.Or(config.Password, config.Pass),
		SSLMode: config.SSLMode, SSLCert: config.SSLCert, SSLKey: config.SSLKey, SSLRootCert: config.SSLRootCert,
		Setup: setup,
	}, options)
	if err != nil {
		return nil, err
	}
	return &connection{DB: db, name: fmt.Sprint(config)}, nil
}

// describeSQL takes rows of position, database, schema and name. A table that was never analyzed has -1 rows (before
// version 14, no rows and no pages). A partitioned table has no storage of its own, so its leaves are added up.
const describeSQL = `
select wanted.i, size.row_count, size.bytes, a.attname, format_type(coalesce(nullif(t.typbasetype, 0), a.atttypid), greatest(a.atttypmod, t.typtypmod))
from (values %s) as wanted (i, db, schema, name)
join pg_catalog.pg_namespace as n on n.nspname = coalesce(nullif(wanted.schema, ''), current_schema())
join pg_catalog.pg_class as c on c.relnamespace = n.oid and c.relname = wanted.name and c.relkind in ('r', 'p', 'm', 'v', 'f')
cross join lateral (
  select case when bool_and(p.reltuples > 0 or p.reltuples = 0 and pg_relation_size(p.oid) = 0)
              then cast(sum(cast(p.reltuples as double precision)) as bigint) end as row_count,
         sum(pg_table_size(p.oid)) as bytes
  from pg_catalog.pg_class as p
  where p.relkind in ('r', 'm') and p.oid in (select c.oid union select relid from pg_partition_tree(c.oid) where c.relkind = 'p')
) as size
join pg_catalog.pg_attribute as a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
join pg_catalog.pg_type as t on t.oid = a.atttypid
where wanted.db in ('', current_database())
order by wanted.i, a.attnum`

func (w *connection) Describe(ctx context.Context, relations []warehouse.Relation) ([]warehouse.Table, error) {
	if len(relations) == 0 {
		return nil, nil
	}
	result, err := w.Query(ctx, fmt.Sprintf(describeSQL, sqldb.Values(dialect.Postgres, relations)))
	if err != nil {
		return nil, fmt.Errorf("reading Postgres's catalog: %w", err)
	}
	return sqldb.Tables(relations, result), nil
}

func (w *connection) Check(ctx context.Context) []warehouse.Check {
	_, err := w.Query(ctx, "select 1")
	checks := []warehouse.Check{{Name: w.name, Err: err, Remedy: "check the profile with `dbt debug`"}}
	if err != nil {
		return checks
	}
	_, hidden, err := w.statistics(ctx)
	checks = append(checks, warehouse.Check{Name: "pg_stat_statements", Err: err, Remedy: installRemedy})
	if err != nil {
		return checks
	}
	others := warehouse.Check{Name: "other users' statements", Remedy: hiddenRemedy}
	if hidden {
		others.Err = errHidden
	}
	return append(checks, others)
}
