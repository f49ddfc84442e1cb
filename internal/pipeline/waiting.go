package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is for writes that do not simply end with their answer.

// GiveUp makes a write's step unknown, and lets other writes go on. Call it when the answer may never come.
// Finish still has to be called, with the answer if one comes after all.
func (p *Pipeline) GiveUp(r Running, why string) {
	p.saveOutcomes(r.t, slices.Repeat([]journal.Outcome{{Status: saga.Unknown, Detail: why}}, len(r.t.parts)))
	r.t.slot.leave()
}

// Detach lets other writes pass one that the server carries on with after it
// has answered. Finish ends it as any other.
func (p *Pipeline) Detach(r Running) {
	r.t.paused = true
	r.t.unwatched.Store(true)
	r.t.slot.leave()
}

// Pause lets go of a call that has not ended, such as a write whose server wants
// input first. Its step goes on running, until the result is passed to Continues
// or to Abandon, or until some process resumes it.
func (p *Pipeline) Pause(r Running) Paused {
	p.end(r.t)
	return Paused(r)
}

// Abandon ends a paused write whose next round will not come. Its step becomes unknown.
func (p *Pipeline) Abandon(paused Paused, why string) {
	p.GiveUp(Running(paused), why)
	paused.t.parts.release(p.work.Context(), neverAnswered)
}

// neverAnswered is the result of a write that may yet take effect.
var neverAnswered = target.Result{Status: saga.Unknown, MayStillRun: true}

// Continues says, before Begin, that a call is the next round of a paused one.
// It then needs no new approval, unless things have changed meanwhile.
func (t *Ticket) Continues(earlier Paused) { t.earlier = earlier.t }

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
	isSame := p.Untrusted || earlier.image(ctx) == t.image(ctx)
	if isBarred || !isSame || !t.isWrite() {
		p.Abandon(Paused{earlier}, "the server asked for input, and things changed before it came")
		return false
	}
	t.id = earlier.id
	t.logged = true
	t.paused = true
	t.parts = earlier.parts
	t.answer = earlier.answer
	t.ruling = earlier.ruling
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
	if t == nil {
		return nil
	}
	unforeseen := slices.DeleteFunc(slices.Clone(t.parts), func(one *part) bool { return one.unforeseen == "" })
	if len(unforeseen) == 0 {
		return nil
	}
	t.unwatched.Store(true)
	return func() {
		ctx, cancel := context.WithTimeout(p.work.Context(), recheckTimeout)
		defer cancel()
		hasChanged := func(one *part) bool {
			// The part's own plan belongs to the ticket's goroutine, so the state is read by planning anew.
			again := one.target.Plan(ctx, one.call)
			return again == nil || again.Show(ctx, target.Foreseen).From != one.unforeseen
		}
		t.unwatched.Store(slices.ContainsFunc(unforeseen, hasChanged))
	}
}
