package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// dedupe puts events in order of time, with one copy of each.
func dedupe(events []event) []event {
	slices.SortFunc(events, func(a, b event) int {
		if byID := strings.Compare(a.id, b.id); byID != 0 {
			return byID
		}
		return cmp.Or(cmp.Compare(a.verb, b.verb), cmp.Compare(a.position, b.position), cmp.Compare(b.calls, a.calls),
			compareBool(a.is(hidden), b.is(hidden)), compareEvents(&a, &b))
	})
	events = collapse(events, func(a, b *event) bool { return a.id != "" && a.id == b.id })
	slices.SortFunc(events, func(a, b event) int { return compareEvents(&a, &b) })
	return collapse(events, func(a, b *event) bool {
		const rounding = int64(time.Second)
		together := a.start != 0 && b.start-a.start < rounding && max(b.end-a.end, a.end-b.end) < rounding
		return (a.id == "" || b.id == "") && together && a.relation == b.relation && a.is(staged) == b.is(staged)
	})
}

// collapse merges each event that is a copy of the one before. Exports differ in their columns, so each fills the
// other's gaps.
func collapse(events []event, same func(a, b *event) bool) []event {
	kept := events[:0]
	for i := range events {
		e, last := &events[i], len(kept)-1
		if last < 0 || kept[last].verb != e.verb || kept[last].position != e.position || !same(&kept[last], e) {
			kept = append(kept, *e)
			continue
		}
		first := &kept[last]
		if first.calls != e.calls { // an older snapshot of running totals
			continue
		}
		first.id, first.parent = cmp.Or(first.id, e.id), cmp.Or(first.parent, e.parent)
		for i, n := range e.measures {
			first.measures[i] = max(first.measures[i], n)
		}
		if first.setting != e.setting {
			filled := *first.setting
			filled.sender, filled.environment = cmp.Or(filled.sender, e.sender), cmp.Or(filled.environment, e.environment)
			filled.warehouse, filled.warehouseSize = cmp.Or(filled.warehouse, e.warehouse), cmp.Or(filled.warehouseSize, e.warehouseSize)
			filled.warehouseType = cmp.Or(filled.warehouseType, e.warehouseType)
			filled.traits |= e.traits & (reserved | incremental)
			first.setting = &filled
		}
	}
	return kept
}

// compareEvents orders by time, and then by everything else so that the order of the input leaves no trace.
func compareEvents(a, b *event) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(
		cmp.Compare(a.position, b.position), compareBool(b.is(staged), a.is(staged)), cmp.Compare(a.verb, b.verb),
		cmp.Compare(a.end, b.end), strings.Compare(a.id, b.id), strings.Compare(b.parent, a.parent),
		compareRelations(b.relation, a.relation), cmp.Compare(a.traits, b.traits), compareBool(a.sender == nil, b.sender == nil),
		strings.Compare(a.environment, b.environment), strings.Compare(a.warehouse, b.warehouse),
		strings.Compare(a.warehouseSize, b.warehouseSize), strings.Compare(a.warehouseType, b.warehouseType),
		cmp.Compare(a.calls, b.calls), slices.Compare(a.measures[:], b.measures[:]),
	)
}

func compareRelations(a, b warehouse.Relation) int {
	return cmp.Or(strings.Compare(a.Database, b.Database), strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
}

// compareBool puts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// foldScripts keeps one level of each BigQuery script. A script that dbt sent stands for its children, which give only
// their row counts. Anyone else's may write many tables, so there the children count.
func foldScripts(events []event) []event {
	dbtSent := map[string]bool{}
	for i := range events {
		if e := &events[i]; e.is(script) && e.id != "" {
			dbtSent[e.id] = dbtSent[e.id] || e.sender != nil || e.is(staged|incremental)
		}
	}
	if len(dbtSent) == 0 {
		return events
	}
	childRows := map[string]int64{}
	for i := range events {
		if e := &events[i]; e.parent != "" {
			if _, seen := childRows[e.parent]; !seen || e.measures[measureRows] != unknown {
				childRows[e.parent] = e.measures[measureRows]
			}
		}
	}
	kept := events[:0]
	for _, e := range events {
		rows, hasChildren := childRows[e.id]
		if dbtSent[e.parent] || hasChildren && !dbtSent[e.id] {
			continue
		}
		if hasChildren {
			e.measures[measureRows] = rows
		}
		kept = append(kept, e)
	}
	return kept
}

// mergeAdded joins the builds that were added whole to those of the history, which are in order of time.
// Where both saw a build, the figures that are nearer to the warehouse win, and the others fill their gaps.
func mergeAdded(builds, added []Build) []Build {
	if len(added) == 0 {
		return builds
	}
	slices.SortFunc(added, compareBuilds)
	for _, source := range sourcesOf(added) {
		settled := len(builds)
		byID := make(map[string]int, settled)
		for i := range builds {
			byID[builds[i].ID] = i
		}
		for _, b := range added {
			if b.Source != source {
				continue
			}
			i, found := byID[b.ID]
			if !found || b.ID == "" {
				i, found = overlapping(builds, settled, &b)
			}
			if found {
				builds[i].fillFrom(&b)
			} else {
				byID[b.ID], builds = len(builds), append(builds, b)
			}
		}
		slices.SortFunc(builds, compareBuilds)
	}
	return builds
}

func sourcesOf(builds []Build) (sources []BuildSource) {
	for i := range builds {
		sources = append(sources, builds[i].Source)
	}
	slices.Sort(sources) // history, ledger, run_results: the order of trust
	return slices.Compact(sources)
}

// overlapping finds b among the builds by time. Those from settled on have b's own source.
func overlapping(builds []Build, settled int, b *Build) (index int, found bool) {
	// clockSkew allows for dbt's machine and the warehouse disagreeing on the time.
	const clockSkew = 2 * time.Second
	if last := len(builds) - 1; last >= settled && (b.ID == "" || builds[last].ID == "") {
		if twin := &builds[last]; twin.Start.Equal(b.Start) && twin.End.Equal(b.End) && twin.Seconds == b.Seconds {
			return last, true
		}
	}
	if b.Start.IsZero() {
		return 0, false
	}
	after, _ := slices.BinarySearchFunc(builds[:settled], b.Start, func(other Build, t time.Time) int { return other.Start.Compare(t) })
	most := -int64(clockSkew)
	for i := max(after-1, 0); i < min(after+1, settled); i++ {
		other := &builds[i]
		shared := min(other.endNanos(), b.endNanos()) - max(unixNanos(other.Start), unixNanos(b.Start))
		if shared > most {
			most, index, found = shared, i, true
		}
	}
	return index, found
}

func (b *Build) endNanos() int64 {
	if b.End.IsZero() {
		return unixNanos(b.Start) + int64(b.Seconds*float64(time.Second))
	}
	return unixNanos(b.End)
}

func (b *Build) fillFrom(other *Build) {
	if other.Calls > b.Calls && b.Calls > 0 { // a newer snapshot of running totals
		*b = *other
		return
	}
	b.ID, b.Rows = cmp.Or(b.ID, other.ID), cmp.Or(b.Rows, other.Rows)
	u, o := &b.Usage, &other.Usage
	u.Warehouse, u.WarehouseSize = cmp.Or(u.Warehouse, o.Warehouse), cmp.Or(u.WarehouseSize, o.WarehouseSize)
	u.WarehouseType, u.Credits = cmp.Or(u.WarehouseType, o.WarehouseType), cmp.Or(u.Credits, o.Credits)
	others := o.counts()
	for i, count := range u.counts() {
		*count = cmp.Or(*count, *others[i])
	}
}

func compareBuilds(a, b Build) int {
	if byStart := a.Start.Compare(b.Start); byStart != 0 {
		return byStart
	}
	rows := func(b *Build) int64 { return *cmp.Or(b.Rows, new(int64(unknown))) }
	return cmp.Or(a.End.Compare(b.End), cmp.Compare(a.Seconds, b.Seconds), strings.Compare(a.ID, b.ID),
		cmp.Compare(a.Source, b.Source), cmp.Compare(a.Calls, b.Calls), cmp.Compare(rows(&b), rows(&a)),
		compareBool(a.Incremental, b.Incremental))
}

// discountTotals takes the builds that were seen one by one out of the running totals, which include them.
func discountTotals(builds []Build) []Build {
	if !slices.ContainsFunc(builds, func(b Build) bool { return b.Calls > 0 }) {
		return builds
	}
	single := map[bool]int64{}
	for i := range builds {
		if builds[i].Calls == 0 {
			single[builds[i].Incremental]++
		}
	}
	kept := builds[:0]
	for _, b := range builds {
		seen := min(b.Calls, single[b.Incremental])
		single[b.Incremental] -= seen
		if b.Calls -= seen; seen == 0 || b.Calls > 0 {
			kept = append(kept, b)
		}
	}
	return kept
}
