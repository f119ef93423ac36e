package verify

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// suspects are the functions and views, by name, through which a query might write.
type suspects struct {
	functions, views []string
	// known, unless it is empty, holds all the functions that were examined. Any other table function is suspect too.
	known []string
}

// routine is a function or a view, and the words of its definition.
type routine struct {
	name    string
	isView  bool
	suspect bool
	// mentions holds each word in lower case, and whether it is ever called.
	mentions map[string]bool
}

var (
	mention = regexp.MustCompile(`([\pL\pN_$]+)"?(\s*\()?`)
	// remark matches a line that is only a comment. Any other may lie in a string.
	remark       = regexp.MustCompile(`(?m)^\s*--[^\n']*$`)
	writingWords = strings.Fields(`insert update delete merge truncate create drop alter grant revoke execute call copy notify refresh`)
)

// findSuspects asks the warehouse which routines are not known to be pure, and adds every one that mentions another.
func (s *scratch) findSuspects(ctx context.Context) (found suspects, err error) {
	query := flavours[s.Dialect].routines
	if query == "" {
		return found, nil
	}
	result, err := s.query(ctx, query)
	if err != nil {
		return found, fmt.Errorf("listing the functions that might write: %w", err)
	}
	if query := flavours[s.Dialect].known; query != "" {
		if found.known, err = listedBy(query)(ctx, s); err != nil {
			return found, fmt.Errorf("listing the functions: %w", err)
		}
	}
	var routines []*routine
	for _, row := range result.Rows {
		r := &routine{name: strings.ToLower(row[0].Text), isView: row[1].Text == "view", suspect: row[1].Text == "impure", mentions: map[string]bool{}}
		for _, match := range mention.FindAllStringSubmatch(strings.ToLower(remark.ReplaceAllString(row[2].Text, " ")), -1) {
			r.mentions[match[1]] = r.mentions[match[1]] || match[2] != ""
			r.suspect = r.suspect || row[1].Text == "procedural" && slices.Contains(writingWords, match[1])
		}
		routines = append(routines, r)
	}
	queue := slices.DeleteFunc(slices.Clone(routines), func(r *routine) bool { return !r.suspect })
	for ; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if next.isView {
			found.views = append(found.views, next.name)
		} else {
			found.functions = append(found.functions, next.name)
		}
		for _, r := range routines {
			if called, mentioned := r.mentions[next.name]; !r.suspect && (called || mentioned && next.isView) {
				r.suspect, queue = true, append(queue, r)
			}
		}
	}
	return found, nil
}

// Each query gives a name, a kind and a definition. The kinds are view, impure, and for a function whose definition
// can be read, procedural if it may hold a write and otherwise expression.
const (
	// Postgres marks as volatile every function that has an effect, and a few that only give a new value each time.
	postgresRoutines = `select proname, case when lanname not in ('sql', 'plpgsql') then 'impure' when provolatile = 'v' then 'procedural' else 'expression' end,
  case when lanname not in ('sql', 'plpgsql') then '' when prosrc <> '' then prosrc else substr(pg_get_functiondef(p.oid), 18) end
from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = prolang
where prokind in ('f', 'p') and not 'internal'::regtype = any (proargtypes) and case
  when lanname in ('sql', 'plpgsql') then pronamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  else provolatile = 'v' and proname !~ '^(random(_normal)?|setseed|array_(sample|shuffle)|clock_timestamp|timeofday|gen_random_.*|gen_salt|uuid_generate_v.*|uuidv.|pg_sleep.*|pg_.*_size|currval|lastval|pg_is_in_recovery|pg_stat_get_.*|pg_lock_status|pg_partition_.*)$' end
union all
select relname, 'view', pg_get_viewdef(oid) from pg_catalog.pg_class
where relkind = 'v' and relnamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)`

	// DuckDB's commands, such as those that write logs and profiles to files, are table functions.
	duckDBRoutines = `select distinct function_name, case when macro_definition is null then 'impure' else 'expression' end, coalesce(macro_definition, '')
from duckdb_functions()
where function_type in ('macro', 'table_macro') and not internal or function_type = 'table' and not regexp_full_match(function_name, '` + duckDBReaders + `')
union all
select view_name, 'view', sql from duckdb_views() where not internal`
	duckDBReaders = `read_\w*|\w*_scan|(?:duckdb|pragma|parquet|icu|pg)_\w*|json_(?:each|tree)|st_read\w*|range|generate_series|unnest|glob|repeat|repeat_row|query_table|sniff_csv|summary`
	duckDBKnown   = `select name from (select function_name from duckdb_functions() union select keyword_name from duckdb_keywords()) as words (name)
where regexp_full_match(name, '\w+')`
)
