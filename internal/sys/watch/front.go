//go:build linux && (amd64 || arm64)

package watch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A standby is what the front or a keeper knows, to take over from the watcher.
type standby struct {
	watcher  channel
	listener listener
	// first and late are ids of calls that the watcher has taken.
	first, late uint64
}

// Become makes this process the shell, unwatched and with some more variables. It returns only if that fails.
func (s Shell) Become(variables ...string) error {
	return syscall.Exec(s.Path, s.Arguments, append(os.Environ(), variables...))
}

// Run is the front's process, and ends it as the shell ends. It returns only if the shell has not been started.
func (f Front) Run() error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, passedSignals()...)
	defer signal.Stop(signals)
	s, shell, err := f.startWatcher()
	if err != nil {
		return err
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // so that the shell is ours if the watcher dies
	hideArguments(f.Arguments)
	go passOn(signals, shell)

	ended, isWatcherAlive := s.follow()
	if !isWatcherAlive {
		f.OnLoss()
		go s.listener.letAllThrough(s.first, s.late)
		ended = awaitAdopted(shell)
	}
	if ended.HasSurvivors {
		f.startKeeper(s)
	}
	endAs(ended.Status)
	return nil
}

// passedSignals leaves out those that the client has us ignore, so that the shell ignores them too.
func passedSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}, signal.Ignored)
}

func passOn(signals <-chan os.Signal, shell int) {
	for received := range signals {
		foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
		isFromKeyboard := (received == unix.SIGINT || received == unix.SIGQUIT) && err == nil && foreground == unix.Getpgrp()
		if !isFromKeyboard { // which has reached the shell already
			_ = unix.Kill(shell, received.(syscall.Signal)) // it may have ended
		}
	}
}

func (f Front) startWatcher() (s *standby, shell int, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET, 0)
	if err != nil {
		return nil, 0, err
	}
	unix.CloseOnExec(ends[0])
	// The watcher inherits its end under the same number. To move it could cover a descriptor that is meant for the shell.
	arguments := slices.Concat([]string{self}, f.Watcher, []string{strconv.Itoa(ends[1]), f.Path}, f.Arguments)
	watcher, err := syscall.ForkExec(self, arguments, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	_ = unix.Close(ends[1]) // nothing was written
	if err != nil {
		return nil, 0, err
	}
	m, descriptors, _ := channel(ends[0]).receive()
	if m.Shell != 0 && len(descriptors) == 1 {
		return &standby{watcher: channel(ends[0]), listener: listener(descriptors[0])}, m.Shell, nil
	}
	_, _ = unix.Wait4(watcher, nil, 0, nil) // or the shell would inherit it
	if m.Fault == "" {
		return nil, 0, errors.New("the watcher ended as it started")
	}
	return nil, 0, errors.New(m.Fault)
}

// follow takes the watcher's messages until the shell ends, the last process does, or the watcher dies.
func (s *standby) follow() (ended end, isWatcherAlive bool) {
	for {
		switch m, _, ok := s.watcher.receive(); {
		case !ok:
			return end{}, false
		case m.End != nil:
			return *m.End, true
		case m.IsLast:
			return end{}, true
		case m.Say != "":
			_, _ = unix.Write(unix.Stderr, []byte(m.Say+"\n")) // nobody may be reading
		case m.Reached != 0:
			if s.late = m.Reached; s.first == 0 {
				s.first = m.Reached
			}
		}
	}
}

// awaitAdopted waits for a shell whose parent has died.
func awaitAdopted(shell int) end {
	for {
		_ = unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOWAIT, nil) // it only waits, and the next call says what is there
		status, hasChildren := reapEnded(shell)
		if status != nil {
			return end{*status, hasChildren}
		}
		if !hasChildren { // the watcher has taken the status with it
			return end{Status: 1 << 8}
		}
	}
}

func (f Front) startKeeper(s *standby) {
	self, _ := os.Executable() // the watcher was started from it
	keeper := exec.Command(self, append(slices.Clone(f.Keeper), fmt.Sprint(s.first, " ", s.late))...)
	keeper.ExtraFiles = []*os.File{os.NewFile(uintptr(s.watcher), "watcher"), os.NewFile(uintptr(s.listener), "listener")}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_ = keeper.Start() // it is needed only if the watcher dies too
}

// RunKeeper is a keeper's process. arguments are those that [Front.Run] has appended. It returns once no watched process is left.
func RunKeeper(arguments []string, onLoss func()) error {
	s := standby{watcher: 3, listener: 4}
	if len(arguments) != 1 {
		return errors.New("only the shell's stand-in runs the keeper")
	}
	if _, err := fmt.Sscan(arguments[0], &s.first, &s.late); err != nil {
		return err
	}
	unix.CloseOnExec(int(s.watcher))
	unix.CloseOnExec(int(s.listener))
	closeInherited()
	if _, isWatcherAlive := s.follow(); !isWatcherAlive {
		onLoss()
		s.listener.letAllThrough(s.first, s.late)
	}
	return nil
}

// endAs ends this process with the shell's status. For a signal of which Go would print a trace, that is the number which a shell gives it.
func endAs(status unix.WaitStatus) {
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	if slices.Contains([]syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGKILL}, status.Signal()) {
		signal.Reset(status.Signal())
		_ = unix.Kill(os.Getpid(), status.Signal()) // then the number has to do
		time.Sleep(time.Second)
	}
	os.Exit(128 + int(status.Signal()))
}
