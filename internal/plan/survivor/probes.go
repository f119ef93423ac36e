package survivor

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
)

// Probed returns the unique id of the relation to ask about the input: the input itself, or the one source behind an
// ephemeral model. It is empty when there is none.
func (d *Draft) Probed() string {
	switch input := d.dedup.input; {
	case input == nil:
	case !input.isEphemeral():
		return input.ID
	case len(input.Sources) == 1:
		return input.Sources[0].ID
	}
	return ""
}

func (in *input) isEphemeral() bool {
	return in.Node != nil && in.Node.Config.Materialized == "ephemeral"
}

// probedName returns the probed relation's column that one of the input's columns copies, or "".
func (d *Draft) probedName(column string) string {
	if column == "" || d.Probed() == "" {
		return ""
	}
	c, ok := d.dedup.input.column(column)
	switch {
	case !ok:
	case !d.dedup.input.isEphemeral():
		return c.Name
	case c.Copied && len(c.Origins) == 1:
		return c.Origins[0].Column
	}
	return ""
}

// probedTerms returns the probed relation's columns that the terms copy. It reports false when any is computed.
func (d *Draft) probedTerms(terms []term) ([]string, bool) {
	names := mapped(terms, func(t term) string { return d.probedName(d.dedup.inputColumn(t.layer+1, t.column)) })
	return names, !slices.Contains(names, "")
}

// ranking is the model's ranking in the probed relation's terms, if it has any.
func (d *Draft) ranking() (probe.Ranking, bool) {
	if d.Probed() == "" {
		return probe.Ranking{}, false
	}
	key, plainKey := d.probedTerms(d.dedup.key)
	order, plainOrder := d.probedTerms(d.dedup.order)
	r := probe.Ranking{Partition: key, Order: order}
	if shown := mapped(d.dedup.input.shown, d.probedName); !slices.Contains(shown, "") {
		r.Columns = shown
	}
	return r, plainKey && plainOrder
}

func (d *Draft) rankingResult(f *Facts) *probe.RankingResult {
	r, ok := d.ranking()
	if !ok {
		return nil
	}
	if result := f.Input.Ranking(r.Partition, r.Order); result != nil {
		return result
	}
	return f.Earlier.Ranking(r.Partition, r.Order)
}

// Probes returns the questions about the relation that [Draft.Probed] names, and about the model's own table, for the
// caller to address. A ranking that the facts have counted is not asked for again.
func (d *Draft) Probes(f Facts) (input, output probe.Request) {
	output.NotNull = d.keyColumns()
	if d.Probed() == "" {
		return input, output
	}
	if r, ok := d.ranking(); ok && d.rankingResult(&f) == nil {
		input.Rankings = []probe.Ranking{r}
	}
	if key, plain := d.probedTerms(d.dedup.key); plain {
		input.NotNull = key
	}
	if d.dedup.dropsNulls() {
		for _, c := range d.dedup.input.columns {
			if name := d.probedName(c.Name); name != "" {
				input.NotNull = append(input.NotNull, name)
			}
		}
	}
	for _, c := range d.seamCandidates() {
		name := d.probedName(c.Name)
		if name == "" || !mayBeTime(c) {
			continue
		}
		input.Times = append(input.Times, name)
		if arrival := d.probedName(d.firstArrival()); roleOf(c) != naming.ArrivalTime && arrival != "" {
			input.Lags = append(input.Lags, probe.Lag{Event: name, Arrival: arrival})
		}
	}
	return input, output
}
