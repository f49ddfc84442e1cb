package mcp

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// formPrefix starts the ids and request states of our forms. The rest is random
// and is good once, so it can be neither forged nor replayed.
const (
	formPrefix = "chronoguard-form-"
	formKey    = "chronoguard_approval"
)

// A form is a request that is shown in the client (MCP elicitation).
type form struct {
	request string
	// answers takes the answer in a session that began with initialize.
	answers chan<- string

	// From 2026-07-28 on, the call itself comes back with the answer. These are
	// its digest, and what it carried for the server.
	digest                       string
	requestState, inputResponses string
}

func (s *Session) addForm(f *form) (token string) {
	token = formPrefix + rand.Text()
	s.forms.put(token, f)
	return token
}

func showsForms(capabilities gjson.Result) bool {
	elicitation := capabilities.Get("elicitation")
	return elicitation.IsObject() && (elicitation.Get("form").Exists() || !elicitation.Get("url").Exists())
}

// formParams asks for a boolean that defaults to false: without a default, one client preselects true.
func formParams(r store.Request) string {
	card := approval.CardOf(r)
	text := card.Headline() + "\n\nchronoguard holds this call for your approval.\n" + approval.Text(card.Lines(approval.Brief))
	if card.Shortened(approval.Brief) {
		text += "\n\nIn full: chronoguard approvals " + r.ID
	}
	return `{"message":` + rawjson.Quote(text) + `,"requestedSchema":{"type":"object","properties":` +
		`{"approve":{"type":"boolean","title":"Run this call","default":false}},"required":["approve"]}}`
}

// countAnswer reports whether a person answered. "cancel", like an error, means that nobody is there.
func (s *Session) countAnswer(request, answer string) bool {
	action := gjson.Get(answer, "action").Str
	if action != "accept" && action != "decline" {
		return false
	}
	approves := action == "accept" && gjson.Get(answer, "content.approve").Type == gjson.True
	vote := store.Vote{Person: approval.LocalPerson(), Via: store.Client, Approve: approves}
	if _, err := approval.Decide(s.work.Context(), s.Home, request, vote); err != nil {
		slog.Warn("the answer from the client's form did not count", "error", err)
	}
	return true
}

// heldCall is the client's part in asking about one call. It is a [hold.Client].
type heldCall struct {
	session *Session
	call    *call
}

// Progress sends progress if the client asked for it.
func (h heldCall) Progress(r store.Request) {
	s, c := h.session, h.call
	_, isInFlight := s.requests.find(c.id) // a question about a rollback outlasts its call
	if c.progressToken == "" || !isInFlight {
		return
	}
	m := s.progress.next(c.progressToken, "Waiting for approval: "+approval.HowToDecide(r))
	m.About = jsonrpc.Key(c.id)
	s.send(m)
}

// ShowForm shows the form in a session that began with initialize.
func (h heldCall) ShowForm(ctx context.Context, r store.Request) bool {
	s := h.session
	if !showsForms(gjson.Get(s.server.Greeting().Initialize, "capabilities")) {
		return false
	}
	answers := make(chan string, 1)
	token := s.addForm(&form{request: r.ID, answers: answers})
	m := jsonrpc.Request(rawjson.Quote(token), "elicitation/create", formParams(r))
	m.About = jsonrpc.Key(h.call.id)
	s.send(m)
	select {
	case answer := <-answers:
		return s.countAnswer(r.ID, answer)
	case <-ctx.Done():
		s.forms.take(token)
		s.send(jsonrpc.Cancel(m.ID, "the request is no longer open"))
		return true
	}
}

// formAnswered reports whether m answers a form of ours, however late.
func (s *Session) formAnswered(m jsonrpc.Message) bool {
	token := gjson.Parse(m.ID).Str
	if !strings.HasPrefix(token, formPrefix) {
		return false
	}
	if f, found := s.forms.take(token); found && f.answers != nil {
		f.answers <- m.Result
	}
	return true
}

// returnedForm ends a round of a call by asking the client to show a form.
type returnedForm struct{ result jsonrpc.Message }

func (returnedForm) Error() string { return "waiting for the client's form" }

// FormReturned is for [pipeline.FormReturned].
func (returnedForm) FormReturned() {}

// ReturnForm has a client from 2026-07-28 on show the form.
func (h heldCall) ReturnForm(ctx context.Context, r store.Request) error {
	s, c := h.session, h.call
	if c.formShown == r.ID || !showsForms(c.msg.Param(jsonrpc.PathCapabilities)) {
		return nil
	}
	token := s.addForm(&form{
		request: r.ID, digest: s.pipeline.Digest(c.ticket),
		requestState: c.msg.Param("requestState").Raw, inputResponses: c.msg.Param("inputResponses").Raw,
	})
	context.AfterFunc(ctx, func() { s.forms.take(token) })
	question := `{"method":"elicitation/create","params":` + rawjson.Set(formParams(r), "mode", `"form"`) + `}`
	result := `{"resultType":"input_required","inputRequests":{"` + formKey + `":` + question + `},"requestState":"` + token + `"}`
	return returnedForm{jsonrpc.Response(c.id, result)}
}

func isFormRetry(m jsonrpc.Message) bool {
	return strings.HasPrefix(m.Param("requestState").Str, formPrefix)
}

// resumeForm counts the answer that a call has come back with, and makes the
// call again what it was.
func (s *Session) resumeForm(c *call) {
	if !isFormRetry(c.msg) {
		return
	}
	f, found := s.forms.take(c.msg.Param("requestState").Str)
	if found && f.digest == s.pipeline.Digest(c.ticket) {
		c.formShown = f.request
		s.countAnswer(f.request, c.msg.Param("inputResponses."+formKey).Raw)
	} else {
		f = &form{}
	}
	c.msg = c.msg.With("params.requestState", f.requestState).With("params.inputResponses", f.inputResponses)
}
