package undo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// A Redo is the steps of one undo that can still be made again.
type Redo struct {
	// Undo has no id if a person has chosen the steps.
	Undo store.Undo
	// Steps are in the order of their first effects.
	Steps []store.Step
	// isPartOfUndo is set if the undo also has steps of other projects.
	isPartOfUndo bool
}

// ErrNothingToRedo means that every undo has been taken back, or that there was none.
var ErrNothingToRedo = errors.New("there is no undo to take back")

// LastUndo returns this machine's newest undo in the view that has not been taken back.
func LastUndo(ctx context.Context, h *home.Home, view journal.View) (Redo, error) {
	if err := journal.New(h).Recover(ctx); err != nil {
		return Redo{}, err
	}
	olderThan := int64(math.MaxInt64)
	for {
		last, err := h.Store.LastUndo(ctx, h.Machine(), olderThan)
		if errors.Is(err, store.ErrNotFound) {
			return Redo{}, ErrNothingToRedo
		}
		if err != nil {
			return Redo{}, err
		}
		steps, err := StillUndone(ctx, h.Store, last.Steps)
		if err != nil {
			return Redo{}, err
		}
		inView := slices.DeleteFunc(slices.Clone(steps), func(step store.Step) bool { return !view.Has(step) })
		if len(inView) > 0 {
			return Redo{Undo: last, Steps: inView, isPartOfUndo: len(inView) < len(steps)}, nil
		}
		olderThan = last.ID
	}
}

// ChosenRedo returns the redo of some steps, whichever undos took them back. As when
// steps are chosen for an undo, it keeps what has changed elsewhere in a text.
func ChosenRedo(ctx context.Context, h *home.Home, ids []int64) (Redo, error) {
	selection, err := SelectSteps(ctx, h, ids)
	if err != nil {
		return Redo{}, err
	}
	steps, err := StillUndone(ctx, h.Store, IDs(selection.Steps))
	if err != nil {
		return Redo{}, err
	}
	for _, id := range ids {
		if !slices.Contains(IDs(steps), id) {
			return Redo{}, fmt.Errorf("step %d has no undo to take back; `chronoguard log` shows which steps are undone", id)
		}
	}
	return Redo{Undo: store.Undo{Merged: true}, Steps: steps}, nil
}

// Redoable returns the ids of the steps of a report that its undo has changed anything of.
func Redoable(report saga.Report) (ids []int64) {
	for _, step := range report {
		if hasBeenChanged(step) {
			ids = append(ids, step.ID)
		}
	}
	return ids
}

// hasBeenChanged reports whether an undo has changed anything of a step.
func hasBeenChanged(step saga.Step) bool {
	return step.Status == saga.Compensated && !step.Progress.Needless || step.Progress.InPart
}

// StillUndone returns those of some steps that an undo has changed, and no redo has made again.
func StillUndone(ctx context.Context, db *store.Store, ids []int64) (steps []store.Step, err error) {
	for _, id := range ids {
		step, err := db.Step(ctx, id)
		if err != nil {
			return nil, err
		}
		redo, err := db.RedoOf(ctx, id)
		if err != nil {
			return nil, err
		}
		if hasBeenChanged(step.Step) && redo == 0 {
			steps = append(steps, step)
		}
	}
	return steps, nil
}

// Redo reads the present state, and returns a forecast for each step of a redo, first first.
func (p Previewer) Redo(ctx context.Context, r Redo) []Forecast {
	return p.inTurn(ctx, r.Steps, r.job(ForecastRedo, p.Options))
}

func (r Redo) job(action Action, options saga.Options) Job {
	return Job{Action: action, Force: options.Force, Merge: options.Merge || r.Undo.Merged}
}

// A Redone is what a redo has made of one undone step.
type Redone struct {
	Step store.Step
	// Status is done if the step's change is there again.
	Status saga.Status
	Detail string
	// NewStep is the id of the step that made it again, or 0 if none did.
	NewStep int64
}

// A Redoer takes an undo back. What it changes is journalled as the steps of a new saga, so it can be undone in turn.
type Redoer struct {
	Home    *home.Home
	Targets *target.Pool
	Options saga.Options
	Person  string
	// Done, if set, is told of each step as it has been dealt with.
	Done func(Redone)
}

// Run makes the steps again, first first, and goes on where one cannot be.
func (r Redoer) Run(ctx context.Context, redo Redo) (results []Redone, err error) {
	db := r.Home.Store
	waiting, cancel := context.WithTimeoutCause(ctx, finishTimeout, errors.New("another process is still redoing it"))
	defer cancel()
	turn, err := db.Await(waiting, "redo on "+r.Home.Machine(), 25*time.Millisecond)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	if redo.Steps, err = StillUndone(ctx, db, IDs(redo.Steps)); err != nil { // another process may have come first
		return nil, err
	}
	presence := db.NewPresence()
	defer presence.End()
	lease, err := presence.Take(ctx)
	if err != nil {
		return nil, err
	}

	job := redo.job(MakeRedo, r.Options)
	job.Leader = lease
	job.Person = r.Person
	jobs := newDispatcher(r.Home, r.Targets, lease)
	worthAnotherTry := false
	var news []Item
	defer func() { Publish(r.Home, news) }()
	previewer := Previewer{Home: r.Home, Targets: r.Targets, Options: r.Options}
	for _, call := range ByCall(redo.Steps) {
		if ctx.Err() != nil {
			return results, errors.New("it was interrupted; `chronoguard redo` does the rest")
		}
		heldBack := previewer.whyHeldBack(ctx, call, redo.job(ForecastRedo, r.Options))
		for _, step := range call {
			result := Redone{Step: step, Status: saga.Conflict, Detail: heldBack[step.ID]}
			if result.Detail == "" {
				result = resultOf(step, jobs.run(ctx, step, job))
			}
			worthAnotherTry = worthAnotherTry || result.Status != saga.Done && result.Status != saga.Irreversible
			results = append(results, result)
			if result.NewStep != 0 {
				news = append(news, itemOf(step, "made again after its undo"))
			}
			if r.Done != nil {
				r.Done(result)
			}
		}
	}
	CommitOwn(ctx, r.Home, redoScope(lease), r.Person)
	if worthAnotherTry || redo.Undo.ID == 0 || redo.isPartOfUndo {
		return results, nil
	}
	return results, db.CloseUndo(ctx, redo.Undo.ID)
}

// CommitOwn ends the saga of a person's own change, if that has made one.
func CommitOwn(ctx context.Context, h *home.Home, scope store.Scope, person string) {
	if made, err := h.Store.LastSaga(ctx, scope.Name); err == nil {
		_, err := journal.New(h).Commit(ctx, made.ID, auditlog.Entry{By: person})
		logging.WarnIf(err, "the saga of a "+scope.Title+" could not be committed")
	}
}

func redoScope(leader string) store.Scope {
	return store.Scope{Name: "redo " + leader, Owner: leader, Title: "redo"}
}

func resultOf(step store.Step, answer Answer) Redone {
	result := Redone{Step: step, Status: answer.Forecast.Status, Detail: answer.Forecast.Detail, NewStep: answer.NewStep}
	switch {
	case answer.Error != "":
		result.Status, result.Detail = saga.Failed, answer.Error
	case result.Status == saga.Compensated:
		result.Status = saga.Done
	case result.Status == saga.CompensationFailed:
		result.Status = saga.Failed
	}
	result.Detail = redact.Text(result.Detail)
	return result
}

// redo undoes the undo of a step, or only says what that would do.
func (j Job) redo(ctx context.Context, h *home.Home, on target.Loader, undone store.Step, lease string) (Answer, error) {
	plan, err := loadPlan(ctx, h.Store, on, undone.ID)
	if err != nil && !errors.Is(err, store.ErrPruned) {
		return Answer{}, err
	}
	var reversed target.Plan
	if err == nil {
		reversed, err = plan.Reverse(ctx, undone.Progress, "")
	}
	switch {
	case errors.Is(err, target.ErrNoChange):
		return Answer{Forecast: target.Forecast{Status: saga.Compensated, Detail: err.Error()}}, nil
	case err != nil:
		return Answer{Forecast: target.Forecast{Status: saga.Irreversible, Detail: noRedo + err.Error()}}, nil
	}

	undo := target.Undo{Step: saga.Step{Server: undone.Server, Tool: undone.Tool, Status: saga.Done}, Options: j.options(), IsRedo: true, NeedsText: j.NeedsText}
	if undo.FollowsKilledRedo, err = h.Store.HasKilledRedo(ctx, undone.ID); err != nil {
		return Answer{}, err
	}
	if j.Action == ForecastRedo {
		forecast, err := reversed.Forecast(ctx, undo, j.Assumed)
		return Answer{Forecast: forecast}, err
	}
	redoing := journal.New(h).Redoing(undone, reversed, redoScope(j.Leader), lease, j.Person, "redo-"+ident.Digest(j.Leader, undone.Call)[:16])
	undo.Journal = redoing
	after, err := reversed.Restore(ctx, undo)
	if err != nil {
		return Answer{}, err
	}
	newStep, err := redoing.End(context.WithoutCancel(ctx), after)
	return Answer{Forecast: target.Forecast{Status: after.Status, Detail: after.Detail}, NewStep: newStep}, err
}
