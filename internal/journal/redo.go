package journal

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// A Redoing journals a redo as a new step. It is the [target.Journal] under which
// the reversed plan of an undone step is restored. The new step begins just before
// the first change, so a redo that meets a conflict leaves none.
type Redoing struct {
	journal  *Journal
	reversed target.Plan
	scope    store.Scope
	person   string
	step     store.Step
	hasBegun bool
}

// Redoing prepares the redo of a step. lease is that of the process which makes it, and call is the new id of its call.
func (j *Journal) Redoing(undone store.Step, reversed target.Plan, scope store.Scope, lease, person, call string) *Redoing {
	step := store.Step{
		Step: saga.Step{Server: undone.Server, Tool: undone.Tool}, Call: call, Guard: lease, Redoes: undone.ID,
		Target: undone.Target, Address: undone.Address, ServerKey: undone.ServerKey,
		Class: undone.Class, Arguments: undone.Arguments, Reversibility: compensate.Compensable, Resources: undone.Resources,
		Project: undone.Project, Agent: undone.Agent, Env: undone.Env, Started: time.Now(),
	}
	return &Redoing{journal: j, reversed: reversed, scope: scope, person: person, step: step}
}

// Save begins the new step, when the first change is about to be made.
func (r *Redoing) Save(ctx context.Context, restoring saga.Step) error {
	if r.hasBegun || !restoring.Progress.InDoubt {
		return nil
	}
	plan, err := r.reversed.Reverse(ctx, restoring.Progress, store.PartID(r.step.Call, int(r.step.Redoes)))
	if err != nil {
		return err
	}
	entry := auditlog.Entry{Server: r.step.Server, Tool: r.step.Tool, Call: r.step.Call, Class: string(r.step.Class)}
	call := entry
	call.Agent, call.Env, call.Arguments = r.step.Agent, r.step.Env, jsontext.Value(r.step.Arguments)
	call.Reason = fmt.Sprintf("a redo of step %d", r.step.Redoes)
	r.journal.audit.Note(auditlog.Call, call)

	entry.Decision, entry.By, entry.Via = "approved", r.person, "redo"
	if err := r.journal.Begin(ctx, r.scope, time.Now(), entry, store.Planned{Step: &r.step, Plan: plan.Encode()}); err != nil {
		return err
	}
	r.hasBegun = true
	return nil
}

// LogInverse returns once the record of a change is on the disk.
func (r *Redoing) LogInverse(call compensate.Call) error {
	return r.journal.Undoing(r.step).LogInverse(call)
}

// End gives the new step its outcome, and returns its id. That is 0 if nothing was changed.
func (r *Redoing) End(ctx context.Context, restored saga.Step) (int64, error) {
	if !r.hasBegun {
		return 0, nil
	}
	outcome := Outcome{Status: saga.Done}
	if restored.Status != saga.Compensated {
		outcome.Status, outcome.Detail, outcome.Change = saga.Failed, restored.Detail, compensate.Unexplained
	}
	r.journal.LogOutcome(r.step, outcome)
	return r.step.ID, r.journal.Finish(ctx, &r.step, outcome)
}
