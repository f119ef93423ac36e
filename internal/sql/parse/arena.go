package parse

// arena hands out the nodes and lists of one tree from a few large allocations.
//
// Lists nest while they are being read, so they grow on a stack: note its mark, push the items, then cut.
type arena[T any] struct {
	free  []T
	chunk int // how many to allocate at once
	stack []T
}

// reset lets go of the last tree, and prepares for one with about the expected number of items.
func (a *arena[T]) reset(expected int) {
	const largestChunk = 128
	clear(a.stack)
	a.free, a.stack, a.chunk = nil, a.stack[:0], min(expected+1, largestChunk)
}

// take returns n zero items, with no spare capacity for an append to overwrite.
func (a *arena[T]) take(n int) []T {
	if n > len(a.free) {
		if n >= a.chunk {
			return make([]T, n)
		}
		a.free = make([]T, a.chunk)
	}
	items := a.free[:n:n]
	a.free = a.free[n:]
	return items
}

// of returns a list of the given items, or nil when there are none.
func (a *arena[T]) of(items ...T) []T {
	if len(items) == 0 {
		return nil
	}
	list := a.take(len(items))
	copy(list, items)
	return list
}

func (a *arena[T]) mark() int { return len(a.stack) }

func (a *arena[T]) push(item T) { a.stack = append(a.stack, item) }

// cut removes and returns the items pushed since mark.
func (a *arena[T]) cut(mark int) []T {
	list := a.of(a.stack[mark:]...)
	clear(a.stack[mark:])
	a.stack = a.stack[:mark]
	return list
}
