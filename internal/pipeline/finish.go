package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// An Outcome is how a call went.
type Outcome struct {
	// Result needs only its Status for a call that is no write.
	target.Result
	// Bytes is the size of the answer.
	Bytes int
	// Cancelled is set if the client gave the call up and no answer came. For a
	// write, GiveUp has then said all that is known.
	Cancelled bool
	// Excused is set if a failure is no reason to roll back, as when the agent
	// only misspelt an argument and will try again.
	Excused bool
}

// Finish ends the ticket of a call that has been made. If that was a write which
// failed and set off a rollback, it returns the report for the agent.
//
// It waits for nothing unless the call is a write or was held.
func (p *Pipeline) Finish(r Running, outcome Outcome) (report string) {
	t := r.t
	defer p.end(t)
	if outcome.Bytes > longText {
		p.noteHeavyCall()
	}
	if t.parts.firstStep() == nil {
		p.logRead(t, outcome)
		return ""
	}
	if outcome.Cancelled {
		t.parts.release(p.work.Context(), neverAnswered)
		return ""
	}
	p.ConfirmDialog(r)
	p.saveOutcomes(t, p.check(t, outcome.Result))
	if !p.setsOffRollback(t, outcome) {
		return ""
	}
	return p.rollbacks.afterFailure(t)
}

// longText is the size in bytes from which arguments or an answer make a call heavy.
const longText = 64 << 10

func (p *Pipeline) noteHeavyCall() {
	if p.OnHeavyCall != nil {
		p.OnHeavyCall()
	}
}

// check has each target look at what a write has done, and returns an outcome for each part.
func (p *Pipeline) check(t *Ticket, result target.Result) (outcomes []journal.Outcome) {
	ctx := p.work.Context()
	t.slot.setRunning(nil)
	lostItsSlot := p.isSerial(t) && !t.slot.isQueued()
	if !result.NotSent && !result.IsLate && (lostItsSlot || t.paused) {
		t.slot.leave()
		t.slot = p.writes.join()
		_ = t.slot.wait(ctx) // if the session ends, the state cannot be read below
		logging.WarnIf(p.Home.Store.MoveLast(ctx, *t.parts.firstStep()), "a step that ended late could not be put last")
	}
	result.Interrupted = t.unwatched.Load()
	outcomes = make([]journal.Outcome, len(t.parts))
	t.parts.atOnce(func(place int, one *part) { outcomes[place] = one.check(ctx, result, t.Arguments) })
	return outcomes
}

func (one *part) check(ctx context.Context, result target.Result, arguments string) journal.Outcome {
	outcome := journal.Outcome{Status: result.Status, Effect: one.plan.Check(ctx, result)}
	if one.facts.Reversibility == compensate.Compensable || one.facts.InPart {
		outcome.Plan = one.plan.Encode()
		outcome.Facts = one.plan.Facts()
	}
	if result.Status != saga.Done {
		outcome.Detail = redact.WithoutContents(result.Text, arguments)
	}
	switch {
	case result.Status != saga.Failed:
	case outcome.Change == compensate.Foreign:
		outcome.Detail = "someone else changed the state meanwhile, which is left alone: " + outcome.Detail
	case outcome.Change == compensate.Explained || outcome.Change == compensate.Unexplained:
		outcome.Detail = "the state changed all the same: " + outcome.Detail
	}
	return outcome
}

// maxDetail is how much of an error the journal keeps.
const maxDetail = 200

// saveOutcomes journals how a write went on each of its targets.
func (p *Pipeline) saveOutcomes(t *Ticket, outcomes []journal.Outcome) {
	for i, one := range t.parts {
		if !one.facts.IsTentative || !p.dropsTentative(t, one, outcomes[i]) {
			p.saveOutcome(one.step, outcomes[i])
		}
	}
	status := string(outcomes[0].Status)
	p.observe(t, status)
	p.holder.ReportOutcome(t.answer, status)
}

// dropsTentative removes the step of a target that the call has not reached, and reports whether it has. Any other gets its audit record now.
func (p *Pipeline) dropsTentative(t *Ticket, one *part, outcome journal.Outcome) bool {
	if outcome.Harmless && one.step.Status == saga.Running && p.Home.Store.DropStep(p.work.Context(), *one.step) == nil {
		return true
	}
	p.journal.LogConsent(*one.step, t.parts.firstStep().Consent)
	return false
}

// saveOutcome keeps trying in the background if the store is down.
func (p *Pipeline) saveOutcome(step *store.Step, outcome journal.Outcome) {
	ctx := p.work.Context()
	outcome.Detail = redact.Excerpt(outcome.Detail, maxDetail)
	p.journal.LogOutcome(*step, outcome)
	err := p.journal.Finish(ctx, step, outcome)
	if err == nil {
		return
	}
	slog.Warn(fmt.Sprintf("the outcome of %s could not be journalled, and will be tried again", step.Tool), "error", err)
	unsaved := *step
	step.Status = outcome.Status
	p.work.Go(func() {
		for background.Sleep(ctx, time.Second) {
			if p.journal.Finish(ctx, &unsaved, outcome) == nil {
				return
			}
		}
	})
}

func (p *Pipeline) setsOffRollback(t *Ticket, outcome Outcome) bool {
	switch {
	case !p.Sagas.Automatic || p.Sagas.OnFailure == KeepOnFailure:
		return false
	case outcome.Excused || outcome.NotSent || p.work.Context().Err() != nil:
		return false
	case t.parts.firstStep().Status == saga.Unknown:
		return !p.clientLeaves()
	}
	return t.parts.firstStep().Status == saga.Failed
}

// clientLeaves gives a client a moment to hang up, since some end the server first.
func (p *Pipeline) clientLeaves() bool {
	select {
	case <-p.disconnected:
		return true
	case <-time.After(50 * time.Millisecond):
		return false
	}
}
