// Package prose lays out sentences for a terminal or a comment.
package prose

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

// cells measures text the same way in every locale.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// Wrap breaks text at spaces into lines of at most width cells, or into one line if width is not positive. A longer
// word stays whole.
func Wrap(text string, width int) []string {
	if width <= 0 || cells.StringWidth(text) <= width {
		return []string{text}
	}
	var lines []string
	line := ""
	for word := range strings.SplitSeq(text, " ") {
		switch {
		case line == "":
			line = word
		case cells.StringWidth(line)+1+cells.StringWidth(word) <= width:
			line += " " + word
		default:
			lines, line = append(lines, line), word
		}
	}
	return append(lines, line)
}
