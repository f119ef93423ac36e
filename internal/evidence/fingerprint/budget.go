package fingerprint

import "math/bits"

// Budget is the most bytes that a snapshot's buckets and units take, when each number is a varint, hashes and times
// are differences from the one before, and sums are four bytes.
const Budget = 176_000

const (
	// laterViewsBudget is shared by the views after the first, which gets all that remains.
	laterViewsBudget = Budget * 3 / 10
	sumBytes         = 4
)

// unitLimit is how many units to fetch for a view: as many as would fit if each were small.
func (s Spec) unitLimit(view int) int {
	room := Budget
	if view > 0 {
		room = laterViewsBudget / (len(s.Views) - 1)
	}
	return room / (10 + 3*(len(s.Times)+len(s.Views[view].Stamps)))
}

// fit trims the samples until the snapshot is within Budget.
func (s *Snapshot) fit() {
	if len(s.Samples) == 0 {
		return
	}
	room := Budget
	for _, column := range s.Times {
		room -= column.size()
	}
	for _, input := range s.Inputs {
		if input.ChangeTime != nil {
			room -= input.ChangeTime.size()
		}
	}
	later := s.Samples[1:]
	share := min(laterViewsBudget, room/2) / max(len(later), 1)
	for i := range later {
		room -= later[i].trim(share)
	}
	s.Samples[0].trim(room)
}

func (c TimeColumn) size() (size int) {
	var previous Instant
	for _, bucket := range c.Buckets {
		size += signedSize((bucket.Start-previous)/day) + varintSize(uint64(bucket.Rows)) + sumBytes
		previous = bucket.Start
	}
	return size
}

// trim keeps the units with the least hashes that fit in room, and returns their size.
func (s *Sample) trim(room int) (used int) {
	var hash uint64
	times := make([]Instant, len(s.Times))
	for _, unit := range s.Units {
		size := varintSize(unit.Hash-hash) + varintSize(uint64(unit.Rows)) + sumBytes
		for i, t := range unit.Times {
			if t == Null {
				size++
				continue
			}
			size += signedSize(t - times[i])
			times[i] = t
		}
		if used+size > room {
			*s = s.cut(unit.Hash)
			break
		}
		used, hash = used+size, unit.Hash
	}
	return used
}

func varintSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func signedSize(n Instant) int { return varintSize(uint64(max(n, -n))*2 + 1) }
