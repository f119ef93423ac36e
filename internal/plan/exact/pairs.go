package exact

import (
	"slices"

	"github.com/incrementalize/incrementalize/internal/plan/route"
)

// A date spine pairs each of one input's rows with many of another's, so no one unit confines a change in both. Two do:
// a changed subscription touches its own rows, and a new day touches that day's. Take the changes of one input first and
// then the other's, and each step alters only rows of its own unit. So replacing the rows of both units is enough.

// pairs lists the choices that two single columns make together, where each routes what the other cannot.
func (p *planner) pairs(choices []choice) (pairs []choice) {
	usable := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool { return c.err != nil || len(c.unit) != 1 })
	for i, a := range usable {
		for _, b := range usable[i+1:] {
			first, okFirst := keyedRoutes(a.routes, b.routes)
			second, okSecond := keyedRoutes(b.routes, a.routes)
			if !okFirst || !okSecond || len(first) == 0 || len(second) == 0 {
				continue
			}
			pair := choice{unit: a.unit, routes: slices.Concat(first, second), second: &b.unit[0], secondRoutes: len(second)}
			pair.slice, pair.guessed = usualSlice[a.unit[0].grain]+usualSlice[b.unit[0].grain], a.guessed || b.guessed
			pair.work = p.cost.refresh(pair.routes, pair.slice) / p.cost.rebuild()
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// keyedRoutes leaves out the routes that have no key. That is right only when they are all of their mention's, which is
// then read whole, and when the other unit's routes of that mention all have one.
func keyedRoutes(routes, others []*route.Watch) (keyed []*route.Watch, ok bool) {
	for _, watch := range routes {
		some := func(among []*route.Watch, hasKey bool) bool {
			return slices.ContainsFunc(among, func(w *route.Watch) bool { return w.Scan.Mention == watch.Scan.Mention && len(w.Key) > 0 == hasKey })
		}
		switch {
		case len(watch.Key) > 0:
			keyed = append(keyed, watch)
		case some(routes, true) || some(others, false) || !some(others, true):
			return nil, false
		}
	}
	return keyed, true
}
