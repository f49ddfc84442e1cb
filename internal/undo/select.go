package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// A Selection is the steps that a person has asked to undo.
type Selection struct {
	// Steps are in the order of their effects.
	Steps []store.Step
	// Saga is set if the selection is one saga, or all of it after some step.
	Saga *store.Saga
	// Elsewhere are the steps of that saga which are left out, because they belong to another project.
	Elsewhere []store.Step
	// all has every step of the sagas that it concerns, by saga.
	all map[string][]store.Step
	// cutShort has the sagas in which this undo was begun before. They bar writes until it has ended, even if no step is left.
	cutShort []string
}

// A BadChoice is a fault in what a person asked for.
type BadChoice struct{ error }

// SelectSaga chooses the steps of a saga that come after the first keep calls. Without
// an id it takes this machine's newest saga in the view. It leaves out the steps that are not in the view.
func SelectSaga(ctx context.Context, h *home.Home, id string, keep int, view journal.View) (Selection, error) {
	found, steps, err := journal.New(h).Find(ctx, id, view)
	if err != nil {
		return Selection{}, err
	}
	calls := len(ByCall(steps))
	if keep < 0 || keep > calls {
		return Selection{}, BadChoice{fmt.Errorf("--to takes a step from 0 to %d; `chronoguard saga show %s` numbers them", calls, found.ID)}
	}
	s := Selection{Saga: &found, all: map[string][]store.Step{found.ID: steps}}
	if found.State == store.RollingBack {
		s.cutShort = []string{found.ID}
	}
	for _, call := range ByCall(steps)[keep:] {
		switch {
		case slices.ContainsFunc(call, view.Has):
			s.Steps = append(s.Steps, call...)
		case slices.ContainsFunc(call, store.Step.Left):
			s.Elsewhere = append(s.Elsewhere, call...)
		}
	}
	isKept := func(step store.Step) bool { return !step.Pruned }
	if left := s.Left(); len(left) > 0 && !slices.ContainsFunc(left, isKept) {
		return s, fmt.Errorf("the turn %s can no longer be undone: its before-images have been pruned", found.ID)
	}
	return s, nil
}

// SelectSteps chooses steps of any sagas by their ids, each with the other steps of its call.
func SelectSteps(ctx context.Context, h *home.Home, ids []int64) (Selection, error) {
	if err := journal.New(h).Recover(ctx); err != nil {
		return Selection{}, err
	}
	s := Selection{all: map[string][]store.Step{}}
	chosenCalls := map[string]bool{}
	for _, id := range ids {
		step, err := h.Store.Step(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			return s, fmt.Errorf("there is no step %d; `chronoguard log` lists them", id)
		}
		if err == nil && s.all[step.Saga] == nil {
			s.all[step.Saga], err = h.Store.Steps(ctx, step.Saga)
		}
		if err != nil {
			return s, err
		}
		chosenCalls[step.Call] = true
	}
	var bySaga [][]store.Step
	for _, steps := range s.all {
		bySaga = append(bySaga, slices.DeleteFunc(slices.Clone(steps), func(step store.Step) bool { return !chosenCalls[step.Call] }))
	}
	s.Steps = Interleave(bySaga)
	var err error
	s.cutShort, err = cutShortAmong(ctx, h, IDs(s.Steps))
	return s, err
}

// cutShortAmong returns the sagas that have an unfinished undo of none but the given steps.
func cutShortAmong(ctx context.Context, h *home.Home, steps []int64) (sagas []string, err error) {
	unfinished, err := h.Store.UnfinishedSagas(ctx)
	isOther := func(id int64) bool { return !slices.Contains(steps, id) }
	for _, s := range unfinished {
		if s.State == store.RollingBack && len(s.Chosen) > 0 && !slices.ContainsFunc(s.Chosen, isOther) {
			sagas = append(sagas, s.ID)
		}
	}
	return sagas, err
}

// MaxSteps is how many steps a filter may choose for one undo.
const MaxSteps = 10_000

// Matching returns the steps of this machine that match a filter and still have an effect, newest first.
func Matching(ctx context.Context, h *home.Home, filter journal.Filter, limit int) (steps []store.Step, err error) {
	log := journal.New(h)
	if err := log.Recover(ctx); err != nil {
		return nil, err
	}
	filter.Machine = h.Machine()
	for step, err := range log.Timeline(ctx, filter) {
		if err != nil || len(steps) == limit {
			return steps, err
		}
		if step.Left() && !step.Pruned {
			steps = append(steps, step)
		}
	}
	return steps, nil
}

// From returns the ids of a step and of all later ones in the view that still have an effect. It leaves out what a
// person has since done about earlier steps: their redos, and the restores of files that none of the later steps has changed.
func From(ctx context.Context, h *home.Home, view journal.View, id int64) ([]int64, error) {
	call, err := h.Store.StepsOfCall(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("step %d: %w", id, err)
	}
	first := call[0].ID
	steps, err := Matching(ctx, h, journal.Filter{View: view, NewerThan: first - 1}, MaxSteps+1)
	if err != nil {
		return nil, err
	}
	var own []store.Step
	var changedByAgents []string
	for _, step := range steps {
		original := step
		for original.Redoes >= first {
			if original, err = h.Store.Step(ctx, original.Redoes); err != nil {
				return nil, err
			}
		}
		if original.Redoes != 0 {
			continue
		}
		own = append(own, step)
		if !step.IsRestore() {
			changedByAgents = append(changedByAgents, step.Resources.Names...)
		}
	}
	changed := target.NewNameSet(changedByAgents)
	return IDs(slices.DeleteFunc(own, func(step store.Step) bool {
		return step.IsRestore() && step.ID != first && !changed.OverlapsAny(step.Resources.Names)
	})), nil
}

// Interleave puts the steps of several sagas in the order of their effects, and keeps the order within each.
func Interleave(bySaga [][]store.Step) []store.Step {
	merged := slices.Concat(bySaga...)
	slices.SortFunc(merged, func(a, b store.Step) int { return cmp.Or(a.Time().Compare(b.Time()), cmp.Compare(a.ID, b.ID)) })
	inOrder := map[string][]store.Step{}
	for _, steps := range bySaga {
		if len(steps) > 0 {
			inOrder[steps[0].Saga] = steps
		}
	}
	for i, step := range merged {
		merged[i] = inOrder[step.Saga][0]
		inOrder[step.Saga] = inOrder[step.Saga][1:]
	}
	return merged
}

// Left returns the chosen steps whose effect is, or may be, still there.
func (s Selection) Left() []store.Step {
	return slices.DeleteFunc(slices.Clone(s.Steps), func(step store.Step) bool { return !step.Left() })
}

// IsEmpty reports whether an undo would have nothing to do.
func (s Selection) IsEmpty() bool {
	return len(s.Left()) == 0 && len(s.cutShort) == 0
}

// Rollbacks returns what a [Leader] needs to undo the selection. wasShown says
// that a person has agreed to it, so that a saga must not have grown since.
func (s Selection) Rollbacks(wasShown bool) (rollbacks []store.Rollback) {
	if s.Saga != nil {
		rollback := store.Rollback{Saga: s.Saga.ID}
		if len(s.Steps) < len(s.all[s.Saga.ID]) {
			rollback.Chosen = IDs(s.Steps)
		}
		if wasShown {
			rollback.Shown = s.all[s.Saga.ID]
		}
		return []store.Rollback{rollback}
	}
	chosen := map[string][]int64{}
	for _, step := range s.Steps {
		if step.Left() || slices.Contains(s.cutShort, step.Saga) {
			chosen[step.Saga] = append(chosen[step.Saga], step.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(chosen)) {
		rollbacks = append(rollbacks, store.Rollback{Saga: id, Chosen: chosen[id]})
	}
	return rollbacks
}

// Before returns the id of the newest other saga in the view that has something to undo, or "".
func (s Selection) Before(ctx context.Context, h *home.Home, view journal.View) string {
	if s.Saga == nil {
		return ""
	}
	isOther := func(step store.Step) bool { return step.Saga != s.Saga.ID && IsWaiting(step) }
	earlier, _ := journal.New(h).Newest(ctx, journal.Filter{View: view}, isOther) // it is only an offer
	return earlier.Saga
}

// IsWaiting reports whether a step can be undone, and no undo has been tried on it.
func IsWaiting(step store.Step) bool {
	return (step.Status == saga.Done || step.Status == saga.Unknown) && journal.HasUndo(step)
}

// IDs returns the ids of steps. The list is never nil.
func IDs(steps []store.Step) []int64 {
	ids := make([]int64, len(steps))
	for i, step := range steps {
		ids[i] = step.ID
	}
	return ids
}

// StandingRedo returns the step that has made an undone one again and still has its effect, or 0.
func StandingRedo(ctx context.Context, h *home.Home, undone int64) (int64, error) {
	for {
		id, err := h.Store.RedoOf(ctx, undone)
		if id == 0 || err != nil {
			return 0, err
		}
		redo, err := h.Store.Step(ctx, id)
		if err != nil || redo.Left() {
			return id, err
		}
		undone = id
	}
}
