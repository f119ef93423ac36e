package sqldb

import (
	"context"
	"fmt"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Timeout is how long the options let one statement run.
func Timeout(options warehouse.Options) time.Duration {
	if options.Timeout > 0 {
		return options.Timeout
	}
	return warehouse.DefaultTimeout
}

// Within calls run with a context that ends after timeout. Drivers each have their own words for an interrupted
// statement, so its error is replaced by one that matches context.Canceled or context.DeadlineExceeded.
func Within(ctx context.Context, timeout time.Duration, run func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := run(bounded)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		return fmt.Errorf("stopped after %s; select fewer models or allow more time: %w", timeout, bounded.Err())
	}
	return err
}
