package plain

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

// microbatchObstacle says why dbt's own batch filter would not give the same slice, or "" when it would.
func (j *judgement) microbatchObstacle() string {
	switch {
	case !j.dbtAtLeast([2]int{1, 9}) || j.Dialect.Adapter.MergesBatches && j.key.columns == nil:
		return "microbatch needs dbt 1.9, and on Postgres a key"
	case j.mode != follow.Since || j.slice().TimeMoves || j.Trails || j.Slack > 0 || j.FilterOutput || len(j.Drivers) == 0:
		return "the model's rows do not fall into independent batches"
	case j.Align == follow.Week || j.Align == follow.Quarter:
		return "microbatch has no batch size of a " + j.Align.String()
	case j.Dialect.Adapter.MergesBatches && j.Evicts:
		return "microbatch merges on " + j.Dialect.Title + ", and would keep a row that a new one displaces"
	case j.Dialect.Partitioned && !j.batchesArePartitions():
		return "each batch must be one partition, by " + j.name(j.anchor.Name) + " and " + j.batchSize().String()
	}
	return j.batchFilterObstacle()
}

// batchFilterObstacle checks the inputs. dbt filters every read of a parent that declares event_time, and of no other.
func (j *judgement) batchFilterObstacle() string {
	for _, driver := range j.Drivers {
		input := driver.Input
		parent := j.Manifest.Node(input.ID)
		if parent == nil || !slices.Contains(j.Node.Parents, input.ID) || !strings.EqualFold(parent.Config.EventTime, driver.Stamp.Name) {
			return input.Name + " does not declare event_time: " + j.name(driver.Stamp.Name)
		}
	}
	for _, id := range j.Node.Parents {
		drives := slices.ContainsFunc(j.Drivers, func(d follow.Driver) bool { return d.Input.ID == id })
		if parent := j.Manifest.Node(id); parent != nil && !drives && parent.Config.EventTime != "" {
			return "dbt would also filter " + parent.Name + ", which is only joined"
		}
	}
	for _, side := range j.Sides {
		if j.FeedsFrom(side.Source) {
			return side.Source.Name + " is joined to itself, and dbt would filter both sides"
		}
	}
	return ""
}

func (j *judgement) batchSize() follow.Period {
	size := max(j.Align, follow.Day)
	if j.Dialect.Partitioned {
		return max(size, j.partitionUnit())
	}
	return size
}

func (j *judgement) batchesArePartitions() bool {
	unit := j.partitionUnit()
	if existing := j.Node.Config.PartitionBy; existing != nil && existing.Granularity != "" {
		unit, _ = follow.ParsePeriod(existing.Granularity)
	}
	return j.partitionFits() && unit == j.batchSize()
}

// begin is the first date in the table, or "" when it was not probed.
func (j *judgement) begin() string {
	if profile := j.facts.Target.Time(j.anchor.Name); profile != nil && !profile.Min.IsZero() {
		return profile.Min.Format(time.DateOnly)
	}
	return ""
}

func (j *judgement) microbatchSettings() []rewrite.Setting {
	size := j.batchSize()
	settings := []rewrite.Setting{
		{Name: "event_time", Value: jinja.Quote(j.name(j.anchor.Name))},
		{Name: "batch_size", Value: jinja.Quote(size.String())},
		{Name: "lookback", Value: strconv.Itoa(max(1, (j.lookback.days+size.Days()-1)/size.Days()))},
	}
	if begin := j.begin(); begin != "" {
		settings = append(settings, rewrite.Setting{Name: "begin", Value: jinja.Quote(begin)})
	}
	if j.Dialect.Adapter.MergesBatches && j.key.columns != nil {
		settings = append(settings, rewrite.Setting{Name: "unique_key", Value: j.keyValue(j.key.columns)})
	}
	return settings
}
