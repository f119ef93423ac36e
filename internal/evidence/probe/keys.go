package probe

import (
	"context"
	"fmt"
	"slices"
)

// The bounds of a search for a key.
const (
	maxKeyParts = 8
	maxKeyWidth = 4
	// maxProofs is how many exact counts a request's Keys may take, and how many more its KeyParts may.
	maxProofs = 6
)

// candidate is the columns of a possible key.
type candidate []string

func (c candidate) String() string { return "the key " + commas(c) }

// findKey returns the request's best exact key, or nil.
func (t *table) findKey(ctx context.Context, r Request) []string {
	keys := distinctKeys(r.Keys)
	if !t.dry() && *t.profile.Rows == 0 {
		for _, key := range keys {
			t.profile.keys[setOf(key)] = &KeyResult{Columns: key}
		}
		return nil
	}
	parts := slices.DeleteFunc(union(r.KeyParts), func(part string) bool {
		nulls := t.profile.nulls[part]
		return !t.dry() && (nulls == nil || *nulls > 0)
	})
	parts = parts[:min(len(parts), maxKeyParts)]

	// Screening each part alone finds those that cannot be compared, before they spoil every combination.
	subset := t.recentRows(r.RecentBy)
	t.screen(ctx, distinctKeys(slices.Concat(keys, combinations(parts, 1))), subset)
	proofs := maxProofs
	if key := t.firstExact(ctx, keys, &proofs); key != nil {
		return key
	}
	parts = slices.DeleteFunc(parts, func(part string) bool {
		set := setOf([]string{part})
		return !t.standing[set] && t.profile.keys[set] == nil
	})
	return t.combine(ctx, parts, subset)
}

// combine returns the smallest, best-ranked exact combination of parts, or nil.
func (t *table) combine(ctx context.Context, parts []string, subset subset) []string {
	if t.dry() {
		return nil // which combinations are tried depends on the answers
	}
	proofs := maxProofs
	for width := 2; width <= maxKeyWidth && proofs >= 0 && ctx.Err() == nil; width++ {
		keys := combinations(parts, width)
		t.screen(ctx, keys, subset)
		if key := t.firstExact(ctx, keys, &proofs); key != nil {
			return key
		}
	}
	return nil
}

// firstExact counts the keys that are still standing until one holds. It takes one from proofs for each, and gives
// up when that goes below zero.
func (t *table) firstExact(ctx context.Context, keys [][]string, proofs *int) []string {
	for i, key := range keys {
		counted := t.standing[setOf(key)]
		if counted {
			if *proofs--; *proofs < 0 {
				t.fail(candidate(key).String(), fmt.Errorf("not counted, since %d better candidates failed; name the key with --key", maxProofs))
				return nil
			}
			t.prove(ctx, key)
		}
		switch result := t.profile.Key(key); {
		case result == nil:
		case result.Exact:
			return key
		case counted && result.Duplicates > 0:
			t.screenOnDuplicates(ctx, keys[i+1:], key)
		}
	}
	return nil
}

func (t *table) prove(ctx context.Context, key []string) {
	delete(t.standing, setOf(key))
	purpose := fmt.Sprintf("%s: prove %s, if it passed the screen and no better key held", t.label, candidate(key))
	counts, err := t.countKey(ctx, purpose, t.columns(key), t.from)
	if err != nil {
		t.fail(candidate(key).String(), err)
		return
	}
	t.profile.keys[setOf(key)] = &KeyResult{
		Columns: key, Nulls: counts.nulls, Duplicates: counts.duplicates,
		Exact: counts.rows > 0 && counts.nulls == 0 && counts.duplicates == 0,
	}
}

// distinctKeys keeps the first of each set of columns, and drops empty ones.
func distinctKeys(keys [][]string) (distinct [][]string) {
	seen := map[columnSet]bool{}
	for _, key := range keys {
		if set := setOf(key); len(key) > 0 && !seen[set] {
			seen[set] = true
			distinct = append(distinct, union(key))
		}
	}
	return distinct
}

// combinations lists the ways to take width of the parts, those with earlier parts first.
func combinations(parts []string, width int) (all [][]string) {
	if width == 0 {
		return [][]string{nil}
	}
	for i, first := range parts {
		for _, rest := range combinations(parts[i+1:], width-1) {
			all = append(all, append([]string{first}, rest...))
		}
	}
	return all
}
