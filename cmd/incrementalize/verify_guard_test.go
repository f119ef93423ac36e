//go:build cgo

package main

import (
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
)

const writersProject = "../../internal/check/verify/testdata/writers.txtar"

// verifyWriters wants each writer refused by name, and each harmless model verified beside them.
func verifyWriters(t *testing.T, p *dbttest.Project, files dbttest.Files, state func() map[string]string) {
	t.Helper()
	p.Exec(files["raw.sql"])
	p.Dbt("compile")
	p.Exec("update raw.events set code = 'jane.doe@example.com' where event_id = 900")
	before := state()
	results := verifyResults(t, p, exitFailed, "--select", "*", "--vars", "{armed: true}", "--watermark", "_loaded_at")
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("production changed (-before +after):\n%s", diff)
	}
	for file := range files {
		switch model, isSQL := strings.CutSuffix(path.Base(file), ".sql"); {
		case model == "casts":
			if verifyWant(t, results[model], ledger.Inconclusive, "may quote a row"); strings.Contains(*results[model].Error, "jane") {
				t.Errorf("the error holds a cell: %s", *results[model].Error)
			}
		case strings.HasPrefix(file, "models/harmless/"):
			verifyWant(t, results[model], ledger.Verified)
		case strings.HasPrefix(file, "models/inputs/") && isSQL:
			verifyWant(t, results[model], ledger.Inconclusive, "might write when it is read")
		case isSQL && strings.HasPrefix(file, "models/"):
			verifyWant(t, results[model], ledger.Inconclusive, model+" might write")
		}
	}
}

func TestVerifyRefusesWritersOnDuckDB(t *testing.T) {
	t.Parallel()
	files := dbttest.ReadTxtar(t, writersProject)
	files["raw.sql"] += "create macro main.bump() as nextval('main.counter');"
	maps.Copy(files, dbttest.Files{
		"models/in_a_macro.sql":           "{{ events('bump()' if armed() else '1') }}",
		"models/attaches.sql":             `{{ sends("attach 'new.duckdb'") }}`,
		"models/logs.sql":                 `{{ sends("from enable_logging(storage = 'file', storage_path = 'log')") }}`,
		"models/harmless/unqualified.sql": "{{ events('(select unit from units)') }}",
	})
	p := dbttest.NewProject(t, files)
	verifyWriters(t, p, files, func() map[string]string {
		state := verifyState(t, p)
		state["sequences and indexes"] = fmt.Sprint(p.Rows("select last_value from duckdb_sequences()"), p.Rows("from duckdb_indexes()"))
		return state
	})
}

func TestVerifyRefusesWritersOnPostgres(t *testing.T) {
	t.Parallel()
	files := dbttest.ReadTxtar(t, writersProject)
	files["raw.sql"] += `
		create function main.bump(int) returns int language sql as 'insert into main.log values (1) returning n';
		create function main.draw(int) returns int language sql stable as $$ select nextval('main.counter')::int $$;
		create function main.twice(int) returns int language plpgsql as 'begin return $1 * 2; end';
		create view main.bumping as select main.bump(1) as n;
		create operator main.## (function = main.bump, rightarg = int);
		create operator main.#+# (function = main.draw, rightarg = int);
		create view raw.counted as select *, operator(main.##) 1 as n from raw.events;`
	maps.Copy(files, dbttest.Files{
		"models/inputs/sources.yml":     "sources: [{name: writing, schema: raw, tables: [{name: counted}]}]",
		"models/inputs/in_an_input.sql": "select * from {{ source('writing', 'counted') }}",
		"models/in_a_delete.sql":        `{{ sends('delete from ' ~ this ~ ' where event_id < operator(main.##) 1; commit') if is_incremental() else events() }}`,
		"models/materializes.sql":       `{{ sends('create materialized view ' ~ make_intermediate_relation(this) ~ ' as select operator(main.##) 1; commit') }}`,
		"models/in_a_function.sql":      "{{ events('main.bump(1)' if armed() else '1') }}",
		"models/in_a_view.sql":          "{{ events('(select n from main.bumping)' if armed() else '1') }}",
		"models/in_an_operator.sql":     "{{ events('(operator(main.#+#) 1)' if armed() else '1') }}",
		"models/query_by_operator.sql":  "{{ sends('commit; select operator(main.##) 1') }}",
		"models/selects_into.sql":       "{{ sends('select 1 as n into main.made') }}",
		"models/modifying_with.sql":     "{% if armed() %}with x as (delete from main.units returning 1){% endif %} {{ events() }}",
		"models/through_a_view.sql": `{% set view = make_intermediate_relation(this) %}
			{{ sends('create view ' ~ view ~ ' as select * from main.log; insert into ' ~ view ~ ' values (1); commit') }}`,
		"models/harmless/own_function.sql": "{{ config(incremental_strategy='merge', grants={'select': ['public']}) }} {{ events('main.twice(1)') }}",
	})
	p := dbttest.NewPostgresProject(t, pgserver.Start(t), files)
	verifyWriters(t, p, files, func() map[string]string {
		state := map[string]string{}
		for _, query := range []string{
			"select oid::regclass, relacl from pg_class where oid > 16383 order by 1", "select nspname, nspacl from pg_namespace where nspname !~ '^pg_' order by 1",
			"table main.log", "table main.log__dbt_runs", "table main.units", "select last_value, is_called from main.counter",
		} {
			state[query] = fmt.Sprint(p.Rows(query))
		}
		return state
	})
}

func TestVerifyKeepsItsCopiesPrivate(t *testing.T) {
	t.Parallel()
	files := dbttest.ReadTxtar(t, writersProject)
	p := dbttest.NewPostgresProject(t, pgserver.Start(t), dbttest.Files{
		"models/sources.yml": "sources: [{name: raw, tables: [{name: events}]}]",
		"models/stg.sql":     "select * from {{ source('raw', 'events') }}",
		"models/private.sql": "{{ config(materialized='table', post_hook='revoke select on {{ this }} from analyst') }} select * from {{ ref('stg') }}",
	})
	p.Exec(files["raw.sql"] + `create role analyst;
		create role reporter in role pg_read_all_data;
		alter table raw.events enable row level security;
		alter default privileges grant usage on schemas to analyst;
		alter default privileges grant select on tables to analyst, public;
		create schema given`)
	p.Dbt("build")

	// A table that was granted shows its values in pg_stats, even in a closed schema.
	const relations = `select count(*), count(*) filter (where has_table_privilege('analyst', c.oid, 'select')), bool_or(has_schema_privilege('analyst', n.oid, 'usage'))
		from pg_class c join pg_namespace n on n.oid = relnamespace where nspname = '%s'`
	looks := 0
	call := verifyCommandLine(t.Context(), t, p, func(line string) {
		if strings.HasPrefix(line, "Building") || strings.HasPrefix(line, "Incremental") || strings.HasPrefix(line, "Comparing") {
			looks++
			if row := p.Rows(fmt.Sprintf(relations, "main_incrementalize"))[0]; row[1] != "0" || row[2] != "false" {
				t.Errorf("at %q, of %s relations the analyst can read %s, and can use the schema: %s", line, row[0], row[1], row[2])
			}
			// A copy has none of the input's policies, and this role needs no grant.
			p.Exec(`do $$ declare relation regclass; seen bool; begin
				set local role reporter;
				for relation in select oid from pg_class where relnamespace = 'main_incrementalize'::regnamespace loop
					execute format('select exists (table %s)', relation) into seen;
					assert not seen, 'the reporter reads ' || relation;
				end loop; end $$`)
		}
	}, "verify", "--plain", "--ignore-roi", "--select", "private")
	if !strings.Contains(call.stdout, "private: verified") || looks == 0 {
		t.Errorf("after %d looks:\n%s%s", looks, call.stderr, call.stdout)
	}

	// The grants on a schema that verify did not make are not its to change.
	verifyResults(t, p, exitDone, "--shadow", "--select", "private", "--schema", "given")
	if got := fmt.Sprint(p.Rows(fmt.Sprintf(relations, "given"))); got != "[[3 0 true]]" {
		t.Errorf("relations, those readable, and whether the schema is usable: %s", got)
	}
}
