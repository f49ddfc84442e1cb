package acp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// An agent is one life of the agent's process.
type agent struct {
	relay     *Relay
	processes *proctree.Tree
	// life tells its requests from those of earlier lives. It is "" for the first.
	life   string
	stderr lastBytes
	gone   chan struct{}

	// writing keeps the lines on stdin whole.
	writing sync.Mutex
	stdin   io.WriteCloser

	// The relay's lock guards the rest.

	// open has the requests that it has yet to answer. It is nil once the agent has died.
	open map[string]openRequest
	// heard is when it last sent a line, or was given something to do.
	heard time.Time
	// cause says why we ended it, if we did.
	cause string
	// reloadBy is the method by which it takes up an earlier session, or "".
	reloadBy string
}

type openRequest struct {
	id   string
	then func(answer jsonrpc.Message)
}

func (r *Relay) startAgent(life string) (*agent, error) {
	a := &agent{relay: r, life: life, gone: make(chan struct{}), open: map[string]openRequest{}}
	cmd := exec.Command(r.Command[0], r.Command[1:]...)
	output, outputEnd := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = outputEnd, io.MultiWriter(&a.stderr, os.Stderr), time.Second
	var err error
	if a.stdin, err = cmd.StdinPipe(); err == nil {
		a.processes, err = proctree.Start(cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the agent %q: %w; check the command after --, or give its full path", r.Command[0], err)
	}
	r.mu.Lock()
	r.agent = a
	r.mu.Unlock()

	status := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // the status says it
		a.processes.End()
		status <- proctree.ExitStatus(cmd.ProcessState)
		_ = outputEnd.Close()
	}()
	go func() {
		defer close(a.gone)
		r.readLines(output, "the agent", func(line string) {
			a.touch()
			r.fromAgent(a, line)
		})
		if len(status) == 0 {
			a.kill("sent a line that is too long")
		}
		_ = output.Close()
		a.bury(<-status)
	}()
	if r.Silence > 0 {
		go a.watchSilence()
	}
	return a, nil
}

func (a *agent) touch() {
	a.relay.mu.Lock()
	defer a.relay.mu.Unlock()
	a.heard = time.Now()
}

// send drops a line that cannot be written. The agent's death then answers what is open.
func (a *agent) send(m jsonrpc.Message) {
	a.writing.Lock()
	defer a.writing.Unlock()
	_, _ = io.WriteString(a.stdin, m.Line)
}

var errJustDied = errors.New("the agent has just exited. Send it again, and the agent will be started anew")

// request sends a request. Unless it returns an error, then is called once, with the answer or with ours in its place.
func (a *agent) request(m jsonrpc.Message, then func(answer jsonrpc.Message)) error {
	a.relay.mu.Lock()
	isAlive := a.open != nil
	if isAlive {
		a.open[jsonrpc.Key(m.ID)], a.heard = openRequest{m.ID, then}, time.Now()
	}
	a.relay.mu.Unlock()
	if !isAlive {
		return errJustDied
	}
	a.send(m)
	return nil
}

func (a *agent) takeAnswer(m jsonrpc.Message) {
	a.relay.mu.Lock()
	request, isOpen := a.open[jsonrpc.Key(m.ID)]
	delete(a.open, jsonrpc.Key(m.ID))
	a.relay.mu.Unlock()
	if isOpen {
		request.then(m)
	} else {
		a.relay.tellEditor(m)
	}
}

// watchSilence ends an agent that owes an answer, waits for none itself, and sends nothing.
func (a *agent) watchSilence() {
	r := a.relay
	for {
		select {
		case <-a.gone:
			return
		case <-time.After(r.Silence / 10):
		}
		r.mu.Lock()
		if len(a.open) == 0 || len(r.asked) > 0 {
			a.heard = time.Now()
		}
		isSilent := time.Since(a.heard) > r.Silence
		r.mu.Unlock()
		if isSilent {
			a.kill(fmt.Sprintf("sent nothing for %s (--silence), and was ended", r.Silence))
			return
		}
	}
}

func (a *agent) kill(cause string) {
	a.relay.mu.Lock()
	a.cause = cause
	a.relay.mu.Unlock()
	a.processes.Kill()
}

// stop ends the agent. Some do not exit at the end of their input.
func (a *agent) stop() {
	_ = a.stdin.Close() // it may have exited
	for _, next := range []func(){a.processes.Terminate, a.processes.Kill} {
		select {
		case <-a.gone:
			return
		case <-time.After(time.Second):
			next()
		}
	}
	<-a.gone
}

// bury answers all that the agent has left open. Nothing is sent again, for it may have been acted on.
func (a *agent) bury(status int) {
	r := a.relay
	r.mu.Lock()
	open, cause := a.open, cmp.Or(a.cause, fmt.Sprint("exited with status ", status))
	a.open, r.agent = nil, nil
	r.mu.Unlock()
	r.dropQuestions(a)

	text := "[chronoguard] The agent " + cause + ". It is started again with your next request."
	if said := a.stderr.String(); said != "" {
		text += " Its stderr ended:\n" + said
	}
	for _, request := range open {
		request.then(jsonrpc.Failure(request.id, jsonrpc.CodeNoAnswer, text))
	}
}

// lastBytes keeps the end of what is written to it. It is read only after the process has ended.
type lastBytes struct{ kept []byte }

func (l *lastBytes) Write(p []byte) (int, error) {
	const room = 16 << 10
	l.kept = append(l.kept, p...)
	l.kept = l.kept[max(len(l.kept)-room, 0):]
	return len(p), nil
}

// String returns the last lines, without secrets.
func (l *lastBytes) String() string {
	const maxLines = 10
	lines := strings.Split(redact.Text(strings.TrimSpace(string(l.kept))), "\n")
	lines = lines[max(len(lines)-maxLines, 0):]
	for i, line := range lines {
		lines[i] = plain.Line(plain.Clip(line, 300))
	}
	return strings.Join(lines, "\n")
}
