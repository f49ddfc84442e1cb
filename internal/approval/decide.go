package approval

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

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

// MaxReason is how many bytes of a person's reason the agent gets.
const MaxReason = 1000

// Decide counts a person's decision, from any channel, and records it.
func Decide(ctx context.Context, h *home.Home, id string, vote store.Vote) (store.Request, error) {
	vote.Reason = plain.Clip(vote.Reason, MaxReason)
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

// Ending says who decided a request that is no longer pending, where, and whether its call ran.
func Ending(r store.Request) Line {
	people, channels := Deciders(r)
	by := fmt.Sprintf("by %s through %s", people, channels)
	approvers := ""
	if people != "" {
		approvers = " It had been approved " + by + "."
	}
	line := func(tone Tone, text string) Line { return Line{Text: plain.Line(redact.Text(text)), Tone: tone} }
	switch {
	case r.State == store.Denied && r.Votes[len(r.Votes)-1].Reason != "":
		return line(Danger, fmt.Sprintf("Denied %s, and not run: %s", by, r.Votes[len(r.Votes)-1].Reason))
	case r.State == store.Denied:
		return line(Danger, "Denied "+by+", and not run.")
	case r.State != store.Approved && CardOf(r).IsInDialog:
		return line(Quiet, "It can no longer be decided here. The timeline shows whether it was allowed in the client's own dialog.")
	case r.State == store.Expired:
		return line(Quiet, "Expired, and not run."+approvers)
	case r.State == store.Withdrawn:
		return line(Quiet, "Withdrawn: "+r.Outcome+"."+approvers)
	case !r.Taken && r.Holder == "":
		return line(Good, "Approved "+by+". It runs when the agent makes the same call again.")
	case r.Outcome == "":
		return line(Good, "Approved "+by+". Its end has not been reported.")
	case r.Outcome == string(saga.Done):
		return line(Good, "Approved "+by+". It ran.")
	}
	return line(Danger, "Approved "+by+". Its outcome: "+r.Outcome+".")
}
