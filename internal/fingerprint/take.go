package fingerprint

import (
	"context"
	"errors"

	"github.com/incrementalize/incrementalize/internal/dialect"
)

// Take fingerprints a table.
func Take(ctx context.Context, q Querier, d *dialect.Dialect, spec Spec) (Snapshot, error) {
	return Snapshot{}, errors.ErrUnsupported
}

// SQL returns the statements that Take runs.
func SQL(d *dialect.Dialect, spec Spec) []string { return nil }
