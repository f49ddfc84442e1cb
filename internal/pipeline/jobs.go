package pipeline

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// serveOthers starts to attend to rollbacks that other processes lead, unless that has been done.
func (r *rollbacks) serveOthers() {
	r.serving.Do(func() {
		changed := r.Home.Store.Watch(r.work.Context(), store.Sagas)
		r.work.Go(func() { r.serve(changed) })
	})
}

func (r *rollbacks) serve(changed <-chan struct{}) {
	ctx := r.work.Context()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		r.holder.WithdrawBarred()
		jobs, err := r.Home.Store.Jobs(ctx, r.presence.Name())
		if err != nil && ctx.Err() == nil {
			slog.Warn("the guard cannot see whether another process wants a step undone", "error", err)
		}
		for _, job := range jobs {
			if err := r.doJob(ctx, job); err != nil {
				slog.Warn("a step could not be undone or redone for another process", "error", err)
			}
		}
	}
}

// doJob answers a job, unless it has been withdrawn. After an error, the wait of whoever asked runs out.
func (r *rollbacks) doJob(ctx context.Context, stored store.Job) error {
	var job undo.Job
	if err := rawjson.Decode(stored.Request, &job); err != nil {
		return err
	}
	db := r.Home.Store
	step, err := db.Step(ctx, job.Step)
	if err != nil {
		return err
	}
	if job.Action.Writes() {
		slot, err := r.takeSlot(ctx)
		defer slot.leave()
		if err != nil {
			return err
		}
	}
	if taken, err := db.TakeJob(ctx, stored.ID); !taken {
		return err
	}
	answer := job.Run(ctx, r.Home, r.targetOf(step), r.presence.Name())
	r.tellOf(ctx, job, step, answer)
	return db.AnswerJob(ctx, stored.ID, rawjson.Encode(answer))
}

// tellOf lets the agent know that another process has had its step undone or redone.
func (r *rollbacks) tellOf(ctx context.Context, job undo.Job, step store.Step, answer undo.Answer) {
	switch {
	case job.Action == undo.MakeUndo && answer.Error != "":
		slog.Warn(fmt.Sprintf("%s could not be undone: %s", step.Tool, answer.Error))
	case job.Action == undo.MakeUndo:
		if current, err := r.Home.Store.Step(ctx, step.ID); err == nil {
			step = current
		}
		step.Status = answer.Forecast.Status
		step.Detail = answer.Forecast.Detail
		slog.Info(fmt.Sprintf("saga %s: %s", step.Saga, undo.Line(step.Step)))
		r.notices.addUndone(step.Saga, step.Step)
	case answer.NewStep != 0 && answer.Forecast.Status == saga.Compensated:
		r.notices.addRedone(step.Step)
	}
}
