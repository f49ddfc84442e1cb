package acp

import (
	"errors"
	"fmt"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// setUpTimeout is how long a new agent has for each request that brings it to where the last one was.
const setUpTimeout = time.Minute

// livingAgent returns the agent. If that has died, it starts another, and greets it as the editor greeted the first.
func (r *Relay) livingAgent() (*agent, error) {
	r.mu.Lock()
	a, greeting := r.agent, r.greeting
	r.mu.Unlock()
	if a != nil {
		return a, nil
	}
	a, err := r.startAgent(ident.New())
	if err != nil {
		return nil, err
	}
	for _, m := range greeting {
		answer, err := a.call(m.Method, m.Params)
		if err != nil {
			a.kill("could not be set up")
			return nil, fmt.Errorf("the agent could not be started again: %w", err)
		}
		if m.Method == "initialize" {
			a.learn(answer)
		}
	}
	return a, nil
}

func (a *agent) learn(initialized jsonrpc.Message) {
	a.relay.mu.Lock()
	defer a.relay.mu.Unlock()
	switch can := initialized.Field("agentCapabilities"); {
	case can.Get("sessionCapabilities.resume").IsObject():
		a.reloadBy = "session/resume"
	case can.Get("loadSession").Bool():
		a.reloadBy = "session/load"
	}
}

// call makes a request of our own.
func (a *agent) call(method, params string) (jsonrpc.Message, error) {
	answers := make(chan jsonrpc.Message, 1)
	request := jsonrpc.Request(rawjson.Quote("chronoguard-"+ident.New()), method, params)
	if err := a.request(request, func(answer jsonrpc.Message) { answers <- answer }); err != nil {
		return jsonrpc.Message{}, err
	}
	select {
	case answer := <-answers:
		if answer.Error != "" {
			return answer, errors.New(answer.Text())
		}
		return answer, nil
	case <-time.After(setUpTimeout):
		a.kill("did not answer " + method)
		return jsonrpc.Message{}, fmt.Errorf("%s was not answered within %s", method, setUpTimeout)
	}
}

// reload gives a new agent a session of an earlier one, in the mode that the editor had chosen.
func (r *Relay) reload(a *agent, s *session) error {
	r.mu.Lock()
	isThere, method, settings := s.agent == a, a.reloadBy, s.settings
	r.mu.Unlock()
	if isThere {
		return nil
	}
	if method == "" {
		return errors.New("the agent has been started again, and cannot load this session. Begin a new one")
	}
	s.isReloading.Store(true)
	defer s.isReloading.Store(false)
	if _, err := a.call(method, rawjson.Set(s.params, "sessionId", rawjson.Quote(s.id))); err != nil {
		return fmt.Errorf("the agent has been started again, but did not load this session (%w). Begin a new one", err)
	}
	for _, m := range settings {
		if _, err := a.call(m.Method, m.Params); err != nil {
			return fmt.Errorf("the agent has been started again, but did not take the session's settings (%w). Begin a new session", err)
		}
	}
	r.mu.Lock()
	s.agent = a
	r.mu.Unlock()
	return nil
}
