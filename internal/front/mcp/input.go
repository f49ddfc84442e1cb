package mcp

import (
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/sys/background"
)

// This file is for writes whose server wants input from a person first. From
// 2026-07-28 on, the server answers the call with its question, and the client
// makes the call again. Before that, the server sends a request of its own.

func wantsInput(m jsonrpc.Message) bool { return m.Field("resultType").Str == "input_required" }

// pauseRound keeps the step of a write whose server has answered with a question.
// The client may come back with the input, once, as another round of the same step.
func (s *Session) pauseRound(c *call, question jsonrpc.Message) {
	key := s.pipeline.Digest(c.ticket) + question.Field("requestState").Str
	paused := s.pipeline.Pause(c.running)
	if displaced, had := s.rounds.put(key, paused); had {
		s.pipeline.Abandon(displaced, "the server asked for input, and the call was made anew")
	}
	s.work.Go(func() {
		background.Sleep(s.work.Context(), s.Asking.Timeout)
		if _, taken := s.rounds.takeIf(key, func(other pipeline.Paused) bool { return other == paused }); taken {
			s.pipeline.Abandon(paused, "the server asked for input, and the client never came back")
		}
	})
}

// resumeRound finds the paused write that a call continues. A requestState alone
// proves nothing: it has to be the one that the server gave to an identical call.
func (s *Session) resumeRound(c *call) {
	state := c.msg.Param("requestState")
	bringsInput := state.Exists() || c.msg.Param("inputResponses").Exists()
	if !bringsInput || !c.ticket.MayWait() {
		return
	}
	if earlier, found := s.rounds.take(s.pipeline.Digest(c.ticket) + state.Str); found {
		c.ticket.Continues(earlier)
	}
}

// serverAsks lets other writes pass the one that now waits for a person.
func (s *Session) serverAsks(question jsonrpc.Message) {
	if recheck := s.pipeline.StepAside(); recheck != nil {
		s.rechecks.put(jsonrpc.Key(question.ID), recheck)
	}
}

// questionAnswered passes on m after its recheck, if it is an answer that needs one.
func (s *Session) questionAnswered(m jsonrpc.Message) bool {
	recheck, found := s.rechecks.take(jsonrpc.Key(m.ID))
	if found {
		s.work.Go(func() {
			recheck()
			s.server.Forward(m, nil)
		})
	}
	return found
}
