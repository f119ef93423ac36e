//go:build !unix

package verify

import "os/exec"

// interruptOnCancel leaves dbt to the console, which sends it the same Ctrl-C. It is killed if it outstays WaitDelay.
func interruptOnCancel(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return nil }
}

func killRemains(*exec.Cmd) {}
