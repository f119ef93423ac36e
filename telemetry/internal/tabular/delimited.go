package tabular

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	separators = ",\t;|"
	// maxPreamble is how many lines may come before the header.
	maxPreamble = 50
)

// footer matches what psql and a Markdown fence leave under a table.
var footer = regexp.MustCompile("^(\\(\\d+ rows?\\)|```|\x1a)$")

// delimitedReader reads CSV and its kin. It splits records itself, because encoding/csv refuses files that people save
// and keeps every cell of a record, however many. TestBeyondEncodingCSV and BenchmarkWideRecord show both.
type delimitedReader struct {
	*window
	options Options
	header  *Header
	cells   []string
}

// newDelimitedReader tries each separator on each of the first lines, which passes over titles and "sep=" alike.
func newDelimitedReader(w *window, options Options) (Reader, error) {
	r := &delimitedReader{window: w, options: options}
	for range maxPreamble {
		for _, separator := range []byte(separators) {
			cells, size, err := splitRecord(nil, w.text, separator, true)
			if err != nil {
				continue
			}
			if options.IsHeader(cells) {
				r.setHeader(cells, separator)
				w.advance(size)
				return r, nil
			}
			if names := options.Headerless(cells); names != nil {
				r.setHeader(names, separator)
				return r, nil
			}
		}
		end := strings.IndexAny(w.text, "\r\n")
		if end < 0 {
			break
		}
		w.advance(end + lineEndSize(w.text[end:]))
	}
	return nil, ErrNoHeader
}

func (r *delimitedReader) setHeader(names []string, separator byte) {
	for len(names) > 0 && isBlank(names[len(names)-1:]) {
		names = names[:len(names)-1]
	}
	r.header = &Header{Names: slices.Clone(names), Separator: separator}
}

func (r *delimitedReader) Header() *Header { return r.header }

func (r *delimitedReader) Next() (Row, error) {
	for {
		line := r.line
		if err := r.readRecord(); err != nil {
			return Row{}, err
		}
		switch width := len(r.header.Names); {
		case isBlank(r.cells), len(r.cells) == 1 && footer.MatchString(r.cells[0]):
		case isRuled(r.cells) && (r.header.Separator == '|' || len(r.cells) != width):
			return Row{}, fmt.Errorf("line %d: %w", line, errDrawn)
		case isRuled(r.cells): // as sqlcmd underlines a header
		case r.atHeader():
			r.setHeader(r.cells, r.header.Separator)
		case len(r.cells) < width || !isBlank(r.cells[width:]):
			return Row{}, fmt.Errorf("line %d: the row has %d fields and the header has %d; the file is cut short "+
				"or its text is not quoted, so export it again", line, len(r.cells), width)
		default:
			return Row{Header: r.header, Cells: r.cells[:width], Line: line}, nil
		}
	}
}

// isRuled recognises the line under a header, or an edge of a box around a table.
func isRuled(cells []string) bool {
	drawn := false
	for _, cell := range cells {
		if strings.TrimLeft(cell, "-=+: ") != "" {
			return false
		}
		drawn = drawn || len(cell) > 1
	}
	return drawn
}

// atHeader recognises the header of a further export that was appended. Cheap tests spare most rows the full one.
func (r *delimitedReader) atHeader() bool {
	hasDigit := func(cell string) bool {
		return strings.ContainsFunc(cell, func(c rune) bool { return c >= '0' && c <= '9' })
	}
	likely := r.cells[0] == r.header.Names[0] || !slices.ContainsFunc(r.cells, hasDigit)
	return likely && r.options.IsHeader(r.cells)
}

func (r *delimitedReader) readRecord() error {
	for r.text != "" || !r.eof {
		cells, size, err := splitRecord(r.cells[:0], r.text, r.header.Separator, r.eof)
		if errors.Is(err, errIncomplete) {
			if err := r.fill(); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
		r.cells = cells
		r.advance(size)
		return nil
	}
	return io.EOF
}

var (
	errIncomplete = errors.New("the record goes on past the text")
	errOpenQuote  = errors.New("a quote is never closed; the file is cut short, so export it again")
	errTooWide    = fmt.Errorf("the row has more than %d fields; its text is not quoted, so export the file again", maxColumns)
	errDrawn      = errors.New("the table is drawn for a screen, where long text is cut or wrapped; export it as CSV, " +
		"with psql --csv or snowsql -o output_format=csv")
	errStrayQuote = errors.New(`text follows a closing quote; export the file with each " inside a field doubled, or as JSON`)
)

// splitRecord appends the fields of the first record of text to cells, and returns that record's size.
func splitRecord(cells []string, text string, separator byte, final bool) ([]string, int, error) {
	at := len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	for {
		cell, end, closed := cutField(text, at, separator)
		if len(cells) < maxColumns {
			cells = append(cells, cell)
		} else if cell != "" { // a spreadsheet may add any number of empty ones
			return nil, 0, errTooWide
		}
		switch {
		case end >= len(text)-1 && !final: // one more byte could be the second of "" or of CRLF
			return nil, 0, errIncomplete
		case !closed:
			return nil, 0, errOpenQuote
		case end == len(text):
			return cells, end, nil
		case text[end] == separator:
			at = end + 1
		case text[end] == '\n' || text[end] == '\r':
			return cells, end + lineEndSize(text[end:]), nil
		default:
			return nil, 0, errStrayQuote
		}
	}
}

// cutField reads the field that starts at text[at].
func cutField(text string, at int, separator byte) (cell string, end int, closed bool) {
	at = skipSpaces(text, at)
	if at == len(text) || text[at] != '"' {
		for end = at; end < len(text); end++ {
			if c := text[end]; c == separator || c == '\n' || c == '\r' {
				break
			}
		}
		return text[at:end], end, true
	}
	doubled := false
	for end = at + 1; ; end++ {
		quote := strings.IndexByte(text[end:], '"')
		if quote < 0 {
			return "", len(text), false
		}
		if end += quote + 1; end == len(text) || text[end] != '"' {
			break
		}
		doubled = true
	}
	if cell = text[at+1 : end-1]; doubled {
		cell = strings.ReplaceAll(cell, `""`, `"`)
	}
	return cell, skipSpaces(text, end), true
}

func skipSpaces(text string, at int) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

func lineEndSize(text string) int {
	if strings.HasPrefix(text, "\r\n") {
		return 2
	}
	return 1
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
