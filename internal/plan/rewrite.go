package plan

import (
	"fmt"
	"strings"

	"github.com/incrementalize/incrementalize/internal/shape"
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
			set(name, "none")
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
	if config.ContractEnforced {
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
	return settings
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
	dataType := map[dialect.Class]string{dialect.Date: "date", dialect.Timestamp: "datetime", dialect.ZonedTimestamp: "timestamp"}[j.columns[0].Class]
	return fmt.Sprintf("{'field': %s, 'data_type': '%s', 'granularity': '%s'}", jinja.Quote(j.columns[0].Name), dataType, j.partitionUnit())
}

func (j *judgement) filter() *rewrite.Filter {
	if j.plan.Strategy == scoring.Microbatch {
		return nil
	}
	f := &rewrite.Filter{
		Cutoff:     rewrite.Cutoff{Column: j.anchor.Name, LookbackDays: j.lookbackDays(), Align: j.align.String()},
		Bucket:     j.bucket.String(),
		SlackDays:  j.Slack,
		TakesNulls: j.evidence.Watermark.TakesNulls,
	}
	switch {
	case j.mode == shape.Since && j.plan.Strategy == scoring.Append:
		f.Kind, f.Cutoff.Align = rewrite.After, ""
	case j.mode == shape.Buckets && (j.Trails || j.Slack > 0):
		f.Kind = rewrite.SinceOldestChange
	case j.mode == shape.Buckets && !j.hasEphemeralDriver():
		f.Kind = rewrite.ChangedBuckets
	case j.mode == shape.Buckets || j.mode == shape.Groups:
		f.Kind = rewrite.ChangedGroups
	}
	if f.Kind >= rewrite.SinceOldestChange {
		for _, driver := range j.Drivers {
			f.Changes = append(f.Changes, j.change(driver))
		}
	}
	// An exact cutoff is text in the output column's own type, which an input's column may not share.
	exactOnly := f.Kind == rewrite.After && !j.SameType
	for _, site := range j.Sites {
		if placed := j.site(site); !exactOnly {
			if j.mode == shape.Rows {
				placed.ReadBackDays, placed.Columns[0].Fallback = 0, j.fallback(shape.Driver{Input: site.Input, Stamp: site.Columns[0].Name})
			}
			f.Sites = append(f.Sites, placed)
		}
	}
	if j.FilterOutput || exactOnly {
		f.Output = filterColumns(j.columns)
	}
	return f
}

func (j *judgement) change(driver shape.Driver) rewrite.Change {
	table := driver.Input.Table
	change := rewrite.Change{Stamp: rewrite.Column{Name: driver.Stamp, Fallback: j.fallback(driver)}, Relation: jinja.Quote(j.Dialect.QuotePath(table.Relation...))}
	if node := j.Manifest.Node(table.ID); node != nil {
		change.Relation = Reference(node, j.Node)
	}
	for _, name := range driver.Columns {
		c, _ := table.Column(name)
		change.Columns = append(change.Columns, rewrite.Column{Name: name, IsDate: c.Lineage != nil && c.Class == dialect.Date})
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
