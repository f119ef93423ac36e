package databricks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/oauth2"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
	"github.com/incrementalize/incrementalize/telemetry"
)

type connection struct {
	root, id string
	session  *webapi.Session
	client   *http.Client
	config   Config
	options  warehouse.Options
}

// Open looks the SQL warehouse up, to find out at once whether it can. That does not start it; the first statement does.
//
// Databricks has no read-only transactions. Query refuses whatever is not a single SELECT, and only the caller's
// grants can enforce more.
func Open(ctx context.Context, config Config, options warehouse.Options) (telemetry.Source, error) {
	root, err := config.root()
	if err != nil {
		return nil, err
	}
	id, workspace, err := config.warehouse()
	if err != nil {
		return nil, err
	}
	tokens, err := config.tokens(webapi.LoginContext(ctx), root)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if workspace != "" {
		header.Set("X-Databricks-Org-Id", workspace)
	}
	config.Catalog = cmp.Or(config.Catalog, config.Database)
	session := webapi.NewSession(ctx, tokens, header, options)
	w := &connection{root: root.String(), id: id, session: session, client: session.Client(), config: config, options: options}
	err = sqldb.Within(ctx, sqldb.Timeout(options), func(ctx context.Context) error {
		_, err := call[struct{}](ctx, w, http.MethodGet, "/api/2.0/sql/warehouses/"+id, nil)
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("cannot connect to %v; %s: %w", config, loginRemedy(err), err))
	}
	return w, nil
}

func loginRemedy(err error) string {
	if _, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "check client_id and client_secret in profiles.yml"
	}
	if refusal, ok := errors.AsType[*refusalError](err); ok {
		switch refusal.status {
		case http.StatusUnauthorized, http.StatusForbidden:
			return "check the token in profiles.yml, and that its owner has CAN USE on the SQL warehouse"
		case http.StatusBadRequest, http.StatusNotFound:
			return "check http_path in profiles.yml"
		}
	}
	return "check host in profiles.yml, and the network"
}

func (w *connection) Query(ctx context.Context, query string) (warehouse.Result, error) {
	if err := sqldb.RequireQuery(dialect.Databricks, query); err != nil {
		return warehouse.Result{}, err
	}
	result, err := w.run(ctx, query)
	return result.Result, err
}

func (w *connection) Exec(ctx context.Context, sql string) error {
	if !w.options.Writable {
		return warehouse.ErrReadOnly
	}
	_, err := w.run(ctx, sql)
	return err
}

// Describe asks each table itself, since information_schema has no sizes and leaves out the Hive metastore. A table
// that the caller may not read counts as absent. Delta keeps no row count in its details, so Rows is nil.
func (w *connection) Describe(ctx context.Context, relations []warehouse.Relation) ([]warehouse.Table, error) {
	tables, err := sqldb.DescribeEach(ctx, relations, w.describe)
	return tables, err
}

func (w *connection) describe(ctx context.Context, r warehouse.Relation) (table warehouse.Table, err error) {
	name := dialect.Databricks.QuotePath(r.Database, cmp.Or(r.Schema, w.config.Schema, "default"), r.Name)
	empty, err := w.run(ctx, "select * from "+name+" limit 0")
	if unresolved(err) {
		return table, nil
	}
	if err != nil {
		return table, fmt.Errorf("describing %s: %w", r.Name, err)
	}
	for i, column := range empty.Columns {
		table.Columns = append(table.Columns, warehouse.Column{Name: column, Type: strings.ToLower(empty.types[i])})
	}
	detail, err := w.run(ctx, "describe detail "+name)
	if _, failed := errors.AsType[*statementError](err); failed { // as it does for a view
		return table, nil
	}
	if i := slices.Index(detail.Columns, "sizeInBytes"); i >= 0 && len(detail.Rows) > 0 {
		if bytes, err := strconv.ParseInt(detail.Rows[0][i].Text, 10, 64); err == nil {
			table.Bytes = &bytes
		}
	}
	return table, err
}

func (w *connection) Check(ctx context.Context) []warehouse.Check {
	_, err := w.Query(ctx, "select 1")
	checks := []warehouse.Check{{Name: fmt.Sprint(w.config), Err: err, Remedy: "check the profile with `dbt debug`"}}
	if err != nil {
		return checks
	}
	redacted, err := w.Query(ctx, "select 1 from "+historyTable+" as q where q.start_time >= current_timestamp() - interval 7 day and "+hidden+" limit 1")
	checks = append(checks, warehouse.Check{Name: historyTable, Err: err, Remedy: historyRemedy})
	if err != nil {
		return checks
	}
	if len(redacted.Rows) > 0 {
		err = errors.New("it is redacted, so builds can be matched only by tag or id")
	}
	return append(checks, warehouse.Check{Name: "statement text", Err: err, Remedy: redactedRemedy})
}

// Close has nothing to end, since the API keeps no session.
func (w *connection) Close() error { return nil }
