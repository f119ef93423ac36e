package webapi

import (
	"context"
	"net/http"
	"strconv"
	"time"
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
	for attempt := 1; ; attempt++ {
		value, err := call()
		if err == nil || attempt == attempts {
			return value, err
		}
		header, ok := transient(err)
		if !ok {
			return value, err
		}
		seconds, _ := strconv.Atoi(header.Get("Retry-After")) // absent, or a date
		if err := sleep(ctx, max(firstRetry<<(attempt-1), time.Duration(seconds)*time.Second)); err != nil {
			return value, err
		}
	}
}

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
