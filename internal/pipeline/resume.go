package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is for writes that end in another process than they began in.

// ErrEnded means that a write has an outcome already.
var ErrEnded = errors.New("the step has ended")

// Resume returns a write that was begun with a deadline, given the id of any of its steps.
// The caller has to pass it to Finish, FinishLate or Pause.
func (p *Pipeline) Resume(ctx context.Context, id int64) (Running, error) {
	steps, err := p.Home.Store.StepsOfCall(ctx, id)
	if err != nil {
		return Running{}, err
	}
	var open parts
	for _, step := range steps {
		if step.Guard != "" || !step.Ended.IsZero() && step.Status != saga.Unknown {
			continue
		}
		one, err := p.loadPart(ctx, step)
		if err != nil {
			return Running{}, err
		}
		open = append(open, one)
	}
	if open == nil {
		return Running{}, ErrEnded
	}
	first := open.firstStep()
	t := &Ticket{
		Call: Call{Tool: first.Tool, Arguments: first.Arguments, Deadline: first.Deadline},
		id:   first.Call, made: first.Started, parts: open, paused: true,
	}
	t.verdict.Class = first.Class
	t.answer = hold.Answer{Request: first.Request, Approved: first.Request != "" && first.Consent.Decision == string(approval.Approved)}
	p.sagas.callBegan(t.scope)
	return Running{t}, nil
}

func (p *Pipeline) loadPart(ctx context.Context, step store.Step) (*part, error) {
	on := p.targetOf(step)
	if on == nil {
		return nil, fmt.Errorf("step %d is on a target of the kind %q, which this guard does not have", step.ID, step.Target)
	}
	stored, err := p.Home.Store.Plan(ctx, step.ID)
	if err != nil {
		return nil, err
	}
	plan, err := on.Load(stored)
	if err != nil {
		return nil, err
	}
	return &part{target: on, plan: plan, facts: plan.Facts(), step: &step}, nil
}

// FinishLate ends a resumed write whose front has had no word of its end.
func (p *Pipeline) FinishLate(r Running) {
	t := r.t
	defer p.end(t)
	result := target.Result{Status: saga.Unknown, Text: "the client never said how it ended", IsLate: true}
	if t.parts.facts().InBackground {
		result.Status = saga.Done
	}
	outcomes := p.check(t, result)
	for i, one := range t.parts {
		namedItsPaths := one.facts.Touches.Known && one.facts.Reversibility == compensate.Compensable
		if change := outcomes[i].Change; namedItsPaths && (change == compensate.Unchanged || change == compensate.Foreign) {
			outcomes[i].Status = saga.Failed
			outcomes[i].Detail = "the client never said how it ended, and its change is not there"
		}
	}
	p.saveOutcomes(t, outcomes)
}
