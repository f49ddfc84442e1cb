package upstream

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
)

// Some clients send SIGKILL half a second after SIGINT, and we must be done by then.
const termGrace = 250 * time.Millisecond

// A process is a server that speaks on its standard streams.
type process struct {
	writing   sync.Mutex // keeps the lines on stdin whole
	stdin     *os.File
	output    *pump
	processes *proctree.Tree
	forced    atomic.Bool // we had to signal it, so its status says nothing
	gone      chan struct{}
}

func startProcess(l *link) (*process, error) {
	cmd := exec.Command(l.spec.Command[0], l.spec.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = l.spec.Dir, l.spec.Env, l.options.Stderr, termGrace
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	cmd.Stdin, cmd.Stdout = theirIn, theirOut
	children, err := proctree.Start(cmd)
	if err = errors.Join(err, theirIn.Close(), theirOut.Close()); err != nil {
		err = errors.Join(err, stdin.Close(), stdout.Close())
		return nil, fmt.Errorf("cannot start the server %q: %w; check the command after --, or give its full path", l.spec.Command[0], err)
	}
	p := &process{stdin: stdin, output: newPump(l, stdout), processes: children, gone: make(chan struct{})}
	exited := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // the status says it
		children.End()
		// What it wrote last is still to be read, but a child that left the tree may keep the pipe open.
		_ = stdout.SetReadDeadline(time.Now().Add(time.Second))
		exited <- proctree.ExitStatus(cmd.ProcessState)
	}()
	go func() {
		defer close(p.gone)
		p.output.run()
		mute := time.AfterFunc(time.Second, children.Kill) // it has closed its output, and can answer nothing more
		status := <-exited
		if mute.Stop(); p.forced.Load() && status > 128 {
			status = 0
		}
		_, _ = stdin.Close(), stdout.Close() // either may be closed already
		l.ended(status)
	}()
	return p, nil
}

func (p *process) send(m jsonrpc.Message) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if _, err := p.stdin.WriteString(m.Line); err != nil {
		return errors.New("the server has exited")
	}
	return nil
}

func (p *process) hurry() { p.output.relieve() }

func (p *process) close(timeout time.Duration) {
	_ = p.stdin.Close() // it may be closed already
	for _, next := range []struct {
		after time.Duration
		do    func()
	}{{timeout, p.processes.Terminate}, {termGrace, p.processes.Kill}, {2 * time.Second, func() {}}} {
		select {
		case <-p.gone:
			return
		case <-time.After(next.after):
			p.forced.Store(true)
			next.do()
		}
	}
}
