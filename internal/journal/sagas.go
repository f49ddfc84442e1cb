package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// logSaga records that a saga has come into a state. cause says who or what brought that about.
func (j *Journal) logSaga(id string, state store.SagaState, cause auditlog.Entry) {
	cause.Saga, cause.Status = id, string(state)
	j.audit.Record(auditlog.Saga, cause)
}

// moveSaga changes a saga's state if it is still in the first, and reports whether it was.
func (j *Journal) moveSaga(ctx context.Context, id string, from, to store.SagaState, cause auditlog.Entry) (bool, error) {
	moved, err := j.store.MoveSaga(ctx, id, from, to)
	if moved {
		j.logSaga(id, to, cause)
	}
	return moved, err
}

// Commit ends an open saga, and reports whether it was open.
func (j *Journal) Commit(ctx context.Context, id string, cause auditlog.Entry) (bool, error) {
	return j.moveSaga(ctx, id, store.SagaOpen, store.Committed, cause)
}

// Close is Commit for a person, who may also accept what a rollback has left of
// a saga. It returns an error unless the saga ends up committed.
func (j *Journal) Close(ctx context.Context, id, person string) error {
	for _, from := range []store.SagaState{store.SagaOpen, store.Incomplete} {
		moved, err := j.moveSaga(ctx, id, from, store.Committed, auditlog.Entry{By: person})
		if moved || err != nil {
			return err
		}
	}
	s, err := j.store.Saga(ctx, id)
	switch {
	case err != nil:
		return err
	case s.State == store.RollingBack:
		return fmt.Errorf("saga %s is being rolled back; if that was cut short, finish it first with `%s`", id, s.CommandToFinish())
	case s.State == store.RolledBack:
		return fmt.Errorf("saga %s was rolled back, so nothing of it is left to commit", id)
	}
	return nil
}

// KeepOpen puts off the commit of a scope's open saga until the given time. If
// that has passed for every guard that takes part, it commits the saga. It
// returns the scope's last saga.
func (j *Journal) KeepOpen(ctx context.Context, scope string, until time.Time, server string) (store.Saga, error) {
	last, committed, err := j.store.KeepOpen(ctx, scope, until)
	if committed && err == nil {
		j.logSaga(last.ID, store.Committed, auditlog.Entry{Server: server, Reason: "idle"})
	}
	return last, err
}

// Resume lets writes follow a paused saga, or every paused saga if id is "". It
// reports whether there was one.
func (j *Journal) Resume(ctx context.Context, id, person string) (bool, error) {
	resumed, err := j.store.Resume(ctx, id)
	for _, id := range resumed {
		j.audit.Record(auditlog.Saga, auditlog.Entry{Saga: id, Status: "resumed", By: person})
	}
	return len(resumed) > 0, err
}

// BeginRollback bars writes to a saga, and records what is to be undone and why.
func (j *Journal) BeginRollback(ctx context.Context, r store.Rollback, cause auditlog.Entry) error {
	if err := j.store.BeginRollback(ctx, r); err != nil {
		return err
	}
	cause.Saga = r.Saga
	j.audit.Record(auditlog.Rollback, cause)
	return nil
}

// EndRollback records the state that a rollback has left a saga in.
func (j *Journal) EndRollback(ctx context.Context, id string, state store.SagaState) error {
	ended, err := j.store.EndRollback(ctx, id, state)
	if ended {
		j.logSaga(id, state, auditlog.Entry{})
	}
	return err
}

// Find returns a saga with its steps. Without an id it returns this machine's newest in the view.
func (j *Journal) Find(ctx context.Context, id string, view View) (store.Saga, []store.Step, error) {
	if err := j.Recover(ctx); err != nil {
		return store.Saga{}, nil, err
	}
	found, err := j.lookUp(ctx, id, view)
	if err != nil {
		return found, nil, err
	}
	steps, err := j.store.Steps(ctx, found.ID)
	return found, steps, err
}

func (j *Journal) lookUp(ctx context.Context, id string, view View) (store.Saga, error) {
	if id == "" {
		newest, err := j.Newest(ctx, Filter{View: view}, AnyStep)
		if errors.Is(err, store.ErrNotFound) {
			return store.Saga{}, errors.New(j.NothingWritten(ctx, view))
		}
		if err != nil {
			return store.Saga{}, err
		}
		return j.store.Saga(ctx, newest.Saga)
	}
	id, err := j.store.FullID(ctx, store.SagaTable, id)
	if err != nil {
		return store.Saga{}, err
	}
	found, err := j.store.Saga(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return found, fmt.Errorf("there is no saga %q; `chronoguard saga list` shows them", id)
	}
	return found, err
}

// Title returns the start of a prompt, without secrets, as the title of its saga.
func Title(prompt string) string {
	const length = 80
	text := strings.Join(strings.Fields(redact.Text(plain.Head(prompt, 50*length))), " ")
	if start := plain.Head(text, length); start != text {
		return start + "…"
	}
	return text
}
