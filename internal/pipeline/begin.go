package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// Begin returns nil once the call may be made. A write then has its turn, and
// its step and its audit record are on the disk. The caller has to make the
// call, and then to call Finish or Pause.
//
// Otherwise the ticket has ended, and the error is an [approval.Refusal] or
// what the call's own client gave in place of a form.
func (p *Pipeline) Begin(ctx context.Context, t *Ticket) error {
	if t.passes {
		p.logCall(t)
		return nil
	}
	err := p.classify(ctx, t)
	if err == nil {
		err = p.admit(ctx, t) // policy, approval, capture
	}
	if err == nil {
		err = p.journalIntent(ctx, t)
	}
	if err != nil {
		return p.refuse(t, err)
	}
	p.start(ctx, t)
	return nil
}

// classify asks the server about the tool only if the answer could let a write pass as a read.
func (p *Pipeline) classify(ctx context.Context, t *Ticket) error {
	tool, sure := p.source.Tools.Known(t.Tool)
	err := p.judge(t, tool)
	if tool.Listed && (sure || t.IsWrite()) {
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
	facts := policy.Call{
		Server: p.source.Name(), OwnName: p.source.ownName(), Tool: t.Tool, Class: t.verdict.Class, Arguments: t.Arguments,
		Env: p.Env, Agent: p.Agent, Scopes: slices.Concat(t.tool.Scopes, t.facts.Scopes), Reversibility: "readonly",
	}
	if p.Policy.Mode == policy.Auto && t.IsWrite() {
		facts.Risk = p.risk(t)
	}
	if t.plan != nil {
		facts.Reversibility = string(t.facts.Reversibility)
	}
	t.ruling = p.Policy.Decide(p.work.Context(), facts)
	for _, sentence := range t.ruling.Misnamed {
		slog.Warn(sentence, logging.Once)
	}
	switch {
	case t.tool.Own && t.ruling.Name == "":
		t.ruling.Action = policy.Allow
	case t.needsFreshApproval() && t.ruling.Action == policy.Allow && p.Policy.Mode != policy.Log:
		t.ruling = policy.Ruling{Rule: policy.Rule{Action: policy.Ask}}
	}
}

// guardFileOf returns a file that a write changes and that can switch off or loosen a guard, or "".
func (p *Pipeline) guardFileOf(t *Ticket) string {
	if t.facts.Writes != nil {
		return p.GuardFiles.Find(t.facts.Writes)
	}
	return p.GuardFiles.Find(append(guardfiles.PathsIn(t.Arguments), t.facts.Touches.Names...))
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
		Class: t.verdict.Class, Reversibility: t.facts.Reversibility, Verified: t.facts.Verified, Objection: t.facts.NeedsPerson,
		Production: t.production != "", Untrusted: p.Untrusted,
	}.Risk()
}

// admit returns nil once the call may go ahead. A write then has its turn, and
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
			image = t.imageOf(t.foreseen(ctx))
		}
		mayRun := t.ruling.Action == policy.Allow || t.isApproved(image) || p.isGranted(ctx, t)
		if mayRun && p.capture(ctx, t) {
			return nil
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

// prepare waits for a write's turn and plans its undo.
func (p *Pipeline) prepare(ctx context.Context, t *Ticket) error {
	if !t.IsWrite() {
		t.slot.leave()
		return nil
	}
	if t.Deadline.IsZero() {
		p.rollbacks.serveOthers()
	}
	if err := t.slot.wait(ctx); err != nil {
		return err
	}
	t.planned, t.production = time.Now(), p.production(t)
	t.target, t.plan = p.planFor(ctx, t)
	t.facts = t.plan.Facts()
	t.guardFile = p.guardFileOf(t)
	keepsBeforeImage := t.facts.Verified
	if keepsBeforeImage || len(t.Arguments) > longText {
		p.noteHeavyCall()
	}
	return context.Cause(ctx)
}

func (p *Pipeline) planFor(ctx context.Context, t *Ticket) (target.Target, target.Plan) {
	for _, candidate := range p.source.Targets {
		if plan := candidate.Plan(ctx, t.targetCall()); plan != nil {
			return candidate, plan
		}
	}
	panic("pipeline: the last target of a source has to take every call")
}

// journalIntent puts a write's step and its audit record on the disk.
func (p *Pipeline) journalIntent(ctx context.Context, t *Ticket) error {
	switch {
	case t.IsWrite() && t.step == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !t.IsWrite() && t.answer.Request != "":
		p.Home.Audit.Note(auditlog.Decision, p.decisionEntry(t, t.decision()))
		return nil
	default:
		return nil
	}
	step, err := p.newStep(t)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = p.journal.Begin(ctx, t.scope.Scope, t.made, step, t.plan.Encode(), p.decisionEntry(t, t.decision()))
	}
	if err != nil {
		t.plan.Check(ctx, neverSent)
		return err
	}
	t.step = step
	p.sagas.keepTime(t.scope)
	return nil
}

func (p *Pipeline) newStep(t *Ticket) (*store.Step, error) {
	step := &store.Step{
		Step: saga.Step{Server: p.source.Name(), Tool: t.Tool},
		Call: t.id, Deadline: t.Deadline, Target: t.target.Kind(), ServerKey: p.source.Key,
		Class: t.verdict.Class, Arguments: string(auditlog.Summary(t.Arguments)), Started: t.planned,
		Agent: p.Agent, Env: p.Env, Request: t.answer.Request,
		Reversibility: t.facts.Reversibility, Resources: t.facts.Touches,
	}
	var leaseErr, addressErr error
	if t.Deadline.IsZero() {
		step.Guard, leaseErr = p.presence.Take(p.work.Context())
	}
	step.Address, addressErr = t.target.Address()
	return step, errors.Join(leaseErr, addressErr)
}

// start marks the call as one that is being made.
func (p *Pipeline) start(ctx context.Context, t *Ticket) {
	if !t.IsWrite() {
		t.slot.leave()
		return
	}
	if t.facts.Verified && !t.facts.Foreseen {
		t.unforeseen = t.foreseen(ctx).From
	}
	t.slot.setRunning(t)
}

// Sent takes the news that a write is on its way. Unless writes have to run one
// at a time, the next may then follow it.
func (p *Pipeline) Sent(t *Ticket) {
	if !p.isSerial(t) {
		t.slot.leave()
	}
}

func (p *Pipeline) isSerial(t *Ticket) bool { return t.facts.Serial || p.Sagas.Automatic }
