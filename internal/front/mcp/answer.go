package mcp

import (
	"errors"
	"fmt"

	"github.com/chronoguard/chronoguard/internal/front/mcp/notice"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/saga"
)

// answer gives the client the result of a call, with the report of a rollback
// that it set off. If the client has had an answer, or wants none, the report
// waits for the next result.
func (s *Session) answer(c *call, m jsonrpc.Message, report string) {
	isWanted := !c.answered && c.cancelLine.Load() == nil
	if !isWanted {
		s.pipeline.Notices.Add(report)
	}
	if c.answered {
		return
	}
	c.answered = true
	sent := s.requests.release(c.id)
	if sent == nil {
		return
	}
	defer sent()
	s.progress.forget(c.progressToken)
	if isWanted {
		s.sendResult(c, m, report)
	}
}

// sendResult sends a result with the report, and with whatever else waits for the agent.
func (s *Session) sendResult(c *call, m jsonrpc.Message, report string) {
	nothingWaits := report == "" && !s.pipeline.Notices.MayWait()
	if nothingWaits || wantsInput(m) || taskOf(m) != "" {
		s.send(m)
		return
	}
	schema := s.server.LastTools().ToolOrUnlisted(c.ticket.Tool).Field("outputSchema")
	isOpen := notice.Open(schema) || s.Agent != "" && notice.Widenable(schema)
	s.pipeline.Notices.Deliver(pipeline.Delivery{
		Report:        report,
		TakesReports:  notice.Reaches(m, true),
		TakesMessages: notice.Reaches(m, isOpen),
		Send: func(text string) error {
			if text == "" {
				return s.client.Send(m)
			}
			return s.client.Send(notice.Attach(m, text, isOpen))
		},
	})
}

// answerFor gives a request an answer even if the server gave none.
func answerFor(request jsonrpc.Message, r upstream.Reply) jsonrpc.Message {
	switch {
	case r.Err == nil:
		return r.Message
	case errors.Is(r.Err, saga.ErrNotSent):
		return jsonrpc.Failure(request.ID, jsonrpc.CodeNotSent, "chronoguard: "+r.Err.Error())
	}
	return jsonrpc.Failure(request.ID, jsonrpc.CodeNoAnswer, "chronoguard: no answer, so the outcome is unknown: "+r.Err.Error())
}

// refusalFor returns the answer to a call that the pipeline did not let through.
func refusalFor(c *call, why error) jsonrpc.Message {
	if form, ok := errors.AsType[returnedForm](why); ok {
		return form.result
	}
	return failure(c, fmt.Sprintf("[chronoguard] %s was not run: %v.", c.ticket.Tool, why))
}

// success and failure make tool results of our own.
func success(c *call, text string) jsonrpc.Message { return toolResult(c, text, "") }
func failure(c *call, text string) jsonrpc.Message { return toolResult(c, text, `,"isError":true`) }

func toolResult(c *call, text, moreMembers string) jsonrpc.Message {
	if c.msg.Param(jsonrpc.PathVersion).Exists() {
		moreMembers += `,"resultType":"complete"`
	}
	return jsonrpc.Response(c.id, `{"content":[`+notice.Block(text)+`]`+moreMembers+`}`)
}
