package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A question is one of the agent's requests, from its arrival until it has its answer.
type question struct {
	jsonrpc.Message
	agent   *agent
	session *session
	// shownID is the id under which the editor gets it.
	shownID string
	// withdraw ends the wait for a person in our channels.
	withdraw context.CancelCauseFunc

	// The relay's lock guards the rest.

	// isShown is set once the editor has it, and may answer it.
	isShown bool
	// step is that of a write which the editor is making, or 0.
	step int64
	// call is the one that it asks permission for, or nil.
	call *toolCall
}

const (
	writeFile      = "fs/write_text_file"
	createTerminal = "terminal/create"
)

func isWrite(m jsonrpc.Message) bool { return m.Method == writeFile || m.Method == createTerminal }

func (r *Relay) ask(a *agent, m jsonrpc.Message) {
	q := &question{Message: m, agent: a, session: r.session(m), shownID: m.ID}
	if a.life != "" { // or a late answer to a dead agent could be taken for the answer to this
		q.shownID = rawjson.Quote("chronoguard-" + a.life + "-" + m.ID)
	}
	ctx, withdraw := context.WithCancelCause(r.work.Context())
	q.withdraw = withdraw
	r.mu.Lock()
	r.asked[jsonrpc.Key(q.shownID)] = q
	r.mu.Unlock()
	switch {
	case isWrite(m) && q.session == nil:
		r.refuse(q, errors.New("it belongs to no session"))
	case isWrite(m):
		r.holdWrite(ctx, q)
	case m.Method == "session/request_permission" && q.session != nil:
		r.work.Go(func() { r.sharePermission(ctx, q) })
	default:
		r.show(q, 0)
	}
}

// show passes a question to the editor, unless its agent has died. step is that of its write, or 0.
func (r *Relay) show(q *question, step int64) bool {
	r.mu.Lock()
	isOpen := r.asked[jsonrpc.Key(q.shownID)] == q
	q.isShown, q.step = isOpen, step
	r.mu.Unlock()
	switch {
	case isOpen && q.shownID == q.ID:
		r.tellEditor(q.Message)
	case isOpen:
		r.tellEditor(q.With("id", q.shownID))
	}
	return isOpen
}

// claim reports whether the caller is the first to answer a question.
func (r *Relay) claim(q *question) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isOpen := r.asked[jsonrpc.Key(q.shownID)] == q
	if isOpen {
		delete(r.asked, jsonrpc.Key(q.shownID))
	}
	return isOpen
}

// takeAnswer passes the editor's answer on, unless another has come first.
func (r *Relay) takeAnswer(m jsonrpc.Message) {
	r.mu.Lock()
	q := r.asked[jsonrpc.Key(m.ID)]
	isShown := q != nil && q.isShown
	r.mu.Unlock()
	if !isShown || !r.claim(q) {
		return
	}
	q.withdraw(approval.Refusal{Decision: approval.Withdrawn, Reason: "the editor has answered it: " + q.chosenIn(m)})
	r.noteChoice(q, q.chosenIn(m))
	r.endWrite(q, m)
	if q.shownID != q.ID {
		m = m.With("id", q.ID)
	}
	q.agent.send(m)
}

// takeBack asks the editor to stop showing a question. One that does not know this notification ignores it.
func (r *Relay) takeBack(q *question) {
	r.tellEditor(jsonrpc.Message{Line: `{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":` + q.shownID + "}}\n"})
}

func (r *Relay) refuse(q *question, why error) {
	if r.claim(q) {
		q.agent.send(jsonrpc.Failure(q.ID, jsonrpc.CodeNotSent, fmt.Sprintf("[chronoguard] %s was not run: %v.", q.Method, why)))
	}
}

func (r *Relay) withdrawHeld(matches func(*question) bool, why string) (matched []*question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.asked {
		if matches(q) {
			q.withdraw(approval.Refusal{Decision: approval.Withdrawn, Reason: why})
			matched = append(matched, q)
		}
	}
	return matched
}

// cancelQuestion takes the news that an agent no longer wants an answer.
func (r *Relay) cancelQuestion(a *agent, id string) {
	isMeant := func(q *question) bool { return q.agent == a && jsonrpc.Key(q.ID) == jsonrpc.Key(id) }
	for _, q := range r.withdrawHeld(isMeant, "the agent has given it up") {
		r.mu.Lock()
		isShown := q.isShown
		r.mu.Unlock()
		if isShown {
			r.takeBack(q)
		}
	}
}

// dropQuestions ends those of an agent that has died.
func (r *Relay) dropQuestions(dead *agent) {
	for _, q := range r.withdrawHeld(func(q *question) bool { return q.agent == dead }, "the agent has exited") {
		if !r.claim(q) {
			continue
		}
		r.mu.Lock()
		isShown, step := q.isShown, q.step
		r.mu.Unlock()
		if isShown {
			r.takeBack(q)
		}
		if step != 0 {
			r.finish(q.session, step, target.Result{Status: saga.Unknown, Text: "the agent exited before the editor had answered"})
		}
	}
}

// holdWrite puts a write that the editor is to make through the pipeline.
func (r *Relay) holdWrite(ctx context.Context, q *question) {
	through := q.session.gated
	digest := contentDigest(q.Param("path"), q.Param("content"))
	arguments := argumentsOf(q.Message)
	// An approval of the same content stands in for the mode's question, but not for a rule's.
	ruling := r.decide(ctx, q.session, q.Method, arguments)
	mayBeApproved := q.Method == writeFile && ruling.Name == ""
	r.mu.Lock()
	t := q.session.turn
	if mayBeApproved && t != nil && t.approved[digest] {
		delete(t.approved, digest)
		through = q.session.logged
	}
	r.mu.Unlock()
	ticket := through.Arrive(t.call(q.session, q.Method, arguments))
	r.work.Go(func() {
		running, err := through.Begin(ctx, ticket)
		if err != nil {
			r.refuse(q, err)
			return
		}
		step := running.Step()
		through.Pause(running)
		if !r.show(q, step) && step != 0 {
			r.finish(q.session, step, target.Result{Status: saga.Failed, Text: "the agent exited before it was sent", NotSent: true})
		}
	})
}

func contentDigest(path, content gjson.Result) string { return ident.Digest(path.Str, content.Str) }

// argumentsOf gives a terminal's command as one line for a shell.
func argumentsOf(m jsonrpc.Message) string {
	arguments := rawjson.Delete(rawjson.Delete(m.Params, "sessionId"), "_meta")
	if m.Method != createTerminal {
		return arguments
	}
	var words []string
	for _, variable := range variablesIn(m.Param("env")) {
		words = append(words, variable.Name+"="+quoted(variable.Value))
	}
	words = append(words, m.Param("command").Str) // editors give it to a shell as it is
	for _, argument := range m.Param("args").Array() {
		words = append(words, quoted(argument.Str))
	}
	arguments = rawjson.Delete(rawjson.Delete(arguments, "args"), "env")
	return rawjson.Set(arguments, "command", rawjson.Quote(strings.Join(words, " ")))
}

func quoted(word string) string {
	if plainWord, err := syntax.Quote(word, syntax.LangBash); err == nil {
		return plainWord
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// endWrite finishes the step that an answer of the editor tells the end of, if there is one.
func (r *Relay) endWrite(q *question, answer jsonrpc.Message) {
	if q.session == nil {
		return
	}
	r.mu.Lock()
	step, t := q.step, q.session.turn
	switch terminal := cmp.Or(answer.Field("terminalId").Str, q.Param("terminalId").Str); {
	case t == nil || answer.Error != "":
	case q.Method == createTerminal && step != 0:
		t.terminals[terminal] = step
		step = 0
	case q.Method == "terminal/wait_for_exit" || q.Method == "terminal/release" || answer.Field("exitStatus").IsObject():
		step = t.terminals[terminal]
		delete(t.terminals, terminal)
	}
	r.mu.Unlock()
	switch {
	case step == 0:
	case answer.Error != "":
		r.finish(q.session, step, target.Result{Status: saga.Failed, Text: answer.Text()})
	default:
		r.finish(q.session, step, target.Result{Status: saga.Done})
	}
}
