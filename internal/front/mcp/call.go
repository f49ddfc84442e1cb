package mcp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/saga"
)

// handle is the way of a tool call that may have to wait.
func (s *Session) handle(c *call) {
	defer c.cancel(nil)
	s.resumeForm(c)
	s.resumeRound(c)
	var err error
	if c.running, err = s.pipeline.Begin(c.ctx, c.ticket); err != nil {
		s.answer(c, refusalFor(c, err), "")
		return
	}
	reply := s.forward(c)
	if c.running.IsWrite() && wantsInput(reply.Message) {
		s.pauseRound(c, reply.Message)
		s.answer(c, reply.Message, "")
		return
	}
	report := s.pipeline.Finish(c.running, s.outcomeOf(c, reply))
	s.answer(c, answerFor(c.msg, reply), report)
	s.settleTask(c)
}

// passRead is handle for a read that waits for nothing, as most calls are. It needs no goroutine.
func (s *Session) passRead(c *call) {
	s.server.Forward(c.msg, func(reply upstream.Reply) {
		sent := s.requests.release(c.id)
		if sent == nil { // it has been cancelled
			return
		}
		send := func() {
			defer sent()
			s.sendResult(c, answerFor(c.msg, reply), "")
			s.pipeline.Finish(c.running, s.outcomeOf(c, reply)) // the answer to a read does not wait for its record
		}
		// The store or one of many clients may be slow, and other answers wait behind this one.
		if s.pipeline.Notices.MayWait() || s.client.Callers == pipeline.Anonymous {
			s.work.Go(send)
		} else {
			send()
		}
	})
}

// A call is a tools/call on its way.
type call struct {
	id     string // its JSON-RPC id
	msg    jsonrpc.Message
	ticket *pipeline.Ticket
	// running is set once the call may be made.
	running pipeline.Running

	// The rest is for calls that have a goroutine of their own.
	ctx           context.Context
	cancel        context.CancelCauseFunc
	progressToken string
	// cancelLine is the client's notification, once that has cancelled the call.
	cancelLine atomic.Pointer[jsonrpc.Message]
	forwarded  atomic.Bool
	formShown  string // the request whose form the call has come back from
	task       *task  // set once the server has made a task of it
	taskID     string
	answered   bool
}

func (s *Session) newCall(m jsonrpc.Message) *call {
	c := &call{id: m.ID, msg: m}
	asked := pipeline.Call{Tool: m.Param("name").Str, Arguments: "{}", Saga: m.Param(jsonrpc.PathSaga).String(), Peer: m.Peer, Client: heldCall{s, c}}
	if arguments := m.Param("arguments"); arguments.IsObject() {
		asked.Arguments = arguments.Raw
	}
	c.ticket = s.pipeline.Arrive(asked)
	if c.ticket.MayWait() || isFormRetry(m) {
		c.ctx, c.cancel = context.WithCancelCause(s.work.Context())
		c.progressToken = m.Param("_meta.progressToken").Raw
	} else {
		c.running, _ = s.pipeline.Begin(s.work.Context(), c.ticket) // a ticket that will not wait is not refused either
	}
	return c
}

func (c *call) hasGoroutine() bool { return c.cancel != nil }

func (s *Session) start(c *call) {
	if c.hasGoroutine() {
		s.work.Go(func() { s.handle(c) })
	} else {
		s.passRead(c)
	}
}

// forward makes a call and returns its last answer.
func (s *Session) forward(c *call) upstream.Reply {
	if own := s.ownTool(c.ticket.Tool); own != nil {
		return upstream.Reply{Message: own.run(s, c)}
	}
	replies := make(chan upstream.Reply, 1)
	c.forwarded.Store(true)
	s.server.Forward(c.msg, func(reply upstream.Reply) { replies <- reply })
	s.pipeline.Sent(c.running)

	var reply upstream.Reply
	select {
	case reply = <-replies:
	case <-c.ctx.Done():
		reply = s.afterCancel(c, replies)
	}
	if !c.running.IsWrite() {
		return reply
	}
	if taskOf(reply.Message) != "" {
		reply = s.awaitTask(c, reply.Message)
	}
	s.server.Wrote()
	return reply
}

// lateAnswerWithin is how long the answer to a cancelled write is still listened for.
const lateAnswerWithin = 10 * time.Minute

var errCancelledAfterSending = errors.New("the client cancelled it after it was sent")

// afterCancel passes a cancel on. A write may happen all the same, so its step
// is unknown until the server says more, which it need not.
func (s *Session) afterCancel(c *call, replies <-chan upstream.Reply) upstream.Reply {
	line := c.cancelLine.Load()
	if line == nil { // the session is ending, and the server's exit will answer the call
		return <-replies
	}
	s.server.Forward(*line, nil)
	s.answer(c, jsonrpc.Message{}, "")
	if !c.running.IsWrite() {
		s.server.Forget(c.id)
		return upstream.Reply{Err: errCancelledAfterSending}
	}

	s.pipeline.GiveUp(c.running, errCancelledAfterSending.Error())
	select {
	case reply := <-replies:
		if reply.Err == nil && !reply.Failed() { // a failure may only mean that it stopped halfway
			return reply
		}
	case <-time.After(lateAnswerWithin):
		s.server.Forget(c.id)
	case <-s.work.Context().Done():
	}
	return upstream.Reply{Err: errCancelledAfterSending}
}

// outcomeOf says how a call went, given its last answer.
func (s *Session) outcomeOf(c *call, reply upstream.Reply) pipeline.Outcome {
	outcome := pipeline.Outcome{Bytes: len(reply.Line), Cancelled: errors.Is(reply.Err, errCancelledAfterSending)}
	outcome.NotSent = errors.Is(reply.Err, saga.ErrNotSent)
	switch {
	case reply.Err != nil && !outcome.NotSent && c.running.IsWrite():
		outcome.Status = saga.Unknown
	case reply.Err != nil || reply.Failed():
		outcome.Status = saga.Failed
	default:
		outcome.Status = saga.Done
	}
	if !c.running.IsWrite() {
		return outcome
	}

	outcome.Text, outcome.Raw = reply.Text(), reply.Result
	if reply.Err != nil {
		outcome.Text = reply.Err.Error()
	}
	taskLost := errors.Is(reply.Err, errTaskLost)
	outcome.MayStillRun = taskLost || reply.Err != nil && s.server.Remote()
	outcome.Excused = taskLost || c.cancelLine.Load() != nil || outcome.Status == saga.Failed && s.isMisspelt(c)
	return outcome
}
