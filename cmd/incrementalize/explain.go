package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/report"
	"github.com/incrementalize/incrementalize/manifest"
)

func explainCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show one model's evidence, score, assumptions and patch",
		ArgsUsage: "MODEL",
		Description: "Examples:\n" +
			"  incrementalize explain fct_orders\n" +
			"  incrementalize explain fct_orders --watermark loaded_at --lookback 7d",
		Flags:  projectFlags(textOrJSON, dryRunFlag()),
		Action: env.explain,
	}
}

func (e *environment) explain(c *cli.Context) error {
	if err := wantArguments(c, 1, 1); err != nil {
		return err
	}
	options, err := e.options(c)
	if err != nil {
		return err
	}
	name := c.Args().First()
	options.Select, options.Exclude, options.Warn = []string{name}, nil, nil
	workspace, err := pipeline.Open(options)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if len(workspace.Models("table")) == 0 {
		return notATable(workspace, name)
	}
	workspace.Warn = e.warn
	scan, err := workspace.Scan(c.Context)
	e.endProgress()
	switch {
	case err != nil || c.Bool("dry-run"):
		return err
	case c.String("format") == "json":
		return report.JSON(e.stdout, scan)
	}
	for _, r := range scan.Recommendations {
		if err := report.Explain(e.stdout, scan, r, e.style); err != nil {
			return err
		}
	}
	return nil
}

func notATable(workspace *pipeline.Workspace, name string) error {
	for _, node := range workspace.Manifest.Nodes {
		switch {
		case !workspace.Selection.Has(node.UniqueID):
		case node.Kind != manifest.Model:
			return fmt.Errorf("%s is a %s, and only table models are assessed; `incrementalize scan` lists them", name, node.Kind)
		case node.Package != workspace.Manifest.ProjectName:
			return fmt.Errorf("%s belongs to the package %s, whose files are not the project's to patch", name, node.Package)
		case node.Config.Materialized == "incremental":
			return fmt.Errorf("%s is already incremental; check it with `incrementalize audit --select %[1]s`", name)
		default:
			return fmt.Errorf("%s is materialized as %s, and only tables are assessed; `incrementalize scan` lists them", name, node.Config.Materialized)
		}
	}
	return fmt.Errorf("the manifest has no model %q; `incrementalize scan` lists the table models", name)
}
