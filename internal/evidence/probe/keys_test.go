package probe

import (
	"errors"
	"fmt"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

func testKeys(t *testing.T, f *fixture) {
	table := f.Create(t, "items", "id integer, code text, shop integer, line integer, lot integer, batch integer, gap integer",
		"1, 'a', 1, 1, 1, 1, 1", "2, 'b', 1, 1, 2, 2, null", "3, 'c', 1, 2, 1, 2, null", "4, 'd', 2, 1, 1, 1, 1")
	for _, c := range []struct {
		keys        []string
		parts, want string
	}{
		{[]string{"shop", "gap", "code", "id"}, "", "code"},
		{[]string{"shop line", "lot line shop"}, "", "lot line shop"},
		{[]string{"shop"}, "gap shop line lot", "shop line lot"},
		{nil, "shop line lot code", "shop code"},
		{[]string{"id gap"}, "shop line", ""},
	} {
		p := f.profile(t, Request{Relation: table, Keys: f.keys(c.keys...), KeyParts: f.names(c.parts)})
		want(t, fmt.Sprint(c.keys, c.parts), p.BestKey(), f.names(c.want))
	}
	p := f.profile(t, Request{Relation: table, Keys: f.keys("shop", "gap line", "code", "id")})
	want(t, "duplicates", p.Key(f.names("shop")), &KeyResult{Columns: f.names("shop"), Duplicates: 2})
	want(t, "NULLs", p.Key(f.names("line gap")), &KeyResult{Columns: f.names("gap line"), Nulls: 2, Duplicates: 1})
	want(t, "proven", p.Key(f.names("code")), &KeyResult{Columns: f.names("code"), Exact: true})
	want(t, "not needed", p.Key(f.names("id")), nil)
}

// In a sample from one day of a snapshot, every key that has the account in it looks unique.
func testSnapshot(t *testing.T, f *fixture) {
	var rows []string
	for i := range 60 {
		rows = append(rows, fmt.Sprintf("%d, 1, 1, 1, 1, 1, 1, '2024-01-%02d'", i%20, 1+i/20))
	}
	table := f.Create(t, "balances", "account integer, a integer, b integer, c integer, d integer, e integer, g integer, taken date", rows...)
	f.prober.sampleTo = 10
	p := f.profile(t, Request{Relation: table, KeyParts: f.names("account a b c d e g taken")})
	want(t, "key", p.BestKey(), f.names("account taken"))
	want(t, "queries: counts, three screens and two proofs", f.queries.Load(), 6)
}

func testScreens(t *testing.T, f *fixture) {
	table := f.Create(t, "events", "id integer, old integer, fresh integer, sparse integer, made timestamp",
		"1, 1, 1, null, '2024-01-01'", "2, 1, 2, 2, '2024-01-02'", "3, 3, 3, 3, '2024-01-03'",
		"4, 4, 4, 4, '2024-01-08'", "5, 5, 4, 5, '2024-01-09 10:00:00'")
	f.prober.sampleTo = 2
	p := f.profile(t, Request{Relation: table, Keys: f.keys("fresh", "sparse", "old", "id"), RecentBy: f.name("made")})
	want(t, "a recent duplicate", p.Key(f.names("fresh")), &KeyResult{Columns: f.names("fresh"), Duplicates: 1, Screened: true})
	want(t, "an old NULL", p.Key(f.names("sparse")), &KeyResult{Columns: f.names("sparse"), Nulls: 1, Screened: true})
	want(t, "an old duplicate", p.Key(f.names("old")), &KeyResult{Columns: f.names("old"), Duplicates: 1})
	want(t, "key", p.BestKey(), f.names("id"))
}

// Each of eight columns has one duplicate, in rows of its own that no screen sees.
func testBoundedSearch(t *testing.T, f *fixture) {
	columns := numbered("c", 8)
	var rows []string
	for i := range 2 * len(columns) {
		rows = append(rows, commas(mapped(columns, func(j int, _ string) string {
			if i/2 == j {
				return "-1"
			}
			return fmt.Sprint(i)
		})))
	}
	table := f.Create(t, "nearly", commas(mapped(columns, func(_ int, c string) string { return c + " integer" })), rows...)
	f.prober.sampleTo = 1
	p := f.prober.Tables(t.Context(), []Request{{Relation: table, Keys: f.keys(columns...)}})[0]
	want(t, "key", p.BestKey(), nil)
	want(t, "the last key counted", p.Key(f.names("c5")), &KeyResult{Columns: f.names("c5"), Duplicates: 1})
	want(t, "the first key left", p.Key(f.names("c6")), nil)
	warehousetest.WantError(t, errors.Join(p.Errors...), "not counted")
}
