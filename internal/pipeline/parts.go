package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
)

// A part is what a write does on one target. Each becomes a step, and they share the call's id.
type part struct {
	target target.Target
	call   target.Call
	plan   target.Plan
	facts  target.Facts // of the plan, as the write began
	// step is nil until the write has been journalled.
	step *store.Step
	// unforeseen is the digest of the state before the write, if the plan cannot tell the write's change from another's.
	unforeseen string
}

// parts are all of one call's. A call that is no write has none.
type parts []*part

// plan asks the source's targets how a write could be undone.
func (p *Pipeline) plan(ctx context.Context, t *Ticket) (all parts) {
	ask := func(candidate target.Target) {
		call := t.targetCall()
		call.ID = store.PartID(t.id, len(all))
		if plan := candidate.Plan(ctx, call); plan != nil {
			all = append(all, &part{target: candidate, call: call, plan: plan, facts: plan.Facts()})
		}
	}
	for _, candidate := range p.source.Targets {
		ask(candidate)
	}
	for _, candidate := range p.source.Fallbacks {
		if all == nil {
			ask(candidate)
		}
	}
	if all == nil {
		panic("pipeline: some target of a source has to take every call")
	}
	return all
}

// facts returns those of the call as a whole.
func (all parts) facts() target.Facts {
	if all == nil {
		return target.Facts{}
	}
	facts := all[0].facts
	for _, next := range all[1:] {
		facts = facts.And(next.facts)
	}
	return facts
}

// foreseen returns what the call is about to do.
func (all parts) foreseen(ctx context.Context) target.View {
	if all == nil {
		return target.View{}
	}
	view := all[0].plan.Show(ctx, target.Foreseen)
	for _, next := range all[1:] {
		view = view.And(next.plan.Show(ctx, target.Foreseen))
	}
	return view
}

func (all parts) capture(ctx context.Context) {
	all.atOnce(func(_ int, one *part) {
		one.plan.Capture(ctx)
		one.facts = one.plan.Facts()
	})
}

// atOnce works on each part, and returns when all are done. So a call waits only for its slowest target.
func (all parts) atOnce(work func(place int, one *part)) {
	if len(all) == 1 {
		work(0, all[0])
		return
	}
	var workers sync.WaitGroup
	for place, one := range all {
		workers.Go(func() { work(place, one) })
	}
	workers.Wait()
}

// release lets go of what Capture has taken, for a write whose effect is not looked at.
func (all parts) release(ctx context.Context, result target.Result) {
	for _, one := range all {
		one.plan.Check(ctx, result)
	}
}

// firstStep returns nil unless the call is a write that has been journalled.
func (all parts) firstStep() *store.Step {
	if all == nil {
		return nil
	}
	return all[0].step
}

// targetOf returns the source's target of a step, or nil. The address matters only if it has several of the kind.
func (s *setup) targetOf(step store.Step) target.Target {
	var ofKind []target.Target
	for _, candidate := range slices.Concat(s.source.Targets, s.source.Fallbacks) {
		if candidate.Kind() == step.Target {
			ofKind = append(ofKind, candidate)
		}
	}
	if len(ofKind) == 1 {
		return ofKind[0]
	}
	for _, candidate := range ofKind {
		if address, err := candidate.Address(); err == nil && address == step.Address {
			return candidate
		}
	}
	return nil
}

// originOf returns [store.Step.Origin] for a part.
func (p *Pipeline) originOf(one *part) string {
	if one.facts.Project == "" {
		return ""
	}
	return p.source.Project
}
