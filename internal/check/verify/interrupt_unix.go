//go:build unix

package verify

import (
	"os/exec"
	"syscall"
)

// interruptOnCancel gives dbt a process group of its own. It then gets exactly one interrupt, from us: a second, from
// the terminal, would stop it cancelling its queries.
func interruptOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
}

// killRemains ends what is left of an interrupted dbt, which a script that wraps it may not have waited for.
func killRemains(cmd *exec.Cmd) {
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // as a rule nothing is left
	}
}
