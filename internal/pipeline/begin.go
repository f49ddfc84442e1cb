package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// Begin returns once the call may be made. A write then has its slot, and its
// step and its audit record are on the disk. The caller has to make the call,
// and then to call Finish or Pause.
//
// After an error the ticket has ended. The error is an [approval.Refusal], or
// what the call's own client gave in place of a form.
func (p *Pipeline) Begin(ctx context.Context, t *Ticket) (Running, error) {
	if t.passes {
		p.logCall(t)
		return Running{t}, nil
	}
	err := p.classify(ctx, t)
	if err == nil {
		err = p.admit(ctx, t) // policy, approval, capture
	}
	if err == nil {
		err = p.journalIntent(ctx, t)
	}
	if err != nil {
		return Running{}, p.refuse(t, err)
	}
	p.start(ctx, t)
	return Running{t}, nil
}

// classify asks the server about the tool only if the answer could let a write pass as a read.
func (p *Pipeline) classify(ctx context.Context, t *Ticket) error {
	tool, sure := p.source.Tools.Known(t.Tool)
	err := p.judge(t, tool)
	if tool.Listed && (sure || t.isWrite()) {
		return err
	}
	return p.judge(t, p.source.Tools.Fetch(ctx, t.Tool))
}

func (p *Pipeline) judge(t *Ticket, tool Tool) error {
	t.tool = tool
	t.verdict = tool.verdictOn(t.Arguments, p.Untrusted)
	return tool.checkSpelling(t.Arguments)
}

func (p *Pipeline) rule(t *Ticket) {
	if t.tool.IsSpan && !t.isOnlyAsked {
		t.ruling.Action = policy.Allow
		return
	}
	facts := policy.Call{
		Server: p.source.Name(), OwnName: p.source.ownName(), Tool: t.Tool, Class: t.verdict.Class, Arguments: t.Arguments,
		Env: p.Env, Agent: p.Agent, Scopes: slices.Concat(t.tool.Scopes, t.parts.facts().Scopes), Reversibility: "readonly",
	}
	facts.Command = t.commandLine()
	facts.Risk = t.objection
	if p.Policy.Mode == policy.Auto && t.isWrite() {
		facts.Risk = p.risk(t)
	}
	if t.parts != nil {
		facts.Reversibility = string(t.parts.facts().Reversibility)
	} else if t.isOnlyAsked {
		facts.Reversibility = string(compensate.Unknown)
	}
	t.ruling = p.Policy.Decide(p.work.Context(), facts)
	for _, sentence := range t.ruling.Misnamed {
		slog.Warn(sentence, logging.Once)
	}
	switch {
	case t.isOnlyAsked && t.objection == "" && t.ruling.Action == policy.Allow:
		t.ruling = policy.Ruling{Rule: policy.Rule{Action: policy.Ask}}
	case t.Permission.answer.Approved && t.ruling.Action == policy.Ask && t.ruling.Name == "" && !t.needsFreshApproval():
		t.ruling.Action = policy.Allow
		t.answer = t.Permission.answer
		t.Permission = Permission{} // it is used up, even if the capture shows that people have to be asked after all
	case t.tool.Own && t.ruling.Name == "":
		t.ruling.Action = policy.Allow
	case t.needsFreshApproval() && t.ruling.Action == policy.Allow && p.Policy.Mode != policy.Log:
		t.ruling = policy.Ruling{Rule: policy.Rule{Action: policy.Ask}}
	}
}

// guardFileOf returns a file that a write changes and that can switch off or loosen a guard, or "".
func (p *Pipeline) guardFileOf(t *Ticket) string {
	var paths []string
	for _, one := range t.parts {
		if one.facts.Writes == nil {
			paths = slices.Concat(paths, guardfiles.PathsIn(t.Arguments), one.facts.Touches.Names)
		}
		paths = append(paths, one.facts.Writes...)
	}
	return p.GuardFiles.Find(paths)
}

// needsFreshApproval reports whether no mode, rule or grant may let the call through without a person.
func (t *Ticket) needsFreshApproval() bool { return t.tool.hasChanged() || t.guardFile != "" }

func (p *Pipeline) production(t *Ticket) string {
	return approval.Production(p.Env, p.source.Name(), t.Arguments)
}

// risk says why --mode auto would hold a write, or returns "".
func (p *Pipeline) risk(t *Ticket) string {
	if t.guardFile != "" {
		return "it can switch off or loosen a guard"
	}
	return policy.Write{
		Class: t.verdict.Class, Reversibility: t.parts.facts().Reversibility, Verified: t.parts.facts().Verified, Objection: t.parts.facts().NeedsPerson,
		Production: t.production != "", Untrusted: p.Untrusted,
	}.Risk()
}

// admit returns nil once the call may go ahead. A write then has its slot, and
// a before-image of the state as it is. If that state changes while a person
// decides, they are asked again.
func (p *Pipeline) admit(ctx context.Context, t *Ticket) error {
	for {
		if err := p.prepare(ctx, t); err != nil {
			return err
		}
		if p.continuesEarlier(ctx, t) {
			return nil
		}
		p.rule(t)
		p.logCall(t)
		if t.ruling.Action == policy.Deny {
			return denial(t)
		}
		image := ""
		if t.ruling.Action == policy.Ask || t.answer.Request != "" { // for most calls, nobody needs a diff
			image = t.image(ctx)
		}
		if t.ruling.Action == policy.Ask && !t.isApproved(image) {
			p.useGrant(ctx, t)
		}
		if t.ruling.Action == policy.Allow || t.isApproved(image) || t.answer.Grant != "" {
			t.unexpected = p.capture(ctx, t)
			if t.unexpected == "" {
				return nil
			}
		}

		if t.suitsDialog() {
			return p.openDialog(ctx, t)
		}
		t.slot.leave() // a write that waits for a person blocks no other
		if err := p.hold(ctx, t, image); err != nil {
			return err
		}
		t.slot = p.writes.join()
	}
}

func denial(t *Ticket) error {
	reason := "denied, because the guard blocks destructive calls (" + t.verdict.Reason + ")"
	if t.ruling.Name != "" {
		reason = fmt.Sprintf("denied by the rule %q", t.ruling.Name)
	}
	return approval.Refusal{Decision: approval.Denied, Reason: reason}
}

// prepare waits for a write's slot and plans its undo.
func (p *Pipeline) prepare(ctx context.Context, t *Ticket) error {
	if !t.isWrite() {
		t.slot.leave()
		return nil
	}
	if t.Deadline.IsZero() {
		p.rollbacks.serveOthers()
	}
	if err := t.slot.wait(ctx); err != nil {
		return err
	}
	t.planned = time.Now()
	t.production = p.production(t)
	t.parts = p.plan(ctx, t)
	t.guardFile = p.guardFileOf(t)
	keepsBeforeImage := t.parts.facts().Verified
	if keepsBeforeImage || len(t.Arguments) > longText {
		p.noteHeavyCall()
	}
	return context.Cause(ctx)
}

// journalIntent puts a write's steps and their audit records on the disk. Of a read, it records who approved it.
func (p *Pipeline) journalIntent(ctx context.Context, t *Ticket) error {
	if t.isWrite() && t.parts.firstStep() == nil {
		err := p.beginSteps(ctx, t)
		if err != nil {
			t.parts.release(ctx, neverSent)
		}
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !t.isWrite() && t.answer.Request != "" {
		p.Home.Audit.Note(auditlog.Decision, p.decisionEntry(t, t.decision()))
	}
	return nil
}

func (p *Pipeline) beginSteps(ctx context.Context, t *Ticket) error {
	var planned []store.Planned
	for _, one := range t.parts {
		step, err := p.newStep(t, one)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		planned = append(planned, store.Planned{Step: step, Plan: one.plan.Encode(), IsTentative: one.facts.IsTentative})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := p.journal.Begin(ctx, t.scope.Scope, t.made, p.decisionEntry(t, t.decision()), planned...); err != nil {
		return err
	}
	for i, one := range t.parts {
		one.step = planned[i].Step
	}
	p.sagas.keepTime(t.scope)
	return nil
}

func (p *Pipeline) newStep(t *Ticket, of *part) (*store.Step, error) {
	step := &store.Step{
		Step: saga.Step{Server: p.source.Name(), Tool: t.Tool},
		Call: t.id, Deadline: t.Deadline, Target: of.target.Kind(), ServerKey: p.source.Key,
		Class: t.verdict.Class, Arguments: string(auditlog.Summary(t.Arguments)), Started: t.planned,
		Project: cmp.Or(of.facts.Project, p.source.Project), Origin: p.originOf(of), Agent: p.Agent, Env: p.Env, Request: t.answer.Request,
		Reversibility: of.facts.Reversibility, Resources: of.facts.Touches,
	}
	var leaseErr, addressErr error
	if t.Deadline.IsZero() {
		step.Guard, leaseErr = p.presence.Take(p.work.Context())
	}
	step.Address, addressErr = of.target.Address()
	return step, errors.Join(leaseErr, addressErr)
}

// start marks the call as one that is being made.
func (p *Pipeline) start(ctx context.Context, t *Ticket) {
	if !t.isWrite() {
		t.slot.leave()
		return
	}
	for _, one := range t.parts {
		if one.facts.Verified && !one.facts.Foreseen {
			one.unforeseen = one.plan.Show(ctx, target.Foreseen).From
		}
	}
	t.slot.setRunning(t)
}

// Sent lets the next write follow this one, unless writes have to run one at a time.
// Call it when the write is on its way.
func (p *Pipeline) Sent(r Running) {
	if !p.isSerial(r.t) {
		r.t.slot.leave()
	}
}

func (p *Pipeline) isSerial(t *Ticket) bool { return t.parts.facts().Serial || p.Sagas.Automatic }
