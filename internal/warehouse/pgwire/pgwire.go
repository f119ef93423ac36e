// Package pgwire runs statements on servers that speak the Postgres protocol, Redshift among them. It uses only what
// both have: unnamed extended queries, read-only transactions and SET.
package pgwire

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

// Comment starts each of our statements, to tell them apart in the server's history.
const Comment = "/* " + warehouse.QueryTag + " */"

const (
	defaultConnectTimeout = 10 // seconds
	// cancelGrace is how long the server may take to answer a cancellation before the connection is dropped.
	cancelGrace = 2 * time.Second
	// serverMargin puts the server's own timeout, which outlives this process, just after ours.
	serverMargin = 5 * time.Second
)

// Server says how to connect. An empty field takes libpq's default or environment variable.
type Server struct {
	Dialect *dialect.Dialect

	Host, Database, User, Password        string
	Port                                  int
	SSLMode, SSLCert, SSLKey, SSLRootCert string
	ConnectTimeout                        int // seconds

	// AsLibpq is true where dbt connects through libpq, so that the demands of its variables must be met.
	AsLibpq bool
	// WritesToRead is true where a plain SELECT may need temporary tables, and so fail in a read-only transaction.
	WritesToRead bool
	// Login, if set, gives each new connection its user and password, for those that expire.
	Login func(context.Context) (user, password string, err error)
	// Setup holds the statements that each connection starts with.
	Setup []string
}

// DB has the Query, Exec and Close of a telemetry.Source.
type DB struct {
	db      *sql.DB
	dialect *dialect.Dialect
	options warehouse.Options
	reading sql.TxOptions
}

// Open connects, to find out at once whether it can.
func Open(ctx context.Context, server Server, options warehouse.Options) (*DB, error) {
	config, err := server.connConfig(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("the %s settings cannot be used; check profiles.yml and the PG variables: %w", server.Dialect.Title, err)
	}
	timeout := fmt.Sprintf("set statement_timeout = %d", (sqldb.Timeout(options) + serverMargin).Milliseconds())
	db := stdlib.OpenDB(*config, stdlib.OptionBeforeConnect(server.logIn), stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		for _, statement := range append([]string{timeout}, server.Setup...) {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return errors.Join(err, conn.Close(ctx))
			}
		}
		return nil
	}))
	if err := db.PingContext(ctx); err != nil {
		err = fmt.Errorf("cannot connect to %s; %s: %w", server.Dialect.Title, remedy(err), errors.Join(err, db.Close()))
		return nil, cmp.Or(ctx.Err(), err)
	}
	return &DB{db: db, dialect: server.Dialect, options: options, reading: sql.TxOptions{ReadOnly: !server.WritesToRead}}, nil
}

func (s Server) logIn(ctx context.Context, config *pgx.ConnConfig) (err error) {
	if s.Login != nil {
		config.User, config.Password, err = s.Login(ctx)
	}
	return err
}

func (s Server) connConfig(dir string) (*pgx.ConnConfig, error) {
	settings := [][2]string{
		{"host", s.Host}, {"dbname", s.Database}, {"user", s.User}, {"sslmode", s.SSLMode},
		{"connect_timeout", strconv.Itoa(cmp.Or(s.ConnectTimeout, defaultConnectTimeout))},
		{"application_name", warehouse.QueryTag}, {"client_encoding", "UTF8"},
	}
	if s.Port != 0 {
		settings = append(settings, [2]string{"port", strconv.Itoa(s.Port)})
	}
	for _, file := range [][2]string{{"sslcert", s.SSLCert}, {"sslkey", s.SSLKey}, {"sslrootcert", s.SSLRootCert}} {
		if path := file[1]; path != "" && path != "system" {
			var err error
			if file[1], err = sqldb.Resolve(path, dir); err != nil {
				return nil, err
			}
		}
		settings = append(settings, file)
	}
	var text strings.Builder
	for _, setting := range settings {
		if setting[1] != "" {
			fmt.Fprintf(&text, "%s='%s' ", setting[0], strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(setting[1]))
		}
	}
	config, err := pgx.ParseConfig(text.String())
	if err != nil {
		return nil, err
	}
	if err := s.meetDemands(&config.Config); err != nil {
		return nil, err
	}
	config.Password = cmp.Or(s.Password, config.Password) // kept out of the text, which errors quote
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelGrace}
	}
	return config, nil
}

func remedy(err error) string {
	switch SQLState(err) {
	case "":
		return "check host, port and sslmode in profiles.yml, and that the server is running"
	case "28P01", "28000":
		return "check user, password and sslmode in profiles.yml"
	case "3D000":
		return "check dbname in profiles.yml"
	}
	return "check the profile with `dbt debug`"
}

// SQLState is the server's code for an error, or empty if the error is not the server's.
func SQLState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Query runs one SELECT in a transaction that is then rolled back, and is read-only where it can be.
func (d *DB) Query(ctx context.Context, query string) (result warehouse.Result, err error) {
	if err := sqldb.RequireQuery(d.dialect, query); err != nil {
		return result, err
	}
	err = sqldb.Within(ctx, sqldb.Timeout(d.options), func(ctx context.Context) error {
		tx, err := d.db.BeginTx(ctx, &d.reading)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()                 // if this fails, the driver drops the connection
		rows, err := tx.QueryContext(ctx, Comment+" "+query) //nolint:rowserrcheck // Collect checks it
		if err != nil {
			return err
		}
		result, err = sqldb.Collect(rows, sqldb.Format)
		return err
	})
	return result, err
}

// Exec runs a statement that changes something, if the options allow it.
func (d *DB) Exec(ctx context.Context, statement string) error {
	if !d.options.Writable {
		return warehouse.ErrReadOnly
	}
	return sqldb.Within(ctx, sqldb.Timeout(d.options), func(ctx context.Context) error {
		_, err := d.db.ExecContext(ctx, Comment+" "+statement)
		return err
	})
}

// Close closes every connection.
func (d *DB) Close() error { return d.db.Close() }
