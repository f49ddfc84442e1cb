package journal

import (
	"context"
	"errors"
	"time"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/saga"
)

// Recover clears up behind guards that died. Their running steps become
// unknown, as do steps past their deadline, and their open sagas are committed.
// Call it before showing sagas.
func (j *Journal) Recover(ctx context.Context) error {
	if err := j.abandonSteps(ctx); err != nil {
		return err
	}
	unfinished, err := j.store.UnfinishedSagas(ctx)
	if err != nil {
		return err
	}
	for _, s := range unfinished {
		if err := j.commitIfAbandoned(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) abandonSteps(ctx context.Context) error {
	running, err := j.store.RunningSteps(ctx)
	if err != nil {
		return err
	}
	for _, step := range running {
		why := j.whyAbandoned(ctx, step)
		if why == "" {
			continue
		}
		step.Status, step.Detail = saga.Unknown, why
		err := j.store.SaveStep(ctx, &step)
		if errors.Is(err, store.ErrStale) { // another process has seen to it
			continue
		}
		if err != nil {
			return err
		}
		j.audit.Record(auditlog.Outcome, EntryOf(step))
	}
	return nil
}

// whyAbandoned says why nobody will finish a running step, or returns "" if somebody may.
func (j *Journal) whyAbandoned(ctx context.Context, step store.Step) string {
	switch {
	case step.Guard != "" && !j.store.Alive(ctx, step.Guard):
		return "its guard ended before the answer came"
	case step.Guard == "" && time.Now().After(step.Deadline):
		return "nothing was heard of how it ended"
	}
	return ""
}

func (j *Journal) commitIfAbandoned(ctx context.Context, s store.Saga) error {
	switch {
	case s.State != store.SagaOpen:
	case s.Owner != "" && !j.store.Alive(ctx, s.Owner):
		_, err := j.Commit(ctx, s.ID, auditlog.Entry{Reason: "its guard has gone"})
		return err
	case s.Owner == "" && s.IdleAt.Before(time.Now()):
		committed, err := j.store.CommitIfIdle(ctx, s.ID)
		if committed {
			j.logSaga(s.ID, store.Committed, auditlog.Entry{Reason: "idle"})
		}
		return err
	}
	return nil
}
