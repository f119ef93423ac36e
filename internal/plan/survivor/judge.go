package survivor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
)

// judgement is one design held against the evidence.
type judgement struct {
	*Draft
	facts *Facts
	held  []rules.Finding
}

// usesSeam reports whether a design judges some rows apart from others. One dynamic table sees them all.
func (d *Draft) usesSeam(design Design) bool { return design == Split || !d.Dialect.DynamicTables }

func (d *Draft) judge(f *Facts, design Design, s seam) []rules.Finding {
	j := &judgement{Draft: d, facts: f}
	j.judgeSize()
	if d.usesSeam(design) || d.Overrides.Watermark != "" {
		j.held = append(j.held, s.findings...)
	}
	j.judgeSQL(design)
	j.judgeTies()
	j.judgeConfig()
	if d.usesSeam(design) {
		j.held = append(j.held, d.dedup.Entangled...)
		j.judgeInput()
		j.judgeNaturalJoin()
	}
	if d.Dialect.DynamicTables {
		j.judgeDynamicTable()
	} else {
		j.judgeNullKeys()
	}
	if design == Split && s.profile != nil && !s.profile.Min.Before(d.seamDate(s)) {
		j.hold(rules.NothingToFreeze, "the first row arrived on or after %s", d.seamLiteral(s))
	}
	return j.held
}

func (j *judgement) hold(code rules.Code, format string, args ...any) {
	j.held = append(j.held, rules.Finding{Code: code, Detail: fmt.Sprintf(format, args...)})
}

func (j *judgement) judgeSize() {
	switch size := j.measure(j.facts); {
	case size.small || size.dense():
	case size.share() == nil:
		j.hold(rules.SurvivorShareUnknown, "the input's rows were not counted")
	default:
		j.hold(rules.DuplicateSparse, "the table is duplicate-sparse, as %s", size)
	}
}

func (j *judgement) judgeSQL(design Design) {
	for _, f := range j.findings {
		moved := len(j.dedup.Clocks) > 0 && f.At.Node == j.Node.UniqueID && (f.Code == rules.BuildTimeStamp || f.Code == rules.ClockValue)
		// A dynamic table keeps up with a clock in its filters.
		if !moved && (f.Code != rules.ClockFilter || j.usesSeam(design)) {
			j.held = append(j.held, f)
		}
	}
	for _, clock := range j.dedup.Clocks {
		j.held = append(j.held, rules.Finding{Code: rules.ClockInView, At: j.at(clock.Expression.Start), Detail: j.ident(clock.Name) + " reads the clock"})
	}
	if named := j.Overrides.Key; len(named) > 0 {
		key := j.keyColumns()
		if len(named) != len(key) || slices.ContainsFunc(named, func(name string) bool { return !hasName(key, name) }) {
			j.hold(rules.KeyRefuted, "the model keeps one row for each (%s), not each (%s)", j.spellAll(j.dedup.Key), commas(named))
		}
	}
}

func (d *Draft) at(offset int) rules.Place { return rules.Place{Node: d.Node.UniqueID, Offset: offset} }

func (j *judgement) judgeTies() {
	detail := "nothing shows that the winner order is total"
	switch result := j.rankingResult(j.facts); {
	case j.dedup.Total, result != nil && result.Ties == 0 && result.Rows > 0:
		return
	case result != nil && result.Ties > 0:
		detail = "rows that differ tie in the winner order; ties found: " + number(result.Ties)
	}
	j.held = append(j.held, rules.Finding{Code: rules.RankingTies, At: j.dedup.At, Detail: detail})
}

func (j *judgement) judgeConfig() {
	config := j.Node.Config
	if len(config.PreHooks)+len(config.PostHooks) > 0 || config.SQLHeader != "" || strings.Contains(j.Node.RawCode, "set_sql_header") {
		j.hold(rules.Hooks, "the model has a hook or a sql_header, and becomes a view")
	}
	if config.FullRefresh != nil {
		j.hold(rules.FullRefreshSetting, "the model sets full_refresh")
	}
	if config.RequirePartitionFilter {
		j.hold(rules.CannotEdit, "the model sets require_partition_filter, which a view over the winners cannot honour")
	}
	if !slices.Contains([]string{"", "delta", "hudi", "iceberg"}, config.FileFormat) {
		j.hold(rules.NoSafeStrategy, "a %s table cannot be changed in place", config.FileFormat)
	}
	if j.Dialect == dialect.Generic {
		j.hold(rules.CannotEdit, "survivors cannot be written for the %s adapter", j.Manifest.Adapter)
	}
	if tests := j.Node.UnitTests; len(tests) > 0 {
		j.hold(rules.UnitTestsNeedInputs, "the model has unit tests (%s)", commas(mapped(tests, func(t manifest.UnitTest) string { return t.Name })))
	}
}

// judgeInput looks for signs that the input is not only ever added to.
func (j *judgement) judgeInput() {
	if j.dedup.Input == nil {
		return
	}
	table := j.dedup.Input.Table
	if j.input == nil {
		j.hold(rules.CannotEdit, "%s is read without ref() or source()", table.Name)
	} else if j.input.Config.Materialized == "incremental" && len(j.input.Config.UniqueKey) > 0 {
		j.hold(rules.InputMayChange, "%s replaces rows by its unique_key", table.Name)
	}
	var loaded []string
	for _, source := range table.Sources() {
		if source.Kind != shape.Seed {
			loaded = append(loaded, source.Name)
		}
		if source.Kind == shape.Snapshot || slices.ContainsFunc(source.Columns, isLoadersDeletionMarker) {
			j.hold(rules.InputMayChange, "%s marks rows in place when they are closed or deleted", source.Name)
		}
		if j.facts.Source == nil {
			continue
		}
		if dml := j.facts.Source(source.ID).DML; dml.Updates+dml.Deletes > 0 {
			j.hold(rules.InputMayChange, "history shows updates or deletes on %s", source.Name)
		}
	}
	if len(loaded) > 1 {
		j.hold(rules.JoinedInput, "%s combines %s", table.Name, commas(loaded))
	}
	if j.facts.ROI.Shrinks > 0 && len(j.dedup.Filters) == 0 {
		j.hold(rules.RowsMayLeave, "the table has shrunk between builds")
	}
}

func isLoadersDeletionMarker(c shape.DeclaredColumn) bool {
	return strings.HasPrefix(strings.ToLower(c.Name), "_fivetran") && naming.MarksDeletion(c.Name)
}

func (j *judgement) judgeNaturalJoin() {
	if !j.dedup.DropsNulls || j.dedup.Input == nil {
		return
	}
	table := j.dedup.Input.Table
	known := table.Complete()
	for _, c := range table.Columns() {
		nulls := j.facts.Input.Nulls(j.probedName(c.Name))
		if known = known && (c.NotNull || nulls != nil); nulls != nil && *nulls > 0 {
			j.hold(rules.WinnersDropped, "%s is NULL in %s of the input's rows", j.ident(c.Name), number(*nulls))
		}
	}
	if !known {
		j.hold(rules.WinnersMayDrop, "the columns of %s are not known to be free of NULLs", table.Name)
	}
}

func (j *judgement) judgeNullKeys() {
	for _, t := range j.dedup.Key {
		nulls := j.facts.Input.Nulls(j.probedName(j.dedup.InputColumn(t.Layer+1, t.Column)))
		// Where the input has NULLs, the model may filter them out before they compete.
		if unfiltered := len(j.dedup.Filters) == 0 && !j.dedup.DropsNulls; unfiltered && (nulls == nil || *nulls > 0 && j.dedup.Prefiltered) {
			nulls = j.facts.Output.Nulls(j.dedup.OutputColumn(t))
		}
		switch {
		case nulls != nil && *nulls > 0:
			j.hold(rules.NullSurvivorKey, "the key %s is NULL in some rows", j.spell(t))
		case nulls == nil && !t.NotNull:
			j.hold(rules.GroupMayBeNull, "%s is not known to be free of NULLs", j.spell(t))
		}
	}
}

func (j *judgement) judgeDynamicTable() {
	for _, parent := range ReplacedAbove(j.Manifest, j.Node) {
		j.hold(rules.BelowReplacedModel, "dbt replaces the %s %s on every run, which would reinitialise the dynamic table", parent.Config.Materialized, parent.Name)
	}
	for _, cause := range j.causes {
		if !slices.ContainsFunc(j.dedup.ClockCuts, func(cut parse.Span) bool { return cut.Start <= cause.Offset && cause.Offset < cut.End }) {
			j.held = append(j.held, rules.Finding{Code: rules.FullRefreshOnly, At: j.at(cause.Offset), Detail: cause.Detail})
		}
	}
}

// ReplacedAbove lists the tables and views whose replacement would reinitialise a node, were it a dynamic table.
func ReplacedAbove(m *manifest.Manifest, node *manifest.Node) (replaced []*manifest.Node) {
	reached := []*manifest.Node{node}
	for i := 0; i < len(reached); i++ {
		for _, id := range reached[i].Parents {
			parent := m.Node(id)
			if parent == nil || parent.Kind != manifest.Model || slices.Contains(reached, parent) || slices.Contains(replaced, parent) {
				continue
			}
			switch parent.Config.Materialized {
			case "table", "view":
				replaced = append(replaced, parent)
			case "ephemeral", "dynamic_table":
				reached = append(reached, parent)
			}
		}
	}
	return replaced
}
