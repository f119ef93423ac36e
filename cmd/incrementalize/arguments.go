package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// normalise rewrites a command line as dbt users type it into the form that the flag parser needs: scan is the default,
// flags may follow a command's arguments, and --select and --exclude take several values.
func normalise(app *cli.App, args []string) []string {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") && !slices.Contains([]string{"-h", "--help", "-v", "--version"}, args[0]) {
		args = append([]string{"scan"}, args...)
	}
	command := app.Command(args[0])
	if command == nil {
		return args
	}
	flags, positional := []string{args[0]}, []string{"--"}
	for rest := args[1:]; len(rest) > 0; {
		word := rest[0]
		rest = rest[1:]
		switch name := strings.TrimLeft(word, "-"); {
		case word == "--":
			positional, rest = append(positional, rest...), nil
		case name == word:
			positional = append(positional, word)
		case !takesValue(command, name):
			flags = append(flags, word)
		case len(rest) == 0:
			return append(flags, word)
		default:
			flags, rest = append(flags, word, rest[0]), rest[1:]
			for command.ArgsUsage == "" && slices.Contains(greedyFlags, name) && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				flags, rest = append(flags, word, rest[0]), rest[1:]
			}
		}
	}
	if len(positional) == 1 {
		return flags
	}
	return append(flags, positional...)
}

// greedyFlags take every word up to the next flag, as in dbt and as a shell expands a glob.
var greedyFlags = []string{"select", "s", "exclude", "history"}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		_, isSwitch := flag.(*cli.BoolFlag)
		return !isSwitch && slices.Contains(flag.Names(), name)
	})
}

// wantArguments checks how many arguments a command was given.
func wantArguments(c *cli.Context, least, most int) error {
	switch {
	case c.NArg() > most && most == 0:
		return fmt.Errorf("%s takes no arguments, but was given %q; to choose models, use --select", c.Command.Name, c.Args().First())
	case c.NArg() < least || c.NArg() > most:
		return fmt.Errorf("usage: incrementalize %s %s [flags]", c.Command.Name, c.Command.ArgsUsage)
	}
	return nil
}
