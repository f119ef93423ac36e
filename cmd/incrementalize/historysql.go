package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/output/report"
)

func historySQLCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:  "history-sql",
		Usage: "print the query that exports history for --history",
		Description: "Hand it to someone who may read the warehouse's history, and have them save the result as CSV or JSON.\n\n" +
			"Examples:\n" +
			"  incrementalize history-sql\n" +
			"  incrementalize history-sql --adapter snowflake --days 30",
		Flags: projectFlags(textOrJSON,
			&cli.StringFlag{Name: "adapter", DefaultText: "the project's", Usage: "write it for the warehouse `TYPE`"},
			&cli.IntFlag{Name: "days", DefaultText: "the history window", Usage: "reach back `N` days"},
		),
		Action: env.historySQL,
	}
}

func (e *environment) historySQL(c *cli.Context) error {
	options, err := e.options(c)
	if err = errors.Join(err, wantArguments(c, 0, 0)); err != nil {
		return err
	}
	if c.IsSet("days") && c.Int("days") < 1 {
		return errors.New("--days must be 1 or more")
	}
	sql, err := app.HistorySQL(options, c.String("adapter"), c.Int("days"))
	if err != nil {
		return err
	}
	if c.String("format") == "json" {
		return report.Encode(e.stdout, struct {
			SchemaVersion int    `json:"schema_version"`
			SQL           string `json:"sql"`
		}{1, sql})
	}
	_, err = fmt.Fprintln(e.stdout, strings.TrimSpace(sql))
	return err
}
