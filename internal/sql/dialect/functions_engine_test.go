package dialect_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

// engineCatalog says how to check a list of functions against a real engine.
type engineCatalog struct {
	// overloads selects each overload's name, number of arguments, class and, for a macro, definition.
	overloads string
	// kinds gives the kinds that an overload of each class may be listed as.
	kinds map[string][]dialect.FunctionKind
	// syntax calls the functions that the parser supplies, which are in no catalog.
	syntax []string
	// exempt names the functions that the catalog lacks or describes otherwise.
	exempt string
}

var engineCatalogs = map[*dialect.Dialect]engineCatalog{
	dialect.DuckDB: {
		overloads: `select lower(function_name), len(parameters), concat_ws(' ', function_type, lower(stability)), macro_definition
			from duckdb_functions()
			where internal and function_type in ('scalar', 'aggregate', 'macro', 'table')
				-- Where a name is also a table function, the list has the use that matters.
				and (function_name, function_type) not in (('range', 'scalar'), ('generate_series', 'scalar'), ('repeat', 'table'))`,
		kinds: map[string][]dialect.FunctionKind{
			"scalar consistent":              {dialect.Scalar},
			"scalar consistent_within_query": {dialect.Clock},
			"scalar volatile":                {dialect.Volatile},
			"aggregate consistent":           {dialect.Aggregate},
			"table":                          {dialect.Generator},
		},
		syntax: []string{
			"coalesce(x)", "ifnull(x, 1)", "if(true, x, 2)", "try(1)", "extract(day from now())", "date('2024-01-01')", "unlist([x])",
			"grouping(x)", "grouping_id(x)", "percentile_cont(0.5) within group (order by x)", "percentile_disc(0.5) within group (order by x)",
			"current_time", "current_timestamp", "localtime", "localtimestamp",
		},
		// Window functions are shown as aggregates, three readers of the clock as consistent, and error as volatile.
		exempt: `row_number rank rank_dense dense_rank percent_rank cume_dist ntile lag lead first_value
			last_value nth_value fill age current_localtime current_localtimestamp error`,
	},
	dialect.Postgres: {
		overloads: `select proname, pronargs, concat(prokind, provolatile, case when proretset then ' set' end), ''
			from pg_proc where pronamespace = 'pg_catalog'::regnamespace`,
		// A stable function may read the time zone, as a scalar may, or the start of the transaction.
		kinds: map[string][]dialect.FunctionKind{
			"fi": {dialect.Scalar}, "wi": {dialect.Scalar}, "fs": {dialect.Scalar, dialect.Clock}, "fv": {dialect.Volatile, dialect.Clock},
			"ai": {dialect.Aggregate}, "as": {dialect.Aggregate}, "fi set": {dialect.Generator}, "fs set": {dialect.Generator},
		},
		syntax: []string{
			"coalesce(x)", "nullif(x, 1)", "greatest(x)", "least(x)", "trim('a')", "grouping(x)",
			"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
		},
		// These need a build with XML, a version after 15, or the extension uuid-ossp.
		exempt: `xmlconcat xmltable any_value json_arrayagg json_objectagg random_normal uuidv4 uuidv7
			uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4`,
	},
}

func TestListedFunctionsMatchTheEngine(t *testing.T) {
	for _, backend := range warehousetest.Backends() {
		d := backend.Dialect
		catalog, ok := engineCatalogs[d]
		if !ok {
			continue
		}
		t.Run(backend.Name, func(t *testing.T) {
			warehouse := backend.Open(t).Warehouse
			overloads := map[string][]overload{}
			for _, row := range warehousetest.Rows(t, warehouse, catalog.overloads) {
				arguments, err := strconv.Atoi(row[1])
				if err != nil {
					t.Fatal(err)
				}
				overloads[row[0]] = append(overloads[row[0]], overload{arguments, row[2], strings.ToLower(row[3])})
			}
			parsed := map[string]bool{}
			for _, call := range catalog.syntax {
				warehousetest.Rows(t, warehouse, "select ("+call+") is null from (values (1)) t(x) group by x")
				name, _, _ := strings.Cut(call, "(")
				parsed[name] = true
			}
			exempt := strings.Fields(catalog.exempt)
			for _, f := range d.ListedFunctions() {
				if !parsed[f.Name] && !slices.Contains(exempt, f.Name) {
					catalog.check(t, d, f, overloads)
				}
			}
		})
	}
}

type overload struct {
	arguments         int
	class, definition string
}

// check compares an entry with each of the engine's overloads that it stands for.
func (c engineCatalog) check(t *testing.T, d *dialect.Dialect, f dialect.ListedFunction, overloads map[string][]overload) {
	t.Helper()
	found := false
	for _, o := range overloads[f.Name] {
		if f.Arguments >= 0 && f.Arguments != o.arguments || d.Function([]string{f.Name}, o.arguments) != f.Kind {
			continue
		}
		found = true
		allowed := c.kinds[o.class]
		if o.class == "macro" {
			allowed = []dialect.FunctionKind{macroKind(d, o.definition, overloads)}
		}
		if !slices.Contains(allowed, f.Kind) {
			t.Errorf("%s is listed as kind %d, but the engine has %+v", f.Name, f.Kind, o)
		}
	}
	if !found {
		t.Errorf("the engine has no %+v", f)
	}
}

var macroCalls = regexp.MustCompile(`(\w+)"?\(|\b(current_\w+|select)\b`)

// macroKind is the kind of the first call in a definition that is not scalar. A subquery or an unlisted function makes it unknown.
func macroKind(d *dialect.Dialect, definition string, overloads map[string][]overload) dialect.FunctionKind {
	for _, match := range macroCalls.FindAllStringSubmatch(definition, -1) {
		if match[1] != "" && overloads[match[1]] == nil {
			continue // a cast, a type or other syntax
		}
		if kind := d.Function([]string{match[1] + match[2]}, 1); kind != dialect.Scalar {
			return kind
		}
	}
	return dialect.Scalar
}
