package hook

import (
	"context"
	"errors"
	"slices"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/store"
)

// waitBesideDialog runs while the client shows a dialog, and closes that if another channel answers first.
// The event names no call, so it is paired by its tool and arguments. A dialog that is not ours is left alone.
//
// A yes in the dialog sends no word, and this ends when the call has. A no ends this process by a signal.
func (e *handling) waitBesideDialog(ctx context.Context) error {
	steps := e.stepsOf(ctx, "")
	at := slices.IndexFunc(steps, func(step store.Step) bool {
		return pipeline.IsInDialog(step) && e.isCallOf(step) && e.isUnattended(ctx, step)
	})
	if at < 0 {
		return nil
	}
	running, err := e.pipeline.Resume(ctx, steps[at].ID)
	if err != nil {
		return err
	}
	err = e.pipeline.AwaitBesideDialog(ctx, running)
	if errors.Is(err, hold.ErrUndecided) && errors.Is(ctx.Err(), context.Canceled) {
		e.pipeline.DismissDialog(running)
	}
	e.pipeline.Pause(running)
	switch {
	case err == nil:
		return closeDialog(e.Out, e.Event, verdict{Behavior: "allow"})
	case errors.Is(err, hold.ErrUndecided):
		return nil
	case errors.As(err, &approval.Refusal{}):
		return closeDialog(e.Out, e.Event, verdict{Behavior: "deny", Message: e.notRun(err)})
	}
	return err
}

// isUnattended reports whether no hook has waited beside a step's dialog yet.
func (e *handling) isUnattended(ctx context.Context, step store.Step) bool {
	request, err := e.Home.Store.Request(ctx, step.Request)
	return err == nil && request.Holder == "" && !request.Taken && request.State != store.Withdrawn
}
