package telemetry

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// change is a DML statement that is no part of a build, reduced to what tells it from its copy in another export.
type change struct {
	id    uint64 // a hash, or 0 for none
	start int64  // Unix milliseconds
	calls int32
	verb  verb
}

type changes []change

var idSeed = maphash.MakeSeed()

func newChange(id string, startNanos, calls int64, v verb) change {
	const maxCalls = 1<<31 - 1
	c := change{start: startNanos / int64(time.Millisecond), calls: int32(min(max(calls, 1), maxCalls)), verb: v}
	if id != "" {
		c.id = maphash.String(idSeed, id) | 1
	}
	return c
}

func (t *tableLog) addChange(r warehouse.Relation, s *Statement, v verb) {
	list := t.changes[r]
	if list == nil {
		list = new(changes)
		t.changes[cloneRelation(r)] = list
	}
	*list = append(*list, newChange(s.ID, unixNanos(s.Start), s.Calls, v))
}

// without drops the statements that have one of the ids.
func (list changes) without(ids map[string]bool) changes {
	hashes := map[uint64]bool{}
	for id, wanted := range ids {
		hashes[newChange(id, 0, 0, verbNone).id] = wanted
	}
	return slices.DeleteFunc(list, func(c change) bool { return hashes[c.id] })
}

// count counts each statement once: by its id, or lacking one by when it started.
func (list changes) count() (dml DML, replaces int) {
	slices.SortFunc(list, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.verb, b.verb), cmp.Compare(a.start, b.start), cmp.Compare(b.id, a.id))
	})
	kept := list[:0]
	for _, c := range list {
		last := len(kept) - 1
		if c.id != 0 || c.start == 0 || last < 0 || kept[last].start != c.start || kept[last].verb != c.verb {
			kept = append(kept, c)
		}
	}
	slices.SortFunc(kept, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.verb, b.verb), cmp.Compare(a.id, b.id), cmp.Compare(b.calls, a.calls))
	})
	totals := [...]*int{verbInsert: &dml.Inserts, verbUpdate: &dml.Updates, verbMerge: &dml.Merges, verbDelete: &dml.Deletes, verbReplace: &replaces}
	for i, c := range kept {
		if c.id == 0 || i == 0 || kept[i-1].id != c.id || kept[i-1].verb != c.verb {
			*totals[c.verb] += int(c.calls)
		}
	}
	return dml, replaces
}
