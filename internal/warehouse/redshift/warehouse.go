package redshift

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/pgwire"
	"github.com/incrementalize/incrementalize/telemetry"
)

const defaultPort = 5439

type connection struct {
	*pgwire.DB
	config Config
	user   string // as the database knows it, for remedies
}

// Open connects to the profile's database. Each Query runs in a read-only transaction. The instance metadata service
// is asked for credentials only when the method is iam_role.
func Open(ctx context.Context, config Config, options warehouse.Options) (telemetry.Source, error) {
	switch {
	case config.Host == "":
		return nil, missing("host")
	case config.database() == "":
		return nil, missing("dbname")
	}
	d := dialect.Redshift
	server := pgwire.Server{
		Dialect: d, WritesToRead: true, Host: config.Host, Port: cmp.Or(config.Port, defaultPort), ConnectTimeout: config.ConnectTimeout,
		Database: config.database(), User: config.User, Password: cmp.Or(config.Password, config.Pass), SSLMode: config.sslMode(),
		Setup: []string{"set datestyle = 'ISO'", "set query_group = " + d.Literal(cmp.Or(config.QueryGroup, warehouse.QueryTag))},
	}
	for _, role := range d.SplitPath(config.Role) {
		server.Setup = append(server.Setup, "set role "+d.Quote(role))
	}
	if err := config.setLogin(ctx, &server); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	db, err := pgwire.Open(ctx, server, options)
	if err != nil {
		return nil, err
	}
	return &connection{DB: db, config: config, user: server.User}, nil
}

func (c Config) setLogin(ctx context.Context, server *pgwire.Server) error {
	switch c.Method {
	case "", "database":
		if c.User == "" {
			return missing("user")
		}
		return nil
	case methodIAM, methodRole:
		issuer, err := newIAM(ctx, c)
		if err != nil {
			return err
		}
		server.Login = issuer.logIn
		server.User, server.Password, err = issuer.logIn(ctx)
		if c.Method == methodIAM && !c.serverless() {
			server.User = c.User // AWS adds a prefix that is no part of the user's name
		}
		return err
	}
	return fmt.Errorf("the Redshift method %q is not supported; use a target with database, iam or iam_role, or pass --history and --offline", c.Method)
}

func missing(field string) error {
	return fmt.Errorf("the Redshift profile has no %s; set it in profiles.yml", field)
}

func (w *connection) Check(ctx context.Context) []warehouse.Check {
	_, err := w.Query(ctx, "select 1")
	checks := []warehouse.Check{{Name: fmt.Sprint(w.config), Err: err, Remedy: "check the profile with `dbt debug`"}}
	if err != nil {
		return checks
	}
	for _, view := range []string{"SYS_QUERY_HISTORY", "SYS_QUERY_DETAIL", "SYS_QUERY_TEXT", "SVV_COLUMNS", "SVV_TABLE_INFO"} {
		_, err := w.Query(ctx, "select 1 from "+view+" limit 1")
		checks = append(checks, warehouse.Check{Name: view, Err: err, Remedy: w.asSuperuser("grant select on " + view + " to %s")})
	}
	all, err := w.seesAllUsers(ctx)
	if err == nil && !all {
		err = errors.New("they are hidden from this user")
	}
	return append(checks, warehouse.Check{Name: "other users' statements", Err: err, Remedy: w.hiddenRemedy()})
}

func (w *connection) hiddenRemedy() string {
	return "if another user runs dbt, " + w.asSuperuser("alter user %s syslog access unrestricted")
}

// asSuperuser is the remedy of running a statement that names the user.
func (w *connection) asSuperuser(statement string) string {
	return "have a superuser run `" + fmt.Sprintf(statement, dialect.Redshift.Ident(w.user)) + "`"
}
