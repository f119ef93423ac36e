package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/scoring"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// pageTemplate is parsed on first use, to keep it out of every other command's start.
var pageTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.New("page").Funcs(template.FuncMap{
		"inert": inert, "spans": spansOf, "diffKind": diffKind, "running": runningScore,
	}).Parse(pageHTML)
})

// htmlPage is what the template shows.
type htmlPage struct {
	Project, Headline, Support string
	Next                       suggestion
	Columns                    []column
	Rows                       []htmlRow
	Notes, Gaps, Warnings      []string
	Achieved                   grid
	Models                     []htmlModel

	// Policy lets the page's own style and script run, and nothing load.
	Policy string
	Style  template.CSS
	Script template.JS
}

type htmlRow struct {
	Anchor, Status string
	Cells          []htmlCell
}

// htmlCell is sorted by Order where it has one, and otherwise by Text.
type htmlCell struct {
	column
	Text, Order string
}

type htmlModel struct {
	Anchor, Name, Status, Standing, Verdict string
	Open                                    bool
	Charts                                  []chart
	Sections                                []section
}

// HTML writes a scan as one page that loads nothing.
func HTML(w io.Writer, scan *assess.Scan) error {
	o := newOverview(scan)
	page := htmlPage{
		Headline: o.headline(), Support: o.support(), Next: o.next(),
		Notes: o.notes(), Gaps: o.gaps(), Achieved: o.achieved(),
	}
	ranking := o.ranking(o.listed)
	page.Columns = ranking.Columns
	for i, r := range o.listed {
		row := htmlRow{Anchor: modelAnchor(i), Status: statusWord(r.Status)}
		for n, text := range ranking.Rows[i] {
			column := ranking.Columns[n]
			row.Cells = append(row.Cells, htmlCell{column, text, sortOrder(r, column)})
		}
		page.Rows = append(page.Rows, row)
	}
	return page.write(w, scan, slices.Concat(o.listed, scan.Replans))
}

// ExplainHTML is [Explain] as a page, for every model of the scan.
func ExplainHTML(w io.Writer, scan *assess.Scan) error {
	var page htmlPage
	return page.write(w, scan, scan.Assessed())
}

func (p *htmlPage) write(w io.Writer, scan *assess.Scan, models []*assess.Recommendation) error {
	page, err := pageTemplate()
	if err != nil {
		return err
	}
	for i, r := range models {
		d := newDossier(scan, r)
		p.Models = append(p.Models, htmlModel{
			Anchor: modelAnchor(i), Name: r.Node.Label(), Status: statusWord(r.Status), Standing: d.standing(), Verdict: d.verdict(),
			Open: i == 0 || len(p.Rows) == 0, Charts: chartsOf(r), Sections: d.sections(),
		})
	}
	p.Project, p.Warnings = scan.Project, scan.Warnings
	p.Style, p.Script = template.CSS(pageCSS), template.JS(pageJS)
	p.Policy = fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", policyHash(pageCSS), policyHash(pageJS))
	out := bufio.NewWriter(w)
	if err := page.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

func modelAnchor(rank int) string { return "model-" + strconv.Itoa(rank+1) }

// policyHash names an inline style or script, whose line endings a browser normalises first.
func policyHash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// sortOrder is the exact figure behind a cell of the ranking.
func sortOrder(r *assess.Recommendation, c column) string {
	switch c {
	case scoreColumn:
		return strconv.Itoa(r.Score)
	case buildColumn:
		return numberCell(rounded(r.ROI.MedianSeconds, 3))
	case savesColumn:
		if r.WorkShare != nil {
			return numberCell(rounded(new(1-*r.WorkShare), 4))
		}
	case dollarsColumn:
		return numberCell(rounded(r.Savings, 2))
	}
	return ""
}

// scoreStep is a step with its place in a waterfall: the bar runs from From, for Width points.
type scoreStep struct {
	scoring.Step
	From, Width, Total int
}

func runningScore(steps []scoring.Step) []scoreStep {
	running, total := make([]scoreStep, len(steps)), 0
	for i, step := range steps {
		before := total
		total += step.Points
		running[i] = scoreStep{step, min(before, total), max(step.Points, -step.Points), total}
	}
	return running
}
