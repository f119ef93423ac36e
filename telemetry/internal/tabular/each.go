package tabular

import (
	"errors"
	"io"
)

// Each visits the remaining rows of r in order, and returns the first error of either. Another goroutine splits rows
// while earlier ones are visited, so r may be used again only after a nil result.
func Each(r Reader, visit func(Row) error) error {
	const batches = 4
	empty, full := make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		empty <- new(batch)
	}
	defer close(empty)
	go func() {
		for b := range empty {
			err := b.fill(r)
			b.err = err
			full <- b
			if err != nil {
				return
			}
		}
	}()
	for {
		b := <-full
		for _, row := range b.rows {
			if err := visit(row); err != nil {
				return err
			}
		}
		if errors.Is(b.err, io.EOF) {
			return nil
		}
		if b.err != nil {
			return b.err
		}
		empty <- b
	}
}

// batch is enough rows to be worth handing between goroutines, and the error that followed them.
type batch struct {
	rows  []Row
	cells []string
	err   error
}

func (b *batch) fill(r Reader) error {
	b.rows, b.cells = b.rows[:0], b.cells[:0]
	for size := 0; size < chunkSize; {
		row, err := r.Next()
		if err != nil {
			return err
		}
		for _, cell := range row.Cells {
			size += len(cell)
		}
		size += len(row.Cells) + 1
		first := len(b.cells)
		b.cells = append(b.cells, row.Cells...)
		row.Cells = b.cells[first:]
		b.rows = append(b.rows, row)
	}
	return nil
}
