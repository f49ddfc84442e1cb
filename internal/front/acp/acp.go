// Package acp is the front between an editor and an agent that speak the Agent Client
// Protocol. Lines pass unchanged, apart from the few that each file here is about.
//
// agent.go runs the agent's process, and revive.go starts it again. session.go guards a
// session's servers, turn.go makes each prompt a step, and ask.go holds what the agent asks for.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A Relay serves one editor.
type Relay struct {
	pipeline.Config
	// Command starts the agent, and Label replaces its own name in output and rules.
	Command []string
	Label   string
	Storage *folder.Storage
	// Folder is the project's. If it is "", it is found from each session's working folder.
	Folder string
	Guard  Guard
	// Silence is how long the agent may send nothing while the editor waits for it. 0 is no limit.
	Silence time.Duration
	MaxLine int

	work *background.Group
	// writing keeps the lines to the editor whole.
	writing sync.Mutex
	editor  io.Writer

	// mu guards all that follows, and the fields of agents, sessions and turns that say so.
	mu sync.Mutex
	// agent is nil from a death until the editor's next request.
	agent *agent
	// greeting has the requests that set the agent up, and name is what it called itself.
	greeting []jsonrpc.Message
	name     string
	sessions map[string]*session
	// asked has the agent's requests that the editor may answer, by the key of the id that the editor was given.
	asked map[string]*question
}

// Serve relays until the editor's input or ctx ends.
func (r *Relay) Serve(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	r.work, r.editor = background.New(), out
	r.sessions, r.asked = map[string]*session{}, map[string]*question{}
	r.name = filepath.Base(r.Command[0])
	if _, err := r.startAgent(""); err != nil {
		return err
	}
	defer r.close()
	// Requests and notifications wait their turn, since one may have to start the agent
	// again. Answers do not, for that agent may need one before it is ready.
	const maxWaiting = 1024
	queue, ended, drained := make(chan jsonrpc.Message, maxWaiting), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		defer close(queue)
		r.readLines(in, "the editor", func(line string) { r.fromEditor(line, queue) })
	}()
	go func() {
		defer close(drained)
		for m := range queue {
			r.toAgent(m)
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-ended:
	}
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
	return nil
}

func (r *Relay) close() {
	r.work.Cancel(approval.Refusal{Decision: approval.Withdrawn, Reason: "the editor has gone"})
	r.mu.Lock()
	last, sessions := r.agent, slices.Collect(maps.Values(r.sessions))
	r.mu.Unlock()
	if last != nil {
		last.stop()
	}
	r.work.Wait(time.Second)
	for _, s := range sessions {
		s.close()
	}
}

// readLines hands each line on, until the input ends or a line is too long.
func (r *Relay) readLines(in io.Reader, sender string, handle func(line string)) {
	for lines := jsonrpc.NewReader(in, r.MaxLine); ; {
		line, err := lines.Next()
		if _, isTooLong := errors.AsType[*jsonrpc.TooLong](err); isTooLong {
			slog.Warn(fmt.Sprintf("%s sent a line that is over the limit; raise --max-line-bytes", sender))
		}
		if err != nil {
			return
		}
		if strings.TrimSpace(line) != "" {
			handle(line)
		}
	}
}

func (r *Relay) toEditor(m jsonrpc.Message) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	_, err := io.WriteString(r.editor, m.Line)
	return err
}

// tellEditor is for lines that need no care: if the editor has gone, the end of its input ends the relay.
func (r *Relay) tellEditor(m jsonrpc.Message) { _ = r.toEditor(m) }

func (r *Relay) fromEditor(line string, queue chan<- jsonrpc.Message) {
	m, refusal := parse(line)
	switch {
	case refusal != "" && m.IsResponse() && m.ID != "":
		r.takeAnswer(jsonrpc.Failure(m.ID, jsonrpc.CodeNoAnswer, refusal))
	case refusal != "":
		r.tellEditor(jsonrpc.Failure(cmp.Or(m.ID, "null"), jsonrpc.CodeInvalidRequest, refusal))
	case m.IsResponse():
		r.takeAnswer(m)
	default:
		queue <- m
	}
}

func (r *Relay) toAgent(m jsonrpc.Message) {
	if !m.IsRequest() {
		r.notifyAgent(m)
		return
	}
	if err := r.forward(m); err != nil {
		r.tellEditor(jsonrpc.Failure(m.ID, jsonrpc.CodeNotSent, "[chronoguard] The request was not sent: "+err.Error()))
	}
}

// parse refuses a line that two programs could read differently, and so could hide a request from us.
func parse(line string) (m jsonrpc.Message, refusal string) {
	m, refused := jsonrpc.FromClient(line)
	if refused != nil {
		m, _ = jsonrpc.FromServer(line)
		return m, "[chronoguard] The line was not passed on: " + refused.Error()
	}
	if m.Batch != nil {
		return m, "[chronoguard] The protocol has no batches; send each message on a line of its own"
	}
	return m, ""
}

// forward sends one of the editor's requests, and sees to its answer.
func (r *Relay) forward(m jsonrpc.Message) error {
	a, err := r.livingAgent()
	if err != nil {
		return err
	}
	s := r.session(m)
	if s != nil && !opensSession(m) {
		if err := r.reload(a, s); err != nil {
			return err
		}
	}
	switch {
	case m.Method == "initialize":
		return r.initialize(a, m)
	case m.Method == "authenticate":
		return r.relay(a, m, func() { r.greeting = append(r.greeting, m) })
	case opensSession(m):
		return r.openSession(a, m)
	case m.Method == "session/prompt":
		return r.prompt(a, s, m)
	case s != nil && strings.HasPrefix(m.Method, "session/set_"):
		return r.relay(a, m, func() { s.settings = append(s.settings, m) })
	}
	return r.relay(a, m, func() {})
}

// relay passes a request and its answer on. If it succeeds, remember is called under the lock.
func (r *Relay) relay(a *agent, m jsonrpc.Message, remember func()) error {
	return a.request(m, func(answer jsonrpc.Message) {
		if answer.Error == "" {
			r.mu.Lock()
			remember()
			r.mu.Unlock()
		}
		r.tellEditor(answer)
	})
}

// protocolVersion is the one that we know. Its successor has other ways to ask and to end a turn.
const protocolVersion = 1

func (r *Relay) initialize(a *agent, m jsonrpc.Message) error {
	if m.Param("protocolVersion").Int() > protocolVersion {
		m = m.With("params.protocolVersion", strconv.Itoa(protocolVersion))
	}
	return a.request(m, func(answer jsonrpc.Message) {
		if answer.Error == "" {
			r.mu.Lock()
			r.greeting, r.name = []jsonrpc.Message{m}, cmp.Or(answer.Field("agentInfo.name").Str, r.name)
			r.mu.Unlock()
		}
		r.tellEditor(answer)
	})
}

func (r *Relay) notifyAgent(m jsonrpc.Message) {
	r.mu.Lock()
	a := r.agent
	r.mu.Unlock()
	if a != nil {
		a.send(m)
	}
	if s := r.session(m); s != nil && m.Method == "session/cancel" {
		r.withdrawHeld(func(q *question) bool { return q.session == s }, "the turn was cancelled")
	}
}

func (r *Relay) fromAgent(a *agent, line string) {
	m, refusal := parse(line)
	switch {
	case refusal != "" && m.IsRequest():
		a.send(jsonrpc.Failure(m.ID, jsonrpc.CodeInvalidRequest, refusal))
	case refusal != "" && m.IsResponse() && m.ID != "":
		a.takeAnswer(m) // an answer can hide no write
	case refusal != "":
		slog.Warn(fmt.Sprintf("the agent printed: %s", plain.Clip(strings.TrimSpace(line), 500)))
	case m.IsResponse():
		a.takeAnswer(m)
	case m.IsRequest():
		r.ask(a, m)
	case m.Method == "$/cancel_request":
		r.cancelQuestion(a, m.Param("requestId").Raw)
	case isWrite(m):
		slog.Warn(fmt.Sprintf("%s was dropped, because it has no id", m.Method))
	case m.Method != "session/update" || r.observe(m):
		r.tellEditor(m)
	}
}
