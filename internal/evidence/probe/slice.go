package probe

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

func (p *Prober) slice(ctx context.Context, s Slice) SliceResult {
	// A relation keeps its own name, which Where may use. Postgres before 16 needs a name for a query.
	from := strings.TrimSpace(s.From)
	if strings.HasPrefix(from, "(") && strings.HasSuffix(from, ")") {
		from += " as sliced"
	}
	if strings.TrimSpace(s.Where) != "" {
		from += "\nwhere (\n" + s.Where + "\n)"
	}
	purpose := s.Label + ": count the slice's rows"
	if len(s.Key) > 0 {
		purpose += " and check the key (" + commas(s.Key) + ")"
	}
	key := mapped(s.Key, func(_ int, column string) string { return p.options.Dialect.Quote(column) })
	counts, err := p.countKey(ctx, purpose, key, from)
	switch {
	case errors.Is(err, errDryRun):
		return SliceResult{}
	case err != nil:
		return SliceResult{Err: fmt.Errorf("probing the slice of %s: %w", s.Label, err)}
	}
	return SliceResult{Rows: &counts.rows, NullKeys: counts.nulls, DuplicateKeys: counts.duplicates}
}

type keyCounts struct{ rows, nulls, duplicates int64 }

// countKey counts exactly. It groups by the key's own values, since equal values may hash differently.
func (p *Prober) countKey(ctx context.Context, purpose string, key []string, from string) (keyCounts, error) {
	aggregates := []string{"count(*)", "0", "0"}
	if len(key) > 0 {
		names := numbered("key_", len(key))
		rows := subquery(selectFrom(aliased("key_", key), from), "keyed")
		from = subquery(grouped(names, rows, "count(*) as key_rows"), "counted")
		aggregates = []string{
			"sum(key_rows)",
			"sum(case when " + anyNull(names) + " then key_rows else 0 end)",
			"sum(case when " + anyNull(names) + " then 0 else key_rows - 1 end)",
		}
	}
	values, err := p.totals(ctx, purpose, aggregates, from)
	if err != nil {
		return keyCounts{}, err
	}
	return keyCounts{rows: values[0], nulls: values[1], duplicates: values[2]}, nil
}
