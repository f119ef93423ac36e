package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/telemetry/internal/tabular"
)

// ReadExport streams the successful statements of an exported query history to yield. The file may be CSV, TSV, JSON or
// JSON Lines, gzipped or not, and its columns tell which warehouse it came from. The notes tell the user how it falls
// short. A Statement's strings share memory with the rows around it, so clone any that is kept for long.
func ReadExport(ctx context.Context, path string, yield func(Statement)) (notes []string, err error) {
	r := &rowReader{yield: yield, exported: true}
	r.lookAhead = func(settled func(conventions) bool) conventions { return findConventions(ctx, path, settled) }
	header, err := eachRow(ctx, path, func(row tabular.Row) error { return r.row(row.Header, row.Cells) })
	if err == nil && r.binding == nil && header != nil {
		r.binding, err = detect(header, nil)
	}
	if err = cmp.Or(err, r.doubt.verdict()); err != nil {
		return nil, fmt.Errorf("history file %s: %w", path, err)
	}
	return r.notes(path), nil
}

// Statements passes the successful statements in the result of a history query to yield. The result's columns are those
// of an export, so one query can serve for both.
func Statements(result warehouse.Result, yield func(Statement)) error {
	r := &rowReader{yield: yield}
	r.conventions = conventions{mark: tabular.Point, orderSought: true, markSought: true}
	header := &tabular.Header{Names: result.Columns}
	cells := make([]string, len(result.Columns))
	for i, row := range result.Rows {
		if len(row) != len(cells) {
			return fmt.Errorf("query history: row %d has %d values for %d columns", i+1, len(row), len(cells))
		}
		for column, cell := range row {
			if cells[column] = cell.Text; cell.Null {
				cells[column] = ""
			}
		}
		if err := r.row(header, cells); err != nil {
			return fmt.Errorf("query history: row %d: %w", i+1, err)
		}
	}
	return nil
}

// eachRow visits the rows of a file, and returns its last header.
func eachRow(ctx context.Context, path string, visit func(tabular.Row) error) (*tabular.Header, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w; check the path", pathErr.Err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("this is a folder; name the files in it, for example with *.csv")
	}
	rows, err := tabular.NewReader(cancelableReader{file, ctx.Err}, tabular.Options{IsHeader: isHeader, Headerless: csvlogHeader})
	if errors.Is(err, tabular.ErrNoHeader) {
		return nil, errUnknownLayout
	}
	if err == nil {
		err = tabular.Each(rows, func(row tabular.Row) error {
			if err := visit(row); err != nil {
				return fmt.Errorf("line %d: %w", row.Line, err)
			}
			return nil
		})
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return rows.Header(), nil
}

type cancelableReader struct {
	src      io.Reader
	canceled func() error
}

func (r cancelableReader) Read(p []byte) (int, error) {
	if err := r.canceled(); err != nil {
		return 0, err
	}
	return r.src.Read(p)
}

// findConventions reads the file a second time, until what it has shown of its dates or numbers is enough.
func findConventions(ctx context.Context, path string, settled func(conventions) bool) (found conventions) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
		return found
	}
	var b *binding
	// Whatever stops this pass early is reported by the main one.
	_, _ = eachRow(ctx, path, func(row tabular.Row) (err error) {
		if b == nil || b.header != row.Header {
			if b, err = detect(row.Header, row.Cells); err != nil {
				return err
			}
		}
		if found.learn(b, row.Cells); settled(found) {
			return io.EOF
		}
		return nil
	})
	return found
}
