package proctree

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Tree is a server and whatever it starts: a job object, which Windows ends
// when the guard's handle to it closes, however that comes about.
type Tree struct{ job windows.Handle }

// Start starts a command as the root of a tree.
func Start(cmd *exec.Cmd) (*Tree, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if ext := strings.ToLower(filepath.Ext(cmd.Path)); ext == ".cmd" || ext == ".bat" {
		if err := throughCmd(cmd); err != nil {
			return nil, err
		}
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err = errors.Join(err, assignErr); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), windows.CloseHandle(job))
	}
	return &Tree{job}, nil
}

// throughCmd runs a shim such as npx.cmd. cmd.exe has no quoting for some
// characters, so an argument with one is refused rather than run as a command.
func throughCmd(cmd *exec.Cmd) error {
	line := `"` + cmd.Path + `"`
	for _, arg := range cmd.Args[1:] {
		if strings.ContainsAny(arg, "\"%\r\n") {
			return errors.New(`a .cmd file cannot safely take an argument with " or %; run node and the script instead`)
		}
		line += ` "` + arg + arg[len(strings.TrimRight(arg, `\`)):] + `"`
	}
	system, err := windows.GetSystemDirectory()
	cmd.Path, cmd.SysProcAttr.CmdLine = filepath.Join(system, "cmd.exe"), `cmd.exe /d /v:off /s /c "`+line+`"`
	return err
}

// These fail only when nobody is left to end.
// Terminate asks the whole tree to end. It fails only when nobody is left.
func (t *Tree) Terminate() { t.Kill() }

// Kill ends it at once.
func (t *Tree) Kill() { _ = windows.TerminateJobObject(t.job, 137) }

// End is called once the server itself has exited.
func (t *Tree) End() { _ = windows.CloseHandle(t.job) }

// ExitStatus returns the status of a process as a shell would give it.
func ExitStatus(state *os.ProcessState) int { return state.ExitCode() }
