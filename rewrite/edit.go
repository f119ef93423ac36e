package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const byteOrderMark = "\uFEFF"

// edit replaces the bytes from start up to end with text. When the two are equal it inserts.
type edit struct {
	start, end int
	text       string
}

// apply makes the edits and keeps every other byte. Line breaks in their text take the source's own ending.
// Insertions at one offset keep their order, and come before a replacement that starts there.
func apply(source string, edits []edit) (string, error) {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	ending := lineEnding(source)
	lineBreaks := strings.NewReplacer("\r\n", ending, "\n", ending)
	var result strings.Builder
	copied := 0
	for _, e := range edits {
		if e.start < 0 || e.end < e.start || e.end > len(source) {
			return "", fmt.Errorf("an edit of bytes %d to %d does not fit a file of %d bytes", e.start, e.end, len(source))
		}
		if e.start < copied {
			return "", fmt.Errorf("two edits overlap at byte %d", e.start)
		}
		result.WriteString(source[copied:e.start])
		result.WriteString(lineBreaks.Replace(e.text))
		copied = e.end
	}
	result.WriteString(source[copied:])
	return result.String(), nil
}

// lineEnding returns "\r\n" when most of the source's lines end so, and otherwise "\n".
func lineEnding(source string) string {
	if 2*strings.Count(source, "\r\n") > strings.Count(source, "\n") {
		return "\r\n"
	}
	return "\n"
}

// contentStart is the offset after any byte order mark.
func contentStart(source string) int {
	return len(source) - len(strings.TrimPrefix(source, byteOrderMark))
}
