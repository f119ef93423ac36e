package telemetry

import (
	"cmp"
	"time"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// maxPause is the longest wait between two statements of one run of a model.
const maxPause = int64(10 * time.Minute)

// run is the statements of one build, so far.
type run struct {
	event              // the sums, with the setting of the first statement
	last      *event   // the latest statement
	heaviest  *setting // of the longest statement, whose warehouse is the build's
	longest   int64
	dbtTarget string

	wroteRows, applied, incremental, claimed bool
}

// assembler groups the events on one relation, in order of time, into builds and other changes.
type assembler struct {
	*environment
	model    *model
	knownIDs map[string]bool // of the model's added builds
	open     run
}

func (a *assembler) add(e *event) {
	switch {
	case a.open.continuesWith(e):
	case e.verb < verbDelete, e.is(staged | incremental):
		a.close()
		a.open = run{event: *e, heaviest: e.setting}
		a.open.measures = unknownMeasures()
	default:
		a.changes = append(a.changes, newChange(e.id, e.start, e.calls, e.verb))
		return
	}
	r := &a.open
	r.last, r.end = e, max(r.end, e.end)
	r.add(&e.measures)
	if e.measures[measureExecution] > r.longest {
		r.heaviest, r.longest = e.setting, e.measures[measureExecution]
	}
	if !a.knownIDs[r.id] {
		r.id = cmp.Or(e.parent, e.id, r.id)
	}
	r.wroteRows = r.wroteRows || e.verb == verbCreate || e.verb >= verbMerge
	r.incremental = r.incremental || e.is(incremental)
	r.applied = !e.is(staged) && e.verb >= verbMerge
	r.claimed = r.claimed || e.sender == a.model || a.knownIDs[r.id]
	r.dbtTarget = cmp.Or(r.dbtTarget, e.environment)
}

// continuesWith reports whether e is the run's next statement.
func (r *run) continuesWith(e *event) bool {
	if r.last == nil || r.applied || e.verb < verbDelete || e.start-r.end > maxPause {
		return false
	}
	switch {
	case e.calls > 0 && e.id != r.last.id: // totals are in no order
		return false
	case e.is(staged): // a contract's INSERT into the table that was just defined
		return r.is(staged) && !r.wroteRows
	case e.is(incremental):
		return r.is(staged | hidden | incremental)
	case r.incremental: // the slice is waiting, so this is no post-hook
		return e.verb != verbUpdate && (e.sender != nil || e.is(cutShort))
	case r.is(staged) || e.verb != verbInsert:
		return false
	}
	awaitsRows := !r.wroteRows || r.is(hidden) && r.measures[measureRows] <= 0
	return awaitsRows && (e.sender != nil || e.id == r.last.id)
}

// close ends the open run, which is a build if it wrote rows.
func (a *assembler) close() {
	r := &a.open
	if r.last != nil && r.wroteRows {
		a.builds, a.claimed = append(a.builds, r.build(a.relation)), a.claimed || r.claimed
		if r.dbtTarget != "" {
			a.names[r.dbtTarget]++
		}
	}
	r.last = nil
}

func (r *run) build(relation warehouse.Relation) Build {
	b := Build{
		ID: r.id, Relation: relation, Start: timeOf(r.start), End: timeOf(r.end), Calls: r.calls,
		Seconds:     time.Duration(max(r.measures[measureExecution], 0)).Seconds(),
		Incremental: r.incremental, Source: FromHistory,
		Usage: Usage{
			Warehouse: r.heaviest.warehouse, WarehouseSize: r.heaviest.warehouseSize, WarehouseType: r.heaviest.warehouseType,
			Reserved: r.heaviest.is(reserved),
		},
	}
	known := func(measure int) *int64 {
		if r.measures[measure] == unknown {
			return nil
		}
		return new(r.measures[measure])
	}
	b.Rows = known(measureRows)
	if credits := r.measures[measureCredits]; credits != unknown {
		b.Usage.Credits = new(float64(credits) / creditUnit)
	}
	for i, count := range b.Usage.counts() {
		*count = known(measureBytesScanned + i)
	}
	return b
}

// shareTotals prepares running totals, which have no order, for the assembler. dbt names its staging table anew on each
// run, so each staging entry takes an equal share of the statements that applied the slices.
func shareTotals(events []event) []event {
	applies := func(e *event) bool { return e.calls > 0 && e.is(incremental) && !e.is(staged) }
	stages := func(e *event) bool { return e.calls > 0 && e.is(incremental) && e.is(staged) && e.verb == verbCreate }
	var runs, applying int64
	for i := range events {
		if e := &events[i]; stages(e) {
			runs += e.calls
		} else if applies(e) {
			applying += e.calls * max(e.measures[measureExecution], 0)
		}
	}
	if runs == 0 {
		return events
	}
	kept := events[:0]
	for _, e := range events {
		if stages(&e) {
			e.measures[measureExecution] += applying / runs
		}
		if !applies(&e) {
			kept = append(kept, e)
		}
	}
	return kept
}
