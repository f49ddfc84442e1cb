package journal

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// EntryOf returns the audit record of a step as it stands.
func EntryOf(step store.Step) auditlog.Entry {
	return auditlog.Entry{
		Server: step.Server, Tool: step.Tool, Saga: step.Saga, Step: step.ID,
		Status: string(step.Status), Reason: step.Detail, HadNothingToRestore: step.HadNothingToRestore(),
	}
}

// Begin puts a write's steps, and the records of the decision that lets it through,
// on the disk. The write may be made only if Begin returns nil. made is when the
// agent made the call.
//
// The store and the log go to the disk at the same time. If a power cut leaves only one of them, the write has not been made.
func (j *Journal) Begin(ctx context.Context, scope store.Scope, made time.Time, decision auditlog.Entry, all ...store.Planned) error {
	if err := j.home.CheckMachine(); err != nil {
		return err
	}
	for _, planned := range all {
		planned.Step.Machine = j.home.Machine()
		planned.Step.Consent = store.Consent{Decision: decision.Decision, By: decision.By, Via: decision.Via, Rule: decision.Rule}
	}
	committed, err := j.store.BeginSteps(ctx, scope, made, all...)
	if err != nil {
		return err
	}
	if committed != "" {
		j.logSaga(committed, store.Committed, auditlog.Entry{Reason: "idle"})
	}
	stored := make(chan error, 1)
	go func() { stored <- j.store.Sync() }()
	if err := errors.Join(j.logDecision(decision, all), <-stored); err != nil {
		return errors.Join(err, j.markNotSent(ctx, all))
	}
	return nil
}

func (j *Journal) logDecision(decision auditlog.Entry, all []store.Planned) error {
	for _, planned := range all {
		step := planned.Step
		slog.Debug("a step has begun", "call", step.Call, "step", step.ID, "target", step.Target, "reversibility", step.Reversibility)
		if planned.IsTentative {
			continue
		}
		decision.Saga = step.Saga
		decision.Step = step.ID
		decision.Project = step.Project
		if err := j.audit.Sync(auditlog.Decision, decision); err != nil {
			return err
		}
	}
	return nil
}

// Settle records how a call was decided whose steps began before anyone knew. Only the first process to know does so.
func (j *Journal) Settle(ctx context.Context, steps []*store.Step, decision auditlog.Entry) error {
	consent := store.Consent{Decision: decision.Decision, By: decision.By, Via: decision.Via, Rule: steps[0].Consent.Rule}
	isFirst, err := j.store.ReplaceConsent(ctx, steps[0].Call, steps[0].Consent, consent)
	if !isFirst {
		return err
	}
	for _, step := range steps {
		step.Consent = consent
		decision.Server, decision.Tool, decision.Call, decision.Class = step.Server, step.Tool, step.Call, string(step.Class)
		decision.Rule, decision.Request, decision.Saga, decision.Step = consent.Rule, step.Request, step.Saga, step.ID
		j.audit.Record(auditlog.Decision, decision)
	}
	return nil
}

// LogConsent records how the call of a tentative step was decided, once that step is known to stay.
func (j *Journal) LogConsent(step store.Step, consent store.Consent) {
	j.audit.Note(auditlog.Decision, auditlog.Entry{
		Server: step.Server, Tool: step.Tool, Call: step.Call, Class: string(step.Class), Request: step.Request, Saga: step.Saga, Step: step.ID,
		Decision: consent.Decision, By: consent.By, Via: consent.Via, Rule: consent.Rule,
	})
}

func (j *Journal) markNotSent(ctx context.Context, all []store.Planned) (err error) {
	for _, planned := range all {
		planned.Step.Status = saga.Failed
		planned.Step.Detail = "not sent: its records could not be written"
		err = errors.Join(err, j.store.SaveStep(ctx, planned.Step))
		j.audit.Note(auditlog.Outcome, EntryOf(*planned.Step))
	}
	return err
}

// An Outcome is how a write went.
type Outcome struct {
	Status saga.Status // done, failed or unknown
	Detail string
	target.Effect
	// Plan is the step's plan as it now stands, or "" if that is as it was.
	Plan string
	// Facts are those of Plan.
	Facts target.Facts
}

// LogOutcome records how a call went. Finish then brings its step into line with that.
func (j *Journal) LogOutcome(step store.Step, outcome Outcome) {
	entry := EntryOf(step)
	entry.Call, entry.Status, entry.Reason = step.Call, string(outcome.Status), outcome.Detail
	if len(outcome.Counts) > 0 {
		entry.Rows = jsontext.Value(rawjson.Encode(outcome.Counts))
	}
	j.audit.Record(auditlog.Outcome, entry)
}

// Finish gives a step its outcome, and stores its plan. If another process has
// dealt with the step meanwhile, the status follows from both. It is safe to
// call again after an error.
func (j *Journal) Finish(ctx context.Context, step *store.Step, outcome Outcome) error {
	for {
		wasUndone := step.Status == saga.Compensated
		finished, changes := withOutcome(*step, outcome)
		if !changes {
			return nil
		}
		err := j.store.FinishStep(ctx, &finished, outcome.Plan)
		if errors.Is(err, store.ErrStale) {
			if err := j.reread(ctx, step); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		*step = finished
		if wasUndone {
			return j.reopen(ctx, finished)
		}
		return nil
	}
}

func (j *Journal) reread(ctx context.Context, step *store.Step) error {
	current, err := j.store.Step(ctx, step.ID)
	if err == nil {
		*step = current
	}
	return err
}

// withOutcome returns a step as an outcome leaves it, and whether that is a change.
func withOutcome(step store.Step, outcome Outcome) (store.Step, bool) {
	step.Ended = time.Now()
	if step.Status == saga.Compensated {
		return afterItsUndo(step, outcome)
	}
	step.Status, step.Detail = outcome.Status, outcome.Detail
	mayHaveChanged := outcome.Change == compensate.Explained || outcome.Change == compensate.Unexplained
	step.Partial = outcome.Status == saga.Failed && mayHaveChanged
	if outcome.Plan != "" {
		step.Reversibility, step.Resources = outcome.Facts.Reversibility, outcome.Facts.Touches
	}
	// A step that names its resources keeps them even so: its agent counts on what it found there.
	if outcome.Harmless && !step.Resources.Known {
		step.Resources = target.Resources{Known: true}
	}
	return step, true
}

// afterItsUndo weighs the late answer to a call that has been undone. As a rule
// the undo found the call's effect and took it back. But a forced undo may have
// come first, and the effect after it.
func afterItsUndo(step store.Step, outcome Outcome) (store.Step, bool) {
	forced := step.Progress.From != ""
	switch {
	case outcome.Status != saga.Done || outcome.Change == compensate.Unchanged:
		return step, false
	case outcome.AsForeseen:
		step.Status, step.Detail = saga.Done, "it took effect after it had been undone"
	case forced:
		step.Status, step.Detail = saga.Unknown, "its answer came after it had been undone, so it may have taken effect since"
	default:
		return step, false
	}
	step.Progress = saga.Progress{From: step.Progress.From}
	return step, true
}

// reopen records that a step which had been undone counts again.
func (j *Journal) reopen(ctx context.Context, step store.Step) error {
	j.audit.Record(auditlog.Undo, EntryOf(step))
	_, err := j.moveSaga(ctx, step.Saga, store.RolledBack, store.Incomplete, auditlog.Entry{Reason: step.Detail})
	return err
}

// An Undoing journals the undo of one step. It is a [target.Journal].
type Undoing struct {
	journal *Journal
	step    store.Step
}

// Undoing begins the undo of a step, as it has just been read. If another
// process changes the step from here on, each Save fails, so no inverse is sent twice.
func (j *Journal) Undoing(step store.Step) *Undoing { return &Undoing{j, step} }

// Save stores the step's status and progress.
func (u *Undoing) Save(ctx context.Context, step saga.Step) error {
	u.step.Step = step
	return u.journal.store.SaveStep(ctx, &u.step)
}

// LogInverse returns once the record of an inverse is on the disk. The inverse may be sent only then.
func (u *Undoing) LogInverse(call compensate.Call) error {
	const maxNamed = 20
	touches := u.step.Resources.Names
	return u.journal.audit.Sync(auditlog.Inverse, auditlog.Entry{
		Server: u.step.Server, Tool: call.Tool, Saga: u.step.Saga, Step: u.step.ID,
		Arguments: []byte(call.Arguments), Text: strings.Join(touches[:min(len(touches), maxNamed)], ", "),
	})
}

// LogEnd records how the undo has left the step.
func (u *Undoing) LogEnd(step saga.Step) {
	slog.Debug("an undo has ended", "step", step.ID, "status", step.Status)
	u.step.Step = step
	u.journal.audit.Record(auditlog.Undo, EntryOf(u.step))
}
