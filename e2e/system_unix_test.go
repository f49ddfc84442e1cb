//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"syscall"
)

const (
	programEnding = ""
	pauseSignal   = syscall.SIGSTOP
)

// variablesOfHome returns those by which programs find a user's folders.
func variablesOfHome(home string) []string { return []string{"HOME=" + home} }

// giveTerminal makes the command's first extra file its controlling terminal.
func giveTerminal(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
}

// duplicateProgram makes no copy, since one that another test's child still holds open for writing cannot be started.
func duplicateProgram(from, to string) error { return os.Link(from, to) }
