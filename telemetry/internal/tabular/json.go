package tabular

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// sampleSize is how many records are read ahead to learn the columns, since a writer may leave out null keys.
	sampleSize = 200
	maxDepth   = 100
)

// jsonReader reads objects that stand alone, in arrays, or in an array that is a member of a wrapping object.
type jsonReader struct {
	*window
	options Options
	header  *Header
	columns map[string]int
	ahead   []jsonRecord
	cells   []string

	inArray, inWrapper bool
	// unwrapped is set once an object at the top has proved to be a record itself.
	unwrapped bool
}

type jsonRecord struct {
	text string
	line int
}

func startsJSON(text string) bool {
	rest, inArray := strings.CutPrefix(text, "[")
	rest = rest[skipJSONFiller(rest):]
	return strings.HasPrefix(rest, "{") || inArray && (rest == "" || rest[0] == ']')
}

func newJSONReader(w *window, options Options) (Reader, error) {
	r := &jsonReader{window: w, options: options, columns: map[string]int{}}
	for size := 0; len(r.ahead) < sampleSize && size < maxRecordSize; {
		record, err := r.readRecord()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		r.row(record)
		r.ahead = append(r.ahead, record)
		size += len(record.text)
	}
	return r, nil
}

func (r *jsonReader) Header() *Header { return r.header }

func (r *jsonReader) Next() (Row, error) {
	if len(r.ahead) > 0 {
		record := r.ahead[0]
		r.ahead = r.ahead[1:]
		return r.row(record), nil
	}
	record, err := r.readRecord()
	if err != nil {
		return Row{}, err
	}
	return r.row(record), nil
}

// row spreads a record over the columns, and adds those that are new.
func (r *jsonReader) row(record jsonRecord) Row {
	if r.header == nil {
		r.header = &Header{}
	}
	clear(r.cells)
	gjson.Parse(record.text).ForEach(func(key, value gjson.Result) bool {
		column, known := r.columns[key.Str]
		if !known {
			if column = len(r.cells); column == maxColumns {
				return true
			}
			name := strings.Clone(key.Str)
			r.columns[name] = column
			r.header = &Header{Names: append(slices.Clip(r.header.Names), name)}
			r.cells = append(r.cells, "")
		}
		if value.Type == gjson.String || value.Type == gjson.Null {
			r.cells[column] = value.Str
		} else {
			r.cells[column] = value.Raw
		}
		return true
	})
	return Row{Header: r.header, Cells: r.cells, Line: record.line}
}

func (r *jsonReader) readRecord() (jsonRecord, error) {
	for {
		record, err := r.step()
		switch {
		case errors.Is(err, errIncomplete) && !r.eof:
			err = r.fill()
		case errors.Is(err, errIncomplete) && r.text == "" && !r.inArray && !r.inWrapper:
			err = io.EOF
		case errors.Is(err, errIncomplete):
			err = fmt.Errorf("line %d: the JSON is never closed; the file is cut short, so export it again", r.line)
		case err != nil:
			err = fmt.Errorf("line %d: %w", r.line, err)
		}
		if err != nil || record.text != "" {
			return record, err
		}
	}
}

var (
	errInvalidJSON = errors.New("the record is not a valid JSON object; mend it or export the file again")
	errTooDeep     = fmt.Errorf("the JSON is nested more than %d deep; export plain rows", maxDepth)
)

// step consumes one record or one piece of the structure around the records.
func (r *jsonReader) step() (jsonRecord, error) {
	if r.inWrapper && !r.inArray {
		end, err := containerEnd(r.text, 1, nil)
		if err == nil {
			r.advance(end)
			r.inWrapper = false
		}
		return jsonRecord{}, err
	}
	start := skipJSONFiller(r.text)
	if len(r.text)-start < len(byteOrderMark) && !r.eof { // the filler may go on
		return jsonRecord{}, errIncomplete
	}
	r.advance(start)
	switch {
	case r.text == "":
		return jsonRecord{}, errIncomplete
	case r.text[0] == '[' && !r.inArray, r.text[0] == ']' && r.inArray:
		r.inArray = !r.inArray
		r.advance(1)
		return jsonRecord{}, nil
	case r.text[0] != '{':
		return jsonRecord{}, errInvalidJSON
	}
	return r.object()
}

// object consumes a record, or the part of a wrapper that comes before its records.
func (r *jsonReader) object() (jsonRecord, error) {
	mayWrap := !r.inArray && !r.unwrapped
	var stop func(string) bool
	if mayWrap {
		stop = r.startsRecords
	}
	end, err := containerEnd(r.text, 0, stop)
	if err != nil {
		return jsonRecord{}, err
	}
	if r.text[end-1] == '[' {
		r.inWrapper, r.inArray = true, true
		r.advance(end)
		return jsonRecord{}, nil
	}
	text, valid := mended(r.text[:end])
	record := jsonRecord{text: text, line: r.line}
	switch {
	case !valid:
		return jsonRecord{}, errInvalidJSON
	case mayWrap && r.wrapsNothing(record.text):
		record.text = ""
	case mayWrap:
		r.unwrapped = true
	}
	r.advance(end)
	return record, nil
}

// stringOrPythonNumber matches strings too, so that a word inside one is left alone.
var stringOrPythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// mended returns an object as valid JSON. It lets through two slips that have only one meaning: the NaN and Infinity
// that Python writes, and a last comma.
func mended(object string) (text string, valid bool) {
	if gjson.Valid(object) {
		return object, true
	}
	members := strings.TrimRight(object[:len(object)-1], " \t\r\n,")
	text = stringOrPythonNumber.ReplaceAllStringFunc(members, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return `"` + match + `"`
	}) + object[len(object)-1:]
	return text, gjson.Valid(text)
}

// startsRecords reports whether text, which follows an opening bracket, starts with a row of the wanted table.
func (r *jsonReader) startsRecords(text string) bool {
	text = text[skipJSONFiller(text):]
	if !strings.HasPrefix(text, "{") {
		return false
	}
	end, err := containerEnd(text, 0, nil)
	return err == nil && r.options.IsHeader(keys(text[:end]))
}

func (r *jsonReader) wrapsNothing(object string) bool {
	emptyArray := func(v gjson.Result) bool { return v.IsArray() && !v.Get("0").Exists() }
	return !r.options.IsHeader(keys(object)) && slices.ContainsFunc(gjson.Get(object, "@values").Array(), emptyArray)
}

func keys(object string) (names []string) {
	for key := range gjson.Parse(object).ForEach {
		names = append(names, key.Str)
	}
	return names
}

// containerEnd returns the offset after the bracket that brings the depth to zero. It ends early, after the opening
// bracket of a member array, if stop accepts the text that follows.
func containerEnd(text string, depth int, stop func(rest string) bool) (int, error) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if depth == 1 && text[i] == '[' && stop != nil && stop(text[i+1:]) {
				return i + 1, nil
			}
			if depth++; depth > maxDepth {
				return 0, errTooDeep
			}
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1, nil
			}
		}
	}
	return 0, errIncomplete
}

// skipJSONFiller returns the offset after any white space, commas, whole comment lines and Markdown fences.
func skipJSONFiller(text string) int {
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\r\n,"+byteOrderMark)
		if !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, "```") {
			return len(text) - len(rest)
		}
		end := strings.IndexAny(rest, "\r\n")
		if end < 0 {
			return len(text)
		}
		rest = rest[end:]
	}
}
