package undo

import (
	"context"
	"fmt"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// An Action is what a [Job] does with its step.
type Action string

// The actions.
const (
	ForecastUndo Action = "forecast undo"
	MakeUndo     Action = "undo"
	ForecastRedo Action = "forecast redo"
	MakeRedo     Action = "redo"
)

// Writes reports whether the action changes the state.
func (a Action) Writes() bool { return a == MakeUndo || a == MakeRedo }

// A Job is work on one step that needs its target. It runs in the step's own
// guard while that lives, and otherwise in the process that wants it.
type Job struct {
	Action     Action     `json:"action"`
	Step       int64      `json:"step"`
	Force      bool       `json:"force,omitzero"`
	Merge      bool       `json:"merge,omitzero"`
	Unattended bool       `json:"unattended,omitzero"`
	Picked     saga.Names `json:"picked,omitempty"`

	// For a forecast: the steps that the same preview has dealt with, each with what remains
	// of it, and the state that they leave. NeedsText is as in [target.Undo].
	DealtWith map[int64]saga.Names `json:"dealtWith,omitempty"`
	Assumed   target.Assumed       `json:"assumed,omitempty"`
	NeedsText []string             `json:"needsText,omitempty"`
	// sinceFirst is as in [company]. It does not reach another process.
	sinceFirst func() ([]store.Step, error)

	// For a redo: the lease of the process that leads it, and who asked for it.
	Leader string `json:"leader,omitempty"`
	Person string `json:"person,omitempty"`
}

func newJob(action Action, options saga.Options) Job {
	return Job{Action: action, Force: options.Force, Merge: options.Merge, Unattended: options.Unattended, Picked: options.Picked}
}

func (j Job) options() saga.Options {
	return saga.Options{Force: j.Force, Merge: j.Merge, Unattended: j.Unattended, Picked: j.Picked}
}

// An Answer is the result of a [Job].
type Answer struct {
	// Forecast has only the status and its detail if the job was to write.
	Forecast target.Forecast `json:"forecast"`
	// Later has the ids of the later steps that wrote to the same data.
	Later []int64 `json:"later,omitempty"`
	// NewStep is the id of the step that a redo has made, if it made one.
	NewStep int64 `json:"newStep,omitzero"`
	// Error says why the job could not be done.
	Error string `json:"error,omitempty"`
}

// Run does a job on a target that this process can reach. lease is this process's own.
func (j Job) Run(ctx context.Context, h *home.Home, on target.Loader, lease string) Answer {
	answer, err := j.run(ctx, h, on, lease)
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

func (j Job) run(ctx context.Context, h *home.Home, on target.Loader, lease string) (Answer, error) {
	step, err := h.Store.Step(ctx, j.Step)
	if err != nil {
		return Answer{}, err
	}
	switch j.Action {
	case ForecastUndo:
		return j.forecast(ctx, h.Store, on, step)
	case MakeUndo:
		after, err := Step(ctx, h, on, step.ID, j.options())
		return Answer{Forecast: target.Forecast{Status: after.Status, Detail: after.Detail}}, err
	case ForecastRedo, MakeRedo:
		return j.redo(ctx, h, on, step, lease)
	}
	return Answer{}, fmt.Errorf("its guard does not know the job %q; restart the guard", j.Action)
}

func (j Job) forecast(ctx context.Context, db *store.Store, on target.Loader, step store.Step) (Answer, error) {
	a, err := prepare(ctx, db, on, step, j.options(), company{j.DealtWith, j.sinceFirst})
	if err != nil {
		return Answer{}, err
	}
	undo := target.Undo{Step: step.Step, Options: a.options, Contested: a.contested, NeedsText: j.NeedsText}
	forecast, err := a.plan.Forecast(ctx, undo, j.Assumed)
	return Answer{Forecast: forecast, Later: a.later}, err
}
