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
	isElsewhere := func(vote store.Vote) bool { return vote.Via != store.Client }
	isDecided := h.Request.State == store.Approved || h.Request.State == store.Denied
	if !isDecided || h.Request.Taken || !slices.ContainsFunc(h.Request.Votes, isElsewhere) {
		return Answer{}, errors.Join(ErrUndecided, h.park(context.WithoutCancel(ctx)))
	}
	return h.takeDecision(ctx)
}

// ConfirmDialog takes word that a dialog's call has begun, so that the person at the dialog has said yes.
// overruled names whoever denied it after that, when nothing could stop it any more.
func (d *Holder) ConfirmDialog(ctx context.Context, id string) (answer Answer, overruled string) {
	answer, request := d.voteInDialog(ctx, id, true)
	if request.State == store.Denied {
		overruled, _ = approval.Deciders(request)
	}
	return answer, overruled
}

// RefuseInDialog takes word that a dialog's call will not run, and returns who has denied it.
func (d *Holder) RefuseInDialog(ctx context.Context, id string) Answer {
	answer, request := d.voteInDialog(ctx, id, false)
	if request.State == store.Denied {
		answer.By, answer.Via = approval.Deciders(request)
	}
	return answer
}

// voteInDialog counts the answer of the person at the dialog, unless the request has been closed in another way. It returns the request as it then stands.
func (d *Holder) voteInDialog(ctx context.Context, id string, approve bool) (Answer, store.Request) {
	vote := store.Vote{Person: approval.LocalPerson(), Via: store.Client, Approve: approve}
	request, err := approval.Decide(ctx, d.home, id, vote)
	if err != nil {
		request, _ = d.home.Store.Request(ctx, id) // the dialog's answer stands without it
	}
	_, err = d.home.Store.TakeDecision(ctx, id)
	logging.WarnIf(err, "a request could not be closed")
	return Answer{Request: id, Approved: approve, By: vote.Person, Via: string(vote.Via)}, request
}

// DismissDialog takes word that a dialog has gone, though nothing says with which answer.
func (d *Holder) DismissDialog(ctx context.Context, id string) {
	request, err := d.home.Store.Request(ctx, id)
	if err == nil {
		_, err = approval.Withdraw(ctx, d.home, request, "the client's dialog was closed")
	}
	logging.WarnIf(err, "a request could not be closed")
}
