package compare

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// Run compares two tables or two schemas, named as a user wrote them. Where both readings fit, it takes tables.
func Run(ctx context.Context, conn warehouse.Warehouse, d *dialect.Dialect, a, b string, defaults Defaults, options Options) (*Report, error) {
	e, err := newEngine(conn, d)
	if err != nil {
		return nil, err
	}
	x, y := &operand{text: a}, &operand{text: b}
	for _, o := range []*operand{x, y} {
		if err := e.findTable(ctx, o, defaults); err != nil {
			return nil, err
		}
	}
	if x.isTable && y.isTable {
		table, err := Tables(ctx, conn, d, x.table, y.table, options)
		if err != nil {
			return nil, err
		}
		return &Report{Table: table}, nil
	}
	if err := errors.Join(e.findSchema(ctx, x, defaults), e.findSchema(ctx, y, defaults)); err != nil {
		return nil, err
	}
	if !x.isSchema() || !y.isSchema() {
		if x.isSchema() {
			x, y = y, x
		}
		return nil, fmt.Errorf("%s is a table and %s is a schema; name two tables or two schemas",
			escape(display(d, x.table)), escape(display(d, y.schema)))
	}
	schema, err := e.compareSchemas(ctx, x.listing, y.listing, options)
	if err != nil {
		return nil, err
	}
	return &Report{Schema: schema}, nil
}

// operand is a user's name, and what it has been found to stand for.
type operand struct {
	text    string
	table   warehouse.Relation
	isTable bool
	listing
	// lookups holds the errors of reading the name each way. Some warehouses fail on a database that does not exist, so
	// they matter only when neither reading fits.
	lookups error
}

func (o *operand) isSchema() bool { return len(o.tables) > 0 }

func (e engine) findTable(ctx context.Context, o *operand, defaults Defaults) (err error) {
	if o.table, err = ParseName(e.dialect, o.text, defaults.Database, defaults.Schema); err != nil {
		return err
	}
	var tables []warehouse.Table
	tables, o.lookups = e.warehouse.Describe(ctx, []warehouse.Relation{o.table})
	o.isTable = len(tables) > 0
	return ctx.Err()
}

// findSchema returns an error when the name is neither a table nor a schema.
func (e engine) findSchema(ctx context.Context, o *operand, defaults Defaults) error {
	sought := "table or view " + display(e.dialect, o.table)
	if schema, err := ParseSchemaName(e.dialect, o.text, defaults.Database); err == nil {
		o.listing, err = e.listTables(ctx, schema)
		o.lookups = errors.Join(o.lookups, err)
		sought += ", and no schema " + display(e.dialect, schema) + " that holds one"
	}
	if o.isTable || o.isSchema() {
		return ctx.Err()
	}
	return errors.Join(fmt.Errorf("found no %s; %s", escape(sought), checkTheName), o.lookups)
}

// Kind is the verdict of whichever comparison was made.
func (r *Report) Kind() Kind {
	if r.Table != nil {
		return r.Table.Kind
	}
	return r.Schema.Kind
}

// Summary is the result in one sentence.
func (r *Report) Summary() string {
	if r.Table != nil {
		return r.Table.Summary()
	}
	return r.Schema.Summary()
}

// WriteText writes the result for a terminal or a pipe.
func (r *Report) WriteText(w io.Writer) error {
	if r.Table != nil {
		return r.Table.WriteText(w)
	}
	return r.Schema.WriteText(w)
}
