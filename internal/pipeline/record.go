package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
)

// This file writes the audit records of calls. Those of steps are the journal's.

// logCall records that a call has come, unless that has been done.
func (p *Pipeline) logCall(t *Ticket) {
	if t.logged {
		return
	}
	t.logged = true
	slog.Debug("a call has come", "call", t.id, "tool", t.Tool, "class", t.verdict.Class, "action", t.ruling.Action, "rule", t.ruling.Name)
	entry := p.entry(t)
	entry.Class, entry.Reason = string(t.verdict.Class), t.verdict.Reason
	entry.Agent, entry.Env, entry.Arguments = p.Agent, p.Env, []byte(t.Arguments)
	entry.Rule, entry.Would = t.ruling.Name, string(t.ruling.Would)
	if !t.isWrite() && t.ruling.Action == policy.Allow {
		entry.Decision = string(approval.Allowed)
	} else {
		entry.Project = p.source.Project
		entry.Production = p.production(t)
		entry.Text = journal.StartOfLongText(t.Arguments)
	}
	p.Home.Audit.Note(auditlog.Call, entry)
}

func (p *Pipeline) entry(t *Ticket) auditlog.Entry {
	return auditlog.Entry{Server: p.source.Name(), Tool: t.Tool, Call: t.id}
}

// decision says how a call that may run has come to.
func (t *Ticket) decision() approval.Decision {
	if t.dialog != nil {
		return approval.Asked
	}
	if t.answer.Approved {
		return approval.Approved
	}
	return approval.Allowed
}

func (p *Pipeline) decisionEntry(t *Ticket, decision approval.Decision) auditlog.Entry {
	entry := p.entry(t)
	entry.Decision, entry.Class = string(decision), string(t.verdict.Class)
	entry.Rule, entry.Would = t.ruling.Name, string(t.ruling.Would)
	entry.Request, entry.Grant = t.answer.Request, t.answer.Grant
	entry.By, entry.Via = t.answer.By, t.answer.Via
	return entry
}

// A FormReturned is an error by which a call's client ends its hold, in order to
// show a form. The call comes again with the answer, so it has not been refused.
type FormReturned interface {
	error
	FormReturned()
}

// refuse ends a call that is not to be made, and returns why in the form that Begin promises.
func (p *Pipeline) refuse(t *Ticket, err error) error {
	defer p.end(t)
	if t.earlier != nil {
		p.Abandon(Paused{t.earlier}, "the server asked for input, and the call that brought it was not run")
	}
	if form, ok := errors.AsType[FormReturned](err); ok {
		return form
	}
	refusal := refusalFor(err)
	p.logCall(t)
	entry := p.decisionEntry(t, refusal.Decision)
	entry.Reason = refusal.Reason
	p.Home.Audit.Record(auditlog.Decision, entry)
	p.holder.ReportOutcome(t.answer, "not run: "+refusal.Reason)
	p.observe(t, string(refusal.Decision))
	if refusal.Decision != approval.Pending {
		slog.Info(fmt.Sprintf("%s on %s was not run: %s", t.Tool, p.source.Name(), refusal.Reason))
	}
	return refusal
}

func refusalFor(err error) approval.Refusal {
	if barred, ok := errors.AsType[store.Barred](err); ok {
		return approval.Refusal{Decision: approval.Refused, Reason: barred.Error()}
	}
	if refusal, ok := errors.AsType[approval.Refusal](err); ok {
		return refusal
	}
	reason := "the guard cannot record it, and forwards no write without a record: " + err.Error() +
		". A person can look into it with `chronoguard doctor`"
	return approval.Refusal{Decision: approval.Refused, Reason: reason}
}

// logRead records how a call ended that was no step.
func (p *Pipeline) logRead(t *Ticket, outcome Outcome) {
	entry := p.entry(t)
	entry.Status, entry.Bytes = string(outcome.Status), outcome.Bytes
	if outcome.Cancelled {
		entry.Status, entry.Bytes = "cancelled", 0
	}
	p.Home.Audit.Note(auditlog.Outcome, entry)
	p.observe(t, entry.Status)
	p.holder.ReportOutcome(t.answer, entry.Status)
}

func (p *Pipeline) observe(t *Ticket, outcome string) {
	slog.Debug("a call has ended", "call", t.id, "outcome", outcome, "took", time.Since(t.made))
	if p.Observe != nil {
		p.Observe(cmp.Or(t.verdict.Class, classify.Mutating), outcome, time.Since(t.made))
	}
}
