package undo

import (
	"context"
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/rawjson"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// An Errand is a forecast or a redo of one step. Like an undo, it runs in the
// step's own guard while that lives, and otherwise in the process that wants it.
type Errand struct {
	Step int64 `json:"step"`
	// Redo says that it is about the step's redo, and not its undo.
	Redo   bool       `json:"redo"`
	Force  bool       `json:"force"`
	Merge  bool       `json:"merge"`
	Picked saga.Names `json:"picked,omitempty"`

	// For a forecast: the steps that the same preview has dealt with, each with what remains
	// of it, and the state that they leave. NeedsText is as in [target.Undo].
	DealtWith map[int64]saga.Names `json:"dealtWith,omitempty"`
	Assumed   target.Assumed       `json:"assumed,omitempty"`
	NeedsText []string             `json:"needsText,omitempty"`

	// For a redo that is really made: the lease of the process that leads it, and who asked for it.
	Leader string `json:"leader,omitempty"`
	Person string `json:"person,omitempty"`
}

// Writes reports whether the errand changes the state.
func (e Errand) Writes() bool { return e.Leader != "" }

// An Answer is the result of an [Errand].
type Answer struct {
	Forecast target.Forecast `json:"forecast"`
	// Later has the ids of the later steps that wrote to the same data.
	Later []int64 `json:"later,omitempty"`
	// NewStep is the id of the step that a redo has made, if it made one.
	NewStep int64 `json:"newStep,omitzero"`
	// Error says why the errand could not be done.
	Error string `json:"error,omitempty"`
}

// Run does an errand on a target that this process can reach. lease is this process's own.
func (e Errand) Run(ctx context.Context, h *home.Home, on target.Loader, lease string) Answer {
	step, err := h.Store.Step(ctx, e.Step)
	var answer Answer
	switch {
	case err != nil:
	case e.Redo:
		answer, err = e.redo(ctx, h, on, step, lease)
	default:
		answer, err = e.forecast(ctx, h.Store, on, step)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

func (e Errand) options() saga.Options {
	return saga.Options{Force: e.Force, Merge: e.Merge, Picked: e.Picked}
}

func (e Errand) forecast(ctx context.Context, db *store.Store, on target.Loader, step store.Step) (Answer, error) {
	a, err := prepare(ctx, db, on, step, e.options(), e.DealtWith)
	if err != nil {
		return Answer{}, err
	}
	undo := target.Undo{Step: step.Step, Options: a.options, Contested: a.contested, NeedsText: e.NeedsText}
	forecast, err := a.plan.Forecast(ctx, undo, e.Assumed)
	return Answer{Forecast: forecast, Later: a.later}, err
}

// A dispatcher has errands done by whichever process can reach their targets.
type dispatcher struct {
	home    *home.Home
	targets *target.Pool
	lease   string
	silent  map[string]bool // the guards that have not responded
}

func newDispatcher(h *home.Home, targets *target.Pool, lease string) *dispatcher {
	return &dispatcher{home: h, targets: targets, lease: lease, silent: map[string]bool{}}
}

// takesErrands reports whether a step's guard lives and can be asked. One of format 1 cannot, and its steps have no call.
func takesErrands(ctx context.Context, db *store.Store, step store.Step) bool {
	return step.Call != "" && step.Guard != "" && db.Alive(ctx, step.Guard)
}

func (d *dispatcher) run(ctx context.Context, step store.Step, e Errand) Answer {
	if d.silent[step.Guard] {
		return Answer{Error: errSilent.Error()}
	}
	if takesErrands(ctx, d.home.Store, step) {
		answer, err := ask(ctx, d.home.Store, step.Guard, e)
		if err == nil {
			return answer
		}
		if !errors.Is(err, errGone) {
			d.silent[step.Guard] = true
			return Answer{Error: err.Error()}
		}
	}
	if step.Machine != d.home.Machine() {
		return Answer{Error: "its guard has gone, and it ran on another machine"}
	}
	reopened, err := d.targets.Open(step.Target, step.Address)
	if err != nil {
		return Answer{Error: err.Error()}
	}
	return e.Run(ctx, d.home, reopened, d.lease)
}

// ask gives a guard an errand, and waits for the answer.
func ask(ctx context.Context, db *store.Store, guard string, e Errand) (answer Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, finishWithin, errSilent)
	defer cancel()
	changed := db.Watch(ctx, store.Sagas)
	id, err := db.AddErrand(ctx, guard, rawjson.Encode(e))
	if err != nil {
		return answer, err
	}
	claimBy := time.Now().Add(ClaimWithin)
	for {
		current, err := db.Errand(context.WithoutCancel(ctx), id)
		if err != nil {
			return answer, err
		}
		var why error
		switch {
		case current.State == store.ErrandAnswered:
			why = rawjson.Decode(current.Answer, &answer)
		case ctx.Err() != nil:
			why = context.Cause(ctx)
		case !db.Alive(ctx, guard):
			why = errGone
		case current.State == store.ErrandAsked && time.Now().After(claimBy):
			why = errSilent
		}
		if why != nil || current.State == store.ErrandAnswered {
			if removed, err := db.RemoveErrand(ctx, id, current.State); removed || err != nil {
				return answer, why
			}
			continue // the guard has just moved it on
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}
