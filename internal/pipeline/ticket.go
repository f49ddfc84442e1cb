package pipeline

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Ticket is a call that has arrived. It alone holds the call's slot among the writes.
//
// One goroutine uses a ticket at a time, apart from the field that [Pipeline.StepAside] sets.
type Ticket struct {
	Call
	id   string // in the audit log
	made time.Time
	// holdUntil is when the agent is told to retry, if nobody has decided by then.
	holdUntil time.Time
	scope     scope
	// owner is all that an identical call has in common with this one, besides its tool and arguments.
	owner string

	tool    Tool
	verdict classify.Verdict
	ruling  policy.Ruling
	passes  bool // it is a read that Arrive could already see to be allowed
	logged  bool
	// dialog is the request that the client is to show, if it has the last word.
	dialog *store.Request
	// isOnlyAsked is set if the agent makes the call itself, once it has permission.
	isOnlyAsked bool
	// objection says why a part of a running write is asked about, or is "".
	objection string
	answer    hold.Answer
	shown     string // the image of the card that the answer is to

	// The rest is for writes.
	slot    *slot
	parts   parts
	planned time.Time
	// production says what flags it so, or is "".
	production string
	// guardFile is a file that it may change and that can switch off or loosen a guard, or "".
	guardFile string
	// unexpected is what its capture showed that nobody had agreed to, or "".
	unexpected string
	earlier    *Ticket // the paused round that this call claims to continue
	// paused is set once it has waited for input or as a task, so later steps may have passed it.
	paused bool
	// unwatched is set if others had occasion to change its state while it waited.
	unwatched atomic.Bool
}

// Arrive takes a call in. It never waits, and writes get their slots in the
// order in which they arrive. The caller has to pass the ticket to Begin or Drop.
func (p *Pipeline) Arrive(call Call) *Ticket {
	t := p.newTicket(call)
	t.passes = p.isPlainRead(t)
	if !t.passes {
		t.slot = p.writes.join()
	}
	return t
}

func (p *Pipeline) newTicket(call Call) *Ticket {
	t := &Ticket{Call: call, made: time.Now(), owner: call.Peer}
	t.holdUntil = t.made.Add(p.Asking.Hold)
	t.id = call.Key + p.presence.Name() + "-" + strconv.FormatInt(p.calls.Add(1), 10)
	if p.source.Callers == OneOfMany {
		t.owner = p.presence.Name()
	}
	t.scope = p.sagas.scopeOf(t)
	p.sagas.callBegan(t.scope)
	return t
}

// isPlainRead reports whether a call can be seen, with no waiting, to be a read that passes.
func (p *Pipeline) isPlainRead(t *Ticket) bool {
	tool, sure := p.source.Tools.Known(t.Tool)
	if !sure || tool.Own {
		return false
	}
	if p.judge(t, tool) != nil || t.isWrite() {
		return false
	}
	p.rule(t)
	return t.ruling.Action == policy.Allow
}

// MayWait reports whether Begin may wait for anything. For most reads it does
// not, so a front need not give them a goroutine.
func (t *Ticket) MayWait() bool { return !t.passes }

func (t *Ticket) isWrite() bool {
	return t.verdict.Class != classify.Read && !t.tool.Own && !t.isOnlyAsked
}

// commandLine returns that of a shell call, or "".
func (t *Ticket) commandLine() string {
	if command := policy.CommandOf(t.Arguments); command != "" && t.tool.RunsText([]byte(t.Arguments)) {
		return command
	}
	return ""
}

// Drop ends a ticket that will not be passed to Begin.
func (p *Pipeline) Drop(t *Ticket) { p.end(t) }

// Running is a call that may be made, and has not ended. That of a write is also a row in the store.
type Running struct{ t *Ticket }

// IsWrite reports whether the call is a step of a saga.
func (r Running) IsWrite() bool { return r.t.isWrite() }

// Step returns the id that Resume takes, or 0 if the call is no write.
func (r Running) Step() int64 {
	if step := r.t.parts.firstStep(); step != nil {
		return step.ID
	}
	return 0
}

// FirstStep returns that of a write.
func (r Running) FirstStep() store.Step { return *r.t.parts.firstStep() }

// HasStepOn reports whether the write has a step on a kind of target.
func (r Running) HasStepOn(kind target.Kind) bool {
	return slices.ContainsFunc(r.t.parts, func(one *part) bool { return one.step.Target == kind })
}

// WasApproved reports whether people have approved this very call.
func (r Running) WasApproved() bool { return r.t.answer.Approved }

// InBackground reports whether the write goes on after its tool has answered.
func (r Running) InBackground() bool { return r.t.parts.facts().InBackground }

// Paused is a write that has not ended, and holds nothing in this process.
type Paused struct{ t *Ticket }

func (t *Ticket) targetCall() target.Call {
	return target.Call{
		Tool: t.Tool, Arguments: t.Arguments, Class: t.verdict.Class, IsProduction: t.production != "",
		IsApproved: t.answer.Approved, ApprovedAmount: t.answer.Card.Rows, EndsElsewhere: !t.Deadline.IsZero(),
	}
}

// Digest is equal for identical calls from one caller.
func (p *Pipeline) Digest(t *Ticket) string {
	return ident.Digest(p.source.Key, p.Agent, t.owner, t.Tool, rawjson.Canonical(t.Arguments))
}

// end gives up all that a ticket holds.
func (p *Pipeline) end(t *Ticket) {
	t.slot.leave()
	p.sagas.callEnded(t.scope)
}
