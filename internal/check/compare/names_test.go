package compare_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

func TestParseName(t *testing.T) {
	path := func(r warehouse.Relation, err error) string {
		if err != nil {
			return "error"
		}
		return r.Database + "/" + r.Schema + "/" + r.Name
	}
	for _, test := range []struct {
		dialect             *dialect.Dialect
		text, table, schema string
	}{
		{dialect.Postgres, "Orders", "db/main/orders", "db/orders/"},
		{dialect.Snowflake, `marts."Or.ders"`, "db/MARTS/Or.ders", "MARTS/Or.ders/"},
		{dialect.BigQuery, "`my-project.marts.Orders`", "my-project/marts/Orders", "error"},
		{dialect.BigQuery, "my-project.marts", "db/my-project/marts", "my-project/marts/"},
		{dialect.DuckDB, "a.b.c.d", "error", "error"},
		{dialect.DuckDB, "a..c", "error", "error"},
		{dialect.DuckDB, "a.", "error", "error"},
		{dialect.DuckDB, `"a`, "error", "error"},
		{dialect.DuckDB, " ", "error", "error"},
	} {
		table := path(compare.ParseName(test.dialect, test.text, "db", "main"))
		schema := path(compare.ParseSchemaName(test.dialect, test.text, "db"))
		if table != test.table || schema != test.schema {
			t.Errorf("%s: got %s and %s, want %s and %s", test.text, table, schema, test.table, test.schema)
		}
	}
}
