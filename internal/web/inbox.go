package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/store"
)

type inboxView struct {
	Cards     []cardView
	IsWaiting bool
	Grants    []store.Grant
	// IsNew is set until a guard has made a write.
	IsNew bool
}

type cardView struct {
	store.Request
	Card      approval.Card
	Arguments []approval.Line
	Quorum    string
	// Subject stands for the whole card once that is folded.
	Subject string
	// Refusal says why an approval from this page would not count, or is "".
	Refusal string
	MayDeny bool
	// Ending has no text while the request is pending.
	Ending approval.Line
}

func ownVote(approve bool) store.Vote {
	return store.Vote{Person: approval.LocalPerson(), Via: store.Web, Approve: approve}
}

func (s *Site) inbox(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	pending, err := approval.Sweep(ctx, s.Home)
	if err != nil {
		return err
	}
	view := inboxView{IsWaiting: len(pending) > 0}
	requests, err := s.withClosed(ctx, pending, r.Form["shown"])
	if err != nil {
		return err
	}
	for _, request := range requests {
		view.Cards = append(view.Cards, cardViewOf(request))
	}
	if view.Grants, err = s.Home.Store.Grants(ctx); err != nil {
		return err
	}
	newest, err := s.Home.Store.NewestSteps(ctx, store.StepFilter{}, 1)
	if err != nil {
		return err
	}
	view.IsNew = len(newest) == 0
	return render(w, "inbox", view)
}

// withClosed adds the requests that a tab still shows, so that none of its cards vanishes under a person's hands.
func (s *Site) withClosed(ctx context.Context, requests []store.Request, shown []string) ([]store.Request, error) {
	for _, id := range shown {
		if slices.ContainsFunc(requests, func(r store.Request) bool { return r.ID == id }) {
			continue
		}
		closed, err := s.Home.Store.Request(ctx, id)
		if errors.Is(err, store.ErrNotFound) { // it has been pruned
			continue
		}
		if err != nil {
			return nil, err
		}
		requests = append(requests, closed)
	}
	slices.SortStableFunc(requests, func(a, b store.Request) int { return a.Created.Compare(b.Created) })
	return requests, nil
}

func cardViewOf(request store.Request) cardView {
	card := approval.CardOf(request)
	view := cardView{Request: request, Card: card, Arguments: card.ArgumentLines(approval.Limits{})}
	view.Subject = journal.TouchedFrom(store.Step{Arguments: string(card.Arguments)}, card.Project)
	if request.State == store.Pending {
		view.Quorum = approval.Quorum(request)
	} else {
		view.Ending = approval.Ending(request)
		request = store.Request{ID: request.ID, Via: request.Via, State: store.Pending} // it keeps the controls that it had
	}
	view.MayDeny = request.Accepts(ownVote(false)) == nil
	if err := request.Accepts(ownVote(true)); err != nil {
		view.Refusal = err.Error()
	}
	return view
}

// decide needs no check for a stale tab. A request's card never changes: if the state does, a new request replaces it.
func (s *Site) decide(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	request, err := s.Home.Store.Request(ctx, r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		return approval.NoSuchRequest(r.PathValue("id"))
	} else if err != nil {
		return err
	}
	var said string
	switch r.PostForm.Get("decision") {
	case "approve":
		said, err = s.vote(ctx, request, ownVote(true))
	case "deny":
		vote := ownVote(false)
		vote.Reason = field(r.PostForm, "reason")
		said, err = s.vote(ctx, request, vote)
	case "grant":
		said, err = describeGrant(approval.Grant(ctx, s.Home, request, store.Web))
	case "always":
		said, err = describeGrant(approval.AllowAlways(ctx, s.Home, request, store.Web))
	default:
		err = errors.New("the decision has to be approve, deny, grant or always")
	}
	if err != nil {
		return err
	}
	return render(w, "done", said)
}

func (s *Site) vote(ctx context.Context, request store.Request, vote store.Vote) (string, error) {
	if over := len(vote.Reason) - approval.MaxReason; over > 0 {
		return "", fmt.Errorf("nothing was denied: a reason has at most %d bytes, so shorten this one by %d", approval.MaxReason, over)
	}
	request, err := approval.Decide(ctx, s.Home, request.ID, vote)
	if err != nil {
		return "", err
	}
	return approval.Outcome(request), nil
}

func describeGrant(grant store.Grant, err error) (string, error) {
	return "Approved. " + approval.Terms(grant) + ".", err
}

func (s *Site) revoke(w http.ResponseWriter, r *http.Request) error {
	if err := approval.Revoke(r.Context(), s.Home, r.PathValue("id")); err != nil {
		return err
	}
	return render(w, "done", "The grant is revoked.")
}
