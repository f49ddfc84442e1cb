package pipeline

import (
	"context"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// neverSent is the result of a write that was captured and then not made.
var neverSent = target.Result{Status: saga.Failed, NotSent: true}

// capture completes the before-image of a write that has been let through. If that
// shows something which a person has to see first, it lets go again and says what.
func (p *Pipeline) capture(ctx context.Context, t *Ticket) (unexpected string) {
	if !t.isWrite() {
		return ""
	}
	if t.answer.Approved {
		if outgrown := t.parts.foreseen(ctx).Outgrown; outgrown != "" {
			return outgrown
		}
	}
	planned := t.parts.facts()
	t.parts.capture(ctx)
	unexpected = p.brokenPromise(t, planned)
	if unexpected == "" || ctx.Err() != nil {
		return ""
	}
	t.parts.release(ctx, neverSent)
	return unexpected
}

// brokenPromise says how a captured write differs from what it was let through as, or returns "".
func (p *Pipeline) brokenPromise(t *Ticket, planned target.Facts) string {
	promised := planned.Reversibility
	if t.answer.Approved {
		promised = t.answer.Card.Reversibility
	}
	byAuto := p.Policy.Mode == policy.Auto && t.ruling.Name == "" && t.answer.Request == "" && t.answer.Grant == ""
	if p.Untrusted || t.tool.IsSpan || !byAuto && !t.answer.Approved && t.answer.Via != hold.ByAllowance {
		return ""
	}
	if byAuto && t.parts.facts().NeedsPerson != "" {
		return t.parts.facts().NeedsPerson
	}
	if promised == compensate.Compensable && t.parts.facts().Reversibility != compensate.Compensable {
		return "it was let through as a write that can be undone, but its before-image could not be taken"
	}
	return ""
}
