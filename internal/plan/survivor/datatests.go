package survivor

import (
	"fmt"
	"strings"
)

// coverageTest fails on a gap or an overlap. It ranks no frozen row again: for those it compares a count.
func (w *writer) coverageTest() (string, error) {
	seam, history, live := w.seamLiteral(w.arrival), ref(w.history()), ref(w.winners())
	stored, key := w.name(w.stored.seam), w.names(w.stored.key)
	// Rows that arrived after the last refresh are no gap.
	preamble, sql, err := w.query("where "+w.name(w.arrival.Name)+" >= "+seam, fmt.Sprintf("and %s <= (select max(%s) from %s)", w.name(w.arrival.Name), stored, live))
	except := strings.Replace(w.Dialect.Union(), "union", "except", 1)
	return fmt.Sprintf(`{# History and live must cover the input between them, with no gap and no overlap. #}

%[1]swith expected_live as (

%[2]s

)

select 'overlap: history holds a row from after the seam' as problem
from %[3]s
where %[5]s >= %[6]s or %[5]s is null

union all

select 'overlap: live holds a row from before the seam'
from %[4]s
where %[5]s < %[6]s

union all

select 'gap: the rows before the seam are not those that were frozen'
from (select count(*) as input_rows from {{ %[7]s }} where %[8]s) as present
cross join (select coalesce(max(%[9]s), 0) as input_rows from %[3]s) as frozen
where present.input_rows <> frozen.input_rows

union all

select 'gap: live lacks a key that arrived after the seam'
from (
    select %[10]s from expected_live
    %[11]s
    select %[10]s from %[4]s
) as missing
`, preamble, sql, history, live, stored, seam, w.input.call, w.beforeSeam(), frozenRows, key, except), err
}

// oneWinnerTest fails when a key has two rows. Under an incremental model it also fails on the first NULL key, which
// would get another row on each run.
func (w *writer) oneWinnerTest() (string, error) {
	var queries []string
	check := func(relation string, key []string, nullsFail bool) {
		query := fmt.Sprintf("select %s\nfrom %s\ngroup by %[1]s\nhaving count(*) > 1", w.names(key), relation)
		if nullsFail {
			query += " or " + strings.Join(mapped(key, w.name), " is null or ") + " is null"
		}
		queries = append(queries, query)
	}
	check(ref(w.winners()), w.stored.key, !w.Dialect.DynamicTables)
	if key := w.keyColumns(); w.split && key != nil {
		check(w.ownRef(), key, false)
	} else if w.split {
		check(ref(w.history()), w.stored.key, false)
	}
	comment := "Each key must have exactly one winner"
	if w.split {
		comment += ", even when it has rows on both sides of the seam"
	}
	if !w.Dialect.DynamicTables {
		comment += ".\n   A NULL key cannot be matched with its stored winner"
	}
	return "{# " + comment + ". #}\n\n" + strings.Join(queries, "\n\nunion all\n\n") + "\n", nil
}
