package guard

import (
	"context"
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/redact"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/upstream"
	"github.com/chronoguard/chronoguard/internal/wait"
	"github.com/chronoguard/chronoguard/internal/wire"
	"github.com/chronoguard/chronoguard/saga"
)

// journalIntent puts a write's step and its audit record on the disk. The step
// goes first: a step that never ran is harmless, and a write with no step is not.
func (s *Session) journalIntent(c *call) error {
	entry := s.decision(c)
	if entry.Decision == "" {
		entry.Decision = "allowed"
	}
	switch {
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case !c.write() && entry.Request != "":
		s.Home.Audit.Note("decision", entry)
		return nil
	case !c.write() || c.step != nil:
		return nil
	}
	guard, leaseErr := s.alive()
	launch, launchErr := s.launchID()
	if err := errors.Join(leaseErr, launchErr); err != nil {
		return err
	}
	step := &store.Step{
		Step: saga.Step{Server: entry.Server, Tool: c.name, Plan: c.plan}, Guard: guard, Machine: s.Home.Machine(), Launch: launch,
		ServerKey: s.serverKey, Class: c.verdict.Class, Arguments: string(home.Summary(c.arguments)), Request: entry.Request,
	}
	if err := s.Home.Store.BeginStep(c.ctx, c.scope, c.made, step); err != nil {
		return err
	}
	s.keepTime(c.scope)
	entry.Saga, entry.Step = step.Saga, step.ID
	if err := s.Home.Audit.Sync("decision", entry); err != nil {
		step.Status, step.Detail = saga.Failed, "not sent: the audit log could not be written"
		return errors.Join(err, s.Home.Store.Save(c.ctx, step.Step))
	}
	c.step = step
	return nil
}

type launch struct {
	id       string
	greeting upstream.Greeting
}

func (s *Session) launchID() (id string, err error) {
	greeting := s.server.Greeting()
	s.mu.Lock()
	last := s.launch
	s.mu.Unlock()
	if last.id != "" && last.greeting == greeting {
		return last.id, nil
	}
	if id, err = s.Home.SaveLaunch(s.Spec, greeting); err == nil {
		s.mu.Lock()
		s.launch = launch{id, greeting}
		s.mu.Unlock()
	}
	return id, err
}

// lateAnswerWithin is how long the answer to a cancelled write is still listened for.
const lateAnswerWithin = 10 * time.Minute

var errWithdrawn = errors.New("the client cancelled it after it was sent")

// forward sends a call and returns its last answer.
func (s *Session) forward(c *call) upstream.Reply {
	replies := make(chan upstream.Reply, 1)
	c.forwarded.Store(true)
	c.turn.run()
	s.server.Forward(c.msg, func(r upstream.Reply) { replies <- r })
	if !c.serial {
		c.turn.leave()
	}
	var reply upstream.Reply
	select {
	case reply = <-replies:
	case <-c.ctx.Done():
		reply = s.afterCancel(c, replies)
	}
	if id := taskOf(reply.Message); id != "" && c.step != nil {
		return s.awaitTask(c, id, reply.Message)
	}
	return reply
}

// afterCancel passes a cancel on. The write may happen all the same, so its
// step is unknown until the server says more, which it need not.
func (s *Session) afterCancel(c *call, replies <-chan upstream.Reply) upstream.Reply {
	line := c.cancelLine.Load()
	if line == nil { // the session is ending, and the server's exit will answer the call
		return <-replies
	}
	s.server.Forward(*line, nil)
	s.answer(c, wire.Message{}, "")
	if c.step != nil {
		s.saveOutcome(c, saga.Unknown, errWithdrawn.Error())
		c.turn.leave()
		select {
		case reply := <-replies:
			if reply.Err == nil && !reply.Failed() { // a failure may only mean that it stopped halfway
				return reply
			}
		case <-time.After(lateAnswerWithin):
			s.server.Forget(c.msg.ID)
		case <-s.ctx.Done():
		}
	} else {
		s.server.Forget(c.msg.ID)
	}
	return upstream.Reply{Err: errWithdrawn}
}

func (s *Session) journalOutcome(c *call, reply upstream.Reply) {
	switch {
	case c.step == nil:
		s.noteOutcome(c, string(statusOf(reply)))
		return
	case errors.Is(reply.Err, errWithdrawn):
		return
	case reply.Field("resultType").Str == "input_required":
		s.awaitRound(c, reply.Message)
		return
	}
	s.server.Wrote()
	status, detail := statusOf(reply), ""
	switch {
	case reply.Err != nil:
		detail = reply.Err.Error()
	case status == saga.Failed:
		detail = reply.Text()
	}
	if c.step.Partial = !errors.Is(reply.Err, saga.ErrNotSent) && s.afterImage(c, reply) && status == saga.Failed; c.step.Partial {
		detail = "the state changed all the same: " + detail
	}
	s.saveOutcome(c, status, detail)
}

func statusOf(reply upstream.Reply) saga.Status {
	switch {
	case reply.Err != nil && !errors.Is(reply.Err, saga.ErrNotSent):
		return saga.Unknown
	case reply.Err != nil || reply.Failed():
		return saga.Failed
	}
	return saga.Done
}

// afterImage completes the plan, and reports whether the state was seen to have changed.
func (s *Session) afterImage(c *call, reply upstream.Reply) (changed bool) {
	waited := c.serial && !c.turn.held() || c.paused
	if waited {
		c.turn.leave()
		c.turn = s.lane.join()
		_ = c.turn.wait(s.ctx)                    // if the session ends, the read below fails
		_ = s.Home.Store.MoveLast(s.ctx, *c.step) // if this fails, so does saving the outcome
	}
	var result *compensate.Result
	if reply.Err == nil && c.plan.Reversibility() == compensate.Compensable {
		result = new(upstream.ResultOf(reply.Message))
	} else if reply.Err != nil && s.server.Remote() || errors.Is(reply.Err, errTaskLost) {
		return false // the server may still be at work on it, so its state proves nothing yet
	}
	finished := *c.plan
	if err := finished.Finish(s.ctx, result, s.caller()); err != nil && s.ctx.Err() == nil {
		s.Logf("the state after %s could not be read, so an undo may need --force: %v", c.name, err)
	}
	changed = finished.After() != "" && finished.After() != finished.Before()
	// What changed while a call waited, and then did not succeed, may be a person's
	// work. With no after-image, an undo touches only the state that the recipe foresaw.
	if !waited || !changed || statusOf(reply) == saga.Done {
		*c.plan = finished
	}
	return changed
}

func (s *Session) saveOutcome(c *call, status saga.Status, detail string) {
	c.step.Status, c.step.Detail = status, redact.Excerpt(detail, 200)
	entry := s.entry(c)
	entry.Status, entry.Reason, entry.Saga, entry.Step = string(status), c.step.Detail, c.step.Saga, c.step.ID
	s.Home.Audit.Record("outcome", entry)
	s.observe(c, string(status))
	step := *c.step
	if err := s.Home.Store.FinishStep(s.ctx, step); err != nil {
		s.Logf("the outcome of %s could not be journalled, and will be tried again: %v", c.name, err)
		s.spawn(func() {
			for wait.For(s.ctx, time.Second) && s.Home.Store.FinishStep(s.ctx, step) != nil {
				continue
			}
		})
	}
	s.noteOutcome(c, string(status))
}

// noteOutcome tells those who approved a call how it went.
func (s *Session) noteOutcome(c *call, outcome string) {
	if c.approval.Decision == string(store.Approved) && s.posts(c) {
		_ = s.Home.Store.SetOutcome(s.ctx, c.approval.Request, redact.Text(outcome)) // the audit log has it
	}
}
