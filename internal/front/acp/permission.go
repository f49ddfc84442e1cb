package acp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
)

// sharePermission shows a permission request in our channels beside the editor's own prompt. The first answer wins.
// See https://agentclientprotocol.com/protocol/tool-calls#requesting-permission
func (q *question) sharePermission(ctx context.Context) {
	s := q.session
	call := q.barCall()
	tool, arguments := call.asCall()
	isOffered, isCancelled := false, false
	q.inItsTurn(func(t *turn) { isCancelled = t.isCancelled })
	if isCancelled {
		q.choose(cancelled)
		return
	}
	permission, err := s.pipeline.Ask(ctx, pipeline.Call{Tool: tool, Arguments: arguments, Peer: s.id + " " + q.shownID}, func() {
		isOffered = true
		q.show(0)
	})
	refusal, _ := errors.AsType[approval.Refusal](err)
	switch {
	case err == nil:
		q.keepPermission(call, permission)
		q.choose("allow_once")
	case refusal.Decision == approval.Withdrawn && !isOffered: // an editor that has the request answers it itself
		q.choose(cancelled)
	case refusal.Decision == approval.Denied || !isOffered:
		q.choose("reject_once")
	}
}

// cancelled is the answer that a request must get once its turn is cancelled. It is no kind of option.
// See https://agentclientprotocol.com/protocol/prompt-turn#cancellation
const cancelled = "cancelled"

// barCall notes that the question's call waits for permission, and returns what is known of it.
func (q *question) barCall() toolCall {
	s := q.session
	s.mu.Lock()
	defer s.mu.Unlock()
	q.turn = s.turn
	call := cmp.Or(q.turn, newTurn("")).note(q.Param("toolCall"))
	call.isBarred = true
	return *call
}

// inItsTurn changes the turn in which permission was asked for, unless that has ended.
func (q *question) inItsTurn(change func(*turn)) {
	s := q.session
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.turn != nil && q.turn == s.turn {
		change(q.turn)
	}
}

// keepPermission spares people a second question when the agent has the editor write what they have approved.
func (q *question) keepPermission(call toolCall, permission pipeline.Permission) {
	q.inItsTurn(func(t *turn) {
		for _, change := range gjson.Get(call.told, `content.#(type=="diff")#`).Array() {
			t.permissions[contentDigest(change.Get("path"), change.Get("newText"))] = permission
		}
	})
}

// noteChoice lets a call's time at work begin when it is allowed, and not when it was first told of.
func (q *question) noteChoice(kind string) {
	if !strings.HasPrefix(kind, "allow") {
		return
	}
	q.inItsTurn(func(t *turn) {
		call := t.calls[q.Param("toolCall.toolCallId").Str]
		call.isBarred = false
		call.began = time.Now()
	})
}

// chosenIn returns the kind of the option that an answer has chosen.
func (q *question) chosenIn(answer jsonrpc.Message) string {
	for _, option := range q.Param("options").Array() {
		if option.Get("optionId").Str == answer.Field("outcome.optionId").Str {
			return option.Get("kind").Str
		}
	}
	return cancelled
}

// choose answers a permission request with its option of a kind, unless the editor has answered.
// If there is no such option it cancels the request, and so never allows anything for always.
func (q *question) choose(kind string) {
	reached, isFirst := q.claim()
	if !isFirst {
		return
	}
	outcome := `{"outcome":"cancelled"}`
	if option := q.Param(`options.#(kind=="` + kind + `").optionId`); option.Exists() {
		outcome = `{"outcome":"selected","optionId":` + option.Raw + `}`
		q.noteChoice(kind)
	}
	if reached.isShown {
		q.takeBack()
	}
	q.agent.send(jsonrpc.Response(q.ID, `{"outcome":`+outcome+`}`))
}
