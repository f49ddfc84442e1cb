package report

import (
	"cmp"
	"fmt"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
)

// This file keeps a row's decision in step with its request. One vote is not yet a decision.

func (r *Row) openRequest(id string, needed int) {
	r.Request = id
	r.needed = needed
	r.Votes = nil
	r.showRequest(store.Pending)
}

func (r *Row) addVote(vote store.Vote) {
	r.Votes = append(r.Votes, vote)
	switch {
	case !vote.Approve:
		r.showRequest(store.Denied)
	case len(r.Votes) == r.needed:
		r.showRequest(store.Approved)
	default:
		r.showRequest(store.Pending)
	}
}

func (r *Row) closeRequest(state store.RequestState, why string) {
	r.showRequest(state)
	if r.Step == 0 && why != "" {
		r.Reason = why
	}
}

// showRequest makes the state of its request the row's decision. A write that has a step was
// put to its client's dialog, where it may run whatever becomes of the request.
func (r *Row) showRequest(state store.RequestState) {
	if r.Step != 0 {
		return
	}
	r.Decision = string(state)
	r.By, r.Via = approval.Deciders(store.Request{State: state, Votes: r.Votes})
	r.Reason = r.explainVotes()
}

func (r *Row) explainVotes() string {
	isEnough := r.needed > 0 && len(r.Votes) >= r.needed
	switch {
	case len(r.Votes) == 0:
		return ""
	case r.Decision == string(store.Denied):
		return r.Votes[len(r.Votes)-1].Reason
	case r.Decision == string(store.Approved):
		return "it runs when the agent makes the call again"
	case isEnough:
		return "it was approved, but the agent did not make the call again"
	case r.needed > 0:
		return fmt.Sprintf("%d of %d approvals", len(r.Votes), r.needed)
	}
	return ""
}

// decide takes in a record of the event decision.
func (r *Row) decide(e auditlog.Entry) {
	r.Request = cmp.Or(e.Request, r.Request)
	decision := approval.Decision(e.Decision)
	isLetThrough := decision == approval.Allowed || decision == approval.Approved || decision == approval.Asked
	switch {
	case decision == approval.Pending && r.Decision != "": // a vote may have come just before this record
		return
	case decision == approval.Pending || decision == approval.Expired:
		r.showRequest(store.RequestState(decision))
		return
	case decision == approval.Withdrawn:
		r.closeRequest(store.Withdrawn, e.Reason)
		return
	case isLetThrough && r.Step == 0:
		r.Status = NotSeen
	}
	r.Decision = e.Decision
	r.By, r.Via = e.By, e.Via
	r.Reason = e.Reason
	if decision == approval.Allowed || decision == approval.Denied {
		r.By = decider(e.By, e.Rule, e.Via)
	}
	if last := len(r.Votes) - 1; decision == approval.Denied && last >= 0 && !r.Votes[last].Approve {
		r.Reason = r.Votes[last].Reason
	}
}

// decider returns who let a write through or refused it.
func decider(people, rule, via string) string {
	switch {
	case people != "":
		return people
	case via == "on-no-tty":
		return via
	case rule != "":
		return "rule " + rule
	}
	return "mode"
}
