package hook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/store"
)

// waitBesideDialog runs while the client shows a dialog, and closes that if another channel answers first.
// The event names no call, so it is paired by its tool and arguments. A dialog that is not ours is left alone.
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
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		e.awaitFate(waiting, steps[at])
		stop()
	}()
	err = e.pipeline.AwaitBesideDialog(waiting, running)
	if errors.Is(err, hold.ErrUndecided) {
		e.takeDialogsAnswer(ctx, running, steps[at])
		return nil
	}
	e.pipeline.Pause(running)
	switch {
	case err == nil:
		return closeDialog(e.Out, e.Event, verdict{Behavior: "allow"})
	case errors.As(err, &approval.Refusal{}):
		return closeDialog(e.Out, e.Event, verdict{Behavior: "deny", Message: e.notRun(err)})
	}
	return err
}

// transcriptDelay is how long the client may take to write down why it has closed a dialog.
const transcriptDelay = 500 * time.Millisecond

// takeDialogsAnswer records what is known of it. The client ends this process by a signal after a no, and also when its person interrupts the call.
func (e *handling) takeDialogsAnswer(ctx context.Context, running pipeline.Running, step store.Step) {
	wasSignalled := errors.Is(ctx.Err(), context.Canceled)
	shortly, stop := context.WithTimeout(context.WithoutCancel(ctx), transcriptDelay)
	defer stop()
	if !wasSignalled {
		stop()
	}
	switch found := e.awaitFate(shortly, step); {
	case found == refused:
		e.pipeline.FinishRefused(running)
		return
	case found == started:
		e.pipeline.ConfirmDialog(running)
	case wasSignalled:
		e.pipeline.DismissDialog(running)
	}
	e.pipeline.Pause(running)
}

// closeAskedStep ends a call that was put to the dialog, and of whose end no word has come.
func (e *handling) closeAskedStep(running pipeline.Running, step store.Step) {
	switch found := e.fateOf(step); {
	case found == started:
		e.pipeline.ConfirmDialog(running)
	case found == refused || e.Kind == BatchEnd: // a batch ends only if none of its calls was interrupted
		e.pipeline.FinishRefused(running)
		return
	default:
		e.pipeline.DismissDialog(running)
	}
	e.pipeline.FinishLate(running)
}

// isUnattended reports whether no hook has waited beside a step's dialog yet.
func (e *handling) isUnattended(ctx context.Context, step store.Step) bool {
	request, err := e.Home.Store.Request(ctx, step.Request)
	return err == nil && request.Holder == "" && !request.Taken && request.State != store.Withdrawn
}
