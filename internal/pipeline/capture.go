package pipeline

import (
	"context"
	"fmt"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/saga"
)

// neverSent is the result of a write that was captured and then not made.
var neverSent = target.Result{Status: saga.Failed, NotSent: true}

// capture completes the before-image of a write that has been let through. It
// reports false if that shows something which a person has to see first.
func (p *Pipeline) capture(ctx context.Context, t *Ticket) bool {
	if !t.IsWrite() {
		return true
	}
	if t.surprise = t.growth(ctx); t.surprise != "" {
		return false
	}
	planned := t.facts
	t.plan.Capture(ctx)
	t.facts = t.plan.Facts()
	t.surprise = p.surprise(t, planned)
	if t.surprise == "" || ctx.Err() != nil {
		return true
	}
	t.plan.Check(ctx, neverSent)
	return false
}

// surprise says how a captured write differs from what it was let through as, or returns "".
func (p *Pipeline) surprise(t *Ticket, planned target.Facts) string {
	promised := planned.Reversibility
	if t.answer.Approved {
		promised = t.answer.Card.Reversibility
	}
	byAuto := p.Policy.Mode == policy.Auto && t.ruling.Name == "" && t.answer.Request == "" && t.answer.Grant == ""
	if p.Untrusted || !byAuto && !t.answer.Approved {
		return ""
	}
	if byAuto && t.facts.NeedsPerson != "" {
		return t.facts.NeedsPerson
	}
	if promised == compensate.Compensable && t.facts.Reversibility != compensate.Compensable {
		return "it was let through as a write that can be undone, but its before-image could not be taken"
	}
	return ""
}

// growth says so if far more rows are at stake than the card showed, and returns "" otherwise.
func (t *Ticket) growth(ctx context.Context) string {
	const factor, slack = 2, 10
	if !t.answer.Approved {
		return ""
	}
	shown, now := t.answer.Card.Rows, t.foreseen(ctx).Rows
	if now <= factor*shown+slack {
		return ""
	}
	return fmt.Sprintf("it was approved for %s, and %d are at stake now, so it is asked again", plain.Count(shown, "row"), now)
}
