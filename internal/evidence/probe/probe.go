// Package probe asks a warehouse read-only questions about data: which keys hold, how times are spread and how late
// rows arrive. Only aggregates come back. A probe that fails leaves its answer unknown, never passed.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// The values of options that are left at zero.
const (
	DefaultConcurrency     = 4
	DefaultApproxThreshold = 0.95
)

// Querier runs one SELECT. A warehouse.Warehouse is one.
type Querier interface {
	Query(ctx context.Context, sql string) (warehouse.Result, error)
}

// Options configure a Prober.
type Options struct {
	Querier Querier
	Dialect *dialect.Dialect
	// Concurrency bounds the queries in flight, across all calls.
	Concurrency int
	// Progress is told of each relation or slice of a call when it is finished. It is never called concurrently.
	Progress func(done, total int, label string)
	// DryRun receives the queries that can be known in advance. None is run, so every answer is unknown.
	// A failure to write is for its owner to report.
	DryRun io.Writer
	// ApproxThreshold is the ratio of estimated distinct values to rows below which a key is not worth an exact count.
	ApproxThreshold float64
}

// Prober asks questions of one warehouse. It is safe for concurrent use.
type Prober struct {
	options  Options
	slots    *semaphore.Weighted
	output   sync.Mutex // guards Progress and DryRun
	sampleTo int        // the most rows that keys are screened on
}

// errDryRun stands in for the result of a query that was only printed. It is never reported.
var errDryRun = errors.New("dry run")

// New returns a Prober.
func New(options Options) *Prober {
	if options.Concurrency <= 0 {
		options.Concurrency = DefaultConcurrency
	}
	options.ApproxThreshold = cmp.Or(options.ApproxThreshold, DefaultApproxThreshold)
	options.Dialect = cmp.Or(options.Dialect, dialect.Generic)
	return &Prober{options: options, slots: semaphore.NewWeighted(int64(options.Concurrency)), sampleTo: 50_000}
}

// Tables returns a Profile for each request, in the same order. Requests for one relation share their queries and
// their answers, except that each has its own BestKey.
func (p *Prober) Tables(ctx context.Context, requests []Request) []Profile {
	var relations []warehouse.Relation
	asked := map[warehouse.Relation][]int{}
	for i, request := range requests {
		if asked[request.Relation] == nil {
			relations = append(relations, request.Relation)
		}
		asked[request.Relation] = append(asked[request.Relation], i)
	}
	profiles := make([]Profile, len(requests))
	p.each(len(relations), func(n int) string {
		indexes := asked[relations[n]]
		own := make([]Request, len(indexes))
		for j, i := range indexes {
			own[j] = requests[i]
		}
		t := newTable(p, relations[n])
		for j, profile := range t.answer(ctx, own) {
			profiles[indexes[j]] = profile
		}
		return t.label
	})
	return profiles
}

// Slices returns a result for each slice, in the same order.
func (p *Prober) Slices(ctx context.Context, slices []Slice) []SliceResult {
	results := make([]SliceResult, len(slices))
	p.each(len(slices), func(i int) string {
		results[i] = p.slice(ctx, slices[i])
		return slices[i].Label
	})
	return results
}

// each does n jobs and reports each under the label that it returns. A dry run does them in order.
func (p *Prober) each(n int, job func(i int) (label string)) {
	var group errgroup.Group
	group.SetLimit(p.options.Concurrency)
	if p.dry() {
		group.SetLimit(1)
	}
	done := 0
	for i := range n {
		group.Go(func() error {
			label := job(i)
			p.output.Lock()
			defer p.output.Unlock()
			if done++; p.options.Progress != nil && !p.dry() {
				p.options.Progress(done, n, label)
			}
			return nil
		})
	}
	_ = group.Wait() // no job returns an error
}

func (p *Prober) dry() bool { return p.options.DryRun != nil }

// query runs one query, or prints it and returns errDryRun.
func (p *Prober) query(ctx context.Context, purpose, sql string) (warehouse.Result, error) {
	switch {
	case p.options.Dialect == dialect.Generic:
		return warehouse.Result{}, errors.New("probes are not supported on this warehouse")
	case p.dry():
		return warehouse.Result{}, p.print(purpose, sql)
	case p.options.Querier == nil:
		return warehouse.Result{}, errors.New("there is no connection to the warehouse")
	}
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return warehouse.Result{}, err
	}
	defer p.slots.Release(1)
	return p.options.Querier.Query(ctx, sql)
}

func (p *Prober) print(purpose, sql string) error {
	p.output.Lock()
	defer p.output.Unlock()
	// A line break in a name would end the comment.
	fmt.Fprintf(p.options.DryRun, "-- %s\n%s;\n\n", strings.Join(strings.Fields(purpose), " "), sql)
	return errDryRun
}
