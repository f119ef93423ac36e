package verify

import (
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// finding is what the comparisons at the end of a trial show.
type finding struct {
	// fault says how the incremental side went wrong, if it did, and outcome what that amounts to.
	fault   string
	outcome ledger.Outcome
	// progress compares the earlier full build with the new one. It is nil when the patched model is broken.
	progress *compare.Comparison
}

func (f finding) changed() bool { return f.progress != nil && f.progress.Kind == compare.Different }

// keepStart copies each first build, to show later what the incremental runs had to change.
func (p *pass) keepStart(ctx context.Context, trials []*trial) {
	for _, t := range trials {
		if t.result.Outcome != "" {
			continue
		}
		if err := p.scratch.pin(ctx, t.before, p.scratch.path(t.table)); err != nil && ctx.Err() == nil {
			p.abandon(t, "Its first build could not be copied.", err.Error())
		}
	}
}

// finish builds the reference, compares, and has each trial judged.
func (p *pass) finish(ctx context.Context, judge func(context.Context, *trial, finding) error) error {
	if len(p.live()) == 0 {
		return nil
	}
	p.Say("Building in full, to compare with")
	if err := p.buildInFull(ctx, reference, p.live()); err != nil {
		return err
	}
	if err := p.confirmFailures(ctx); err != nil {
		return err
	}
	for _, t := range p.live() {
		p.Say("Comparing " + t.Name)
		found, err := p.examine(ctx, t)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			p.abandon(t, "The two builds could not be compared.", err.Error())
		} else if err := judge(ctx, t, found); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) examine(ctx context.Context, t *trial) (found finding, err error) {
	if t.broken != "" {
		return finding{fault: t.broken, outcome: ledger.Diverged}, nil
	}
	columns, err := p.scratch.columns(ctx, t.full)
	if err != nil {
		return found, err
	}
	options, r := p.compareOptions(t, columns), t.result
	if found.progress, err = p.compare(ctx, t.before, t.full, options); err != nil {
		return found, err
	}
	r.Changes, options.ShowValues = changesIn(found.progress), p.ShowValues
	if r.Comparison, err = p.compare(ctx, t.full, t.table, options); err != nil {
		return found, err
	}
	c := r.Comparison
	if c.A, c.B = "the full build", "the incremental build"; len(options.Ignore) > 0 {
		r.note("Left out of the comparison: " + strings.Join(options.Ignore, ", ") + ".")
	}
	if c.Kind != compare.Different {
		return found, nil
	}
	found.fault, found.outcome = "T"+strings.TrimPrefix(c.Summary(), "t"), ledger.Diverged
	if c.RowDelta == 0 && (c.Key == nil || c.Key.Unique) {
		const remedy = "add a unique column to the ORDER BY"
		switch blame, err := p.blameTies(ctx, t, options); {
		case err != nil:
			return found, err
		case blame == onlyTies:
			found.fault, found.outcome = found.fault+" Each has a tie in its ranking, so either build may be right; "+remedy+".", ledger.Inconclusive
			return found, nil
		case blame == perhapsTies:
			p.explain(t, "its ranking can tie, and its columns do not show in which rows; "+remedy)
			found.outcome = ledger.Inconclusive
			return found, nil
		}
	}
	if t.mayReadClock() {
		if moved, err := p.blameClock(ctx, t, options); moved || err != nil {
			found.fault, found.outcome = found.fault+" Its rows change from one moment to the next, so both builds may be right.", ledger.Inconclusive
			return found, err
		}
	}
	if r.Cause = new(likelyCause(c, r)); t.Exact != nil {
		r.Cause = new("The plan misses an input or a column, or follows the wrong key, or the SQL gives other rows each time. " +
			"Keep the model a table; if it is converted already, the var refresh_by_unit set to false makes each run a full build.")
	}
	return found, nil
}

func (p *pass) compare(ctx context.Context, a, b string, options compare.Options) (*compare.Comparison, error) {
	conn, err := p.scratch.connect(ctx)
	if err != nil {
		return nil, err
	}
	return compare.Tables(ctx, conn, p.Dialect, p.scratch.relation(a), p.scratch.relation(b), options)
}

// compareOptions keeps those of the subject's columns that the built table has.
func (p *pass) compareOptions(t *trial, columns []warehouse.Column) compare.Options {
	find := func(name string) warehouse.Column {
		if i := slices.IndexFunc(columns, func(c warehouse.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
			return columns[i]
		}
		return warehouse.Column{}
	}
	stored := func(name string) string { return find(name).Name }
	options := compare.Options{Ignore: slices.DeleteFunc(each(t.Ignore, stored), func(name string) bool { return name == "" })}
	unusable := func(name string) bool { return name == "" || slices.Contains(options.Ignore, name) }
	if key := each(t.Key, stored); !slices.ContainsFunc(key, unusable) {
		options.Key = key
	}
	if column := find(t.TimeColumn); !unusable(column.Name) && p.Dialect.Classify(column.Type).IsTime() {
		options.TimeColumn = column.Name
	}
	return options
}

// changesIn claims only what it can tell. Without a unique key, an update looks like a delete and an insert.
func changesIn(c *compare.Comparison) *Changes {
	switch {
	case c.Kind != compare.Different:
		return &Changes{}
	case c.Key != nil && c.Key.Unique:
		return &Changes{Inserted: c.Key.ExtraRows, Updated: c.Key.ChangedRows, Deleted: c.Key.MissingRows}
	}
	return &Changes{Inserted: max(0, c.RowDelta), Deleted: max(0, -c.RowDelta)}
}

// likelyCause reads the pattern of the differences. Side A is the full build.
func likelyCause(c *compare.Comparison, r *Result) string {
	repeats := c.MissingRows == 0 && c.GroupsWithCountMismatch > 0
	missing, extra := c.MissingRows, c.ExtraRows
	if c.Key != nil && c.Key.Unique {
		missing, extra, repeats = c.Key.MissingRows, c.Key.ExtraRows, false
	} else if c.Key != nil {
		repeats = repeats || c.Key.DuplicatedInA == 0
	}
	late := slices.Contains(r.Exercised, ledger.LateRows)
	switch {
	case len(c.Columns.OnlyInA)+len(c.Columns.OnlyInB) > 0:
		return "The incremental run selects other columns than the full one."
	case repeats:
		return "Rows were written twice: the filter overlaps what is stored, and no key replaces them. Set a unique_key, or append strictly after the newest stored time."
	case missing > 0 && extra == 0 && late:
		return "Rows arrived later than the filter reaches back. Lengthen the lookback, or filter on the arrival time."
	case missing > 0 && extra == 0:
		return "The filter passes over rows, or a bucket is replaced by only part of its rows. Start the filter on a bucket's boundary, and include the cutoff itself."
	case extra > 0 && missing == 0:
		return "Rows left the input or stopped passing a filter, and an incremental run never removes them. Keep the model a table, or reconcile deletions."
	case late:
		return "A bucket or group was recomputed from part of its rows, or not at all after a late row. Start the filter on a bucket's boundary, and lengthen the lookback."
	}
	return "A bucket or group was recomputed from part of its rows, or a stored row changed without its watermark moving. Start the filter on a bucket's boundary, or follow a change time."
}

func agreement(c *compare.Comparison) string {
	apart := map[compare.Kind]string{compare.FloatNoise: ", apart from float noise", compare.RankingTies: ", apart from ranking ties"}[c.Kind]
	if ignored := c.Columns.Ignored; len(ignored) > 0 {
		apart += ", leaving out " + strings.Join(ignored, ", ")
	}
	return "it holds the same " + humanize.Comma(c.RowsA) + " rows as a full build" + apart
}

// A full build below these is mostly overhead, and a ratio to it says nothing.
const (
	minFullSeconds = 5
	minFullBytes   = 100 << 20
)

// weigh gives the result a share of the work, where the measurements bear one.
func (t *trial) weigh() {
	switch r := t.result; {
	case t.broken != "" || r.IncrementalSeconds == nil || slices.ContainsFunc(t.parts, isDynamic):
		// A dynamic table does its work outside dbt's run.
	case r.FullBytes != nil && r.IncrementalBytes != nil:
		if *r.FullBytes >= minFullBytes {
			r.WorkShare = new(float64(*r.IncrementalBytes) / float64(*r.FullBytes))
		}
	case *r.FullSeconds >= minFullSeconds:
		r.WorkShare = new(*r.IncrementalSeconds / *r.FullSeconds)
	}
}
