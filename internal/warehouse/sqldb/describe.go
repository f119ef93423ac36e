package sqldb

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// DescribeEach is Describe for a warehouse that is asked about one relation at a time. describe returns no columns
// for a relation that does not exist.
func DescribeEach(
	ctx context.Context, relations []warehouse.Relation, describe func(context.Context, warehouse.Relation) (warehouse.Table, error),
) ([]warehouse.Table, error) {
	const atOnce = 8
	tables := make([]warehouse.Table, len(relations))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, relation := range relations {
		group.Go(func() (err error) {
			tables[i], err = describe(ctx, relation)
			tables[i].Relation = relation
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(tables, func(t warehouse.Table) bool { return len(t.Columns) == 0 }), nil
}
