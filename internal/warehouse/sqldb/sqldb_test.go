package sqldb_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

func TestRequireQuery(t *testing.T) {
	for _, test := range []struct {
		dialect *dialect.Dialect
		sql     string
		ok      bool
	}{
		{dialect.Postgres, "-- it's;\n/* ; */ (SELECT 1);\n-- done", true},
		{dialect.Postgres, `with "a;" as (select ';', $x$ ;$$' $x$, E'\';', j ->> 'k') select 1`, true},
		{dialect.Snowflake, `select 'it\'s;', a$b$c, $1 // ;`, true},
		{dialect.Snowflake, "show dynamic tables like 'X'", true},
		{dialect.BigQuery, "select `a\\`;`, \"\\\";\"", true},
		{dialect.Postgres, "", false},
		{dialect.Postgres, "/* select */ delete from t", false},
		{dialect.Postgres, "selected", false},
		{dialect.Postgres, `select '\'; drop table t --'`, false},
		{dialect.Postgres, `select date'\'; drop table t`, false},
		{dialect.Snowflake, "select a$b$; drop table t", false},
		{dialect.Snowflake, "select 1 ->> delete from t", false},
	} {
		if err := sqldb.RequireQuery(test.dialect, test.sql); (err == nil) != test.ok {
			t.Errorf("%s: %s: got %v", test.dialect.Name, test.sql, err)
		}
	}
}

func TestSearchWords(t *testing.T) {
	target := func(id, name string) telemetry.Target {
		return telemetry.Target{UniqueID: id, Relation: warehouse.Relation{Name: name}}
	}
	long := strings.Repeat("x", 39)
	got := sqldb.SearchWords([]telemetry.Target{target("model.p.orders", "ORDERS"), target("model.p.b", `say "hi"`), target("", long+"éé"), target("", "orders")})
	if want := []string{"model.p.b", "orders", "say ", long}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	var many []telemetry.Target
	for i := range 2000 {
		many = append(many, target("", fmt.Sprint("t", i)))
	}
	if got := sqldb.SearchWords(many); got != nil {
		t.Errorf("got %d words, want no filter", len(got))
	}
}
