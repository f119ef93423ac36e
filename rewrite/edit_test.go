package rewrite

import "testing"

func TestApply(t *testing.T) {
	for _, test := range []struct {
		name, source string
		edits        []Edit
		want         string
	}{
		{"any order", "abc", []Edit{{2, 3, "C"}, {0, 1, ""}}, "bC"},
		{"one offset", "abc", []Edit{{1, 2, "B"}, {1, 1, "2"}, {1, 1, "1"}, {2, 2, "3"}}, "a21B3c"},
		{"CRLF, BOM and Latin-1", "\uFEFFa\r\n\xe9", []Edit{{6, 6, "x\ny\r\n"}}, "\uFEFFa\r\nx\r\ny\r\n\xe9"},
		{"mostly LF", "a\r\nb\nc\n", []Edit{{0, 0, "x\n"}}, "x\na\r\nb\nc\n"},
	} {
		if got, err := Apply(test.source, test.edits); err != nil || got != test.want {
			t.Errorf("%s: got %q, %v; want %q", test.name, got, err, test.want)
		}
	}
	for _, edits := range [][]Edit{{{0, 2, ""}, {1, 3, ""}}, {{0, 2, ""}, {1, 1, "x"}}, {{2, 1, ""}}, {{-1, 0, ""}}, {{3, 4, ""}}} {
		if got, err := Apply("abc", edits); err == nil {
			t.Errorf("apply(%v) = %q, want an error", edits, got)
		}
	}
}
