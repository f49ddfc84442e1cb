package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
)

// This file is for a write that is asked about in its client's own dialog. No word comes
// between the person's yes and the write. So it is captured and journalled first, with the
// decision "asked", and whichever process learns how it was decided records that.

// suitsDialog reports whether the client's dialog may decide a call. It cannot meet a rule
// that names channels or needs several people, since any other hook of the client can answer it too.
func (t *Ticket) suitsDialog() bool {
	return t.HasDialog && t.isWrite() && t.ruling.Via == nil && t.ruling.Approvals <= 1
}

func (p *Pipeline) openDialog(ctx context.Context, t *Ticket) error {
	t.parts.capture(ctx)
	question := p.question(ctx, t, "")
	question.Digest = ident.Digest(question.Digest, t.id) // each dialog is for its own call
	question.Card.IsInDialog = true
	request, err := p.holder.OpenForDialog(ctx, question)
	if err != nil {
		t.parts.release(ctx, neverSent)
		return err
	}
	t.dialog = &request
	t.answer = hold.Answer{Request: request.ID}
	return nil
}

// Dialog returns what the client has to ask its person before it makes the call, or "".
func (r Running) Dialog() string {
	if r.t.dialog == nil {
		return ""
	}
	return approval.CardOf(*r.t.dialog).ForDialog(r.t.dialog.ID)
}

// IsInDialog reports whether a step's call has been put to its client's dialog, and nothing has been heard since.
func IsInDialog(step store.Step) bool { return step.Consent.Decision == string(approval.Asked) }

// AwaitBesideDialog waits for the other channels while a resumed write's dialog is open. It returns
// nil if one has approved, an [approval.Refusal] if one has denied, and otherwise [hold.ErrUndecided].
// The caller has to pass the write to Pause or FinishRefused.
func (p *Pipeline) AwaitBesideDialog(ctx context.Context, r Running) error {
	waiting, stop := context.WithCancel(ctx)
	var refreshing sync.WaitGroup
	refreshing.Go(func() { r.t.parts.keepFresh(waiting) })
	answer, err := p.holder.AwaitBesideDialog(ctx, r.t.parts.firstStep().Request)
	stop()
	refreshing.Wait()
	if err == nil {
		p.settle(r.t, answer, approval.Approved, "")
	}
	return err
}

// WatchTentative has the targets that only watch a long write look at their state, until ctx ends.
func (r Running) WatchTentative(ctx context.Context) {
	if watching := slices.DeleteFunc(slices.Clone(r.t.parts), func(one *part) bool { return !one.facts.IsTentative }); len(watching) > 0 {
		watching.keepFresh(ctx)
	}
}

// keepFresh has the targets look at their state again and again, for a tenth of the time at most.
func (all parts) keepFresh(ctx context.Context) {
	const shortest = 500 * time.Millisecond
	for pause := shortest; background.Sleep(ctx, pause); {
		began := time.Now()
		for _, one := range all {
			if plan, isRefresher := one.plan.(target.Refresher); isRefresher {
				if err := plan.Refresh(ctx); ctx.Err() == nil {
					logging.WarnIf(err, "the state could not be read again while a dialog was open")
				}
			}
		}
		pause = max(shortest, 10*time.Since(began))
	}
}

// ConfirmDialog takes word that a resumed write has begun. Finish does so by itself.
func (p *Pipeline) ConfirmDialog(r Running) {
	t := r.t
	step := t.parts.firstStep()
	if !IsInDialog(*step) {
		return
	}
	answer, overruled := p.holder.ConfirmDialog(p.work.Context(), step.Request)
	remark := ""
	if overruled != "" {
		remark = "it had been approved in the client, and had begun, when " + overruled + " denied it"
	}
	t.answer = answer
	p.settle(t, answer, approval.Approved, remark)
}

// DismissDialog takes word that a resumed write's dialog has gone, so that nobody else is asked any more.
// The write may have been approved there and then interrupted, so its steps stay open.
func (p *Pipeline) DismissDialog(r Running) {
	p.holder.DismissDialog(p.work.Context(), r.t.parts.firstStep().Request)
}

// FinishRefused ends a resumed write that is known not to have been made: its dialog was answered no, or closed by a denial.
func (p *Pipeline) FinishRefused(r Running) {
	t := r.t
	defer p.end(t)
	answer := p.holder.RefuseInDialog(p.work.Context(), t.parts.firstStep().Request)
	result := neverSent
	result.Text = "not run: denied by " + answer.By
	p.settle(t, answer, approval.Denied, "")
	p.saveOutcomes(t, p.check(t, result))
}

func (p *Pipeline) settle(t *Ticket, answer hold.Answer, decision approval.Decision, reason string) {
	var steps []*store.Step
	for _, one := range t.parts {
		if !one.facts.IsTentative {
			steps = append(steps, one.step)
		}
	}
	entry := auditlog.Entry{Decision: string(decision), By: answer.By, Via: answer.Via, Reason: reason}
	logging.WarnIf(p.journal.Settle(p.work.Context(), steps, entry), "who decided on a call could not be journalled")
}
