package telemetry

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// sameRunPause is less than dbt takes to start again.
const sameRunPause = int64(3 * time.Second)

// addHookWork keeps a statement that a model's hook sent, and reports whether it was one. Where a hook writes the rows,
// those statements are nearly all of a run's cost, and dbt's own write is empty.
func (c *Collector) addHookWork(s *Statement) bool {
	if !c.models.anyByHook {
		return false
	}
	o := originOf(s, c.models.dialect)
	m := c.models.sender(o)
	if m == nil || !m.WrittenByHook || isHidden(s.Text) && verbOfType(s.Type) != verbNone {
		return false
	}
	set := setting{environment: o.environment}
	c.writes, c.reads = appendWrites(c.writes[:0], s.Text, c.models.dialect), stagedReads{}
	for i := range c.writes {
		r := c.writes[i].relation(c.models.dialect)
		if _, suffix := cutStaging(r.Name); suffix != "" {
			return false
		}
		if verb := c.writes[i].verb; c.models.mayBuild(m, r, false) {
			if verb < verbDelete || c.appliesSlice(s, r.Name) {
				return false
			}
			set.verb = verb
		}
	}
	// Running totals have no times by which to find their run.
	if !s.Start.IsZero() {
		logEvent(&m.hookWork, s, set, 0)
	}
	return true
}

// withHookWork adds each statement of a model's hooks to the build that it was sent for. Between two builds, the
// longest pause says where one ends and the next begins. The builds are in order of time.
func (e *environment) withHookWork(log *eventLog) []Build {
	work := slices.DeleteFunc(log.unpack(nil), func(w event) bool { return w.environment != "" && len(e.names) > 0 && e.names[w.environment] == 0 })
	slices.SortFunc(work, func(a, b event) int { return compareEvents(&a, &b) })
	work = slices.CompactFunc(work, func(a, b event) bool { return a.id == b.id && a.start == b.start && a.end == b.end })

	var runs []Build
	var last *Build
	for _, b := range e.builds {
		if b.Start.IsZero() {
			runs = append(runs, b)
			continue
		}
		before, _ := slices.BinarySearchFunc(work, unixNanos(b.Start), func(w event, start int64) int { return cmp.Compare(w.start, start) })
		between, split, pause := work[:before], 0, maxPause
		if work = work[before:]; last != nil {
			split, pause = longestPause(last.endNanos(), between, unixNanos(b.Start))
			last.extend(slices.All(between[:split]))
		}
		b.extend(slices.Backward(between[split:]))
		// A hook that falls back to a full build does so just before dbt's empty write.
		if last != nil && !last.Incremental && b.Incremental && pause < sameRunPause {
			b.Start, b.Seconds, b.Rows = last.Start, last.Seconds+b.Seconds, last.Rows
			b.Usage = last.Usage.plus(b.Usage)
			runs = runs[:len(runs)-1]
		}
		runs = append(runs, b)
		last = &runs[len(runs)-1]
	}
	if last != nil {
		last.extend(slices.All(work))
	}
	return runs
}

// longestPause returns how many of the statements come before the longest wait between two times, and that wait.
func longestPause(from int64, work []event, to int64) (before int, pause int64) {
	for i := range work {
		if wait := work[i].start - from; wait > pause {
			before, pause = i, wait
		}
		from = max(from, work[i].end)
	}
	if to-from >= pause {
		return len(work), to - from
	}
	return before, pause
}

// extend takes in statements, nearest first, until one is too far off to be of the same run.
func (b *Build) extend(work iter.Seq2[int, event]) {
	for _, w := range work {
		if max(w.start-b.endNanos(), unixNanos(b.Start)-w.end) > maxPause {
			return
		}
		part := (&run{event: w, heaviest: w.setting}).build(b.Relation)
		b.Start, b.End = timeOf(min(unixNanos(b.Start), w.start)), timeOf(max(b.endNanos(), w.end))
		if b.Seconds, b.Usage = b.Seconds+part.Seconds, b.Usage.plus(part.Usage); w.verb == verbInsert {
			b.Rows = part.Rows
		}
	}
}

// plus adds up what two parts of a run consumed.
func (u Usage) plus(other Usage) Usage {
	u.Credits = sum(u.Credits, other.Credits)
	others := other.counts()
	for i, count := range u.counts() {
		*count = sum(*count, *others[i])
	}
	return u
}

func sum[T int64 | float64](a, b *T) *T {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
