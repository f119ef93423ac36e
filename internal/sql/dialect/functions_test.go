package dialect

import (
	"regexp"
	"strings"
	"testing"
)

func TestFunction(t *testing.T) {
	for _, c := range []struct {
		dialect   *Dialect
		name      string
		arguments int
		want      FunctionKind
	}{
		{DuckDB, "to_usd", 1, UnknownFunction},
		{DuckDB, "main.to_usd", 1, UnknownFunction},
		{DuckDB, "main.lower", 1, UnknownFunction},
		{DuckDB, "getvariable", 1, UnknownFunction},
		{DuckDB, "current_setting", 1, UnknownFunction},
		{DuckDB, "read_csv", 1, UnknownFunction},
		{DuckDB, "query_table", 1, UnknownFunction},
		{DuckDB, "age", 1, Clock},
		{DuckDB, "age", 2, Scalar},
		{DuckDB, "ago", 1, Clock},
		{DuckDB, "geomean", 1, Aggregate},
		{DuckDB, "list_sum", 1, Scalar},
		{DuckDB, "range", 1, Generator},
		{DuckDB, "row_number", 0, Scalar},
		{Postgres, "datediff", 3, UnknownFunction},
		{Postgres, "to_regclass", 1, UnknownFunction},
		{Postgres, "public.lower", 1, UnknownFunction},
		{Postgres, "pg_catalog", 0, UnknownFunction},
		{Postgres, "pg_catalog.now", 0, Clock},
		{Postgres, "nextval", 1, Volatile},
		{Postgres, "rank", 0, Scalar},
		{Postgres, "rank", 1, Aggregate},
		{Postgres, "to_tsvector", 1, UnknownFunction},
		{Postgres, "to_tsvector", 2, Scalar},
		{Redshift, "datediff", 3, Scalar},
		{Redshift, "sysdate", 0, Clock},
		{Redshift, "iff", 3, UnknownFunction},
		{Snowflake, "iff", 3, Scalar},
		{Snowflake, "safe_divide", 2, UnknownFunction},
		{Snowflake, "snowflake.cortex.translate", 3, UnknownFunction},
		{Snowflake, "flatten", 1, Generator},
		{Snowflake, "st_collect", 1, Aggregate},
		{Snowflake, "st_collect", 2, Scalar},
		{Snowflake, "uuid_string", 0, Volatile},
		{Snowflake, "uuid_string", 2, Scalar},
		{BigQuery, "safe.parse_date", 2, Scalar},
		{BigQuery, "safe.net.host", 1, Scalar},
		{BigQuery, "safe.to_usd", 1, UnknownFunction},
		{BigQuery, "host", 1, UnknownFunction},
		{BigQuery, "project.net.host", 1, UnknownFunction},
		{BigQuery, "hll_count.merge", 1, Aggregate},
		{BigQuery, "hll_count.extract", 1, Scalar},
		{Databricks, "flatten", 1, Scalar},
		{Databricks, "first_value", 1, Aggregate},
		{Databricks, "unix_timestamp", 0, Clock},
		{Databricks, "unix_timestamp", 1, Scalar},
		{Databricks, "ai_query", 2, UnknownFunction},
		{Generic, "nvl", 2, UnknownFunction},
	} {
		if got := c.dialect.Function(strings.Split(c.name, "."), c.arguments); got != c.want {
			t.Errorf("%s: %s/%d is of kind %d, want %d", c.dialect.Name, c.name, c.arguments, got, c.want)
		}
	}
}

func TestEveryDialectKnowsTheCommonFunctions(t *testing.T) {
	for want, names := range map[FunctionKind]string{
		Scalar:          "coalesce nullif greatest least extract trim substring lower abs row_number rank lag",
		Aggregate:       "count sum min max avg grouping",
		Clock:           "current_date current_time current_timestamp",
		UnknownFunction: "current_user session_user current_role current_schema current_catalog user",
	} {
		for _, d := range append(All(), Generic) {
			for name := range strings.FieldsSeq(names) {
				if got := d.Function([]string{name}, 0); got != want {
					t.Errorf("%s: %s is of kind %d, want %d", d.Name, name, got, want)
				}
			}
		}
	}
}

func TestFunctionListsAreWellFormed(t *testing.T) {
	comment, name := regexp.MustCompile(`#.*`), regexp.MustCompile(`^[a-z][a-z0-9_.]*$`)
	for _, d := range append(All(), Generic) {
		list, err := functionLists.ReadFile("functions/" + d.Name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		seen := map[string]bool{}
		for word := range strings.FieldsSeq(comment.ReplaceAllString(string(list), "")) {
			if seen[word] {
				t.Errorf("%s lists %s twice", d.Name, word)
			}
			seen[word] = true
		}
		for s, kind := range d.builtIns().kinds {
			if !name.MatchString(s.name) || kind == UnknownFunction {
				t.Errorf("%s: %s is no name, or is under no known heading", d.Name, s.name)
			}
		}
	}
}
