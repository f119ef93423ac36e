package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/demo"
	"github.com/incrementalize/incrementalize/internal/output/report"
)

func demoCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "try the commands on a sample project, with no dbt and no account",
		ArgsUsage: "[DIR]",
		Description: "DIR must be new, empty or an earlier demo, which is reset. The default is a new temporary folder.\n\n" +
			"Examples:\n" +
			"  incrementalize demo\n" +
			"  incrementalize demo bookshop",
		Action: func(c *cli.Context) (err error) {
			if err := wantArguments(c, 0, 1); err != nil {
				return err
			}
			dir := env.absolute(c.Args().First())
			if c.Args().First() == "" {
				if dir, err = os.MkdirTemp("", "incrementalize-demo-"); err != nil {
					return fmt.Errorf("cannot make a temporary folder; name one, as in `incrementalize demo bookshop`: %w", err)
				}
			}
			return env.demo(c.Context, dir, time.Now())
		},
	}
}

// tour runs the ordinary commands in the demo's folder.
type tour struct {
	*environment
	shop *demo.Shop
	// flags follow every command.
	flags []string
}

func (e *environment) demo(ctx context.Context, dir string, now time.Time) error {
	shop, err := demo.Unpack(dir, now)
	if err != nil {
		return err
	}
	t := tour{environment: e, shop: shop, flags: []string{"--history", demo.HistoryFile}}
	fmt.Fprintf(e.stdout, "Unpacked a small bookshop's dbt project in %s\n", printable(dir))
	fmt.Fprintln(e.stdout, "Its query history is simulated, and so is every build time and dollar below.")
	if demo.HasWarehouse {
		fmt.Fprintf(e.stdout, "Keys, lateness and changes are measured, on DuckDB, over %d recorded builds.\n", demo.Nights)
	} else {
		t.flags = append(t.flags, "--offline")
		fmt.Fprintln(e.stdout, "This build has no DuckDB (it needs cgo), so nothing is probed or recorded.")
	}
	gitErr := shop.Commit(ctx)
	if gitErr != nil && !errors.Is(gitErr, exec.ErrNotFound) && ctx.Err() == nil {
		e.warn("the project is not a git repository, so `incrementalize commit` will not work in it: " + gitErr.Error())
	}
	if err := t.playNights(ctx); err != nil {
		return err
	}
	for _, step := range []struct{ remark, command string }{
		{"", "scan"},
		{"An exact patch. This mart joins four inputs, and loses a customer's rows when they ask to be forgotten.", "explain order_summaries"},
		{"A plain patch needs no macro file, but rests on what has been measured and on what it assumes.", "explain fct_parcel_scans --plain"},
		{"", "patch"},
	} {
		args := strings.Fields(step.command)
		if step.remark != "" {
			fmt.Fprintf(e.stdout, "\n# %s", step.remark)
		}
		t.prompt(args)
		if err := t.run(ctx, e.stdout, args...); err != nil {
			return err
		}
	}
	t.suggest(gitErr == nil)
	return nil
}

func (t tour) playNights(ctx context.Context) error {
	if !demo.HasWarehouse {
		return t.shop.Build(ctx, demo.Nights)
	}
	for night := 1; night <= demo.Nights; night++ {
		t.progress(fmt.Sprintf("Building and recording night %d of %d", night, demo.Nights))
		if err := t.shop.Build(ctx, night); err != nil {
			return err
		}
		stdout := io.Discard
		if night == demo.Nights {
			stdout = t.stdout
			t.prompt([]string{"record"})
		}
		if err := t.run(ctx, stdout, "record"); err != nil {
			return err
		}
	}
	return nil
}

func (t tour) commandLine(args ...string) string {
	return "incrementalize " + strings.Join(slices.Concat(args, t.flags), " ")
}

func (t tour) prompt(args []string) {
	t.endProgress()
	line := "$ " + t.commandLine(args...)
	if t.style.Colour {
		line = "\x1b[1;36m" + line + "\x1b[0m"
	}
	fmt.Fprintf(t.stdout, "\n%s\n", line)
}

// run passes on none of the user's variables, so that neither DBT_* nor ~/.dbt can lead the command elsewhere.
func (t tour) run(ctx context.Context, stdout io.Writer, args ...string) error {
	var stderr strings.Builder
	inner := &environment{stdout: stdout, stderr: &stderr, style: t.style, dir: t.shop.Dir}
	code := run(ctx, inner, slices.Concat(args, t.flags))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if stderr.Len() > 0 {
		t.endProgress()
		fmt.Fprint(t.stderr, stderr.String())
	}
	if code != exitDone {
		return fmt.Errorf("the demo stopped at `%s`", t.commandLine(args...))
	}
	return nil
}

func (t tour) suggest(hasGit bool) {
	fmt.Fprintf(t.stdout, "\nTry next:\n  cd %s\n", report.ShellWord(printable(t.shop.Dir)))
	try := func(purpose, line string) { fmt.Fprintf(t.stdout, "  # %s\n  %s\n", purpose, line) }
	try("See a refusal, at its line", t.commandLine("explain", "order_deciles"))
	try("See how a change in each input finds its rows", t.commandLine("explain", "order_summaries", "--plan"))
	try("Rank the plain patches, and take an open risk on", t.commandLine("scan", "--plain", "--accept", "hooks"))
	try("Get the report as a page", t.commandLine("scan", "--format", "html")+" > report.html")
	try("Check the model that was converted by hand", t.commandLine("audit"))
	if hasGit {
		try("Put the patches on a branch", t.commandLine("commit"))
	}
	if demo.HasWarehouse {
		try("With dbt-duckdb installed, compare a patch with a full refresh", t.commandLine("verify", "--select", "fct_orders"))
	}
}
