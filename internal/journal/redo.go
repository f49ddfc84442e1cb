package journal

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// A Redoing journals a change that a person has asked for, a redo or a restore, as a new
// step. It is the [target.Journal] under which a plan for that is restored. The new step
// begins just before the first change, so one that meets a conflict leaves none.
type Redoing struct {
	journal  *Journal
	reversed target.Plan
	scope    store.Scope
	person   string
	// command is how the person has asked, and reason what the audit log says of the step.
	command, reason string
	step            store.Step
	hasBegun        bool
}

// Redoing prepares the redo of a step. lease is that of the process which makes it, and call is the new id of its call.
func (j *Journal) Redoing(undone store.Step, reversed target.Plan, scope store.Scope, lease, person, call string) *Redoing {
	step := store.Step{
		Step: saga.Step{Server: undone.Server, Tool: undone.Tool}, Call: call, Guard: lease, Redoes: undone.ID,
		Target: undone.Target, Address: undone.Address, ServerKey: undone.ServerKey,
		Class: undone.Class, Arguments: undone.Arguments, Reversibility: compensate.Compensable, Resources: undone.Resources,
		Project: undone.Project, Origin: undone.Origin, Agent: undone.Agent, Env: undone.Env, Started: time.Now(),
	}
	return &Redoing{journal: j, reversed: reversed, scope: scope, person: person, step: step, command: "redo", reason: fmt.Sprintf("a redo of step %d", undone.ID)}
}

// Restoring prepares a step by which a person puts chosen paths back.
func (j *Journal) Restoring(step store.Step, putBack target.Plan, scope store.Scope, person string) *Redoing {
	return &Redoing{journal: j, reversed: putBack, scope: scope, person: person, step: step, command: "restore", reason: "a person puts files back"}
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
	call.Project = cmp.Or(r.step.Origin, r.step.Project)
	call.Production = approval.Production(r.step.Env, r.step.Server, r.step.Arguments)
	call.Reason = r.reason
	r.journal.audit.Note(auditlog.Call, call)

	entry.Decision, entry.By, entry.Via = string(approval.Approved), r.person, r.command
	entry.Reason = r.reason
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
	isWhole := restored.Status == saga.Compensated || restored.Status == saga.PartlyUndone && r.step.Redoes == 0
	if !isWhole {
		outcome.Status, outcome.Detail, outcome.Change = saga.Failed, restored.Detail, compensate.Unexplained
	}
	r.journal.LogOutcome(r.step, outcome)
	return r.step.ID, r.journal.Finish(ctx, &r.step, outcome)
}
