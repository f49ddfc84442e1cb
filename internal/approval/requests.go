package approval

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
)

// Open returns the live request of an identical call, or else stores want as a
// new one and records that. call is the id of the call in the audit log.
func Open(ctx context.Context, h *home.Home, want store.Request, call string) (store.Opening, error) {
	opening, err := h.Store.OpenRequest(ctx, want)
	if opening.Replaced != nil {
		logClosed(h, *opening.Replaced)
	}
	if opening.IsNew {
		card := CardOf(opening.Request)
		h.Audit.Record(auditlog.Request, auditlog.Entry{Server: card.Server, Tool: card.Tool, Call: call, Request: opening.ID,
			Needed: opening.Needed, Rule: card.Rule, Via: store.JoinChannels(opening.Via)})
	}
	return opening, err
}

// Withdraw ends a request that is pending, or approved and not yet used. It reports whether it was.
func Withdraw(ctx context.Context, h *home.Home, r store.Request, why string) (bool, error) {
	r.State, r.Outcome = store.Withdrawn, why
	return closeRequest(ctx, h, r)
}

// Expire stores and records that a request's time has run out. It reads as expired even before that.
func Expire(ctx context.Context, h *home.Home, r store.Request) error {
	r.State, r.Outcome = store.Expired, ""
	_, err := closeRequest(ctx, h, r)
	return err
}

func closeRequest(ctx context.Context, h *home.Home, r store.Request) (bool, error) {
	closed, err := h.Store.CloseRequest(ctx, r.ID, r.State, r.Outcome)
	if closed {
		logClosed(h, r)
	}
	return closed, err
}

func logClosed(h *home.Home, r store.Request) {
	card := CardOf(r)
	h.Audit.Record(auditlog.Request, auditlog.Entry{Server: card.Server, Tool: card.Tool, Request: r.ID, Status: string(r.State), Reason: r.Outcome})
}

// Sweep closes the requests that have expired, or whose guard died while it
// held the call. It returns those that still wait for a decision, oldest first.
func Sweep(ctx context.Context, h *home.Home) (pending []store.Request, err error) {
	open, err := h.Store.OpenRequests(ctx)
	if err != nil {
		return nil, err
	}
	alive := map[string]bool{"": true}
	for _, r := range open {
		if _, known := alive[r.Holder]; !known {
			alive[r.Holder] = h.Store.Alive(ctx, r.Holder)
		}
		switch {
		case r.State == store.Expired:
			err = Expire(ctx, h, r)
		case !alive[r.Holder]:
			_, err = Withdraw(ctx, h, r, guardGone)
		case r.State == store.Pending:
			pending = append(pending, r)
		}
		if err != nil {
			return nil, err
		}
	}
	return pending, nil
}

const guardGone = "its guard has gone"

// withdrawIfOrphaned keeps a vote from counting for a call whose guard died while it held it.
func withdrawIfOrphaned(ctx context.Context, h *home.Home, id string) error {
	r, err := h.Store.Request(ctx, id)
	if err == nil && r.State == store.Pending && r.Holder != "" && !h.Store.Alive(ctx, r.Holder) {
		_, err = Withdraw(ctx, h, r, guardGone)
	}
	return err
}

// HowToDecide tells an agent, or whoever reads stderr, where a request can be decided.
func HowToDecide(r store.Request) string {
	if !slices.Contains(r.Via, store.Terminal) {
		return "a person decides it through " + store.JoinChannels(r.Via)
	}
	how := fmt.Sprintf("a person decides it with `chronoguard approve %s` in a terminal", r.ID)
	if slices.Contains(r.Via, store.Slack) {
		how += ", or in Slack"
	}
	return how
}
