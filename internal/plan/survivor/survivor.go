// Package survivor stores the winners of a deduplicating model, and puts a view with the model's name over them.
//
// A [Draft] is what the SQL says. [Draft.Probes] asks about the data, [Draft.Plan] chooses a design from the answers,
// and [Draft.Convert] judges one design and writes its patch. Nothing here does I/O.
package survivor

import (
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/scoring"
)

// The strategies that store winners.
const (
	Strategy      scoring.Strategy = "survivors"
	SplitStrategy scoring.Strategy = "survivors-split"
)

// Model is a table model that may be a deduplication.
type Model struct {
	Node      *manifest.Node
	Manifest  *manifest.Manifest
	Dialect   *dialect.Dialect
	Overrides plan.Overrides
}

// Draft is what the SQL alone says about storing a model's winners. It does not keep the syntax tree.
type Draft struct {
	Model
	dedup *shape.Dedup
	table *shape.Table
	// input is the node whose rows compete. It is nil when there is no one such node.
	input    *manifest.Node
	inlined  parse.Span
	findings []rules.Finding
	causes   []shape.FullRefreshCause
}

// NewDraft returns nil for a model that is no deduplication.
func NewDraft(m Model, q *shape.Query) *Draft {
	dedup := q.Dedup(m.Node.CompiledCode)
	if dedup == nil {
		return nil
	}
	d := &Draft{Model: m, dedup: dedup, table: q.Table, inlined: q.Inlined, findings: q.Findings()}
	if dedup.Input != nil {
		d.input = m.Manifest.Node(dedup.Input.Table.ID)
	}
	d.causes, _ = shape.FullRefreshCauses(m.Node.CompiledCode, m.Dialect) // it has parsed once already
	return d
}

// Facts is the evidence beyond the SQL. Its zero value knows nothing.
type Facts struct {
	plan.Facts
	// Input and Output answer [Draft.Probes].
	Input, Output probe.Profile
	// InputRows and OutputRows come from a catalog.
	InputRows, OutputRows *int64
	Limits                Limits
}

// Limits are the sizes at which the design changes.
type Limits struct {
	// SmallRows is the input's size below which duplicates need not be many.
	SmallRows float64
	// SplitSeconds and SplitRows are the build time and the input's size from which one initialisation costs too much.
	SplitSeconds, SplitRows float64
}

// DefaultLimits returns the limits of a project that sets none.
func DefaultLimits() Limits {
	return Limits{SmallRows: 100_000, SplitSeconds: (30 * time.Minute).Seconds(), SplitRows: 1e9}
}

func (d *Draft) ident(column string) string { return d.Dialect.Ident(column) }

// keyColumns names the key in the model's output, or returns nil when it is not all there.
func (d *Draft) keyColumns() []string {
	names := mapped(d.dedup.Key, d.dedup.OutputColumn)
	if slices.Contains(names, "") {
		return nil
	}
	return names
}

// spell names a term for a sentence: by its column if it is one, and otherwise as the model's file has it.
func (d *Draft) spell(t shape.Term) string {
	for _, column := range []string{d.dedup.OutputColumn(t), t.Output, t.Column} {
		if column != "" {
			return d.ident(column) + t.Direction
		}
	}
	return d.quote(t) + t.Direction
}

// quote gives a term's source. Its compiled SQL would show whatever the Jinja read from the environment.
func (d *Draft) quote(t shape.Term) string {
	source, compiled := d.Node.RawCode, d.Node.CompiledCode
	if tokens, err := jinja.Scan(source); err == nil {
		alignment := jinja.Align(source, tokens, compiled, jinja.Inlined(compiled, jinja.Span(d.inlined)))
		if span, ok := alignment.Source(jinja.Span(t.Span)); ok {
			return strings.Join(strings.Fields(span.In(source)), " ")
		}
	}
	return "an expression that Jinja writes"
}

func (d *Draft) spellAll(terms []shape.Term) string { return commas(mapped(terms, d.spell)) }

func commas(items []string) string { return strings.Join(items, ", ") }

func mapped[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
