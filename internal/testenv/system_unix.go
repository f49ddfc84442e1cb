//go:build unix

package testenv

import (
	"os/exec"
	"syscall"
)

// RunAs has a command run as the user and the group of a number. Only root can do that.
func RunAs(cmd *exec.Cmd, user int) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}}
}
