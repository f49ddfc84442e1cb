package pipeline

import (
	"cmp"
	"context"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/target"
)

// This file is for a write that a watcher has stopped while it runs.

// CaptureLate completes the before-images of a resumed write on one kind of target. It returns, by the address of each, why it has none, or nil.
func (p *Pipeline) CaptureLate(ctx context.Context, r Running, kind target.Kind) map[string]error {
	faults := map[string]error{}
	for _, one := range r.t.parts {
		late, isLate := one.plan.(target.LateCapturer)
		if !isLate || one.step.Target != kind {
			continue
		}
		earlier := one.plan.Encode()
		err := late.CaptureLate(ctx)
		if plan := one.plan.Encode(); plan != earlier {
			err = cmp.Or(err, p.Home.Store.FinishStep(ctx, one.step, plan), p.Home.Store.Sync())
		}
		faults[one.step.Address] = err
	}
	return faults
}

// AskMidway puts a part of a running write before people, as the mode and the rules would a write that cannot be undone.
// why is for them. The part gets no step of its own. An error is an [approval.Refusal].
func (p *Pipeline) AskMidway(ctx context.Context, call Call, why string) error {
	t := p.newTicket(call)
	t.isOnlyAsked = true
	t.objection = why
	t.verdict = classify.Verdict{Class: classify.Mutating, Reason: "it is a part of a running command"}
	t.tool = Tool{Classifier: Fixed(t.verdict), Listed: true}
	t.production = p.production(t)
	p.rule(t)
	p.logCall(t)
	var err error
	switch t.ruling.Action {
	case policy.Deny:
		err = denial(t)
	case policy.Ask:
		question := p.question(ctx, t, "")
		question.Card.Held = why
		question.Card.GrantKey = ""
		err = p.waitForAnswer(ctx, t, question)
	default:
	}
	if err != nil {
		return p.refuse(t, err)
	}
	p.Home.Audit.Note(auditlog.Decision, p.decisionEntry(t, t.decision()))
	p.end(t)
	return nil
}
