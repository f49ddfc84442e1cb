package hook

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

func (e *handling) saveSession() error {
	if e.session.Began.IsZero() {
		e.session.Began = e.arrived
	}
	if err := os.MkdirAll(home.SessionsIn(e.Home.Dir), 0o700); err != nil {
		return err
	}
	return files.Replace(e.session.path(e.Home.Dir), []byte(rawjson.Encode(e.session)), 0o600)
}

// warmTimeout bounds the delay that a first snapshot adds to the start of a session.
const warmTimeout = 15 * time.Second

func (e *handling) startSession(ctx context.Context) error {
	mailbox.Register(ctx, e.Home, e.Agent)
	if err := e.saveSession(); err != nil {
		return err
	}
	e.warmImages(ctx)
	ctx, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	_ = e.target.Warm(ctx) // the card of the first write says what is wrong
	return nil
}

func (e *handling) startTurn(ctx context.Context) error {
	if e.IsOfSubagent {
		return nil
	}
	if arguments, isUndo := e.undoInPrompt(); isUndo {
		return e.undoFromChat(ctx, arguments)
	}
	e.session.dropNote(e.Home, previewNote)
	mailbox.Register(ctx, e.Home, e.Agent)
	err := e.endTurn(ctx)
	e.session.Title = journal.Title(e.Prompt)
	return errors.Join(err, e.saveSession(), e.tell(""))
}

func (e *handling) endTurn(ctx context.Context) error {
	if e.IsOfSubagent {
		return nil
	}
	if err := e.closeSteps(ctx, []string{""}); err != nil {
		return err
	}
	return e.pipeline.EndSaga(ctx, e.session.scope().Name, "the turn ended")
}

// closeSteps ends the steps of these calls that are still running. An empty id stands for all of the session's.
func (e *handling) closeSteps(ctx context.Context, callIDs []string) error {
	for _, id := range callIDs {
		seen := map[string]bool{} // Resume takes up all steps of a call
		for _, step := range e.stepsOf(ctx, id) {
			if step.Status != saga.Running || seen[step.Call] {
				continue
			}
			seen[step.Call] = true
			running, err := e.pipeline.Resume(ctx, step.ID)
			switch {
			case errors.Is(err, pipeline.ErrEnded):
			case err != nil:
				return err
			case pipeline.IsInDialog(step):
				e.closeAskedStep(running, step)
			case running.InBackground() && id != "":
				e.pipeline.Pause(running)
			default:
				e.pipeline.FinishLate(running)
			}
		}
	}
	return nil
}
