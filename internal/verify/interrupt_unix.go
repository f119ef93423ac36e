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
