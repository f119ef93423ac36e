package parse

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

func FuzzParse(f *testing.F) {
	dialects := dialect.All()
	for _, c := range treeCases(f) {
		f.Add(c.sql, uint8(slices.Index(dialects, c.dialect)))
	}
	f.Fuzz(func(t *testing.T, sql string, index uint8) {
		checkParse(t, sql, dialects[int(index)%len(dialects)])
	})
}

// checkParse requires of any text either an error inside it, or a tree with sound spans.
func checkParse(t *testing.T, sql string, d *dialect.Dialect) {
	q, err := Parse(sql, d)
	if err == nil {
		checkSpans(t, sql, d, q)
	} else if e, ok := errors.AsType[*Error](err); !ok || e.Offset < 0 || e.Offset > len(sql) {
		t.Errorf("%s: %q: bad error %#v", d.Name, sql, err)
	}
}

// checkSpans requires that every span starts and ends in a token, and lies within its parent's.
func checkSpans(t *testing.T, sql string, d *dialect.Dialect, q *Query) {
	tokens, err := Tokens(sql, d)
	if err != nil {
		t.Fatalf("%s: %q parses, but Tokens says %v", d.Name, sql, err)
	}
	inToken := make([]bool, len(sql))
	for _, token := range tokens {
		for i := token.Start; i < token.End; i++ {
			inToken[i] = true
		}
	}
	walkSpans(reflect.ValueOf(q), Span{0, len(sql)}, q.Span, func(s, parent Span) {
		if s.Start < parent.Start || s.End > parent.End || s.Start >= s.End || !inToken[s.Start] || !inToken[s.End-1] {
			t.Fatalf("%s: %q: bad span %v in %v", d.Name, sql, s, parent)
		}
	})
}

// walkSpans uses reflection so that it also checks fields added later.
func walkSpans(v reflect.Value, parent, query Span, check func(s, parent Span)) {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface) && !v.IsNil():
		walkSpans(v.Elem(), parent, query, check)
	case kind == reflect.Slice:
		for i := range v.Len() {
			walkSpans(v.Index(i), parent, query, check)
		}
	case kind == reflect.Struct:
		switch node := v.Interface().(type) {
		case Span:
			if node != (Span{}) { // a SELECT with no FROM
				check(node, parent)
			}
			return
		case Window: // it may be defined elsewhere in the query
			parent = query
		case Query:
			check(node.Span, parent)
			parent, query = node.Span, node.Span
		case SetOp, Source: // their spans cover only a part of them
		case interface{ bounds() Span }:
			check(node.bounds(), parent)
			parent = node.bounds()
		}
		for _, field := range v.Fields() {
			walkSpans(field, parent, query, check)
		}
	}
}

func (s Span) bounds() Span { return s }
