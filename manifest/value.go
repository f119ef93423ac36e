package manifest

import (
	"bytes"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"
)

// A value is the text of one JSON value, sharing the memory of its file. It is
// empty if absent. Asked for a type that it is not, it gives the zero value,
// so that one odd setting never fails a load.
type value string

func (v value) isObject() bool { return v != "" && v[0] == '{' }
func (v value) isArray() bool  { return v != "" && v[0] == '[' }
func (v value) isNull() bool   { return v == "" || v == "null" }

// get follows a gjson path. It rescans v, so it suits small values.
func (v value) get(path string) value {
	if !v.isObject() {
		return ""
	}
	return value(gjson.Get(string(v), path).Raw)
}

// members yields the keys and values of an object, but for those that are null.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		s := scanner{text: string(v)}
		if !s.enter('{') {
			return
		}
		for s.more() {
			key, member := s.next(), s.next()
			if !member.isNull() && !yield(key.text(), member) {
				return
			}
		}
	}
}

// items yields the elements of an array, or else the value itself: most of
// dbt's lists may be written as a single item.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		s := scanner{text: string(v)}
		s.enter('[')
		for s.more() {
			if item := s.next(); !item.isNull() && !yield(item) {
				return
			}
		}
	}
}

// text returns a string's contents, or a number or boolean as written.
func (v value) text() string {
	switch {
	case v.isNull() || v.isObject() || v.isArray():
		return ""
	case v[0] != '"' || len(v) < 2:
		return string(v)
	}
	if inner := string(v[1 : len(v)-1]); strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	return gjson.Parse(string(v)).Str
}

var escaped = [256]byte{'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\'}

// consume is text, but writes the result over v's own bytes, which it never
// outgrows. So v must be valid JSON in a file's buffer that nothing else reads.
func (v value) consume() string {
	if v == "" || v[0] != '"' {
		return ""
	}
	buffer := unsafe.Slice(unsafe.StringData(string(v)), len(v))
	text, rest := buffer[:0], buffer[1:len(buffer)-1]
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			text = append(text, rest...)
			break
		}
		c := escaped[rest[i+1]]
		if c == 0 { // the rarer escapes are left to gjson
			text = append(text, gjson.Parse(`"`+string(rest)+`"`).Str...)
			break
		}
		text, rest = append(append(text, rest[:i]...), c), rest[i+2:]
	}
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// list returns the non-empty texts of a list or of a single item.
func (v value) list() []string {
	var list []string
	for item := range v.items() {
		if text := item.text(); text != "" {
			list = append(list, text)
		}
	}
	return list
}

// path returns a file path with slashes, whichever system wrote it.
func (v value) path() string { return slashed(v.text()) }

func slashed(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func (v value) isTrue() bool  { return v == "true" || strings.EqualFold(v.text(), "true") }
func (v value) isFalse() bool { return v == "false" || strings.EqualFold(v.text(), "false") }

// boolean returns nil unless v is a JSON boolean.
func (v value) boolean() *bool {
	if v != "true" && v != "false" {
		return nil
	}
	return new(v == "true")
}

// amount returns a number that is finite and not negative, even if quoted.
func (v value) amount() (float64, bool) {
	n, err := strconv.ParseFloat(v.text(), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n >= math.MaxInt64 {
		return 0, false
	}
	return n, true
}

// count returns nil where amount fails: drivers write -1 for unknown.
func (v value) count() *int64 {
	n, ok := v.amount()
	if !ok {
		return nil
	}
	return new(int64(n))
}

// time returns a timestamp in UTC, which is also what one without a zone means.
func (v value) time() time.Time {
	text := strings.Replace(v.text(), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}
