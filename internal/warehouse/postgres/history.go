package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/pgwire"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

const (
	installRemedy = "add pg_stat_statements to shared_preload_libraries, restart the server and run `create extension pg_stat_statements`; " +
		"or pass a csvlog to --history"
	hiddenRemedy = "if another user runs dbt, have an administrator grant pg_read_all_stats to this one"
	totalsNote   = "pg_stat_statements keeps totals without times, so build times are means and the days of builds are unknown. " +
		"For those, pass a csvlog to --history or run `incrementalize record` after each build."

	stateNotPreloaded = "55000"
	inThisDatabase    = "s.dbid = (select oid from pg_catalog.pg_database where datname = current_database())"
)

var errHidden = errors.New("their text is hidden from this user")

// HistorySQL returns the query that exports pg_stat_statements. That view has no times, so days cannot narrow it.
func HistorySQL(days int) string {
	return fmt.Sprintf(`-- The statements that wrote a table in this database. Save the result as CSV with a header and pass it to --history.
-- These are totals since the statistics were last reset. For each build of the last %d days, pass the server's
-- csvlog files instead (log_destination = 'csvlog', with log_min_duration_statement set).
-- The user needs pg_read_all_stats to see other users' statements.
%s;
`, days, historySQL("pg_stat_statements", nil))
}

func historySQL(view string, targets []telemetry.Target) string {
	sql := `select
  s.queryid,
  case when length(s.query) <= 8000 then s.query
       else left(s.query, 6000) || E'\n...\n' || right(s.query, 2000) end as query,
  s.calls, s.total_exec_time, s.mean_exec_time, s.rows, s.temp_blks_written
from ` + view + ` as s
where ` + inThisDatabase + `
  and s.query ~* '\m(create|insert|update|delete|merge|truncate|copy)\M'
  and s.query not like '` + pgwire.Comment + `%'`
	if words := sqldb.SearchWords(targets); len(words) > 0 {
		for i, word := range words {
			words[i] = dialect.Postgres.Literal(word)
		}
		sql += "\n  and exists (select from unnest(array[" + strings.Join(words, ", ") + "]) as word where strpos(lower(s.query), word) > 0)"
	}
	return sql + "\norder by s.queryid"
}

func (w *connection) History(ctx context.Context, query telemetry.HistoryQuery, yield func(telemetry.Statement)) ([]string, error) {
	view, hidden, err := w.statistics(ctx)
	if errors.Is(err, telemetry.ErrNoHistory) {
		return nil, fmt.Errorf("%w; %s", err, installRemedy)
	}
	var result warehouse.Result
	if err == nil {
		result, err = w.Query(ctx, historySQL(view, query.Targets))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read pg_stat_statements; pass a csvlog to --history instead: %w", err)
	}
	notes := []string{totalsNote}
	if hidden {
		notes = append(notes, "Other users' statements are hidden; "+hiddenRemedy+".")
	}
	return notes, telemetry.Statements(result, yield)
}

// statistics finds the pg_stat_statements view, which may be in any schema, and whether it hides some statements' text.
func (w *connection) statistics(ctx context.Context) (view string, hidden bool, err error) {
	result, err := w.Query(ctx, `select n.nspname from pg_catalog.pg_extension as e
join pg_catalog.pg_namespace as n on n.oid = e.extnamespace where e.extname = 'pg_stat_statements'`)
	if err != nil {
		return "", false, err
	}
	if len(result.Rows) == 0 {
		return "", false, fmt.Errorf("%w: pg_stat_statements is not installed in this database", telemetry.ErrNoHistory)
	}
	view = dialect.Postgres.QuotePath(result.Rows[0][0].Text, "pg_stat_statements")
	result, err = w.Query(ctx, "select 1 from "+view+" as s where "+inThisDatabase+" and s.query = '<insufficient privilege>' limit 1")
	if pgwire.SQLState(err) == stateNotPreloaded {
		return "", false, fmt.Errorf("%w: the server has not loaded pg_stat_statements", telemetry.ErrNoHistory)
	}
	return view, len(result.Rows) > 0, err
}
