package hold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// progressEvery is well under the time after which any client gives up on a silent call.
const progressEvery = 5 * time.Second

// ErrDisconnected is why a held call is withdrawn when its client has gone.
var ErrDisconnected error = approval.Refusal{Decision: approval.Withdrawn, Reason: "the client disconnected while the call was held"}

// errUnattended ends a wait when nobody is there to ask.
var errUnattended = errors.New("nobody was there to ask")

// A Held is one call's wait for a request. One goroutine uses it.
type Held struct {
	holder   *Holder
	question Question
	// Request is the request as it was last read.
	Request store.Request
}

// Wait returns nil once the call may run, and has then used its approval up.
// Otherwise it returns why the call cannot run, which is an [approval.Refusal]
// unless the store failed, ctx ended or the client returned a form.
func (h *Held) Wait(ctx context.Context, deadline time.Time) (Answer, error) {
	answer := Answer{Request: h.Request.ID}
	if h.Request.State != store.Pending {
		return h.takeDecision(ctx)
	}
	f := h.holder.follow(h)
	if client := h.question.Client; client != nil && slices.Contains(h.Request.Via, store.Client) {
		if form := client.ReturnForm(f.ctx, h.Request); form != nil {
			return answer, errors.Join(form, h.park(ctx))
		}
	}
	err := h.waitWhilePending(ctx, f, deadline)
	switch {
	case errors.Is(err, errUnattended):
		answer.Via = "on-no-tty"
		return answer, h.decideWithoutAnyone(ctx)
	case err != nil:
		return answer, err
	}
	return h.takeDecision(ctx)
}

// park keeps the request open, although no call waits on it any more.
func (h *Held) park(ctx context.Context) error {
	return h.holder.home.Store.ParkRequest(ctx, h.Request.ID, h.holder.presence.Name())
}

func (h *Held) waitWhilePending(ctx context.Context, f *followed, deadline time.Time) error {
	db := h.holder.home.Store
	holding, stop := context.WithDeadline(ctx, deadline)
	defer stop()
	changed := db.Watch(holding, store.Requests.Of(h.Request.ID))
	progress := time.NewTicker(progressEvery)
	defer progress.Stop()
	h.reportProgress()

	formUnattended := f.formUnattended
	for {
		if current, err := db.Request(ctx, h.Request.ID); err == nil { // or the store is down, and the call stays held
			h.Request = current
		}
		if h.Request.State != store.Pending {
			return nil
		}
		select {
		case <-changed:
		case <-progress.C:
			h.reportProgress()
		case <-formUnattended:
			formUnattended = nil
			if err := h.endIfNobodyIsThere(ctx); err != nil {
				return err
			}
		case <-h.holder.disconnected:
			return h.withdraw(ctx, f, ErrDisconnected)
		case <-holding.Done():
			if ctx.Err() != nil {
				return h.withdraw(ctx, f, context.Cause(ctx))
			}
			return errors.Join(h.stillPending(), h.park(ctx))
		}
	}
}

func (h *Held) reportProgress() {
	if h.question.Client != nil {
		h.question.Client.Progress(h.Request)
	}
}

func (h *Held) stillPending() error {
	reason := fmt.Sprintf("it is waiting for approval as request %s, and %s. ", h.Request.ID, approval.HowToDecide(h.Request)) +
		"Tell the user, and retry the same call with the same arguments once it is approved"
	return approval.Refusal{Decision: approval.Pending, Reason: reason}
}

// withdraw closes the request, unless a retry of the call is waiting on it too. It returns why.
func (h *Held) withdraw(ctx context.Context, f *followed, why error) error {
	if f.newest.Load() == h {
		_, _ = approval.Withdraw(ctx, h.holder.home, h.Request, why.Error()) // or it expires
	}
	return why
}

// endIfNobodyIsThere returns nil if the call goes on waiting, given that nobody is at the client's form.
func (h *Held) endIfNobodyIsThere(ctx context.Context) error {
	d := h.holder
	isHeadless := d.OnNobody == Auto && d.IsHeadless != nil && d.IsHeadless()
	switch {
	case h.question.IsAskedElsewhere, d.OnNobody.waits() && !isHeadless, d.OnNobody == Allow && h.question.Strict, h.mayBeSeen(ctx):
		return nil
	case isHeadless:
		reason := "it needs approval, and nobody is there to give it" + whyHeld(h.question.Card) + ". Go on without it, and say so at the end. It waits as request " + h.Request.ID
		return errors.Join(approval.Refusal{Decision: approval.Pending, Reason: reason + ", and " + approval.HowToDecide(h.Request)}, h.park(ctx))
	}
	return errUnattended
}

// mayBeSeen reports whether any channel may have a person at it.
func (h *Held) mayBeSeen(ctx context.Context) bool {
	d, via := h.holder, h.Request.Via
	if slices.Contains(via, store.Slack) || slices.Contains(via, store.TTY) && d.Prompt != nil {
		return true
	}
	isWatched, err := approval.IsWatched(ctx, d.home, via)
	return isWatched || err != nil
}

func whyHeld(card approval.Card) string {
	if why := card.Held; why != "" {
		return ". It was held because " + redact.Text(why)
	}
	return ""
}

func (h *Held) decideWithoutAnyone(ctx context.Context) error {
	withdrawn, err := approval.Withdraw(ctx, h.holder.home, h.Request, errUnattended.Error())
	if withdrawn && h.holder.OnNobody == Allow {
		return nil
	}
	reason := "denied, because it needs approval and nobody is there to ask. A person can open `chronoguard approve` and have it tried again" + whyHeld(h.question.Card)
	return errors.Join(approval.Refusal{Decision: approval.Denied, Reason: reason}, err)
}

// takeDecision acts on a request that is no longer pending.
func (h *Held) takeDecision(ctx context.Context) (Answer, error) {
	r := h.Request
	defer h.holder.followed.remove(r.ID)
	answer := Answer{Request: r.ID}
	if r.State == store.Withdrawn {
		return answer, approval.Refusal{Decision: approval.Withdrawn, Reason: fmt.Sprintf("request %s was withdrawn: %s", r.ID, r.Outcome)}
	}
	if r.State == store.Expired {
		_ = approval.Expire(ctx, h.holder.home, r) // it reads as expired either way
		reason := fmt.Sprintf("request %s expired before anyone decided it. Calling again makes a new one", r.ID)
		return answer, approval.Refusal{Decision: approval.Expired, Reason: reason}
	}

	taken, err := h.holder.home.Store.TakeDecision(ctx, r.ID)
	answer.By, answer.Via = approval.Deciders(r)
	switch {
	case r.State == store.Denied:
		return answer, h.denial(answer.By)
	case err != nil:
		return answer, err
	case !taken:
		reason := fmt.Sprintf("an identical call has used the approval of request %s, and an approval is good for one call", r.ID)
		return answer, approval.Refusal{Decision: approval.Refused, Reason: reason}
	}
	answer.Approved, answer.Asked, answer.Card = true, r.Created, approval.CardOf(r)
	return answer, nil
}

func (h *Held) denial(by string) error {
	reason := "denied by " + by
	if rule := h.question.Card.Rule; rule != "" {
		reason += fmt.Sprintf(" under the rule %q", rule)
	}
	if given := h.Request.Votes[len(h.Request.Votes)-1].Reason; given != "" {
		reason += ": " + redact.Text(given)
	}
	return approval.Refusal{Decision: approval.Denied, Reason: reason}
}
