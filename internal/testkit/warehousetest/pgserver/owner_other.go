//go:build !linux

package pgserver

import "syscall"

// owner is the user that runs the cluster, which outside Linux is always the current one.
type owner struct{}

func findOwner() (owner, error)                { return owner{}, nil }
func (owner) take(string) error                { return nil }
func (owner) attributes() *syscall.SysProcAttr { return nil }
