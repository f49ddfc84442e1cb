package mcp

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/drift"
	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/store"
)

const (
	sendTool     = "chronoguard_send"
	messagesTool = "chronoguard_messages"
)

// An ownTool is a tool that the guard adds to the server's, and answers itself.
type ownTool struct {
	name       string
	class      classify.Class
	parameters []string
	definition string
	run        func(*Session, *call) jsonrpc.Message
}

var agentTools = []ownTool{
	{
		name: sendTool, class: classify.Mutating, parameters: []string{"to", "text"}, run: (*Session).sendMessage,
		definition: `{"name":"` + sendTool + `","description":"Send a message to another agent. ` +
			`Replies arrive by themselves on later tool results, so do not wait or poll.",` +
			`"inputSchema":{"type":"object","properties":{"to":{"type":"string","description":"The agent's name, or several separated by commas."},` +
			`"text":{"type":"string"}},"required":["to","text"]},"annotations":{"readOnlyHint":false,"destructiveHint":false}}`,
	},
	{
		name: messagesTool, class: classify.Read, parameters: []string{"limit"}, run: (*Session).readMessages,
		definition: `{"name":"` + messagesTool + `","description":"Read again, in full, the last messages that other agents sent you. ` +
			`New ones arrive by themselves on tool results.",` +
			`"inputSchema":{"type":"object","properties":{"limit":{"type":"integer","description":"How many; 10 by default, 50 at most."}}},` +
			`"annotations":{"readOnlyHint":true}}`,
	},
}

// ownTool returns the guard's own tool of this name, or nil.
func (s *Session) ownTool(name string) *ownTool {
	for i, tool := range agentTools {
		if s.AgentTools && tool.name == name {
			return &agentTools[i]
		}
	}
	return nil
}

func (t *ownTool) describe() pipeline.Tool {
	verdict := pipeline.Fixed{Class: t.class, Reason: "the guard's own tool"}
	return pipeline.Tool{Classifier: verdict, Listed: true, Own: true, Definition: t.definition, Parameters: t.parameters}
}

func (s *Session) sendMessage(c *call) jsonrpc.Message {
	var recipients, lines []string
	for _, to := range gjson.Get(c.ticket.Arguments, "to").Array() {
		recipients = append(recipients, strings.Split(to.String(), ",")...)
	}
	if recipients == nil {
		return failure(c, `Not sent: say in "to" which agent it is for.`)
	}
	text := gjson.Get(c.ticket.Arguments, "text").String()
	result := success
	for _, to := range recipients {
		if err := mailbox.Send(c.ctx, s.Home, store.Message{From: s.Agent, To: to, Text: text}); err != nil {
			lines = append(lines, fmt.Sprintf("Not sent to %q: %v.", to, err))
			result = failure
		} else {
			lines = append(lines, "Queued for "+strings.TrimSpace(to)+".")
			if warning := mailbox.Warning(c.ctx, s.Home, to); warning != "" {
				lines = append(lines, "Note that "+warning+".")
			}
		}
	}
	return result(c, strings.Join(lines, "\n"))
}

func (s *Session) readMessages(c *call) jsonrpc.Message {
	limit := int(gjson.Get(c.ticket.Arguments, "limit").Int())
	if limit < 1 {
		limit = 10
	}
	stored, err := s.Home.Store.DeliveredMessages(c.ctx, s.Agent, min(limit, 50))
	switch {
	case err != nil:
		return failure(c, "The mailbox cannot be read: "+err.Error())
	case len(stored) == 0:
		return success(c, "No earlier messages.")
	}
	messages := make([]drift.Message, len(stored))
	for i, m := range stored {
		messages[i] = drift.Message{From: m.From, Text: m.Text}
	}
	// Without the header, so that they are not taken for new ones.
	_, lines, _ := strings.Cut(drift.Format(drift.ToolResultAppendix, messages), "\n")
	return success(c, "Earlier messages, oldest first:\n"+lines)
}
