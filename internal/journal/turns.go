package journal

import (
	"context"
	"slices"

	"github.com/chronoguard/chronoguard/internal/store"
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
