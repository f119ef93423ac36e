package databricks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

const (
	statementsPath = "/api/2.0/sql/statements"
	// Our statements are marked twice: a tag survives redaction, and a comment a workspace that has no tags.
	tagKey  = "app"
	comment = "/* " + warehouse.QueryTag + " */"
)

type request struct {
	Statement   string `json:"statement"`
	WarehouseID string `json:"warehouse_id"`
	Catalog     string `json:"catalog,omitempty"`
	Disposition string `json:"disposition"`
	Format      string `json:"format"`
	WaitTimeout string `json:"wait_timeout"`
	QueryTags   []tag  `json:"query_tags"`
}

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// statement is what the API says of one.
type statement struct {
	ID     string `json:"statement_id"`
	Status struct {
		State    string `json:"state"`
		SQLState string `json:"sql_state"`
		Error    struct {
			Message string `json:"message"`
		} `json:"error"`
	} `json:"status"`
	Manifest manifest `json:"manifest"`
	Result   chunk    `json:"result"`
}

func (s *statement) path() string { return statementsPath + "/" + url.PathEscape(s.ID) }

// ended is false for an empty reply too.
func (s *statement) ended() bool {
	return s.Status.State != "" && s.Status.State != "PENDING" && s.Status.State != "RUNNING"
}

// statementError is a statement that the warehouse took, and could not run.
type statementError struct{ sqlState, message string }

// Error opens with the state, by which a caller knows the warehouse's own words. HY000 is the standard's "general error".
func (e *statementError) Error() string {
	return "(SQLSTATE " + cmp.Or(e.sqlState, "HY000") + "): " + e.message
}

// unresolved reports whether a statement names something that does not exist, or that the caller may not use.
func unresolved(err error) bool {
	failure, ok := errors.AsType[*statementError](err)
	return ok && (strings.HasPrefix(failure.sqlState, "42") || strings.Contains(failure.message, "_NOT_FOUND]") ||
		strings.Contains(failure.message, "PERMISSION"))
}

// run leaves redaction to its callers, who may first need the error's kind.
func (w *connection) run(ctx context.Context, sql string) (result result, err error) {
	var s statement
	err = sqldb.Within(ctx, sqldb.Timeout(w.options), func(ctx context.Context) error {
		if s, err = w.execute(ctx, sql); err == nil {
			result, err = w.fetch(ctx, &s)
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) && s.Status.State == "PENDING" {
		err = fmt.Errorf("the SQL warehouse was still starting, or had no room; try again in a few minutes: %w", err)
	}
	return result, err
}

// execute submits a statement without waiting, so that its id is known in time to cancel it, and polls until it ends.
func (w *connection) execute(ctx context.Context, sql string) (s statement, err error) {
	body, err := json.Marshal(request{
		Statement: comment + " " + sql, WarehouseID: w.id, Catalog: w.config.Catalog,
		Disposition: "INLINE", Format: "JSON_ARRAY", WaitTimeout: "0s", QueryTags: []tag{{tagKey, warehouse.QueryTag}},
	})
	if err != nil {
		return s, err
	}
	lingering, stop := webapi.Linger(ctx)
	defer stop()
	if s, err = call[statement](lingering, w, http.MethodPost, statementsPath, body); err != nil || s.ID == "" {
		return s, cmp.Or(err, errors.New("the workspace gave the statement no id; check host in profiles.yml"))
	}
	err = webapi.Poll(ctx, func() (bool, error) {
		latest, err := call[statement](ctx, w, http.MethodGet, s.path(), nil)
		if err == nil {
			s.Status, s.Manifest, s.Result = latest.Status, latest.Manifest, latest.Result
		}
		return s.ended(), err
	})
	if err != nil {
		_, _ = call[struct{}](lingering, w, http.MethodPost, s.path()+"/cancel", nil) // the first error says more
		return s, err
	}
	switch {
	case s.Status.State == "SUCCEEDED":
	case s.Status.Error.Message == "":
		return s, errors.New("the warehouse reports the statement as " + s.Status.State + "; try again")
	default:
		return s, &statementError{s.Status.SQLState, s.Status.Error.Message}
	}
	return s, nil
}
