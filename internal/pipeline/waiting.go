package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is for writes that do not simply end with their answer.

// GiveUp takes the news that a write's answer may never come. Its step becomes
// unknown, and other writes go on. Finish still has to be called, with the answer if one comes after all.
func (p *Pipeline) GiveUp(t *Ticket, why string) {
	p.saveOutcome(t, journal.Outcome{Status: saga.Unknown, Detail: why})
	t.slot.leave()
}

// Detach lets other writes pass one that the server carries on with after it
// has answered. Finish ends it as any other.
func (p *Pipeline) Detach(t *Ticket) {
	t.paused = true
	t.unwatched.Store(true)
	t.slot.leave()
}

// Pause lets go of a call that has not ended, such as a write whose server wants
// input first. Its step goes on running, until the ticket is passed to Continues
// or to Abandon, or until another process resumes it.
func (p *Pipeline) Pause(t *Ticket) { p.end(t) }

// Abandon ends a paused write whose next round will not come. Its step becomes unknown.
func (p *Pipeline) Abandon(t *Ticket, why string) {
	p.GiveUp(t, why)
	t.plan.Check(p.work.Context(), neverAnswered)
}

// neverAnswered is the result of a write that may yet take effect.
var neverAnswered = target.Result{Status: saga.Unknown, MayStillRun: true}

// Continues says, before Begin, that a call is the next round of a paused one.
// It then needs no new approval, unless things have changed meanwhile.
func (t *Ticket) Continues(earlier *Ticket) { t.earlier = earlier }

// continuesEarlier reports whether a call takes over the step of its earlier round.
func (p *Pipeline) continuesEarlier(ctx context.Context, t *Ticket) bool {
	earlier := t.earlier
	if earlier == nil {
		return false
	}
	t.earlier = nil
	last, err := p.Home.Store.LastSaga(ctx, earlier.scope.Name)
	isBarred := err != nil || last.Bars(earlier.made) != nil
	// An untrusted server has not been asked for the state this time, so there is nothing to compare.
	isSame := p.Untrusted || earlier.imageOf(earlier.foreseen(ctx)) == t.imageOf(t.foreseen(ctx))
	if isBarred || !isSame || !t.IsWrite() {
		p.Abandon(earlier, "the server asked for input, and things changed before it came")
		return false
	}
	t.id, t.logged, t.paused = earlier.id, true, true
	t.step, t.plan, t.facts = earlier.step, earlier.plan, earlier.facts
	t.answer, t.ruling = earlier.answer, earlier.ruling
	return true
}

// A Recheck looks whether a write's state is still as it was when the write began.
type Recheck func()

// recheckTimeout bounds the delay that a Recheck adds to a person's answer.
const recheckTimeout = time.Second

// StepAside lets other writes pass the one that is being made, because its
// server now waits for a person. It never waits.
//
// If nothing foresees that write's change, it returns a Recheck. Call that just
// before the person's answer goes to the server, or an undo will take the write
// for one that others may have had a hand in.
func (p *Pipeline) StepAside() Recheck {
	t := p.writes.stepAside()
	if t == nil || t.unforeseen == "" {
		return nil
	}
	t.unwatched.Store(true)
	return func() {
		ctx, cancel := context.WithTimeout(p.work.Context(), recheckTimeout)
		defer cancel()
		// The ticket's own plan belongs to its goroutine, so the state is read by planning anew.
		again := t.target.Plan(ctx, t.targetCall())
		if again != nil && again.Show(ctx, target.Foreseen).From == t.unforeseen {
			t.unwatched.Store(false)
		}
	}
}

// ErrEnded means that a ticket's step has an outcome already.
var ErrEnded = errors.New("the step has ended")

// Resume returns the ticket of a write that another process began with a
// deadline. The caller has to pass it to Finish.
func (p *Pipeline) Resume(ctx context.Context, id int64) (*Ticket, error) {
	step, err := p.Home.Store.Step(ctx, id)
	if err != nil {
		return nil, err
	}
	if step.Guard != "" || !step.Ended.IsZero() && step.Status != saga.Unknown {
		return nil, ErrEnded
	}
	on := p.targetOf(step.Target)
	if on == nil {
		return nil, fmt.Errorf("step %d is of the kind %q, which this guard does not have", id, step.Target)
	}
	stored, err := p.Home.Store.Plan(ctx, id)
	if err != nil {
		return nil, err
	}
	plan, err := on.Load(stored)
	if err != nil {
		return nil, err
	}
	t := &Ticket{
		Call: Call{Tool: step.Tool, Arguments: step.Arguments, Deadline: step.Deadline},
		id:   step.Call, made: step.Started, target: on, plan: plan, facts: plan.Facts(), step: &step, paused: true,
	}
	t.verdict.Class = step.Class
	p.sagas.callBegan(t.scope)
	return t, nil
}

// FinishLate ends a resumed ticket whose front has had no word of its call's end.
func (p *Pipeline) FinishLate(t *Ticket) {
	defer p.end(t)
	result := target.Result{Status: saga.Unknown, Text: "the client never said how it ended", IsLate: true}
	if t.facts.InBackground {
		result.Status = saga.Done
	}
	outcome := p.check(t, result)
	namedItsPaths := t.facts.Touches.Known && t.facts.Reversibility == compensate.Compensable
	if namedItsPaths && (outcome.Change == compensate.Unchanged || outcome.Change == compensate.Foreign) {
		outcome.Status, outcome.Detail = saga.Failed, "the client never said how it ended, and its change is not there"
	}
	p.saveOutcome(t, outcome)
}

// targetOf returns the source's target of a kind, or nil.
func (s *setup) targetOf(kind target.Kind) target.Target {
	for _, candidate := range s.source.Targets {
		if candidate.Kind() == kind {
			return candidate
		}
	}
	return nil
}
