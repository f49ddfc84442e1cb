//go:build unix

package proctree

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// A Tree is a server and whatever it starts: a process group. That also keeps
// a terminal's Ctrl-C from ending the server before the guard has rolled back.
type Tree struct {
	group    int
	watchdog *exec.Cmd
	lifeline io.Closer
}

// A guard that is killed can clean up nothing. Its death closes the pipe that
// this shell reads, and the shell then ends the group.
const watchdog = `trap '' HUP INT TERM; read _; kill -s KILL -- "-$1"`

// Start starts a command as the root of a tree.
func Start(cmd *exec.Cmd) (*Tree, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t := &Tree{group: cmd.Process.Pid}
	dog := exec.Command("/bin/sh", "-c", watchdog, "chronoguard-watchdog", strconv.Itoa(t.group))
	dog.SysProcAttr, dog.Env = &syscall.SysProcAttr{Setpgid: true}, []string{}
	// An image without a shell goes without; its server still sees the end of its input.
	if lifeline, err := dog.StdinPipe(); err == nil && dog.Start() == nil {
		t.watchdog, t.lifeline = dog, lifeline
	}
	return t, nil
}

// Terminate asks the whole tree to end. It fails only when nobody is left.
func (t *Tree) Terminate() { _ = syscall.Kill(-t.group, syscall.SIGTERM) }

// Kill ends it at once.
func (t *Tree) Kill() { _ = syscall.Kill(-t.group, syscall.SIGKILL) }

// End is called once the server itself has exited.
func (t *Tree) End() {
	if t.Kill(); t.watchdog != nil {
		_, _ = t.watchdog.Process.Kill(), t.watchdog.Wait()
	}
}

// ExitStatus returns the status of a process as a shell would give it.
func ExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
