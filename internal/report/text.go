package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/incrementalize/incrementalize/internal/pipeline"
)

// Style says how a stream shows text. The zero value is a pipe: no colour, and nothing cut short.
type Style struct {
	Terminal bool
	Colour   bool
	Width    int
}

// Text writes the ranking for a person.
func Text(w io.Writer, scan *pipeline.Scan, _ Style) error {
	for _, r := range scan.Recommendations {
		if r.Listed() {
			fmt.Fprintf(w, "%s\t%s\t%d\t%s\t%s\t%v\n", pipeline.Name(r.Node), r.Status, r.Score, r.Plan.Strategy, strings.Join(r.Watermarks, ","), r.Blocking)
		}
	}
	return nil
}

// Explain writes everything that is known of one model.
func Explain(w io.Writer, _ *pipeline.Scan, r *pipeline.Recommendation, _ Style) error {
	fmt.Fprintf(w, "%s: %s\n", pipeline.Name(r.Node), r.Status)
	for _, step := range r.Steps {
		fmt.Fprintf(w, "%+5d %s\n", step.Points, step.Reason)
	}
	for _, f := range r.Reasons {
		fmt.Fprintf(w, "%s:%d: %s: %s\n", f.Model.Path, f.Line, f.Code, f.Detail)
	}
	fmt.Fprintln(w, strings.Join(r.Measurements, "\n"))
	if r.Patch != nil {
		fmt.Fprint(w, r.Patch.Diff())
	}
	return nil
}

// Markdown writes a pull-request body.
func Markdown(w io.Writer, scan *pipeline.Scan) error { return Text(w, scan, Style{}) }

// CommitMessage gives a conversion's evidence and assumptions.
func CommitMessage(r *pipeline.Recommendation) string {
	return "Make " + pipeline.Name(r.Node) + " incremental\n\n" + r.Summary + "\n"
}
