package main

import (
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/output/report"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
)

var shells = []string{"bash", "zsh", "fish"}

func completionCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes commands, flags and their values",
		ArgsUsage: strings.Join(shells, "|"),
		Description: "Examples:\n" +
			"  source <(incrementalize completion bash)    # in ~/.bashrc\n" +
			"  source <(incrementalize completion zsh)     # in ~/.zshrc, after compinit\n" +
			"  incrementalize completion fish | source     # in ~/.config/fish/config.fish",
		Action: func(c *cli.Context) error {
			if err := wantArguments(c, 1, 1); err != nil {
				return err
			}
			shell := c.Args().First()
			if !slices.Contains(shells, shell) {
				return fmt.Errorf("there is no completion for %q; choose one of %s", shell, strings.Join(shells, ", "))
			}
			script, err := template.New("").Funcs(template.FuncMap{"quote": report.ShellWord}).Parse(completionScripts)
			if err != nil {
				return err
			}
			return script.ExecuteTemplate(env.stdout, shell, completionsOf(c.App))
		},
	}
}

// completion is a command or a flag, with the words that may follow it.
type completion struct {
	Name, Usage string
	// Values are separated by spaces. A flag that takes a value and lists none completes file names.
	Values     string
	TakesValue bool
	Flags      []completion
}

func completionsOf(app *cli.App) []completion {
	var commands []completion
	for _, command := range app.VisibleCommands() {
		entry := completion{Name: command.Name, Usage: command.Usage}
		if command.Name == "completion" {
			entry.Values = strings.Join(shells, " ")
		}
		for _, flag := range command.VisibleFlags() {
			if doc, ok := flag.(cli.DocGenerationFlag); ok && flag != cli.HelpFlag {
				name, usage := flag.Names()[0], strings.ReplaceAll(doc.GetUsage(), "`", "")
				entry.Flags = append(entry.Flags, completion{Name: name, Usage: usage, Values: flagValues(name, usage), TakesValue: doc.TakesValue()})
			}
		}
		entry.Flags = append(entry.Flags, completion{Name: "help", Usage: "show help"})
		commands = append(commands, entry)
	}
	return commands
}

func flagValues(name, usage string) string {
	switch name {
	case "format", "strategy":
		_, choices, _ := strings.Cut(usage, ": ")
		return strings.ReplaceAll(choices, ",", "")
	case "accept":
		var codes []string
		for _, rule := range rules.All() {
			if rule.Effect == rules.OpenRisk {
				codes = append(codes, string(rule.Code))
			}
		}
		return strings.Join(codes, " ")
	}
	return ""
}

// completionScripts list every word, so that pressing Tab never runs a command.
const completionScripts = `
{{- define "words"}}
	[[ $subcommand == -* ]] && subcommand=scan
	case "$subcommand $previous" in
{{- range $command := .}}{{range .Flags}}{{if .Values}}
	"{{$command.Name}} --{{.Name}}") offered={{quote .Values}} ;;
{{- end}}{{end}}{{if .Values}}
	"{{.Name}} {{.Name}}") offered={{quote .Values}} ;;
{{- end}}{{end}}
	" "*) offered='{{range .}}{{.Name}} {{end}}' ;;
	esac
	[[ $current == -* ]] && case "${subcommand:-scan}" in
{{- range .}}
	{{.Name}}) offered='{{range .Flags}}--{{.Name}} {{end}}' ;;
{{- end}}
	esac
{{- end}}

{{- define "bash" -}}
_incrementalize() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} subcommand='' offered=''
	((COMP_CWORD > 1)) && subcommand=${COMP_WORDS[1]}
	# bash splits --flag=value at the equals sign.
	[[ $current == = ]] && current=''
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}
{{- template "words" .}}
	# shellcheck disable=SC2207
	COMPREPLY=($(compgen -W "$offered" -- "$current"))
}
complete -o default -F _incrementalize incrementalize
{{end}}

{{- define "zsh" -}}
#compdef incrementalize
_incrementalize() {
	local current=${words[CURRENT]} previous=${words[CURRENT-1]} subcommand='' offered=''
	((CURRENT > 2)) && subcommand=${words[2]}
{{- template "words" .}}
	if [[ -n $offered ]]; then compadd -- ${=offered}; else _files; fi
}
if [[ ${funcstack[1]} == _incrementalize ]]; then _incrementalize; else compdef _incrementalize incrementalize; fi
{{end}}

{{- define "fish"}}{{range $command := . -}}
complete -c incrementalize -n __fish_use_subcommand -f -a {{.Name}} -d {{quote .Usage}}
{{with .Values}}complete -c incrementalize -n '__fish_seen_subcommand_from {{$command.Name}}' -f -a {{quote .}}
{{end}}{{range .Flags -}}
complete -c incrementalize -n '__fish_seen_subcommand_from {{$command.Name}}' -l {{.Name}} -d {{quote .Usage}}
{{- if .Values}} -x -a {{quote .Values}}{{else if .TakesValue}} -r{{end}}
{{end}}{{end}}{{end}}`
