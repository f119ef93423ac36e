package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/check/audit"
	"github.com/incrementalize/incrementalize/internal/output/patchdir"
	"github.com/incrementalize/incrementalize/internal/output/report"
	"github.com/incrementalize/incrementalize/internal/project"
)

// fixSuffix tells a fix from a conversion, so that the two can share a folder.
const fixSuffix = ".fix.patch"

func auditCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:      "audit",
		Usage:     "find lost and duplicated rows in models that are already incremental",
		UsageText: "incrementalize audit [flags] [FILE...]",
		Description: "It reads the is_incremental() branch whichever branch dbt compiled, and never connects.\n" +
			"An error exits 1. With files, as a pre-commit hook passes them, it audits only their models.\n\n" +
			"Examples:\n" +
			"  incrementalize audit\n" +
			"  incrementalize audit --format sarif > audit.sarif\n" +
			"  incrementalize audit --select fct_orders --out fixes",
		Flags: projectFlags([]string{"text", "json", "csv", "markdown", "sarif"},
			&cli.StringFlag{Name: "out", Usage: "write the mechanical fixes to `DIR` as patches"}),
		Action: env.audit,
	}
}

func (e *environment) audit(c *cli.Context) error {
	var files []string
	for _, name := range c.Args().Slice() {
		if _, err := os.Stat(e.absolute(name)); err != nil {
			return fmt.Errorf("there is no file %q; to choose models by name, use --select", name)
		}
		files = append(files, e.absolute(name))
	}
	options, err := e.options(c)
	if err != nil {
		return err
	}
	p, err := app.Open(options)
	if err != nil {
		return err
	}
	result, err := app.Audit(c.Context, p, files)
	if err != nil {
		return err
	}
	if err := e.reportAudit(c.String("format"), p, result); err != nil {
		return err
	}
	if err := e.offerFixes(c, p, result); err != nil {
		return err
	}
	if result.Errors() > 0 {
		return errFound
	}
	return nil
}

func (e *environment) reportAudit(format string, p *project.Project, result *audit.Report) error {
	switch format {
	case "json":
		return report.AuditJSON(e.stdout, result)
	case "csv":
		return report.AuditCSV(e.stdout, result)
	case "markdown":
		return report.AuditMarkdown(e.stdout, result)
	case "sarif":
		return report.AuditSARIF(e.stdout, result, report.SARIFOptions{Version: currentVersion(), Folder: folderInRepository(p.Dir)})
	}
	return report.AuditText(e.stdout, result, e.style)
}

// folderInRepository returns a folder's path from the root of its git checkout, or "" outside one.
func folderInRepository(dir string) string {
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, ".git")); err == nil {
			return filepath.ToSlash(strings.TrimPrefix(strings.TrimPrefix(dir, root), string(filepath.Separator)))
		}
	}
	return ""
}

// offerFixes writes the patches if asked to. It speaks on stderr, which leaves stdout to the report.
func (e *environment) offerFixes(c *cli.Context, p *project.Project, result *audit.Report) error {
	if c.String("out") == "" {
		if format := c.String("format"); len(result.Fixes) > 0 && (format == "text" || format == "table") {
			fmt.Fprintln(e.stderr, "\nSome of these have a mechanical fix. Add --out DIR to write the patches.")
		}
		return nil
	}
	dir := e.absolute(c.String("out"))
	var files []patchdir.File
	for _, fix := range result.Fixes {
		file := patchFile(fix.Node, fix.Patch, "audit")
		file.Path = fileStem(fix.Node) + fixSuffix
		files = append(files, file)
	}
	var scope patchdir.Scope
	for _, node := range result.Selected {
		scope.Paths = append(scope.Paths, fileStem(node)+fixSuffix)
	}
	if !p.Narrowed() && !c.Args().Present() {
		scope.Folders, scope.Obsolete = []string{"."}, func(name string) bool { return strings.HasSuffix(name, fixSuffix) }
	}
	if _, err := e.syncPatches(dir, files, scope); err != nil {
		return err
	}
	if len(files) == 0 {
		fmt.Fprintln(e.stderr, "\nNo finding has a mechanical fix, so no patch was written.")
		return nil
	}
	fmt.Fprintln(e.stderr)
	for _, file := range files {
		fmt.Fprintln(e.stderr, printable(e.shown(filepath.Join(dir, file.Path))))
	}
	fmt.Fprintln(e.stderr, "Next: `git apply` a patch from the project's folder. Rows that were already lost come back with --full-refresh.")
	return nil
}
