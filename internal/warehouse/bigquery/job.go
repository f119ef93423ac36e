package bigquery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	api "google.golang.org/api/bigquery/v2"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

const (
	// labelKey is the label whose value marks our jobs.
	labelKey = "app"
	// minimumBilled is what BigQuery bills at least for each table that a query reads.
	minimumBilled = 10 << 20
	// pollWait is how long BigQuery may hold a request for results that are not ready.
	pollWait = 10 * time.Second
	// serverMargin puts the job's own timeout, which outlives this process, just after ours.
	serverMargin = 5 * time.Second
)

type statement struct {
	sql      string
	location string // empty lets BigQuery infer it from the tables
	writes   bool
}

// run passes each page of a statement's rows to use.
func (w *connection) run(ctx context.Context, s statement, use func(warehouse.Result) error) error {
	return w.explain(sqldb.Within(ctx, sqldb.Timeout(w.options), func(ctx context.Context) error {
		job := w.newJob(s)
		plan, err := w.dryRun(ctx, job)
		if err != nil {
			return err
		}
		if !s.writes && plan.StatementType != "SELECT" {
			return sqldb.ErrNotQuery
		}
		left, err := w.budget.reserve(plan.TotalBytesProcessed)
		if err != nil {
			return err
		}
		job.Configuration.Query.MaximumBytesBilled = w.billingLimit(plan, left)
		page, err := w.execute(ctx, job)
		if err != nil {
			if hasStatus(err, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound) { // a cancelled job may be billed; a failed one is not
				w.budget.settle(plan.TotalBytesProcessed, 0)
			}
			return err
		}
		w.budget.settle(plan.TotalBytesProcessed, page.TotalBytesProcessed)
		return w.readPages(ctx, job.JobReference, page, use)
	}))
}

// newJob chooses the job's id, so that a repeated request cannot start a second one.
func (w *connection) newJob(s statement) *api.Job {
	return &api.Job{
		JobReference: &api.JobReference{ProjectId: w.config.ExecutionProject, JobId: warehouse.QueryTag + "_" + rand.Text(), Location: s.location},
		Configuration: &api.JobConfiguration{
			Labels:       map[string]string{labelKey: warehouse.QueryTag},
			JobTimeoutMs: (sqldb.Timeout(w.options) + serverMargin).Milliseconds(),
			Reservation:  w.config.Reservation,
			Query:        &api.JobConfigurationQuery{Query: s.sql, UseLegacySql: new(false)},
		},
	}
}

// dryRun returns what a job would do, and learns where it would run.
func (w *connection) dryRun(ctx context.Context, job *api.Job) (*api.JobStatistics2, error) {
	job.Configuration.DryRun = true
	planned, err := w.insert(ctx, job)
	job.Configuration.DryRun = false
	if err != nil {
		return nil, err
	}
	if planned.Statistics == nil || planned.Statistics.Query == nil {
		return nil, errors.New("not run: BigQuery's dry run gave no estimate; try again, or check api_endpoint in profiles.yml")
	}
	return planned.Statistics.Query, nil
}

// billingLimit has BigQuery enforce the budget too, since some estimates are too low, as for external tables. It leaves
// room for the minimum charge, which would otherwise stop a query that scans next to nothing.
func (w *connection) billingLimit(plan *api.JobStatistics2, left int64) int64 {
	limit := max(left, plan.TotalBytesProcessed+minimumBilled*int64(max(len(plan.ReferencedTables), 1)))
	return min(limit, cmp.Or(w.config.MaximumBytesBilled, limit))
}

func (w *connection) insert(ctx context.Context, job *api.Job) (*api.Job, error) {
	inserted, err := webapi.Retry(ctx, transient, func() (*api.Job, error) {
		return w.service.Jobs.Insert(job.JobReference.ProjectId, job).Context(ctx).Do()
	})
	if err == nil && inserted.JobReference != nil {
		job.JobReference.Location = cmp.Or(inserted.JobReference.Location, job.JobReference.Location)
	}
	return inserted, err
}

// execute starts a job and waits for its first page. If that does not come, the job is cancelled.
func (w *connection) execute(ctx context.Context, job *api.Job) (page *api.GetQueryResultsResponse, err error) {
	lingering, stop := webapi.Linger(ctx)
	defer stop()
	ref := job.JobReference
	// A conflict means that an earlier attempt got through.
	if _, err = w.insert(lingering, job); err == nil || hasStatus(err, http.StatusConflict) {
		page, err = w.page(ctx, ref, "")
	}
	if err != nil && !hasStatus(err, http.StatusBadRequest) {
		_, _ = w.service.Jobs.Cancel(ref.ProjectId, ref.JobId).Location(ref.Location).Context(lingering).Do() // failing that, it times out
	}
	return page, err
}

func (w *connection) page(ctx context.Context, job *api.JobReference, token string) (page *api.GetQueryResultsResponse, err error) {
	call := w.service.Jobs.GetQueryResults(job.ProjectId, job.JobId).Location(job.Location).
		TimeoutMs(pollWait.Milliseconds()).FormatOptionsUseInt64Timestamp(true).Context(ctx)
	if token != "" {
		call.PageToken(token)
	}
	err = webapi.Poll(ctx, func() (bool, error) {
		page, err = webapi.Retry(ctx, transient, func() (*api.GetQueryResultsResponse, error) { return call.Do() })
		return err == nil && page.JobComplete, err
	})
	return page, err
}

func (w *connection) readPages(ctx context.Context, job *api.JobReference, page *api.GetQueryResultsResponse, use func(warehouse.Result) error) error {
	schema := cmp.Or(page.Schema, &api.TableSchema{})
	for {
		result, err := readRows(schema.Fields, page.Rows)
		if err != nil {
			return err
		}
		if err := use(result); err != nil || page.PageToken == "" {
			return err
		}
		if page, err = w.page(ctx, job, page.PageToken); err != nil {
			return err
		}
	}
}
