package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// ParseName reads table, schema.table or database.schema.table, with the warehouse's rules for case and quotes.
func ParseName(d *dialect.Dialect, text, defaultDatabase, defaultSchema string) (warehouse.Relation, error) {
	parts, err := complete(d, text, "table, schema.table or database.schema.table", defaultDatabase, defaultSchema)
	if err != nil {
		return warehouse.Relation{}, err
	}
	return warehouse.Relation{Database: parts[0], Schema: parts[1], Name: parts[2]}, nil
}

// ParseSchemaName reads schema or database.schema, as a Relation without a Name.
func ParseSchemaName(d *dialect.Dialect, text, defaultDatabase string) (warehouse.Relation, error) {
	parts, err := complete(d, text, "schema or database.schema", defaultDatabase)
	if err != nil {
		return warehouse.Relation{}, err
	}
	return warehouse.Relation{Database: parts[0], Schema: parts[1]}, nil
}

// complete splits a name, and puts before it the defaults that it leaves out.
func complete(d *dialect.Dialect, text, forms string, defaults ...string) ([]string, error) {
	parts := d.SplitPath(text)
	unfinished := strings.HasSuffix(strings.TrimSpace(text), ".") || strings.Count(text, d.IdentQuote)%2 == 1
	if len(parts) == 0 || len(parts) > len(defaults)+1 || slices.Contains(parts, "") || unfinished {
		return nil, fmt.Errorf("cannot read the name %q; write it as %s", text, forms)
	}
	return slices.Concat(defaults[:len(defaults)+1-len(parts)], parts), nil
}

// display writes a name as a person would, so that ParseName reads it back.
func display(d *dialect.Dialect, r warehouse.Relation) string {
	parts := slices.DeleteFunc([]string{r.Database, r.Schema, r.Name}, func(part string) bool { return part == "" })
	return strings.Join(each(parts, d.Ident), ".")
}
