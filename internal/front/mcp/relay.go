package mcp

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/pipeline"
)

// Refused records a line that was not forwarded, and returns the answer to it.
func (g *Guard) Refused(r *jsonrpc.Refusal) jsonrpc.Message {
	slog.Warn(fmt.Sprintf("refused a message from the client: %s", r.Reason))
	g.Home.Audit.Note(auditlog.Refused, auditlog.Entry{Server: cmp.Or(g.Label, g.Name), Reason: r.Reason})
	return r.Answer
}

// send writes to the client. If that has gone, its input will end too.
func (s *Session) send(m jsonrpc.Message) { _ = s.client.Send(m) }

// FromClient takes a message that jsonrpc.FromClient has accepted.
func (s *Session) FromClient(m jsonrpc.Message) {
	c, refusal := s.requests.add(m, s.newCall)
	switch {
	case refusal != nil:
		s.send(s.Refused(refusal))
	case c != nil:
		s.start(c)
	case m.Method == "notifications/cancelled":
		s.cancelled(m)
	case m.IsResponse() && s.formAnswered(m):
	case m.IsResponse() && s.questionAnswered(m):
	case m.Batch != nil:
		s.passBatch(m)
	default:
		s.pass(m)
	}
}

// pass sends on a message that is no tool call.
func (s *Session) pass(m jsonrpc.Message) {
	s.server.Forward(m, func(reply upstream.Reply) {
		if s.client.Callers == pipeline.Anonymous { // one client that does not read must not hold up the others
			s.work.Go(func() { s.passBack(m, reply, s.send) })
		} else {
			s.passBack(m, reply, s.send)
		}
	})
	if m.Method == "notifications/initialized" || m.Method == "tools/list" {
		s.recoverOnce.Do(func() { s.work.Go(s.pipeline.Recover) })
	}
}

// passBack returns the answer to a request that is no tool call.
func (s *Session) passBack(request jsonrpc.Message, reply upstream.Reply, send func(jsonrpc.Message)) {
	sent := s.requests.release(request.ID)
	if sent == nil {
		return
	}
	answer := answerFor(request, reply)
	if endsTask(request, answer) {
		go func() { // a task that failed is rolled back before the agent hears of it
			defer sent()
			send(s.afterTask(request, answer))
		}()
		return
	}
	if request.Method == "tools/list" && answer.Error == "" {
		answer = s.toolsPage(answer)
	}
	send(answer)
	sent()
}

// passBatch sends a batch on as it is, and its answers back as one.
func (s *Session) passBatch(m jsonrpc.Message) {
	requests := map[string]jsonrpc.Message{}
	for _, part := range m.Batch {
		if part.IsRequest() {
			requests[jsonrpc.Key(part.ID)] = part
		}
	}
	var mu sync.Mutex // guards answers
	var answers []jsonrpc.Message
	gather := func(answer jsonrpc.Message) {
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, answer)
		if len(answers) == len(requests) {
			s.send(jsonrpc.Batch(answers))
		}
	}
	s.server.Forward(m, func(reply upstream.Reply) { s.passBack(requests[jsonrpc.Key(reply.ID)], reply, gather) })
}

var errCancelled = approval.Refusal{Decision: approval.Withdrawn, Reason: "the client cancelled the call"}

func (s *Session) cancelled(m jsonrpc.Message) {
	id := m.Param("requestId").Raw
	r, isInFlight := s.requests.find(id)
	switch {
	case !isInFlight:
	case r.call != nil && r.call.hasGoroutine(): // which knows whether the server has it
		r.call.cancelLine.Store(&m)
		r.call.cancel(errCancelled)
		return
	case r.batched: // the other answers wait for this one, and MCP lets it come late
		s.server.Fail(id, errCancelled)
	default:
		s.dropAnswer(id, r.call)
	}
	s.server.Forward(m, nil)
}

// dropAnswer stops waiting for the answer to a request. c is nil unless that is a read.
func (s *Session) dropAnswer(id string, c *call) {
	s.server.Forget(id)
	sent := s.requests.release(id)
	if sent == nil {
		return
	}
	defer sent()
	if c != nil {
		s.pipeline.Finish(c.running, pipeline.Outcome{Cancelled: true})
	}
}

// Abandon gives up a request whose answer nobody listens for any more.
// A call that has not reached the server is withdrawn.
func (s *Session) Abandon(id string) {
	r, _ := s.requests.find(id)
	if c := r.call; c != nil && c.hasGoroutine() && !c.forwarded.Load() {
		c.cancel(hold.ErrDisconnected)
	}
}

// fromServer takes the server's requests and notifications.
func (s *Session) fromServer(m jsonrpc.Message) {
	<-s.ready
	switch {
	case m.Method == "notifications/progress":
		m = s.progress.lift(m)
	case m.Method == "elicitation/create":
		s.serverAsks(m)
	case strings.HasPrefix(m.Method, "notifications/tasks"):
		s.pollNow(m.Param("taskId").Str)
	}
	s.send(m)
}
