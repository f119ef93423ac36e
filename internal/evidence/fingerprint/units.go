package fingerprint

import (
	"iter"
	"slices"
)

// samplePair is one view in two snapshots, cut to the range of hashes that both cover.
type samplePair struct {
	before, after Sample
	// keyed is true when every unit is one row.
	keyed bool
}

// pairSamples matches each later sample with the earlier ones of the same unit.
func pairSamples(before, after []Sample) []samplePair {
	var pairs []samplePair
	for _, b := range after {
		for _, a := range before {
			if !slices.Equal(a.Unit, b.Unit) {
				continue
			}
			below := min(a.Below, b.Below)
			pairs = append(pairs, samplePair{before: a.cut(below), after: b.cut(below), keyed: a.keyed() && b.keyed()})
		}
	}
	return pairs
}

func (s Sample) cut(below uint64) Sample {
	if i := slices.IndexFunc(s.Units, func(u Unit) bool { return u.Hash >= below }); i >= 0 {
		s.Units = s.Units[:i]
	}
	s.Below = below
	return s
}

func (s Sample) keyed() bool {
	return !slices.ContainsFunc(s.Units, func(u Unit) bool { return u.Rows != 1 })
}

func (p *samplePair) has(time string) bool {
	return slices.Contains(p.before.Times, time) && slices.Contains(p.after.Times, time)
}

// unitChange is one unit in two snapshots, with one of its times.
type unitChange struct {
	tallies
	oldTime, newTime Instant
}

func (u unitChange) existed() bool { return u.before.Rows > 0 }
func (u unitChange) exists() bool  { return u.after.Rows > 0 }
func (u unitChange) updated() bool { return u.existed() && u.exists() && u.changed() }

// at yields every unit of either snapshot with the named time, which is Null where it is absent.
func (p *samplePair) at(time string) iter.Seq[unitChange] {
	oldIndex, newIndex := slices.Index(p.before.Times, time), slices.Index(p.after.Times, time)
	return func(yield func(unitChange) bool) {
		before, after := p.before.Units, p.after.Units
		for len(before) > 0 || len(after) > 0 {
			existed := len(after) == 0 || len(before) > 0 && before[0].Hash <= after[0].Hash
			exists := len(before) == 0 || len(after) > 0 && after[0].Hash <= before[0].Hash
			unit := unitChange{oldTime: Null, newTime: Null}
			if existed {
				unit.before, unit.oldTime, before = before[0].Tally, before[0].time(oldIndex), before[1:]
			}
			if exists {
				unit.after, unit.newTime, after = after[0].Tally, after[0].time(newIndex), after[1:]
			}
			if !yield(unit) {
				return
			}
		}
	}
}

func (u Unit) time(index int) Instant {
	if index < 0 || index >= len(u.Times) {
		return Null
	}
	return u.Times[index]
}

// total tallies the sampled rows.
func (p *samplePair) total() (sum tallies) {
	for unit := range p.at("") {
		sum = tallies{sum.before.plus(unit.before), sum.after.plus(unit.after)}
	}
	return sum
}

func (p *samplePair) unchangedShare() (float64, bool) {
	var unchanged, all int64
	for unit := range p.at("") {
		if all += unit.after.Rows; !unit.changed() {
			unchanged += unit.after.Rows
		}
	}
	return float64(unchanged) / float64(max(all, 1)), all > 0
}
