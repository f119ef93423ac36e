// Package fakeredshift stands in for Redshift: a real Postgres cluster with Redshift's system views and functions,
// behind a loopback proxy that respells the little syntax that Postgres lacks. Postgres accepts much that Redshift
// does not, so this cannot show that Redshift takes our SQL.
package fakeredshift

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/emulator"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse/redshift"
)

//go:embed system.sql
var systemSQL string

// Server is one fake cluster.
type Server struct {
	// Postgres takes statements that should not show in the history. The views read the tables of the schema logs,
	// which can be inserted into; logs.add adds a statement to all of them.
	Postgres *pgserver.Server

	port int
}

// Start runs a Server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	// As on Redshift, a backslash in a string is an escape.
	cluster := pgserver.Start(t, "standard_conforming_strings=off", "escape_string_warning=off", "log_min_duration_statement=-1")
	if err := cluster.Run(t.Context(), systemSQL); err != nil {
		t.Fatal(err)
	}
	return &Server{Postgres: cluster, port: startProxy(t, cluster.Config().Port)}
}

// Config is a profile for the superuser.
func (s *Server) Config() redshift.Config {
	return redshift.Config{Host: "127.0.0.1", Port: s.port, User: pgserver.User, Password: pgserver.Password, DBName: pgserver.Database, SSLMode: "disable"}
}

// queryTypes holds the history's words for statements. Any other is DDL.
var queryTypes = map[string]string{
	"CREATE_TABLE_AS_SELECT": "CTAS", "SELECT": "SELECT", "INSERT": "INSERT", "UPDATE": "UPDATE", "DELETE": "DELETE", "MERGE": "OTHER",
}

// Run runs a statement as another client would, such as dbt, and adds it to the history.
func (s *Server) Run(ctx context.Context, sql string) (err error) {
	config, err := pgx.ParseConfig(fmt.Sprintf("host=127.0.0.1 port=%d user=%s dbname=%s sslmode=disable", s.port, pgserver.User, pgserver.Database))
	if err != nil {
		return err
	}
	config.Password = pgserver.Password
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	start := time.Now()
	tag, err := conn.Exec(ctx, sql)
	if err != nil {
		return err
	}
	queryType, known := queryTypes[emulator.Translation{Dialect: dialect.Redshift}.Kind(sql)]
	if !known {
		queryType = "DDL"
	}
	_, err = conn.Exec(ctx, "select logs.add($1, $2, $3, $4)", sql, queryType, tag.RowsAffected(), time.Since(start).Microseconds())
	return err
}
