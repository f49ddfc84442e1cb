package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// rollbacks are a guard's part in undoing. It leads those that its own calls set
// off, and undoes its own steps for rollbacks that other processes lead.
type rollbacks struct {
	*setup
	holder  *hold.Holder
	writes  *writeQueue
	notices *Notices
	serving sync.Once
}

// afterFailure rolls back the saga of a write that failed, and returns what to tell the agent.
func (r *rollbacks) afterFailure(t *Ticket) string {
	ctx, db := r.work.Context(), r.Home.Store
	rollback := store.Rollback{Saga: t.parts.firstStep().Saga, Pause: r.Sagas.AfterRollback == PauseAfterRollback}
	cause := t.Tool + " failed"
	if t.parts.firstStep().Status == saga.Unknown {
		cause = t.Tool + " was never answered"
	}
	if steps, err := db.Steps(ctx, rollback.Saga); err == nil && !slices.ContainsFunc(steps, store.Step.Left) {
		return ""
	}
	if current, err := db.Saga(ctx, rollback.Saga); err == nil && current.State == store.Committed {
		return fmt.Sprintf("[chronoguard] %s. Saga %s was committed while it ran, so nothing was rolled back.", cause, rollback.Saga)
	}
	if r.Sagas.OnFailure == AskOnFailure {
		t.slot.leave()
		return r.askFirst(t, rollback, cause)
	}

	// The writes behind this one are barred before they get their slots.
	entry := auditlog.Entry{Server: r.source.Name(), Reason: cause}
	begun := r.journal.BeginRollback(ctx, rollback, entry) == nil // the leader reports a store that is down
	t.slot.leave()
	report, _ := r.lead(undo.Leader{Begun: begun}, rollback, entry)
	return report
}

// lead makes a rollback, and returns what to tell the agent, which includes any error.
func (r *rollbacks) lead(leader undo.Leader, rollback store.Rollback, cause auditlog.Entry) (string, error) {
	leader.Home, leader.Guard, leader.Targets = r.Home, r, target.NewPool(r.Kinds)
	defer leader.Targets.Close()
	leader.Options.Unattended = true
	cause.Server = r.source.Name()
	report, err := leader.Run(r.work.Context(), cause, rollback)
	r.holder.WithdrawBarred()
	for line := range strings.Lines(describeRollback(rollback, cause.Reason, report, err, math.MaxInt)) {
		slog.Info(strings.TrimSuffix(line, "\n"))
	}
	return "[chronoguard] " + describeRollback(rollback, cause.Reason, report, err, reportBytes), err
}

func describeRollback(rollback store.Rollback, cause string, report saga.Report, err error, limit int) string {
	if err != nil && report == nil {
		return fmt.Sprintf("%s, and saga %s could NOT be rolled back: %v", cause, rollback.Saga, err)
	}
	text := cause + ". " + undo.Summary(rollback.Saga, report) + undo.Lines(rollback.Saga, report, limit)
	switch {
	case err != nil:
		return text + "\nThe rollback did not end cleanly: " + err.Error()
	case rollback.Pause:
		return text + "\nWrites are paused until a person runs: chronoguard saga resume " + rollback.Saga
	}
	return text
}

// Lease is for [undo.Guard].
func (r *rollbacks) Lease() string { return r.presence.Name() }

// Undo is for [undo.Guard].
func (r *rollbacks) Undo(ctx context.Context, step store.Step) (saga.Step, error) {
	on := r.targetOf(step)
	if on == nil || step.ServerKey != r.source.Key {
		return step.Step, fmt.Errorf("its guard has gone; `chronoguard undo %s` can start its server again", step.Saga)
	}
	slot, err := r.takeSlot(ctx)
	defer slot.leave()
	if err != nil {
		return step.Step, err
	}
	return undo.Step(ctx, r.Home, on, step.ID, saga.Options{Unattended: true})
}

// takeSlot keeps an undo from running beside a write. The caller has to leave the slot, even after an error.
func (r *rollbacks) takeSlot(ctx context.Context) (*slot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, undo.ClaimTimeout, errors.New("a write to its server has not ended"))
	defer cancel()
	slot := r.writes.join()
	return slot, slot.wait(ctx)
}

func (r *rollbacks) rollBackAll(open []store.Saga) {
	for _, s := range open {
		_, _ = r.lead(undo.Leader{}, store.Rollback{Saga: s.ID}, auditlog.Entry{Reason: "the guard was interrupted"}) // stderr has the report
	}
}

// finishInterrupted takes up the rollbacks that a guard of this source died in the middle of.
func (r *rollbacks) finishInterrupted() {
	ctx, db := r.work.Context(), r.Home.Store
	logging.WarnIf(r.journal.Recover(ctx), "the steps of guards that have ended could not be closed")
	unfinished, err := db.UnfinishedSagas(ctx)
	logging.WarnIf(err, "rollbacks that were cut short could not be looked for")
	for _, cut := range unfinished {
		if cut.State != store.RollingBack || undo.Underway(ctx, db, cut.ID) {
			continue
		}
		steps, err := db.Steps(ctx, cut.ID)
		logging.WarnIf(err, "a rollback that was cut short could not be read")
		if slices.ContainsFunc(steps, func(step store.Step) bool { return step.ServerKey == r.source.Key }) {
			rollback := store.Rollback{Saga: cut.ID, Chosen: cut.Chosen, Pause: cut.Paused}
			report, _ := r.lead(undo.Leader{}, rollback, auditlog.Entry{Reason: "an earlier rollback was cut short"})
			r.notices.Add(report)
		}
	}
}
