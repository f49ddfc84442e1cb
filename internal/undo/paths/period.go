// Package paths follows files through the steps that have changed them, for `diff` and `restore`.
package paths

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// A Period is some steps of this machine that still have an effect.
type Period struct {
	Home    *home.Home
	Targets *target.Pool
	View    journal.View
	// Paths, unless nil, narrow it to the steps that touch one of them.
	Paths []string
}

// hasEffect reports whether a step has ended, and has changed something that is still so.
func hasEffect(step store.Step) bool {
	hasChangedNothing := step.Resources.Known && len(step.Resources.Names) == 0 && step.Status != saga.Unknown
	return step.Left() && step.Status != saga.Running && !hasChangedNothing
}

// Since returns the steps from a time on, or from the one with an id on, in the order of their effects.
func (p Period) Since(ctx context.Context, moment time.Time, first int64) ([]store.Step, error) {
	return p.thoseSince(ctx, moment, first, journal.AnyStep)
}

func (p Period) thoseSince(ctx context.Context, moment time.Time, first int64, accepts func(store.Step) bool) ([]store.Step, error) {
	filter := journal.Filter{StepFilter: store.StepFilter{Since: moment, Machine: p.Home.Machine()}, View: p.View, Paths: p.Paths, NewerThan: first - 1}
	bySaga := map[string][]store.Step{}
	count := 0
	for step, err := range journal.New(p.Home).Timeline(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if !hasEffect(step) || !accepts(step) {
			continue
		}
		if count++; count > undo.MaxSteps {
			return nil, fmt.Errorf("that is more than %d steps; choose a later time, or a path", undo.MaxSteps)
		}
		bySaga[step.Saga] = append(bySaga[step.Saga], step)
	}
	for _, steps := range bySaga {
		slices.Reverse(steps)
	}
	return undo.Interleave(slices.Collect(maps.Values(bySaga))), nil
}

// Last returns the newest step of an agent, or [store.ErrNotFound].
func (p Period) Last(ctx context.Context) (store.Step, error) {
	return p.lastBefore(ctx, math.MaxInt64)
}

func (p Period) lastBefore(ctx context.Context, id int64) (store.Step, error) {
	isAgents := func(step store.Step) bool { return step.ID < id && hasEffect(step) && !step.IsRestore() }
	return journal.New(p.Home).Newest(ctx, journal.Filter{View: p.View, Paths: p.Paths}, isAgents)
}

// LastTurn returns the steps of the newest saga that has changed anything, and the restores that have followed it.
func (p Period) LastTurn(ctx context.Context) ([]store.Step, error) {
	last, err := p.Last(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return p.Turn(ctx, last.Saga)
}

// Turn returns the steps of a saga, and the restores of their files that have followed.
func (p Period) Turn(ctx context.Context, id string) ([]store.Step, error) {
	all, err := p.Home.Store.Steps(ctx, id)
	if err != nil || all == nil {
		return nil, err
	}
	var names []string
	for _, step := range all {
		names = append(names, step.Resources.Names...)
	}
	touched := target.NewNameSet(names)
	return p.thoseSince(ctx, time.Time{}, slices.Min(undo.IDs(all)), func(step store.Step) bool {
		return step.Saga == id || step.IsRestore() && touched.OverlapsAny(step.Resources.Names)
	})
}

// WithFiles returns the writes of those steps whose files can be followed, and the other steps.
func (p Period) WithFiles(ctx context.Context, steps []store.Step) (writes []folder.Write, others []store.Step, err error) {
	for _, step := range steps {
		plan, err := undo.PlanOf(ctx, p.Home.Store, p.Targets, step)
		if errors.Is(err, store.ErrPruned) || err == nil && !folder.HasFiles(plan) {
			others = append(others, step)
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("step %d: %w", step.ID, err)
		}
		write := folder.Write{Plan: plan}
		if step.Status == saga.PartlyUndone {
			write.Only = append([]string{}, step.Progress.Remains.List()...)
		}
		writes = append(writes, write)
	}
	return writes, others, nil
}
