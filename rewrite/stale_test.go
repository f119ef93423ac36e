package rewrite

import "testing"

func TestMatches(t *testing.T) {
	for _, test := range []struct {
		file, rawCode string
		want          bool
	}{
		{"\uFEFF\r\nselect\r\n1\r\n", "select\n1", true},
		{"select\n1\n", "\uFEFF\r\nselect\r\n1", true},
		{"select 'a  b'", "select 'a b'", false},
		{"select 1 -- note", "select 1", false},
	} {
		if got := Matches(test.file, test.rawCode); got != test.want {
			t.Errorf("Matches(%q, %q) = %v", test.file, test.rawCode, got)
		}
	}
}
