package pipeline

import (
	"context"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/diff"
)

// hold asks people about a call, and returns nil once it has used their approval up.
// image identifies what the card shows besides the call itself.
func (p *Pipeline) hold(ctx context.Context, t *Ticket, image string) error {
	if last, err := p.Home.Store.LastSaga(ctx, t.scope.Name); err == nil && t.isWrite() {
		if err := last.Bars(t.made); err != nil {
			return err
		}
		p.sagas.keepTime(t.scope)
	}
	t.shown = image
	return p.waitForAnswer(ctx, t, p.question(ctx, t, image))
}

func (p *Pipeline) question(ctx context.Context, t *Ticket, image string) hold.Question {
	return hold.Question{
		Call: t.id, Digest: p.Digest(t), Image: image, Card: p.card(ctx, t, t.parts.foreseen(ctx)),
		Needed: t.ruling.Approvals, Via: store.ChannelsNamed(t.ruling.Via), Strict: t.ruling.Name != "" || t.needsFreshApproval(),
		Scope: t.scope.Name, Made: t.made, IsWrite: t.isWrite(), Client: t.Client,
	}
}

func (p *Pipeline) waitForAnswer(ctx context.Context, t *Ticket, question hold.Question) error {
	held, err := p.holder.Open(ctx, question)
	if err != nil {
		return err
	}
	t.answer, err = held.Wait(ctx, t.holdUntil)
	if t.answer.Approved && t.answer.Asked.Before(t.made) { // what was approved is the call as it was first made
		t.made = t.answer.Asked
	}
	return err
}

// isApproved reports whether the call has been held and let through, and is still what its card showed.
func (t *Ticket) isApproved(image string) bool { return t.answer.Request != "" && t.shown == image }

// useGrant makes a grant the call's answer, if one holds for it now.
func (p *Pipeline) useGrant(ctx context.Context, t *Ticket) {
	t.answer.Grant = ""
	var keys []string
	if t.isGrantable() {
		keys = append(keys, p.source.Key)
	}
	if always := p.allowanceFor(t); always.Key != "" {
		keys = append(keys, always.Key)
	}
	for _, key := range keys {
		if answer, granted := p.holder.Granted(ctx, key, t.Tool, p.Digest(t)); granted {
			t.answer = answer
			return
		}
	}
}

// isGrantable reports whether a grant may stand in for a person.
func (t *Ticket) isGrantable() bool {
	ruleAsksMore := t.ruling.Approvals > 1 || t.ruling.Via != nil || t.ruling.Fault != nil
	if ruleAsksMore || t.verdict.Class == classify.Destructive || t.needsFreshApproval() {
		return false
	}
	return !t.tool.RunsText([]byte(t.Arguments))
}

// image identifies what a person is shown besides the call itself.
func (t *Ticket) image(ctx context.Context) string {
	if t.parts == nil {
		return ""
	}
	return ident.Digest(string(t.verdict.Class), string(t.parts.facts().Reversibility), t.parts.foreseen(ctx).From, t.tool.Definition)
}

func (p *Pipeline) card(ctx context.Context, t *Ticket, view target.View) approval.Card {
	card := approval.Card{
		Server: p.source.Name(), Tool: t.Tool, Class: t.verdict.Class, Reason: t.verdict.Reason, Arguments: []byte(t.Arguments),
		Agent: p.Agent, Env: p.Env, Production: p.production(t), Rule: t.ruling.Name,
		Reversibility: t.parts.facts().Reversibility, Inverses: view.Via, Verified: t.parts.facts().Verified, Gaps: t.parts.facts().Gaps,
		Touches: t.parts.facts().Touches.Names, Diff: view.Diff, Rows: view.Amount, RunsText: t.tool.RunsText([]byte(t.Arguments)),
		Warnings: p.warnings(ctx, t), Project: p.source.Project, Always: p.allowanceFor(t),
	}
	if p.Policy.Mode == policy.Auto && t.ruling.Name == "" {
		card.Held = p.risk(t)
	}
	if t.isGrantable() {
		card.GrantKey = p.source.Key
	}
	if t.tool.hasChanged() {
		card.Diff = diff.JSON(t.tool.Pinned, t.tool.Definition)
	}
	return card
}

func (p *Pipeline) warnings(ctx context.Context, t *Ticket) (warnings []string) {
	warnings = append(warnings, t.parts.facts().Warnings...)
	if t.parts.facts().Reversibility == compensate.Irreversible {
		hasOneAlready, err := p.Home.Store.HasIrreversibleStep(ctx, t.scope.Name)
		logging.WarnIf(err, "the earlier steps of a saga could not be read")
		if !hasOneAlready {
			warnings = append(warnings, "this is the first irreversible step of its saga: after it, a rollback cannot restore everything")
		}
	}
	if t.tool.hasChanged() {
		warnings = append(warnings, "the tool is new or has changed since it was pinned; the change below is to its definition")
	}
	if t.guardFile != "" {
		warnings = append(warnings, "it may change "+t.guardFile+", by which a guard can be switched off or loosened")
	}
	if t.ruling.Fault != nil {
		warnings = append(warnings, "the rule could not be evaluated: "+t.ruling.Fault.Error())
	}
	if t.unexpected != "" {
		warnings = append(warnings, t.unexpected)
	} else if t.answer.Request != "" {
		warnings = append(warnings, "the state changed after this call was approved, so it is asked again")
	}
	return warnings
}
