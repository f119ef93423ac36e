package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// csvColumns are named as in the JSON, and take their values from it. Columns may be added at the end, never moved.
var csvColumns = []struct {
	name  string
	value func(r *recommendationJSON) string
}{
	{"model", func(r *recommendationJSON) string { return textCell(r.Model) }},
	{"version", func(r *recommendationJSON) string { return optionalCell(r.Version) }},
	{"recommendation_status", func(r *recommendationJSON) string { return textCell(r.Status) }},
	{"confidence_score", func(r *recommendationJSON) string { return strconv.Itoa(r.Score) }},
	{"estimated_annual_savings_usd", func(r *recommendationJSON) string { return numberCell(r.Savings) }},
	{"annual_cost_usd", func(r *recommendationJSON) string { return numberCell(r.AnnualCost) }},
	{"savings_rate", func(r *recommendationJSON) string { return optionalCell(r.SavingsRate) }},
	{"estimated_work_share", func(r *recommendationJSON) string { return numberCell(r.WorkShare) }},
	{"roi_tier", func(r *recommendationJSON) string { return textCell(r.Tier) }},
	{"build_count", func(r *recommendationJSON) string { return strconv.Itoa(r.BuildCount) }},
	{"median_build_time_sec", func(r *recommendationJSON) string { return numberCell(r.MedianSeconds) }},
	{"builds_per_day", func(r *recommendationJSON) string { return numberCell(r.BuildsPerDay) }},
	{"rebuild_redundancy_rate", func(r *recommendationJSON) string { return numberCell(r.Redundancy) }},
	{"table_size_gb", func(r *recommendationJSON) string { return numberCell(r.SizeGB) }},
	{"proposed_strategy", func(r *recommendationJSON) string { return optionalCell(r.Strategy) }},
	{"identified_unique_key", func(r *recommendationJSON) string { return listCell(r.IdentifiedKey) }},
	{"suggested_filter_column", func(r *recommendationJSON) string { return optionalCell(r.FilterColumn) }},
	{"lookback_days", func(r *recommendationJSON) string { return numberCell(r.LookbackDays) }},
	{"blocking_signals", func(r *recommendationJSON) string { return listCell(r.Blocking) }},
	{"next_evidence_needed", func(r *recommendationJSON) string { return optionalCell(r.NextEvidence) }},
	{"recommended_optimization", func(r *recommendationJSON) string { return optionalCell(r.Optimization) }},
	{"path", func(r *recommendationJSON) string { return textCell(r.Path) }},
	{"relation", func(r *recommendationJSON) string { return textCell(r.Relation) }},
	{"unique_id", func(r *recommendationJSON) string { return textCell(r.UniqueID) }},
	{"patch_kind", func(r *recommendationJSON) string { return optionalCell(r.PatchKind) }},
	{"unit", func(r *recommendationJSON) string { return listCell(orZero(r.Exact).Unit) }},
	{"watches", func(r *recommendationJSON) string { return watchesCell(orZero(r.Exact).Watches) }},
	{"plain_strategy", func(r *recommendationJSON) string { return textCell(orZero(r.Plain).Strategy) }},
	{"plain_status", func(r *recommendationJSON) string { return textCell(orZero(r.Plain).Status) }},
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }

func watchesCell(watches []watchJSON) string {
	names := make([]string, len(watches))
	for i, watch := range watches {
		names[i] = watch.Name
	}
	return listCell(names)
}

// CSV writes a row for every table model, best first. An unknown value is an empty cell.
func CSV(w io.Writer, scan *assess.Scan) error {
	d, _ := dialect.For(scan.Adapter)
	out := csv.NewWriter(w)
	row := make([]string, len(csvColumns))
	for i, column := range csvColumns {
		row[i] = column.name
	}
	if err := out.Write(row); err != nil {
		return err
	}
	for _, r := range scan.Recommendations {
		entry := recommendationOf(r, d)
		for i, column := range csvColumns {
			row[i] = column.value(&entry)
		}
		if err := out.Write(row); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// formulaStart matches where a spreadsheet could begin a formula: at the start of a cell, or after a semicolon, which
// is the separator in much of the world.
var formulaStart = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)

func textCell[T ~string](text T) string {
	return formulaStart.ReplaceAllString(inert(string(text)), "$1'$2")
}

func optionalCell[T ~string](text *T) string {
	if text == nil {
		return ""
	}
	return textCell(*text)
}

func listCell[S ~[]T, T ~string](items S) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return textCell(strings.Join(texts, ", "))
}

func numberCell[T int | float64](number *T) string {
	if number == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*number), 'f', -1, 64)
}
