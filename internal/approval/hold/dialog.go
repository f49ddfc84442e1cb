package hold

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

// Some clients show a question in a dialog of their own, and then run the call or do not, without
// a word to us. The request stays open for the other channels meanwhile, and the first answer wins.

// OpenForDialog makes a request of a question that the client is about to show. No process waits on it yet.
func (d *Holder) OpenForDialog(ctx context.Context, q Question) (store.Request, error) {
	want := store.Request{Digest: q.Digest, Needed: 1, Via: append(slices.Clone(d.Via), store.Client), Expires: time.Now().Add(d.Timeout), Card: q.Card.Encode()}
	opening, err := approval.Open(ctx, d.home, want, q.Call)
	return opening.Request, err
}

// ErrUndecided means that no other channel has answered a dialog's question.
var ErrUndecided = errors.New("the dialog is left to the person at it")

// AwaitBesideDialog returns the answer of another channel, and has then used it up. A denial is an [approval.Refusal].
// If ctx ends first, it returns ErrUndecided, and leaves the request open.
func (d *Holder) AwaitBesideDialog(ctx context.Context, id string) (Answer, error) {
	request, err := d.home.Store.Request(ctx, id)
	if err != nil {
		return Answer{}, err
	}
	holder, err := d.presence.Take(d.work.Context())
	if err := cmp.Or(err, d.home.Store.HoldRequest(ctx, id, holder)); err != nil {
		return Answer{}, err
	}
	if d.OnHold != nil {
		d.OnHold()
	}
	h := &Held{holder: d, question: Question{Card: approval.CardOf(request)}}
	pending, stop := context.WithCancel(ctx)
	defer stop()
	h.Request = d.waitUntilClosed(pending, request, stop)
	if isDecided := h.Request.State == store.Approved || h.Request.State == store.Denied; !isDecided || h.Request.Taken {
		return Answer{}, errors.Join(ErrUndecided, h.park(context.WithoutCancel(ctx)))
	}
	return h.takeDecision(ctx)
}

// ConfirmDialog takes word that a dialog's call has run, so that the person at the dialog has said yes.
// overruled names whoever denied it after that, when nothing could stop it any more.
func (d *Holder) ConfirmDialog(ctx context.Context, id string) (answer Answer, overruled string) {
	answer = Answer{Request: id, Approved: true, By: approval.LocalPerson(), Via: string(store.Client)}
	request, err := approval.Decide(ctx, d.home, id, store.Vote{Person: answer.By, Via: store.Client, Approve: true})
	if err != nil { // it has been closed in another way
		request, _ = d.home.Store.Request(ctx, id)
	}
	answer.inSlack = slices.Contains(request.Via, store.Slack)
	_, err = d.home.Store.TakeDecision(ctx, id)
	logging.WarnIf(err, "a request could not be closed")
	if request.State == store.Denied {
		overruled, _ = approval.Deciders(request)
	}
	return answer, overruled
}

// CloseDialog takes word that a dialog has gone, and that its call has not been heard of. It returns who denied it, if anyone has.
func (d *Holder) CloseDialog(ctx context.Context, id string) (Answer, approval.Decision) {
	request, err := d.home.Store.Request(ctx, id)
	if err == nil && request.State == store.Denied {
		by, via := approval.Deciders(request)
		return Answer{Request: id, By: by, Via: via}, approval.Denied
	}
	if err == nil {
		_, err = approval.Withdraw(ctx, d.home, request, "the client's dialog was closed without a yes")
	}
	logging.WarnIf(err, "a request could not be closed")
	return Answer{Request: id, Via: string(store.Client)}, approval.Withdrawn
}
