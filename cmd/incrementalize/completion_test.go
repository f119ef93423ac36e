package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	// Each driver loads the script from its input, and prints what is offered for the line in its first argument.
	drivers := map[string][]string{
		"bash": {"-c", `eval "$(cat)"; read -ra COMP_WORDS <<<"$0|"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			COMP_WORDS[COMP_CWORD]=${COMP_WORDS[COMP_CWORD]%|}; _incrementalize; echo "${COMPREPLY[@]}"`},
		"zsh": {"-fc", `compdef() {}; _files() {}; compadd() { shift; print -- ${(M)@:#${words[-1]}*} }
			eval "$(cat)"; words=("${(@s: :)0}"); CURRENT=$#words; _incrementalize`},
		"fish": {"--no-config", "-c", `cat | source; complete --do-complete $argv[1] | string split -f1 \t`},
	}
	for shell, driver := range drivers {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skipf("%s is not on PATH", shell)
			}
			script := demoRun(t, "", exitDone, "completion", shell)
			for typed, want := range map[string]string{
				"ex":                                 "explain",
				"commit --br":                        "--branch",
				"scan --offline --format ma":         "markdown",
				"patch --strategy del":               "delete+insert",
				"explain orders --accept rows_may_c": "rows_may_change",
				"completion z":                       "zsh",
				"scan --history nothing":             "",
			} {
				command := exec.CommandContext(t.Context(), shell, append(driver, "incrementalize "+typed)...)
				command.Stdin, command.Dir = strings.NewReader(script), t.TempDir()
				if got, _ := command.CombinedOutput(); strings.TrimSpace(string(got)) != want {
					t.Errorf("%q offers %q, want %q", typed, got, want)
				}
			}
		})
	}
	demoWant(t, demoRun(t, "", exitFailed, "completion", "csh"), "choose one of bash, zsh, fish")
}
