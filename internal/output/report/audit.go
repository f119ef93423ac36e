package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/audit"
)

// mostDownstream is how many of the models that an error reaches are named in prose.
const mostDownstream = 8

func severityOf(f audit.Finding) string { return f.Code.Rule().Effect.String() }

// auditMessage says what was seen and what follows from it.
func auditMessage(f audit.Finding) string {
	if f.Detail == "" {
		return f.Code.Rule().Consequence
	}
	return f.Detail + ". " + f.Code.Rule().Consequence
}

func auditRemedy(f audit.Finding) string {
	return strings.ReplaceAll(f.Code.Rule().Remedy, "{model}", f.Node.Label())
}

func downstreamNames(f audit.Finding) []string {
	names := make([]string, len(f.Downstream))
	for i, node := range f.Downstream {
		names[i] = node.Label()
	}
	return names
}

func auditHeadline(a *audit.Report) string {
	var headline string
	switch errors := a.Errors(); {
	case a.Models == 0 && len(a.Findings) == 0:
		return "There is no incremental model to audit."
	case len(a.Findings) == 0:
		headline = "Nothing found in " + counted(a.Models, "model")
	default:
		headline = fmt.Sprintf("%s and %s in %s", counted(errors, "error"), counted(len(a.Findings)-errors, "warning"), counted(a.Models, "audited model"))
	}
	if len(a.Silenced) > 0 {
		headline += fmt.Sprintf(" (%d silenced)", len(a.Silenced))
	}
	return headline + "."
}

// errorsFirst keeps the order of files within each severity.
func errorsFirst(findings []audit.Finding) []audit.Finding {
	var errors, warnings []audit.Finding
	for _, f := range findings {
		if f.IsError() {
			errors = append(errors, f)
		} else {
			warnings = append(warnings, f)
		}
	}
	return append(errors, warnings...)
}

// AuditText writes the findings for a person, errors first. A rule is explained the first time that it fires.
func AuditText(w io.Writer, a *audit.Report, style Style) error {
	c := &console{Style: style}
	c.prose("", inkBold, auditHeadline(a))
	explained := map[string]bool{}
	for _, f := range errorsFirst(a.Findings) {
		colour := inkYellow
		if f.IsError() {
			colour = inkRed
		}
		c.println("")
		c.println(fmt.Sprintf("%s:%d: %s", inert(f.Node.Path), f.Line, c.paint(colour, severityOf(f)+": "+string(f.Code))))
		if explained[string(f.Code)] && !f.IsError() {
			c.prose("  ", inkNone, f.Detail+".")
			continue
		}
		explained[string(f.Code)] = true
		c.prose("  ", inkNone, auditMessage(f))
		if len(f.Downstream) > 0 {
			c.prose("  reaches: ", inkNone, someOf(downstreamNames(f), mostDownstream))
		}
		c.prose("  help: ", inkFaint, auditRemedy(f))
	}
	return c.flush(w)
}

// AuditMarkdown writes the findings as a comment on a pull request.
func AuditMarkdown(w io.Writer, a *audit.Report) error {
	var out strings.Builder
	out.WriteString("## Audit of incremental models\n\n" + mdText(auditHeadline(a)) + "\n")
	for _, f := range errorsFirst(a.Findings) {
		fmt.Fprintf(&out, "\n- **%s** %s at %s  \n  %s  \n  %s\n", severityOf(f), mdCode(string(f.Code)),
			mdCode(f.Node.Path+":"+strconv.Itoa(f.Line)), mdText(auditMessage(f)), mdText(auditRemedy(f)))
		if len(f.Downstream) > 0 {
			fmt.Fprintf(&out, "  It reaches %s.\n", mdText(someOf(downstreamNames(f), mostDownstream)))
		}
	}
	for _, fix := range a.Fixes {
		fmt.Fprintf(&out, "\n### Fix for %s\n\n%s\n", mdCode(fix.Node.Label()), mdFenced("diff", inertLines(fix.Patch.Diff())))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// auditJSON and auditFindingJSON are a promise: fields may be added, never changed.
type auditJSON struct {
	SchemaVersion int                `json:"schema_version"`
	Project       string             `json:"project"`
	Adapter       string             `json:"adapter"`
	Models        int                `json:"models_audited"`
	Findings      []auditFindingJSON `json:"findings"`
	Silenced      []auditFindingJSON `json:"silenced"`
}

type auditFindingJSON struct {
	Model      string   `json:"model"`
	UniqueID   string   `json:"unique_id"`
	Rule       string   `json:"rule"`
	Severity   string   `json:"severity"`
	Path       string   `json:"path"`
	Line       int      `json:"line"`
	Message    string   `json:"message"`
	Remedy     string   `json:"remedy"`
	Downstream []string `json:"downstream"`
	Fixable    bool     `json:"fixable"`
}

func auditEntries(findings []audit.Finding) []auditFindingJSON {
	entries := make([]auditFindingJSON, len(findings))
	for i, f := range findings {
		entries[i] = auditFindingJSON{
			Model: f.Node.Name, UniqueID: f.Node.UniqueID, Rule: string(f.Code), Severity: severityOf(f), Path: f.Node.Path, Line: f.Line,
			Message: auditMessage(f), Remedy: auditRemedy(f), Downstream: downstreamNames(f), Fixable: f.Fixable(),
		}
	}
	return entries
}

// AuditJSON writes the findings for a program.
func AuditJSON(w io.Writer, a *audit.Report) error {
	return Encode(w, auditJSON{
		SchemaVersion: schemaVersion, Project: a.Project, Adapter: a.Adapter, Models: a.Models,
		Findings: auditEntries(a.Findings), Silenced: auditEntries(a.Silenced),
	})
}

// AuditCSV writes a row for each finding.
func AuditCSV(w io.Writer, a *audit.Report) error {
	rows := [][]string{{"model", "rule", "severity", "path", "line", "message", "remedy", "downstream", "fixable"}}
	for _, e := range auditEntries(a.Findings) {
		rows = append(rows, []string{
			textCell(e.Model), e.Rule, e.Severity, textCell(e.Path), strconv.Itoa(e.Line), textCell(e.Message), textCell(e.Remedy),
			listCell(e.Downstream), strconv.FormatBool(e.Fixable),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
