package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/prose"
	"github.com/incrementalize/incrementalize/scoring"
)

// Explain writes everything that is known of one model.
func Explain(w io.Writer, scan *assess.Scan, r *assess.Recommendation, style Style) error {
	d, c := newDossier(scan, r), &console{Style: style}
	c.println(c.paint(inkBold, inert(r.Node.Label())) + ": " + c.paint(statusInk(r.Status), d.standing()))
	c.prose("", inkNone, d.verdict())
	for _, s := range d.sections() {
		c.heading(s.Title)
		c.section(s, "  ")
	}
	return c.flush(w)
}

func (c *console) section(s section, indent string) {
	for _, text := range s.Text {
		c.prose(indent, inkNone, text)
	}
	c.facts(s.Facts, indent)
	for i, item := range s.Items {
		marker := "- "
		if s.Numbered {
			marker = fmt.Sprintf("%d. ", i+1)
		}
		c.prose(indent+marker, inkNone, item)
	}
	c.steps(s.Steps, indent)
	for i, reason := range s.Reasons {
		if i > 0 && s.Reasons[i-1].Remedy != "" {
			c.println("")
		}
		c.citation(reason, indent)
	}
	if s.Quote != "" {
		for _, line := range prose.Wrap(inert(s.Quote), min(c.room(), maxProse)-len(indent+"> ")) {
			c.println(indent + "> " + line)
		}
	}
	for _, line := range s.Diff {
		// A diff's trailing spaces count.
		c.WriteString(c.paint(diffInk(line), line) + "\n")
	}
}

func (c *console) facts(facts []fact, indent string) {
	width := 0
	for _, f := range facts {
		width = max(width, len(f.Name))
	}
	for _, f := range facts {
		c.prose(fmt.Sprintf("%s%-*s  ", indent, width, f.Name), inkNone, f.Value)
	}
}

func (c *console) steps(steps []scoring.Step, indent string) {
	total := 0
	for _, step := range steps {
		total += step.Points
		c.prose(fmt.Sprintf("%s%+4d  ", indent, step.Points), inkNone, step.Reason)
	}
	if len(steps) > 0 {
		c.println(c.paint(inkBold, fmt.Sprintf("%s%4d  Confidence", indent, total)))
	}
}

func (c *console) citation(r citation, indent string) {
	colour := map[rules.Effect]ink{rules.Refutes: inkRed, rules.OpenRisk: inkYellow}[r.Effect]
	c.prose(indent, colour, fmt.Sprintf("%s: %s: %s", r.Place, r.Effect, r.Code))
	indent += "  "
	if r.Source != "" {
		c.println(indent + c.paint(inkFaint, fmt.Sprintf("%d | ", r.Line)) + r.Source)
	}
	for _, f := range []fact{{"found: ", r.Detail}, {"why:   ", r.Consequence}, {"help:  ", r.Remedy}} {
		if f.Value != "" {
			c.prose(indent+f.Name, inkNone, f.Value)
		}
	}
}

// diffKind names the part that a line plays in a unified diff. It is empty for context.
func diffKind(line string) string {
	switch {
	case strings.HasPrefix(line, "+++ b/"), strings.HasPrefix(line, "--- a/"), strings.HasPrefix(line, "--- /dev/null"):
		return "file"
	case strings.HasPrefix(line, "@@"):
		return "hunk"
	case strings.HasPrefix(line, "+"):
		return "added"
	case strings.HasPrefix(line, "-"):
		return "removed"
	}
	return ""
}

var diffInks = map[string]ink{"file": inkBold, "hunk": inkCyan, "added": inkGreen, "removed": inkRed}

func diffInk(line string) ink { return diffInks[diffKind(line)] }
