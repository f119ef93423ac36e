package report

import (
	"io"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/incrementalize/incrementalize/internal/prose"
)

// Style says how text is shown. The zero value is a pipe: no colour, and nothing wrapped or cut short.
type Style struct {
	Terminal bool
	Colour   bool
	Width    int
	// Flags is added to the commands that a report suggests, so that they see the same evidence.
	Flags string
}

// ink is a terminal's code for a colour or a weight.
type ink string

const (
	inkNone   ink = ""
	inkBold   ink = "1"
	inkFaint  ink = "2"
	inkRed    ink = "31"
	inkGreen  ink = "32"
	inkYellow ink = "33"
	inkCyan   ink = "36"
)

// maxProse keeps sentences readable on a very wide terminal.
const maxProse = 110

// cells measures text the same way in every locale.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

func (s Style) paint(colour ink, text string) string {
	if !s.Colour || colour == inkNone || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// room is the width of a line, or 0 when there is no limit.
func (s Style) room() int {
	if !s.Terminal {
		return 0
	}
	return max(s.Width, 0)
}

// console collects a text report.
type console struct {
	Style
	strings.Builder
}

func (c *console) println(line string) {
	c.WriteString(strings.TrimRight(line, " "))
	c.WriteByte('\n')
}

// prose writes text after a lead, wrapped so that later lines start where the first does.
func (c *console) prose(lead string, colour ink, text string) {
	indent, width := cells.StringWidth(lead), 0
	if c.room() > 0 {
		width = max(min(c.room(), maxProse)-indent, 1)
	}
	for _, line := range prose.Wrap(inert(text), width) {
		c.println(lead + c.paint(colour, line))
		lead = strings.Repeat(" ", indent)
	}
}

func (c *console) flush(w io.Writer) error {
	_, err := io.WriteString(w, c.String())
	return err
}

// steers reports whether a character can move the cursor, end the line or reorder the text around it.
func steers(r rune) bool {
	if r < unicode.MaxASCII {
		return r < ' '
	}
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// inert makes one harmless line of text from a project's files.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case steers(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// inertLines splits code into harmless lines. It keeps tabs, and drops the carriage return of a Windows line ending.
func inertLines(code string) []string {
	var lines []string
	for line := range strings.Lines(code) {
		lines = append(lines, strings.Map(func(r rune) rune {
			if r != '\t' && steers(r) {
				return unicode.ReplacementChar
			}
			return r
		}, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
	return lines
}
