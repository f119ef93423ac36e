// Package plan decides how a model becomes incremental.
//
// A [Draft] lists every way of slicing the model that its SQL suggests. It then says what to probe and what to record,
// and [Draft.Decide] judges each way against whatever evidence came back. Nothing here does I/O.
package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// Overrides are the engineer's choices. They are judged like any other.
type Overrides struct {
	Key          []string
	Watermark    string
	LookbackDays *int
	Strategy     scoring.Strategy
}

// Model is a table model to plan.
type Model struct {
	Node      *manifest.Node
	Manifest  *manifest.Manifest
	Dialect   *dialect.Dialect
	Overrides Overrides
	// CanPlace says whether a filter can be written at a site.
	CanPlace func(rewrite.Site) bool
}

// Draft is what the SQL alone says about converting a model. It does not keep the model's syntax tree.
type Draft struct {
	Model
	table              *shape.Table
	recursive, ordered bool
	// combines is false for a model that only filters and joins.
	combines bool
	// findings hold for every option.
	findings []rules.Finding
	// limits would refute the model even if it had a watermark.
	limits  []rules.Finding
	options []*option
	keys    []candidateKey
	hints   []string
}

// NewDraft lists the ways of converting a model.
func NewDraft(m Model, q *shape.Query) *Draft {
	d := &Draft{Model: m, table: q.Table, recursive: q.Recursive, ordered: q.Ordered, combines: q.Combines()}
	d.findings = append(q.Findings(), d.configFindings()...)
	d.limits = q.Limits()
	d.keys = d.candidateKeys()
	d.options = d.enumerate(q)
	return d
}

// Add holds one more finding against every option.
func (d *Draft) Add(finding rules.Finding) { d.findings = append(d.findings, finding) }

func (d *Draft) configFindings() []rules.Finding {
	var findings []rules.Finding
	add := func(holds bool, code rules.Code, detail string) {
		if holds {
			findings = append(findings, rules.Finding{Code: code, Detail: detail})
		}
	}
	config := d.Node.Config
	add(len(config.PreHooks)+len(config.PostHooks) > 0, rules.Hooks, "the model has a pre-hook or a post-hook")
	add(config.SQLHeader != "" || strings.Contains(d.Node.RawCode, "set_sql_header"), rules.Hooks, "the model has a sql_header")
	add(config.FullRefresh != nil, rules.FullRefreshSetting, "the model sets full_refresh")
	add(d.Dialect == dialect.Generic, rules.UntestedAdapter, "the project's adapter is "+d.Manifest.Adapter)
	add(!slices.Contains([]string{"", "delta", "hudi", "iceberg"}, config.FileFormat), rules.NoSafeStrategy,
		"a "+config.FileFormat+" table cannot be changed in place")
	return findings
}

// Facts is the evidence beyond the SQL. Its zero value knows nothing.
type Facts struct {
	ROI scoring.ROI
	DML scoring.DML
	// Target is the probe of the model's table, and Sources those of its sources, by id.
	Target  probe.Profile
	Sources map[string]probe.Profile
	// Slices holds the answers to [Draft.Slices], by label.
	Slices map[string]probe.SliceResult
	Series fingerprint.Series
	// Source returns a source's size and the statements that history shows on it.
	Source func(id string) SourceFacts
	// Accepted lists the open risks that the engineer takes on, and Cleared those that a verification closed.
	Accepted, Cleared []rules.Code
}

// SourceFacts is what the catalog and history say of a source.
type SourceFacts struct {
	Rows *int64
	DML  scoring.DML
}

func (f *Facts) source(s *shape.Source) SourceFacts {
	if f.Source == nil {
		return SourceFacts{}
	}
	return f.Source(s.ID)
}

// dbtAtLeast compares the version of dbt that wrote the manifest.
func (d *Draft) dbtAtLeast(version [2]int) bool {
	parts := strings.SplitN(d.Manifest.DbtVersion+"..", ".", 3)
	major, err := strconv.Atoi(parts[0])
	minor, _ := strconv.Atoi(parts[1])
	return err != nil || slices.Compare([]int{major, minor}, version[:]) >= 0
}

// name spells a column for a sentence.
func (d *Draft) name(column string) string { return d.Dialect.Ident(column) }

func (d *Draft) spell(columns []string) string {
	spelled := make([]string, len(columns))
	for i, column := range columns {
		spelled[i] = d.name(column)
	}
	if len(spelled) == 1 {
		return spelled[0]
	}
	return "(" + strings.Join(spelled, ", ") + ")"
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func sameNames(a, b []string) bool {
	return len(a) == len(b) && every(a, func(name string) bool { return hasName(b, name) })
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func appendNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}
