package verify

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// granting stands in for a warehouse's SHOW GRANTS and REVOKE. The login is ME.
type granting struct {
	warehouse.Warehouse
	columns string
	grants  []string
}

func cellsIn(row string) []warehouse.Cell {
	return each(strings.Split(row, ","), func(text string) warehouse.Cell { return warehouse.Cell{Text: text} })
}

func (g *granting) Query(_ context.Context, query string) (warehouse.Result, error) {
	if strings.HasPrefix(query, "show grants on schema") {
		return warehouse.Result{Columns: strings.Split(g.columns, ","), Rows: each(g.grants, cellsIn)}, nil
	}
	return warehouse.Result{Rows: each([]string{"ME"}, cellsIn)}, nil
}

func (g *granting) Exec(_ context.Context, statement string) error {
	if statement == `revoke all privileges on schema "DB"."S" from role "ANALYST"` {
		g.grants = slices.DeleteFunc(g.grants, func(row string) bool { return row == "USAGE,ROLE,ANALYST" })
	}
	return nil
}

func TestOtherReadersAreRevokedOrRefused(t *testing.T) {
	const snowflake, databricks = "privilege,granted_to,grantee_name", "Principal,ActionType"
	for _, c := range []struct {
		name            string
		dialect         *dialect.Dialect
		columns, grants string
		created         bool
		reader          string
	}{
		{"a future grant", dialect.Snowflake, snowflake, "OWNERSHIP,ROLE,ME USAGE,ROLE,ANALYST", true, ""},
		{"a grant on a schema that is not ours", dialect.Snowflake, snowflake, "USAGE,ROLE,ME USAGE,ROLE,ANALYST", false, `role "ANALYST"`},
		{"a future owner", dialect.Snowflake, snowflake, "OWNERSHIP,ROLE,ADMIN", true, `role "ADMIN"`},
		{"no right to read", dialect.Databricks, databricks, "me,SELECT analysts,BROWSE", true, ""},
		{"a grant on the catalog", dialect.Databricks, databricks, "analysts,SELECT", true, "analysts"},
		{"the project's roles", dialect.BigQuery, "", "", true, "whoever has a role"},
	} {
		s := &scratch{Place: Place{Dialect: c.dialect, Database: "DB", Schema: "S"}, warehouse: &granting{columns: c.columns, grants: strings.Fields(c.grants)}}
		s.ownsSchema = c.created
		if err := s.makePrivate(t.Context()); (err == nil) != (c.reader == "") || err != nil && !strings.Contains(err.Error(), "can be read by "+c.reader) {
			t.Errorf("%s: got %v, want the reader %q", c.name, err, c.reader)
		}
		s.AllowReaders = true
		must(t, s.makePrivate(t.Context()))
	}
}
