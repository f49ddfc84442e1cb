package acp

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/proctree"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// An agent is one life of the agent's process.
type agent struct {
	processes *proctree.Tree
	// life tells its requests from those of earlier lives. It is "" for the first.
	life   string
	stderr lastBytes
	gone   chan struct{}

	// writing keeps the lines on stdin whole.
	writing sync.Mutex
	stdin   io.WriteCloser

	mu sync.Mutex // guards the fields below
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

func (a *agent) touch() {
	a.mu.Lock()
	defer a.mu.Unlock()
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
	a.mu.Lock()
	isAlive := a.open != nil
	if isAlive {
		a.open[jsonrpc.Key(m.ID)] = openRequest{m.ID, then}
		a.heard = time.Now()
	}
	a.mu.Unlock()
	if !isAlive {
		return errJustDied
	}
	a.send(m)
	return nil
}

// takeAnswer hands an answer to whoever made the request, and reports whether one is open under its id.
func (a *agent) takeAnswer(m jsonrpc.Message) bool {
	a.mu.Lock()
	request, isOpen := a.open[jsonrpc.Key(m.ID)]
	delete(a.open, jsonrpc.Key(m.ID))
	a.mu.Unlock()
	if isOpen {
		request.then(m)
	}
	return isOpen
}

// setUpTimeout is how long a new agent has for each request that brings it to where the last one was.
const setUpTimeout = time.Minute

// call makes a request of our own.
func (a *agent) call(method, params string) (jsonrpc.Message, error) {
	answers := make(chan jsonrpc.Message, 1)
	request := jsonrpc.Request(rawjson.Quote("chronoguard-"+ident.New()), method, params)
	if err := a.request(request, func(answer jsonrpc.Message) { answers <- answer }); err != nil {
		return jsonrpc.Message{}, err
	}
	select {
	case answer := <-answers:
		if answer.Error != "" {
			return answer, errors.New(answer.Text())
		}
		return answer, nil
	case <-time.After(setUpTimeout):
		a.kill("did not answer " + method)
		return jsonrpc.Message{}, fmt.Errorf("%s was not answered within %s", method, setUpTimeout)
	}
}

func (a *agent) learn(initialized jsonrpc.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch can := initialized.Field("agentCapabilities"); {
	case can.Get("sessionCapabilities.resume").IsObject():
		a.reloadBy = "session/resume"
	case can.Get("loadSession").Bool():
		a.reloadBy = "session/load"
	}
}

func (a *agent) reloadMethod() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reloadBy
}

// silentFor returns how long it has owed an answer and sent nothing.
func (a *agent) silentFor() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.open) == 0 {
		return 0
	}
	return time.Since(a.heard)
}

// markDead refuses further requests. It returns those that were open, and why we ended the agent, if we did.
func (a *agent) markDead() (open map[string]openRequest, cause string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	open = a.open
	a.open = nil
	return open, a.cause
}

func (a *agent) kill(cause string) {
	a.mu.Lock()
	a.cause = cause
	a.mu.Unlock()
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
