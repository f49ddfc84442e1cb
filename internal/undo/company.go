package undo

import (
	"context"
	"sync"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// company is what a preview knows of the steps that may stand in another's way. The zero value knows nothing.
type company struct {
	// dealtWith has the steps that it takes as undone, each with what would remain of it.
	dealtWith map[int64]saga.Names
	// sinceFirst returns the steps since its earliest one. It is nil if the store has to be asked for each step.
	sinceFirst func() ([]store.Step, error)
}

// stepsSinceFirst reads the store once for all of a machine's steps in a preview, which would otherwise read each step again for every earlier one.
func stepsSinceFirst(ctx context.Context, db *store.Store, machine string, steps []store.Step) func() ([]store.Step, error) {
	return sync.OnceValues(func() ([]store.Step, error) {
		first := store.Step{Step: saga.Step{ID: steps[0].ID}, Started: steps[0].Started, Machine: machine}
		for _, step := range steps {
			first.ID = min(first.ID, step.ID)
			if step.Started.Before(first.Started) {
				first.Started = step.Started
			}
		}
		first.ID-- // so that it is listed itself, for a later step that began before it ended
		return db.StepsSince(ctx, first)
	})
}

// of returns the steps that had not ended when one began, narrowed to the resources that they still have an effect on.
func (c company) of(ctx context.Context, db *store.Store, step store.Step) (others []store.Step, err error) {
	var candidates []store.Step
	if c.sinceFirst != nil {
		candidates, err = c.sinceFirst()
	} else {
		candidates, err = db.StepsSince(ctx, step)
	}
	for i := range candidates {
		remains, isNarrowed := c.dealtWith[candidates[i].ID]
		if !isNarrowed && candidates[i].Status == saga.PartlyUndone {
			remains, isNarrowed = candidates[i].Progress.Remains, true
		}
		if isNarrowed && remains == "" || !candidates[i].IsSince(step) {
			continue
		}
		other := candidates[i]
		if isNarrowed {
			other.Resources = target.Resources{Known: true, Names: remains.List()}
		}
		others = append(others, other)
	}
	return others, err
}
