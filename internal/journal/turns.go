package journal

import (
	"context"
	"slices"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

// A Turn is a saga with its steps.
type Turn struct {
	store.Saga
	Steps []store.Step
}

// RecentTurns returns at most limit of the sagas that have a step in the view, newest first.
func (j *Journal) RecentTurns(ctx context.Context, view View, limit int) (turns []Turn, err error) {
	isListed := map[string]bool{}
	for step, err := range j.Timeline(ctx, Filter{View: view}) {
		if err != nil {
			return nil, err
		}
		if len(turns) == limit {
			break
		}
		if isListed[step.Saga] {
			continue
		}
		isListed[step.Saga] = true
		var turn Turn
		if turn.Saga, err = j.store.Saga(ctx, step.Saga); err != nil {
			return nil, err
		}
		if turn.Steps, err = j.store.Steps(ctx, step.Saga); err != nil {
			return nil, err
		}
		turns = append(turns, turn)
	}
	slices.SortStableFunc(turns, func(a, b Turn) int { return b.Started.Compare(a.Started) })
	return turns, nil
}

// Servers names those that the turn's steps went to.
func (t Turn) Servers() (names []string) {
	for _, step := range t.Steps {
		if !slices.Contains(names, step.Server) {
			names = append(names, step.Server)
		}
	}
	return names
}

// Undoability says in a few words whether the turn can be undone, as far as the journal knows.
func (t Turn) Undoability() string {
	var undone, whole, lacking int
	for _, step := range t.Steps {
		hasChangedNothing := step.Resources.Known && len(step.Resources.Names) == 0
		switch {
		case step.Status == saga.Running:
			return "at work"
		case step.Status == saga.Compensated:
			undone++
		case !step.Left(), hasChangedNothing && CanBeUndone(step):
		case step.Status == saga.PartlyUndone:
			undone++
			lacking++
		case CanBeUndone(step):
			whole++
		default:
			lacking++
		}
	}
	switch {
	case undone > 0 && whole+lacking > 0:
		return "partly undone"
	case undone > 0:
		return "undone"
	case lacking > 0 && !slices.ContainsFunc(t.Steps, hasSomethingToRestore):
		return "cannot be undone"
	case lacking > 0:
		return "can be undone in part"
	case whole > 0:
		return "can be undone"
	}
	return NothingToRestore
}

func hasSomethingToRestore(step store.Step) bool {
	return HasUndo(step) && (!step.Resources.Known || len(step.Resources.Names) > 0)
}
