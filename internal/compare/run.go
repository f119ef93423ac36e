package compare

import (
	"context"
	"errors"
	"io"

	"github.com/incrementalize/incrementalize/internal/dialect"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Tables compares two tables.
func Tables(context.Context, telemetry.Warehouse, *dialect.Dialect, telemetry.Relation, telemetry.Relation, Options) (*Comparison, error) {
	return nil, errors.ErrUnsupported
}

// Schemas compares two schemas.
func Schemas(context.Context, telemetry.Warehouse, *dialect.Dialect, telemetry.Relation, telemetry.Relation, Options) (*SchemaComparison, error) {
	return nil, errors.ErrUnsupported
}

// Run compares what two names stand for.
func Run(context.Context, telemetry.Warehouse, *dialect.Dialect, string, string, Defaults, Options) (*Report, error) {
	return nil, errors.ErrUnsupported
}

// Summary is one sentence.
func (c *Comparison) Summary() string { return string(c.Kind) }

// WriteText writes the comparison.
func (c *Comparison) WriteText(io.Writer) error { return errors.ErrUnsupported }
