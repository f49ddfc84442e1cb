package acp

import (
	"context"
	"fmt"
	"sync"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// questions are the agent's requests that have no answer yet. The editor and our own
// channels may both answer one, and the first wins. They are safe for concurrent use.
type questions struct {
	editor *editor

	mu sync.Mutex // guards open, and the progress of each question
	// open has them by the key of the id that the editor is given.
	open map[string]*question
}

// A question is one of the agent's requests, from its arrival until it has its answer.
type question struct {
	jsonrpc.Message
	all     *questions
	agent   *agent
	session *session // nil if it names none that is known
	// shownID is the id under which the editor gets it.
	shownID string
	// withdraw ends the wait for a person in our channels.
	withdraw context.CancelCauseFunc
	progress progress
	// turn is the one in which it has asked for permission, or nil. The session's lock guards it.
	turn *turn
}

type progress struct {
	// isShown is set once the editor has the question, and may answer it.
	isShown bool
	// step is that of a write which the editor is making, or 0.
	step int64
}

// add opens a question. The context ends when it is withdrawn.
func (all *questions) add(ctx context.Context, a *agent, s *session, m jsonrpc.Message) (context.Context, *question) {
	q := &question{Message: m, all: all, agent: a, session: s, shownID: m.ID}
	if a.life != "" { // or a late answer to a dead agent could be taken for the answer to this
		q.shownID = rawjson.Quote("chronoguard-" + a.life + "-" + m.ID)
	}
	ctx, q.withdraw = context.WithCancelCause(ctx)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[jsonrpc.Key(q.shownID)] = q
	return ctx, q
}

func (all *questions) hasAny() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.open) > 0
}

// shownAs returns the open question that the editor has under an id, or nil.
func (all *questions) shownAs(id string) *question {
	all.mu.Lock()
	defer all.mu.Unlock()
	if q := all.open[jsonrpc.Key(id)]; q != nil && q.progress.isShown {
		return q
	}
	return nil
}

// takeAnswer passes the editor's answer on, unless another has come first.
func (all *questions) takeAnswer(m jsonrpc.Message) {
	q := all.shownAs(m.ID)
	if q == nil {
		return
	}
	reached, isFirst := q.claim()
	if !isFirst {
		return
	}
	q.withdraw(approval.Refusal{Decision: approval.Withdrawn, Reason: "the editor has answered it: " + q.chosenIn(m)})
	q.noteChoice(q.chosenIn(m))
	if q.session != nil {
		q.session.endWrite(q.Message, reached.step, m)
	}
	if q.shownID != q.ID {
		m = m.With("id", q.ID)
	}
	q.agent.send(m)
}

// withdraw ends the wait in our channels for the questions that match, and returns them. They stay open.
func (all *questions) withdraw(matches func(*question) bool, why string) (matched []*question) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, q := range all.open {
		if matches(q) {
			q.withdraw(approval.Refusal{Decision: approval.Withdrawn, Reason: why})
			matched = append(matched, q)
		}
	}
	return matched
}

// cancel withdraws a question to which its agent no longer wants an answer.
func (all *questions) cancel(a *agent, id string) {
	isMeant := func(q *question) bool { return q.agent == a && jsonrpc.Key(q.ID) == jsonrpc.Key(id) }
	for _, q := range all.withdraw(isMeant, "the agent has given it up") {
		if all.shownAs(q.shownID) == q {
			q.takeBack()
		}
	}
}

// dropAllOf ends the questions of an agent that has died.
func (all *questions) dropAllOf(dead *agent) {
	for _, q := range all.withdraw(func(q *question) bool { return q.agent == dead }, "the agent has exited") {
		reached, isFirst := q.claim()
		if isFirst && reached.isShown {
			q.takeBack()
		}
		if isFirst && reached.step != 0 {
			q.session.finish(reached.step, target.Result{Status: saga.Unknown, Text: "the agent exited before the editor had answered"})
		}
	}
}

// show passes the question to the editor, and reports whether it was still open. step is that of its write, or 0.
func (q *question) show(step int64) bool {
	q.all.mu.Lock()
	isOpen := q.all.open[jsonrpc.Key(q.shownID)] == q
	q.progress = progress{isShown: isOpen, step: step}
	q.all.mu.Unlock()
	switch {
	case isOpen && q.shownID == q.ID:
		q.all.editor.send(q.Message)
	case isOpen:
		q.all.editor.send(q.With("id", q.shownID))
	}
	return isOpen
}

// claim closes the question. It says how far that had come, and whether the caller is the first to answer it.
func (q *question) claim() (reached progress, isFirst bool) {
	q.all.mu.Lock()
	defer q.all.mu.Unlock()
	isFirst = q.all.open[jsonrpc.Key(q.shownID)] == q
	if isFirst {
		delete(q.all.open, jsonrpc.Key(q.shownID))
	}
	return q.progress, isFirst
}

// takeBack asks the editor to stop showing the question. One that does not know this notification ignores it.
func (q *question) takeBack() {
	q.all.editor.send(jsonrpc.Message{Line: `{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":` + q.shownID + "}}\n"})
}

func (q *question) refuse(why error) {
	if _, isFirst := q.claim(); isFirst {
		q.agent.send(jsonrpc.Failure(q.ID, jsonrpc.CodeNotSent, fmt.Sprintf("[chronoguard] %s was not run: %v.", q.Method, why)))
	}
}
