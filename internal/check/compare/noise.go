package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// The largest relative differences that count as noise, for 64-bit and 32-bit floats. Adding up a million values in
// another order stays within the first. However large the values, half a cent is never noise.
const (
	doubleTolerance = "5e-13"
	singleTolerance = "1e-6"
	maxNoise        = "0.005"
)

// floats are the columns that may hold noise. A key must match exactly.
func (p *pair) floats() []column {
	return keep(without(p.columns, p.key), func(c column) bool { return c.tolerance != "" })
}

// mayBeNoise saves a query where what is known already rules noise out.
func (p *pair) mayBeNoise() bool {
	floats := p.floats()
	return slices.ContainsFunc(floats, p.changed) && !slices.ContainsFunc(without(p.columns, floats), p.changed)
}

// checkNoise pairs the rows that agree on all other columns, in the order of their floats, and so needs no key. It can
// mispair rows whose floats nearly tie, which errs towards Different.
func (p *pair) checkNoise(ctx context.Context) error {
	floats := p.floats()
	exact, values := p.hash(without(p.columns, floats)...), aliases(floats)
	place := fmt.Sprintf("row_number() over (partition by in_b, %s order by %s) as place", exact, strings.Join(values, ", "))
	placed := query(append([]string{exact + " as exact_hash", place}, values...), p.both())
	agree := "count(*) = 2 and " + strings.Join(each(floats, p.withinTolerance), "\n  and ")
	pairs := grouped([]string{"case when " + agree + " then 0 else 1 end as apart"}, nest(placed, "placed"), "exact_hash", "place")
	apart, err := p.aggregate(ctx, []string{"sum(apart)"}, nest(pairs, "pairs"))
	if err == nil && apart[0] == 0 {
		p.result.Kind = FloatNoise
	}
	return err
}

// withinTolerance is a condition on a group of two rows. NaN and infinity are within no tolerance.
func (p *pair) withinTolerance(c column) string {
	return strings.NewReplacer(
		"{x}", c.alias, "{low}", "min("+c.alias+")", "{high}", "max("+c.alias+")", "{hash}", p.hash(c),
		"{tolerance}", c.tolerance, "{most}", maxNoise,
	).Replace(`case when min({hash}) = max({hash}) then true
    when count({x}) < 2 then false
    when {low} = {high} then true
    when {low} <= 0 and {high} >= 0 then false
    else {high} - {low} < {most} and ({high} - {low}) / greatest(abs({low}), abs({high})) <= {tolerance} end`)
}
