package plain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// match lists the columns by which the write replaces stored rows.
func (j *judgement) match() []string {
	switch j.plan.Match {
	case scoring.MatchKey:
		return j.key.columns
	case scoring.MatchTime, scoring.MatchGroup:
		return j.names()
	case scoring.MatchNothing:
	}
	return nil
}

func (j *judgement) settings() []rewrite.Setting {
	var settings []rewrite.Setting
	set := func(name, value string) { settings = append(settings, rewrite.Setting{Name: name, Value: value}) }
	unset := func(name string, inherited []string) {
		if len(inherited) > 0 {
			set(name, "[]") // none does not override a parent on dbt 2.0, and fails on DuckDB
		}
	}
	config := j.Node.Config
	set("materialized", "'incremental'")
	set("incremental_strategy", jinja.Quote(string(j.plan.Strategy)))
	switch j.plan.Strategy {
	case scoring.Merge, scoring.DeleteInsert:
		set("unique_key", j.keyValue(j.match()))
	case scoring.Microbatch:
		settings = append(settings, j.microbatchSettings()...)
	case scoring.InsertOverwrite, scoring.Append, scoring.NoStrategy:
	}
	if j.addsPartition() {
		set("partition_by", j.partitionValue())
	}
	// A contract's types may be stricter than the query's, which `fail` takes for a change.
	if j.refills() {
		set("on_schema_change", "'append_new_columns'")
	} else {
		set("on_schema_change", "'fail'")
	}
	// Settings that a table ignores would come alive now, and each of them can lose rows.
	unset("incremental_predicates", config.IncrementalPredicates)
	unset("predicates", config.IncrementalPredicates)
	unset("merge_update_columns", config.MergeUpdateColumns)
	unset("merge_exclude_columns", config.MergeExcludeColumns)
	unset("partitions", config.Partitions)
	return append(settings, j.adapterSettings()...)
}

// refills reports whether a run can fill in a column that the contract has gained, by rewriting every row. Where it cannot, it fails.
func (j *judgement) refills() bool {
	nested := slices.ContainsFunc(j.Node.Columns, func(c manifest.Column) bool { return strings.Contains(c.Name, ".") })
	return j.Node.Config.ContractEnforced && !nested && j.plan.Strategy != scoring.Append && j.plan.Strategy != scoring.Microbatch
}

func (j *judgement) addsPartition() bool {
	return j.Dialect.Partitioned && j.plan.Match == scoring.MatchTime && j.Node.Config.PartitionBy == nil
}

func (j *judgement) keyValue(columns []string) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		if !j.Dialect.QuotesKeys {
			column = j.name(column)
		}
		values[i] = jinja.Quote(column)
	}
	if len(values) == 1 {
		return values[0]
	}
	return "[" + strings.Join(values, ", ") + "]"
}

func (j *judgement) partitionValue() string {
	dataType := map[dialect.Class]string{dialect.Date: "date", dialect.Timestamp: "datetime", dialect.ZonedTimestamp: "timestamp"}[j.unit[0].Class]
	return fmt.Sprintf("{'field': %s, 'data_type': '%s', 'granularity': '%s'}", jinja.Quote(j.unit[0].Name), dataType, j.partitionUnit())
}

// filter is the slice's rule. The patch, the probe of the slice and the ledger's replay are all made from it.
func (j *judgement) filter() *rewrite.Filter {
	f := &rewrite.Filter{
		Cutoff: rewrite.Cutoff{Column: j.anchor.Name, LookbackDays: j.lookbackDays(), Align: j.align.String()},
		Bucket: j.bucket.String(), SlackDays: j.Slack, TakesNulls: j.takesNulls, Refills: j.refills(),
	}
	switch {
	case j.mode == follow.Since && j.plan.Strategy == scoring.Append:
		f.Kind, f.Cutoff.Align = rewrite.After, ""
	case j.mode == follow.Buckets && (j.Trails || j.Slack > 0):
		f.Kind = rewrite.SinceOldestChange
	case j.mode == follow.Buckets && !j.readsInlined():
		f.Kind = rewrite.ChangedBuckets
	case j.byLookup():
		f.Kind = rewrite.ChangedGroups
	}
	if j.byLookup() {
		f.Changes = mapped(j.Drivers, func(d follow.Driver) rewrite.Change { return j.change(d, d.Columns, j.fallback(d)) })
	}
	// An exact cutoff is text in the output column's own type, which an input's column may not share.
	if f.Kind == rewrite.After && !j.SameType {
		f.Output = follow.Columns(j.unit)
		return f
	}
	for _, site := range j.Sites {
		if j.mode == follow.Rows {
			driver := j.Drivers[slices.IndexFunc(j.Drivers, func(d follow.Driver) bool { return d.Input == site.Input })]
			site.Columns = []rewrite.Column{{Name: driver.Stamp.Name, Fallback: j.fallback(driver)}}
		}
		f.Sites = append(f.Sites, site.Site)
	}
	if j.FilterOutput {
		f.Output = follow.Columns(j.unit)
	}
	return f
}

func (j *judgement) change(driver follow.Driver, columns []lineage.Value, fallback string) rewrite.Change {
	change := rewrite.Change{
		ID: driver.Input.ID, Path: j.Path(driver.Input), Stamp: rewrite.Column{Name: driver.Stamp.Name, Fallback: fallback}, Columns: follow.Columns(columns),
	}
	if change.Relation = jinja.Quote(j.Dialect.QuotePath(change.Path...)); driver.Input.Node != nil {
		change.Relation = Reference(driver.Input.Node, j.Node)
	}
	return change
}

// Reference is the Jinja expression by which one node reads another.
func Reference(node, from *manifest.Node) string {
	if node.Kind == manifest.Source {
		return "source(" + jinja.Quote(node.SourceName) + ", " + jinja.Quote(node.Name) + ")"
	}
	arguments := jinja.Quote(node.Name)
	if node.Package != from.Package {
		arguments = jinja.Quote(node.Package) + ", " + arguments
	}
	if node.Version != "" {
		arguments += ", v=" + jinja.Quote(node.Version)
	}
	return "ref(" + arguments + ")"
}
