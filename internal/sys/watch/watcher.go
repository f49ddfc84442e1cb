//go:build linux && (amd64 || arm64)

package watch

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

type watcher struct {
	front    channel
	listener listener

	mu    sync.Mutex // guards the fields below. It is also held to reap, so that a judge can wait for children of its own.
	judge Judge
	shell int // 0 once it has ended
	said  map[string]bool
}

// RunWatcher is the watcher's process. arguments are those that [Front.Run] has appended.
// It returns once no watched process is left. The front is told if newJudge fails.
func RunWatcher(arguments []string, newJudge func() (Judge, error)) error {
	if len(arguments) < 3 {
		return errors.New("only the shell's stand-in runs the watcher")
	}
	socket, err := strconv.Atoi(arguments[0])
	if err != nil {
		return err
	}
	unix.CloseOnExec(socket)
	signal.Notify(make(chan os.Signal, 1), passedSignals()...) // they are meant for the shell
	w := &watcher{front: channel(socket), said: map[string]bool{}}
	if w.judge, err = newJudge(); err == nil {
		err = w.start(Shell{arguments[1], hideArguments(arguments[2:])})
	}
	if err != nil {
		w.front.send(message{Fault: err.Error()})
		return nil
	}
	_, _ = unix.Setsid() // a client ends a command by its group, and what escapes that still needs answers
	closeInherited()
	w.judge.ShellStarted()
	go w.answerCalls()
	go w.tick()
	go w.endWithFront()
	w.reap()
	w.front.send(message{IsLast: true})
	return nil
}

func (w *watcher) start(shell Shell) (err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := canReadMemory(); err != nil {
		return fmt.Errorf("it may not read the paths of other processes: %w", err)
	}
	environment := append(os.Environ(), Mark+"=1")
	onSpareThread(func() {
		var descriptor int
		if descriptor, err = filterThisThread(); err != nil {
			return
		}
		w.listener = listener(descriptor)
		w.shell, err = syscall.ForkExec(shell.Path, shell.Arguments, &syscall.ProcAttr{Env: environment, Files: []uintptr{0, 1, 2}})
	})
	if err != nil {
		return err
	}
	w.listener.wakeOnSameProcessor()
	w.front.send(message{Shell: w.shell}, int(w.listener))
	return nil
}

// canReadMemory fails in a sandbox that forbids the system call, and where Yama forbids its use.
func canReadMemory() error {
	_, err := (&notice{thread: uint32(os.Getpid())}).read(0, make([]byte, 1))
	if !errors.Is(err, unix.EFAULT) {
		return err
	}
	const onlyRoot = "2"
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) >= onlyRoot && os.Geteuid() != 0 {
		return errors.New("kernel.yama.ptrace_scope is over 1")
	}
	return nil
}

func (w *watcher) answerCalls() {
	var reported uint64
	for n, ok := w.listener.receiveAtOnce(); ok; n, ok = w.listener.receiveAtOnce() {
		if reported == 0 || n.id-reported >= reportEvery {
			reported = n.id
			w.front.send(message{Reached: n.id})
		}
		if call, needsVerdict := n.decode(); needsVerdict {
			w.answer(n.id, call)
		} else {
			w.listener.letThrough(n.id)
		}
	}
}

func (w *watcher) answer(id uint64, call Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch verdict := w.judge.Judge(call); {
	case verdict.Wait != nil:
		go func() {
			verdict.Wait(func(line string) { w.front.send(message{Say: line}) })
			w.answer(id, call)
		}()
	case verdict.Refusal != "":
		const maxSaid = 20
		if !w.said[verdict.Refusal] && len(w.said) < maxSaid {
			w.said[verdict.Refusal] = true
			w.front.send(message{Say: verdict.Refusal})
		}
		w.listener.refuse(id)
	default:
		w.listener.letThrough(id)
	}
}

func (w *watcher) tick() {
	for range time.Tick(200 * time.Millisecond) {
		w.mu.Lock()
		w.judge.Tick()
		w.mu.Unlock()
	}
}

// endWithFront kills the shell if the front is killed, which the client takes for the shell.
func (w *watcher) endWithFront() {
	w.front.receive()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shell != 0 {
		_ = unix.Kill(w.shell, unix.SIGKILL) // it may be ending anyway
	}
}

// reap returns once no child is left.
func (w *watcher) reap() {
	for hasChildren := true; hasChildren; {
		_ = unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOWAIT, nil) // it only waits, and the next call says what is there
		w.mu.Lock()
		var status *unix.WaitStatus
		status, hasChildren = reapEnded(w.shell)
		if status != nil {
			w.shell = 0
			w.judge.ShellEnded(hasChildren)
			w.front.send(message{End: &end{*status, hasChildren}})
		}
		w.mu.Unlock()
	}
}

// reapEnded collects the children that have ended. It returns the status of one if it is among them.
func reapEnded(sought int) (found *unix.WaitStatus, hasChildren bool) {
	for {
		var status unix.WaitStatus
		switch child, err := unix.Wait4(-1, &status, unix.WNOHANG, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil || child == 0:
			return found, err == nil
		case child == sought:
			found = &status
		}
	}
}
