package approval

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// GrantFor is how long a grant lasts.
const GrantFor = 15 * time.Minute

// LocalPerson names whoever is at this machine. It is the account, so the
// terminal and the client's form count as one person toward a quorum.
func LocalPerson() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "unknown user"
}

// NoSuchRequest is the error for an id that the store does not have.
func NoSuchRequest(id string) error {
	return store.VoteError(fmt.Sprintf("there is no request %q; `chronoguard approvals` lists them", id))
}

// Decide counts a person's decision, from any channel, and records it.
func Decide(ctx context.Context, h *home.Home, id string, vote store.Vote) (store.Request, error) {
	vote.Reason = plain.Clip(vote.Reason, 1000)
	var r store.Request
	err := withdrawIfOrphaned(ctx, h, id)
	if err == nil {
		r, err = h.Store.Vote(ctx, id, vote)
	}
	if errors.Is(err, store.ErrNotFound) {
		return r, NoSuchRequest(id)
	} else if err != nil {
		return r, err
	}
	card, decision := CardOf(r), store.Denied
	if vote.Approve {
		decision = store.Approved
	}
	h.Audit.Record(auditlog.Vote, auditlog.Entry{Server: card.Server, Tool: card.Tool, Request: id,
		Decision: string(decision), By: vote.Person, Via: string(vote.Via), Reason: vote.Reason})
	return r, nil
}

// Grant approves a request, and lets its tool run on its server without asking for a while.
func Grant(ctx context.Context, h *home.Home, r store.Request, via store.Channel) (store.Grant, error) {
	card := CardOf(r)
	if card.GrantKey == "" {
		what := "a call whose tool differs from its pin, or whose rule has approvals or via,"
		switch {
		case card.Class == classify.Destructive:
			what = "a destructive call"
		case card.RunsText:
			what = "a call of a tool that runs any SQL, command or code"
		}
		return store.Grant{}, store.VoteError("nothing was approved: " + what + " is approved one at a time")
	}
	g := store.Grant{ID: ident.New(), ServerKey: card.GrantKey, Server: card.Server, Tool: card.Tool, Person: LocalPerson(), Expires: time.Now().Add(GrantFor)}
	if _, err := Decide(ctx, h, r.ID, store.Vote{Person: g.Person, Via: via, Approve: true}); err != nil {
		return g, err
	}
	err := h.Audit.Sync(auditlog.Grant, auditlog.Entry{Server: g.Server, Tool: g.Tool, Grant: g.ID, By: g.Person, Via: string(via),
		Reason: "until " + g.Expires.UTC().Format(time.RFC3339)})
	if err != nil {
		return g, err
	}
	return g, h.Store.AddGrant(ctx, g)
}

// Revoke ends a grant.
func Revoke(ctx context.Context, h *home.Home, id string) error {
	revoked, err := h.Store.RevokeGrant(ctx, id)
	if err == nil && !revoked {
		return fmt.Errorf("no grant %q is in force; `chronoguard grants` lists them", id)
	}
	if err == nil {
		h.Audit.Record(auditlog.Revoke, auditlog.Entry{Grant: id, By: LocalPerson()})
	}
	return err
}

// Deciders returns the people whose votes decided a request, and their channels.
func Deciders(r store.Request) (people, channels string) {
	var by []string
	var via []store.Channel
	for _, vote := range r.Votes {
		if vote.Approve == (r.State != store.Denied) {
			by, via = append(by, vote.Person), append(via, vote.Via)
		}
	}
	return strings.Join(by, ", "), store.JoinChannels(via)
}

// Quorum says how far a request that needs several people has come, or "".
func Quorum(r store.Request) string {
	if r.Needed < 2 {
		return ""
	}
	return fmt.Sprintf("%d of %d approvals", len(r.Votes), r.Needed)
}

// Outcome tells a person what their vote has done to a request.
func Outcome(r store.Request) string {
	switch title := CardOf(r).Title(); {
	case r.State == store.Pending:
		return fmt.Sprintf("Counted: %s now has %s.", title, Quorum(r))
	case r.State == store.Denied:
		return fmt.Sprintf("Denied %s.", title)
	case r.Holder == "":
		return fmt.Sprintf("Approved %s. It runs when the agent makes the same call again.", title)
	default:
		return fmt.Sprintf("Approved %s.", title)
	}
}
