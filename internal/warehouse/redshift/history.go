package redshift

import (
	"context"
	"fmt"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse/pgwire"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

const retentionNote = "Redshift's history reaches back about a week. Run `incrementalize record` after each build to keep more."

// statementsSQL takes the time to start from. SYS_QUERY_HISTORY cuts text at 4,000 characters, so a longer statement
// is put together from its first two and last two pieces: the table written is named at the start, and dbt's comment
// is at one end or the other. A piece cannot tell its last space from padding, so a short one gets a space back. The
// volt_tt tables are the planner's own, and rows inserted into them are not the statement's.
const statementsSQL = `with writes as (
  select query_id, query_text, query_type, query_label, status, database_name, start_time, end_time, elapsed_time, execution_time
  from sys_query_history
  where start_time >= %[1]s
    and rtrim(status) = 'success'
    and (rtrim(query_type) in ('CTAS', 'INSERT', 'UPDATE', 'DELETE', 'MERGE', 'COPY')
      or rtrim(query_type) not in ('SELECT', 'UNLOAD') and lower(query_text) ~ '(create|insert|update|delete|merge|truncate)[^a-z_]')
    and query_text not like '` + pgwire.Comment + `%%'
), pieces as (
  select t.query_id, t.sequence as n, max(t.sequence) over (partition by t.query_id) as last_n,
    rtrim(t.text) || case when octet_length(rtrim(t.text)) < 4000 then ' ' else '' end as piece
  from sys_query_text as t
  join writes as w on w.query_id = t.query_id
), long_texts as (
  select query_id,
    max(case when n = 0 then piece end) || max(case when n = 1 then piece end)
      || case when max(n) > 3 then '\n...\n' else '' end
      || coalesce(max(case when n > 1 and n = last_n - 1 then piece end), '')
      || coalesce(max(case when n > 1 and n = last_n then piece end), '') as query_text
  from pieces
  where last_n > 0
  group by query_id
), inserted as (
  select query_id, sum(output_rows) as row_count
  from sys_query_detail
  where start_time >= %[1]s
    and rtrim(step_name) = 'insert' and step_id <> -1 and strpos(coalesce(table_name, ''), 'volt_tt') = 0
  group by query_id
)
select w.query_id, coalesce(l.query_text, rtrim(w.query_text)) as query_text,
  rtrim(w.query_type) as query_type, rtrim(w.query_label) as query_label, rtrim(w.status) as status,
  rtrim(w.database_name) as database_name, w.start_time, w.end_time, w.elapsed_time, w.execution_time,
  case when rtrim(w.query_type) <> 'UPDATE' then i.row_count end as rows_inserted
from writes as w
left join long_texts as l on l.query_id = w.query_id
left join inserted as i on i.query_id = w.query_id`

// HistorySQL returns the query that exports the last days of history, of which Redshift keeps about seven.
func HistorySQL(days int) string {
	return fmt.Sprintf(`-- The statements that wrote a table in the last %d days. Save the result as CSV with a header and pass it to --history.
-- Redshift keeps about a week, so keep each export: they may overlap. Query text may hold literal values.
-- Only a superuser, or a user with SYSLOG ACCESS UNRESTRICTED, sees other users' statements.
%s;
`, days, historySQL(dialect.Redshift.MinusDays(dialect.Redshift.Now(), days), nil))
}

func historySQL(since string, targets []telemetry.Target) string {
	sql := fmt.Sprintf(statementsSQL, since)
	if pattern := sqldb.SearchPattern(targets); pattern != "" {
		sql += "\nwhere lower(coalesce(l.query_text, rtrim(w.query_text)) || coalesce(rtrim(w.query_label), '')) ~ " + dialect.Redshift.Literal(pattern)
	}
	return sql + "\norder by w.start_time"
}

func (w *connection) History(ctx context.Context, query telemetry.HistoryQuery, yield func(telemetry.Statement)) ([]string, error) {
	result, err := w.Query(ctx, historySQL("cast('"+query.Since.UTC().Format(time.DateTime)+"' as timestamp)", query.Targets))
	if err != nil {
		return nil, fmt.Errorf("cannot read Redshift's query history; export it with `incrementalize history-sql` and pass --history: %w", err)
	}
	notes := []string{retentionNote}
	if all, err := w.seesAllUsers(ctx); err == nil && !all {
		notes = append(notes, "This user sees only their own statements; "+w.hiddenRemedy()+".")
	}
	return notes, telemetry.Statements(result, yield)
}

// seesAllUsers has to ask, because the views hide other users' rows without an error.
func (w *connection) seesAllUsers(ctx context.Context) (bool, error) {
	me, err := w.Query(ctx, "select user_id, superuser or syslog_access = 'UNRESTRICTED' from svv_user_info where user_name = current_user")
	if err != nil || len(me.Rows) == 0 {
		return false, err
	}
	if me.Rows[0][1].Text == "true" {
		return true, nil
	}
	// A role such as sys:monitor also lifts the restriction.
	others, err := w.Query(ctx, "select 1 from sys_query_history where user_id <> "+me.Rows[0][0].Text+" limit 1")
	return len(others.Rows) > 0, err
}
