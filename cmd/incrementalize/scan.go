package main

import (
	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/report"
)

func scanCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:  "scan",
		Usage: "rank the table models by what making them incremental would save",
		Description: "Examples:\n" +
			"  incrementalize scan\n" +
			"  incrementalize scan --offline --history query_history.csv\n" +
			"  incrementalize scan --select tag:marts --format json",
		Flags: projectFlags(textOrJSON, dryRunFlag()),
		Action: func(c *cli.Context) error {
			_, scan, err := env.scan(c)
			switch {
			case err != nil || c.Bool("dry-run"):
				return err
			case c.String("format") == "json":
				return report.JSON(env.stdout, scan)
			}
			return report.Text(env.stdout, scan, env.style)
		},
	}
}
