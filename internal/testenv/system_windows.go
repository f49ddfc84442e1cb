package testenv

import "os/exec"

// RunAs is never called here, since no user is root.
func RunAs(*exec.Cmd, int) {}
