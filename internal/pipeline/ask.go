package pipeline

import (
	"context"

	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/policy"
)

// A Permission is what people have given through [Pipeline.Ask]. The zero value is none.
type Permission struct{ answer hold.Answer }

// Ask puts a call before people because the agent wants that, whatever the mode would let through.
// The agent then makes the call itself, so it gets no step. An error is an [approval.Refusal].
//
// offer is called if the rules let the agent's own client answer too. The caller
// ends ctx when that has. The request stays open for as long as any does.
func (p *Pipeline) Ask(ctx context.Context, call Call, offer func()) (Permission, error) {
	t := p.newTicket(call)
	t.isOnlyAsked = true
	t.holdUntil = t.made.Add(p.Asking.Timeout)
	if err := p.askPeople(ctx, t, offer); err != nil {
		return Permission{}, p.refuse(t, err)
	}
	p.Home.Audit.Note(auditlog.Decision, p.decisionEntry(t, t.decision()))
	p.end(t)
	return Permission{t.answer}, nil
}

func (p *Pipeline) askPeople(ctx context.Context, t *Ticket, offer func()) error {
	if err := p.classify(ctx, t); err != nil {
		return err
	}
	p.rule(t)
	p.logCall(t)
	if t.ruling.Action == policy.Deny {
		return denial(t)
	}
	question := p.question(ctx, t, "")
	question.Strict = true
	question.Card.Held = "the agent asks for permission"
	question.Card.GrantKey = ""
	// The client's prompt is no channel, so it cannot meet a rule that names some, or that needs several people.
	question.IsAskedElsewhere = t.ruling.Via == nil && t.ruling.Approvals <= 1
	question.Card.IsInDialog = question.IsAskedElsewhere
	if question.IsAskedElsewhere {
		offer()
	}
	return p.waitForAnswer(ctx, t, question)
}
