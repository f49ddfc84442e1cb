package acp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/approval/hold"
	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/policy"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/saga"
)

// sharePermission shows a permission request in our channels beside the editor's own prompt. The first answer wins.
// Our side gives only a denial or a person's approval: no mode or rule allows what the agent wants a person to see.
func (r *Relay) sharePermission(ctx context.Context, q *question) {
	s := q.session
	r.mu.Lock()
	t := cmp.Or(s.turn, &turn{calls: map[string]*toolCall{}, approved: map[string]bool{}})
	q.call = t.note(q.Param("toolCall"))
	q.call.isBarred = true
	call := *q.call
	r.mu.Unlock()
	tool, arguments := call.asCall()

	rule := r.ruleFor(ctx, s, tool, arguments)
	// The editor's prompt is no channel, so it cannot meet a rule that names some, or that needs several people.
	mayEditorAnswer := rule.Action == policy.Ask && rule.Via == nil && rule.Approvals <= 1
	config := r.Config
	config.Policy = policy.Policy{Mode: policy.Gate, Rules: func() []policy.Rule { return []policy.Rule{rule} }}
	config.Asking.Hold = config.Asking.Timeout
	if mayEditorAnswer {
		config.Asking.OnNobody, config.Asking.Notify = hold.Wait, false
		r.show(q, 0)
	}
	err := r.hold(ctx, config, s, pipeline.Call{Tool: tool, Arguments: arguments, Peer: s.id + " " + q.shownID})

	refusal, _ := errors.AsType[approval.Refusal](err)
	switch {
	case err == nil:
		r.mu.Lock()
		for _, change := range gjson.Get(call.told, `content.#(type=="diff")#`).Array() {
			t.approved[contentDigest(change.Get("path"), change.Get("newText"))] = true
		}
		r.mu.Unlock()
		r.choose(q, "allow_once")
	case refusal.Decision == approval.Denied || !mayEditorAnswer:
		r.choose(q, "reject_once")
	}
}

// decide asks the person's rules about a call whose undo has not been planned.
func (r *Relay) decide(ctx context.Context, s *session, tool, arguments string) policy.Ruling {
	known := builtin.ToolNamed(tool)
	return r.Policy.Decide(ctx, policy.Call{
		Server: s.name, Tool: tool, Arguments: arguments, Class: known.Classify([]byte(arguments)).Class,
		Env: r.Env, Agent: r.Agent, Reversibility: string(compensate.Unknown),
	})
}

// noteChoice lets a call's time at work begin when it is allowed, and not when it was first told of.
func (r *Relay) noteChoice(q *question, kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.call != nil && strings.HasPrefix(kind, "allow") {
		q.call.isBarred, q.call.began = false, time.Now()
	}
}

// ruleFor returns the one rule under which a permission request is put to our channels.
func (r *Relay) ruleFor(ctx context.Context, s *session, tool, arguments string) policy.Rule {
	switch ruling := r.decide(ctx, s, tool, arguments); {
	case ruling.Action == policy.Deny:
		return policy.Rule{Name: cmp.Or(ruling.Name, "--mode block"), Action: policy.Deny}
	case ruling.Action == policy.Ask && ruling.Name != "":
		return policy.Rule{Name: ruling.Name, Action: policy.Ask, Approvals: ruling.Approvals, Via: ruling.Via}
	}
	return policy.Rule{Name: "the agent asks for permission", Action: policy.Ask}
}

// hold returns nil once people have approved a call. It makes no step: the turn's snapshot has what the call does.
func (r *Relay) hold(ctx context.Context, config pipeline.Config, s *session, call pipeline.Call) error {
	source := s.source
	source.Tools = pipeline.FixedTools(onlyAsked)
	p := pipeline.New(config, source, r.work)
	defer p.Close()
	ticket := p.Arrive(call)
	running, err := p.Begin(ctx, ticket)
	if err != nil {
		return err
	}
	p.Finish(running, pipeline.Outcome{Result: target.Result{Status: saga.Done}})
	return nil
}

// onlyAsked describes a tool that an agent asks about, and then runs itself.
func onlyAsked(name string) pipeline.Tool {
	tool := builtin.ToolNamed(name)
	tool.Own = true
	return tool
}

// chosenIn returns the kind of the option that an answer has chosen.
func (q *question) chosenIn(answer jsonrpc.Message) string {
	for _, option := range q.Param("options").Array() {
		if option.Get("optionId").Str == answer.Field("outcome.optionId").Str {
			return option.Get("kind").Str
		}
	}
	return "cancelled"
}

// choose answers a permission request with its option of a kind, unless the editor has answered.
// If there is no such option it cancels the request, and so never allows anything for always.
func (r *Relay) choose(q *question, kind string) {
	if !r.claim(q) {
		return
	}
	outcome := `{"outcome":"cancelled"}`
	if option := q.Param(`options.#(kind=="` + kind + `").optionId`); option.Exists() {
		outcome = `{"outcome":"selected","optionId":` + option.Raw + `}`
		r.noteChoice(q, kind)
	}
	r.mu.Lock()
	isShown := q.isShown
	r.mu.Unlock()
	if isShown {
		r.takeBack(q)
	}
	q.agent.send(jsonrpc.Response(q.ID, `{"outcome":`+outcome+`}`))
}
