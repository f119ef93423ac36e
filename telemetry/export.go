package telemetry

import (
	"context"
	"errors"
)

// ReadExport streams the successful statements of an exported query history to yield.
func ReadExport(ctx context.Context, path string, yield func(Statement)) (notes []string, err error) {
	return nil, errors.ErrUnsupported
}

// Statements passes the successful statements in the result of a history query to yield.
func Statements(result Result, yield func(Statement)) error { return errors.ErrUnsupported }
