package webapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	attempts   = 6
	firstRetry = 100 * time.Millisecond
	// grace is how long a warehouse may take to hear that a statement is no longer wanted.
	grace = 2 * time.Second
)

// Transient says whether a failed request is worth repeating, and gives the reply's header if there was one.
type Transient func(error) (header http.Header, ok bool)

// Retry repeats call while it fails in a transient way. The pauses double, and are at least what Retry-After asks.
func Retry[T any](ctx context.Context, transient Transient, call func() (T, error)) (T, error) {
	pauses := &patient{BackOff: &backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: time.Minute}}
	return backoff.Retry(ctx, func() (T, error) {
		value, err := call()
		if err == nil {
			return value, nil
		}
		header, ok := transient(err)
		if !ok {
			return value, backoff.Permanent(err)
		}
		seconds, _ := strconv.Atoi(header.Get("Retry-After")) // absent, or a date
		pauses.asked = time.Duration(seconds) * time.Second
		return value, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(attempts))
}

// patient pauses for at least as long as the server last asked.
type patient struct {
	backoff.BackOff
	asked time.Duration
}

func (p *patient) NextBackOff() time.Duration { return max(p.BackOff.NextBackOff(), p.asked) }

// Poll calls ask until it is done or fails, less often as time goes by.
func Poll(ctx context.Context, ask func() (done bool, err error)) error {
	const shortest, longest = 10 * time.Millisecond, 2 * time.Second
	for start := time.Now(); ; {
		if done, err := ask(); done || err != nil {
			return err
		}
		if err := sleep(ctx, min(max(time.Since(start)/4, shortest), longest)); err != nil {
			return err
		}
	}
}

// Linger returns a context that ends a moment after ctx does, for the requests that leave nothing running behind us.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
