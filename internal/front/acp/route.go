package acp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A router sends each line its way. Its fields do not change, and each guards its own state.
type router struct {
	work       *background.Group
	guard      Guard
	editor     *editor
	supervisor *supervisor
	sessions   *sessions
	questions  *questions
}

func newRouter(relay *Relay, out io.Writer) *router {
	r := &router{work: background.New(), guard: relay.Guard, editor: &editor{out: out}}
	r.questions = &questions{editor: r.editor, open: map[string]*question{}}
	r.sessions = &sessions{relay: relay, work: r.work, byID: map[string]*session{}}
	r.supervisor = &supervisor{
		command: relay.Command, maxLine: relay.MaxLine, silence: relay.Silence, name: filepath.Base(relay.Command[0]),
		onLine: r.fromAgent, onDeath: r.questions.dropAllOf, isWaiting: r.questions.hasAny,
	}
	return r
}

func (r *router) close() {
	r.work.Cancel(approval.Refusal{Decision: approval.Withdrawn, Reason: "the editor has gone"})
	if last := r.supervisor.current(); last != nil {
		last.stop()
	}
	r.work.Wait(time.Second)
	r.sessions.close()
}

func (r *router) fromEditor(line string, queue chan<- jsonrpc.Message) {
	m, refusal := parse(line)
	switch {
	case refusal != "" && m.IsResponse() && m.ID != "":
		r.questions.takeAnswer(jsonrpc.Failure(m.ID, jsonrpc.CodeNoAnswer, refusal))
	case refusal != "":
		r.editor.send(jsonrpc.Failure(cmp.Or(m.ID, "null"), jsonrpc.CodeInvalidRequest, refusal))
	case m.IsResponse():
		r.questions.takeAnswer(m)
	default:
		queue <- m
	}
}

func (r *router) toAgent(m jsonrpc.Message) {
	if !m.IsRequest() {
		r.notifyAgent(m)
		return
	}
	if err := r.forward(m); err != nil {
		r.editor.send(jsonrpc.Failure(m.ID, jsonrpc.CodeNotSent, "[chronoguard] The request was not sent: "+err.Error()))
	}
}

// forward sends one of the editor's requests, and sees to its answer.
func (r *router) forward(m jsonrpc.Message) error {
	a, err := r.supervisor.living()
	if err != nil {
		return err
	}
	s := r.sessions.of(m)
	if s != nil && !opensSession(m) {
		if err := s.reloadInto(a); err != nil {
			return err
		}
	}
	switch {
	case m.Method == "initialize":
		m = withKnownVersion(m)
		return r.pass(a, m, func(answer jsonrpc.Message) { r.supervisor.noteInitialized(m, answer) })
	case m.Method == "authenticate":
		return r.pass(a, m, func(jsonrpc.Message) { r.supervisor.addToGreeting(m) })
	case m.Method == "logout": // https://agentclientprotocol.com/protocol/authentication#logging-out
		return r.pass(a, m, func(jsonrpc.Message) { r.supervisor.forgetLogin() })
	case s != nil && (m.Method == "session/close" || m.Method == "session/delete"):
		r.cancel(s) // https://agentclientprotocol.com/protocol/session-setup#closing-active-sessions
		return r.pass(a, m, func(jsonrpc.Message) { r.sessions.remove(s) })
	case opensSession(m):
		m = r.guard.wrapServers(m)
		return r.pass(a, m, func(answer jsonrpc.Message) { r.sessions.add(a, r.supervisor.agentName(), m, answer) })
	case m.Method == "session/prompt":
		return r.prompt(a, s, m)
	case s != nil && strings.HasPrefix(m.Method, "session/set_"):
		return r.pass(a, m, func(jsonrpc.Message) { s.addSetting(m) })
	}
	return r.pass(a, m, func(jsonrpc.Message) {})
}

// pass sends a request and its answer on. If it has succeeded, remember gets the answer first.
func (r *router) pass(a *agent, m jsonrpc.Message, remember func(answer jsonrpc.Message)) error {
	return a.request(m, func(answer jsonrpc.Message) {
		if answer.Error == "" {
			remember(answer)
		}
		r.editor.send(answer)
	})
}

// protocolVersion is the one that we know. Its successor has other ways to ask and to end a turn.
const protocolVersion = 1

func withKnownVersion(initialize jsonrpc.Message) jsonrpc.Message {
	if initialize.Param("protocolVersion").Int() > protocolVersion {
		return initialize.With("params.protocolVersion", strconv.Itoa(protocolVersion))
	}
	return initialize
}

// prompt sends a prompt within a turn, with the messages that wait for the agent.
func (r *router) prompt(a *agent, s *session, m jsonrpc.Message) error {
	if s == nil {
		return errors.New("its session was not opened through this connection; open or load it first")
	}
	if err := s.beginPrompt(r.work.Context(), m); err != nil {
		return fmt.Errorf("the turn could not be journalled: %w", err)
	}
	end := func() {
		if ended := s.endPrompt(); ended != nil {
			r.questions.withdraw(func(q *question) bool { return q.session == s }, "the turn has ended")
			s.finishTurn(ended)
		}
	}
	answered := func(answer jsonrpc.Message) {
		end()
		r.editor.send(answer)
	}
	var err error
	s.pipeline.Notices.Deliver(pipeline.Delivery{TakesMessages: true, Send: func(messages string) error {
		if messages != "" {
			block := `{"type":"text","text":` + rawjson.Quote(builtin.MessageLabel+"\n"+messages) + `}`
			m = m.With("params.prompt.-1", block)
		}
		err = a.request(m, answered)
		return err
	}})
	if err != nil {
		end()
	}
	return err
}

func (r *router) notifyAgent(m jsonrpc.Message) {
	s := r.sessions.of(m)
	cancels := s != nil && m.Method == "session/cancel"
	if cancels { // before the agent hears of it, so that no later request of its own finds the turn going on
		s.cancelTurn()
	}
	if a := r.supervisor.current(); a != nil {
		a.send(m)
	}
	if cancels {
		r.cancel(s)
	}
}

func (r *router) cancel(s *session) {
	s.cancelTurn()
	r.questions.withdraw(func(q *question) bool { return q.session == s }, "the turn was cancelled")
}

func (r *router) fromAgent(a *agent, line string) {
	m, refusal := parse(line)
	switch {
	case refusal != "" && m.IsRequest():
		a.send(jsonrpc.Failure(m.ID, jsonrpc.CodeInvalidRequest, refusal))
	case m.IsResponse() && (refusal == "" || m.ID != ""): // an answer can hide no write
		if !a.takeAnswer(m) {
			r.editor.send(m)
		}
	case refusal != "":
		slog.Warn("the agent printed: " + plain.Clip(strings.TrimSpace(line), 500))
	case m.IsRequest():
		r.ask(a, m)
	case m.Method == "$/cancel_request":
		r.questions.cancel(a, m.Param("requestId").Raw)
	case isWrite(m):
		slog.Warn(m.Method + " was dropped, because it has no id")
	case m.Method == "session/update":
		r.passUpdate(m)
	default:
		r.editor.send(m)
	}
}

func (r *router) passUpdate(m jsonrpc.Message) {
	s := r.sessions.of(m)
	if s != nil && s.isReloading.Load() {
		return
	}
	if s != nil {
		s.observe(m.Param("update"))
	}
	r.editor.send(m)
}

// ask deals with one of the agent's requests.
func (r *router) ask(a *agent, m jsonrpc.Message) {
	ctx, q := r.questions.add(r.work.Context(), a, r.sessions.of(m), m)
	switch {
	case isWrite(m) && q.session == nil:
		q.refuse(errors.New("it belongs to no session"))
	case isWrite(m):
		ticket := q.session.arrive(m) // here, so that writes keep their order
		r.work.Go(func() { q.holdWrite(ctx, ticket) })
	case m.Method == "session/request_permission" && q.session != nil:
		r.work.Go(func() { q.sharePermission(ctx) })
	default:
		q.show(0)
	}
}
