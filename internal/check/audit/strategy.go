package audit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/rel"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// write is what dbt does with the slice.
type write uint8

const (
	unknownWrite write = iota
	appends
	merges
	deletesByKey
	overwritesPartitions
	overwritesTable
	batches
)

// checkStrategy works out the write from the settings.
func (r *review) checkStrategy() {
	strategy, line := r.config.IncrementalStrategy, r.settingLine("incremental_strategy")
	if strategy == "" || strategy == "default" {
		strategy = r.adapter.DefaultStrategy
	}
	overwrite, partitioned := strategy == "insert_overwrite", r.config.PartitionBy != nil
	switch {
	case slices.Contains(r.adapter.Rejects, strategy):
		r.report(rules.StrategyRejected, line, "%s has no %s strategy", r.dialect.Title, strategy)
	case overwrite && !partitioned && r.dialect.Partitioned:
		r.report(rules.StrategyRejected, line, "insert_overwrite needs partition_by")
	case strategy == "append", (strategy == "merge" || strategy == "delete+insert") && len(r.config.UniqueKey) == 0:
		r.write = appends
	case strategy == "merge":
		r.write = merges
	case strategy == "delete+insert":
		r.write = deletesByKey
	case strategy == "microbatch":
		r.write = batches
	case overwrite && r.adapter.Overwrites == dialect.Partitions && partitioned:
		r.write = overwritesPartitions
	case overwrite && (r.adapter.Overwrites == dialect.WholeTable || r.adapter.Overwrites == dialect.Partitions && len(r.config.ClusterBy) == 0):
		r.write = overwritesTable
	default:
		r.report(rules.NotAudited, line, "what %s writes on %s is not known", cmp.Or(strategy, "the default strategy"), r.Manifest.Adapter)
	}
}

var plainName = regexp.MustCompile("^(?:[\\pL_][\\pL\\pN_$]*|\"[^\"]+\"|`[^`]+`)$")

// columnsOf unquotes the names in a setting. It reports false if any is an expression.
func columnsOf(settings ...string) ([]string, bool) {
	names := make([]string, len(settings))
	for i, setting := range settings {
		if setting = strings.TrimSpace(setting); !plainName.MatchString(setting) {
			return nil, false
		}
		names[i] = strings.Trim(setting, "\"`")
	}
	return names, true
}

// partitionColumn is the output column that the table is partitioned by, or "".
func (r *review) partitionColumn() string {
	partition := r.config.PartitionBy
	if partition == nil || r.adapter.Overwrites != dialect.Partitions || strings.HasPrefix(strings.ToLower(partition.Field), "_partition") {
		return ""
	}
	if names, ok := columnsOf(partition.Field); ok {
		return names[0]
	}
	return ""
}

// lacks reports whether the model is sure not to output a column. The existing table has the last word, since the
// catalog of a parent may be out of date.
func (r *review) lacks(column string) bool {
	_, output := r.slice.Column(column)
	stored := slices.ContainsFunc(r.Project.Stored(r.Node), func(c rel.TableColumn) bool { return strings.EqualFold(c.Name, column) })
	return !output && (!stored || r.Stale || !strings.Contains(r.branches.Incremental.SQL, "*"))
}

// checkColumns looks for the columns that the settings and the cutoff name.
func (r *review) checkColumns() {
	if column := r.partitionColumn(); column != "" && r.lacks(column) {
		r.report(rules.PartitionColumnMissing, r.settingLine("partition_by"), "the table is partitioned by %s, which the final select leaves out", column)
		r.write = unknownWrite
	}
	if key, ok := columnsOf(r.config.UniqueKey...); ok && (r.write == merges || r.write == deletesByKey) {
		if i := slices.IndexFunc(key, r.lacks); i >= 0 {
			r.report(rules.ColumnMissing, r.settingLine("unique_key"), "unique_key names %s, which the final select leaves out", key[i])
			r.write = unknownWrite
		}
	}
	for _, f := range r.slice.Filters {
		if column := f.Cutoff.Column; column != "" && column != r.partitionColumn() && r.lacks(column) {
			r.report(rules.ColumnMissing, r.filterLine(f), "the cutoff is read from %s, which the final select leaves out", r.spell(column))
		}
	}
}

// spell writes a stored name as its author would.
func (r *review) spell(column string) string {
	if r.dialect.Fold == dialect.FoldUpper && column == strings.ToUpper(column) {
		return strings.ToLower(column)
	}
	return column
}
