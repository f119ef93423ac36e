package snowflake

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry"
)

const (
	// historyBatch bounds how many statements are held at once.
	historyBatch = 1000
	// pageLimit is the most rows that the INFORMATION_SCHEMA function returns.
	pageLimit = 10000
	// recentReach is how far back that function may be asked, less a margin for our clock.
	recentReach = 7*24*time.Hour - 15*time.Minute
)

func (w *connection) History(ctx context.Context, query telemetry.HistoryQuery, yield func(telemetry.Statement)) (notes []string, err error) {
	if err = w.accountHistory(ctx, query, true, yield); denied(err) {
		notes = []string{"QUERY_ATTRIBUTION_HISTORY is not readable, so costs are estimated from run time. For exact credits, " +
			w.grant("USAGE_VIEWER") + "."}
		err = w.accountHistory(ctx, query, false, yield)
	}
	if denied(err) {
		notes, err = w.recentHistory(ctx, query, yield)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Snowflake's query history; export it with `incrementalize history-sql` and pass --history: %w", err)
	}
	return notes, nil
}

func (w *connection) accountHistory(ctx context.Context, query telemetry.HistoryQuery, withCredits bool, yield func(telemetry.Statement)) error {
	sql := accountHistorySQL(timestamp(query.Since), query.Targets, withCredits)
	return w.stream(ctx, sql, historyBatch, func(batch warehouse.Result) error { return telemetry.Statements(batch, yield) })
}

// recentHistory pages backwards through the INFORMATION_SCHEMA function.
func (w *connection) recentHistory(ctx context.Context, query telemetry.HistoryQuery, yield func(telemetry.Statement)) ([]string, error) {
	notes := []string{"ACCOUNT_USAGE is not readable, so history comes from INFORMATION_SCHEMA: 7 days at most, and only this " +
		"user's statements and those on warehouses that the role monitors. For all of it, " + w.grant("GOVERNANCE_VIEWER") + "."}
	database := w.database()
	if database == "" && len(query.Targets) > 0 {
		database = query.Targets[0].Relation.Database
	}
	seen := map[string]bool{} // pages overlap, so that statements which ended together are not lost between two
	once := func(s telemetry.Statement) {
		if !seen[s.ID] && !s.Start.Before(query.Since) {
			seen[s.ID] = true
			yield(s)
		}
	}
	for until := (time.Time{}); ; {
		since := time.Now().Add(-recentReach)
		if query.Since.After(since) {
			since = query.Since
		}
		if !until.IsZero() && !until.After(since) {
			return notes, nil
		}
		result, err := w.query(ctx, recentHistorySQL(database, since, until, query.Targets))
		if err != nil {
			return nil, err
		}
		wanted, next := splitPage(result)
		if err := telemetry.Statements(wanted, once); err != nil || next.IsZero() {
			return notes, err
		}
		if !until.IsZero() && !next.Before(until) {
			return append(notes, fmt.Sprintf("Too many statements ended at %s to page past them, so earlier history is missing.",
				next.UTC().Format(time.RFC3339))), nil
		}
		until = next
	}
}

// splitPage returns the wanted rows of recentHistorySQL's result, and where the next page ends, or zero after the last.
func splitPage(page warehouse.Result) (wanted warehouse.Result, next time.Time) {
	width := len(page.Columns) - 3
	wanted.Columns = page.Columns[:width]
	for _, row := range page.Rows {
		isWanted, size, oldest := row[width].Text, row[width+1].Text, row[width+2].Text
		if isWanted == "true" {
			wanted.Rows = append(wanted.Rows, row[:width])
		}
		if millis, err := strconv.ParseInt(oldest, 10, 64); err == nil && size == strconv.Itoa(pageLimit) {
			next = time.UnixMilli(millis + 1)
		}
	}
	return wanted, next
}
