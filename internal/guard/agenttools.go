package guard

import (
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/drift"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/upstream"
	"github.com/chronoguard/chronoguard/internal/wire"
)

const (
	sendTool     = "chronoguard_send"
	messagesTool = "chronoguard_messages"
)

var agentTools = sync.OnceValue(func() (tools []*upstream.Tool) {
	for _, definition := range []string{
		`{"name":"` + sendTool + `","description":"Send a message to another agent. Replies arrive by themselves on later tool results, so do not wait or poll.",` +
			`"inputSchema":{"type":"object","properties":{"to":{"type":"string","description":"The agent's name, or several separated by commas."},"text":{"type":"string"}},"required":["to","text"]},` +
			`"annotations":{"readOnlyHint":false,"destructiveHint":false}}`,
		`{"name":"` + messagesTool + `","description":"Read again, in full, the last messages that other agents sent you. New ones arrive by themselves on tool results.",` +
			`"inputSchema":{"type":"object","properties":{"limit":{"type":"integer","description":"How many; 10 by default, 50 at most."}}},"annotations":{"readOnlyHint":true}}`,
	} {
		tool, _ := upstream.NewTool(definition) // each has a name
		tools = append(tools, tool)
	}
	return tools
})

// ownTool reports whether the guard answers the call itself.
func (s *Session) ownTool(c *call) bool {
	const reason = "the guard's own tool"
	switch {
	case s.AgentTools && c.name == sendTool:
		c.tool, c.own, c.verdict = agentTools()[0], (*Session).sendMessage, classify.Verdict{Class: classify.Mutating, Reason: reason}
	case s.AgentTools && c.name == messagesTool:
		c.tool, c.own, c.verdict = agentTools()[1], (*Session).readMessages, classify.Verdict{Class: classify.Read, Reason: reason}
	}
	return c.own != nil
}

func (s *Session) sendMessage(c *call) wire.Message {
	var recipients, lines []string
	for _, to := range gjson.Get(c.arguments, "to").Array() {
		recipients = append(recipients, strings.Split(to.String(), ",")...)
	}
	if recipients == nil {
		return toolResult(c, `Not sent: say in "to" which agent it is for.`, isError)
	}
	more := ""
	for _, to := range recipients {
		if err := mailbox.Send(c.ctx, s.Home, store.Message{From: s.Agent, To: to, Text: gjson.Get(c.arguments, "text").String()}); err != nil {
			lines, more = append(lines, fmt.Sprintf("Not sent to %q: %v.", to, err)), isError
		} else {
			lines = append(lines, "Queued for "+strings.TrimSpace(to)+".")
		}
	}
	return toolResult(c, strings.Join(lines, "\n"), more)
}

func (s *Session) readMessages(c *call) wire.Message {
	limit := int(gjson.Get(c.arguments, "limit").Int())
	if limit < 1 {
		limit = 10
	}
	stored, err := s.Home.Store.DeliveredMessages(c.ctx, s.Agent, min(limit, 50))
	switch {
	case err != nil:
		return toolResult(c, "The mailbox cannot be read: "+err.Error(), isError)
	case len(stored) == 0:
		return toolResult(c, "No earlier messages.", "")
	}
	messages := make([]drift.Message, len(stored))
	for i, m := range stored {
		messages[i] = drift.Message{From: m.From, Text: m.Text}
	}
	// Without the header, so that they are not taken for new ones.
	_, lines, _ := strings.Cut(drift.Format(drift.ToolResultAppendix, messages), "\n")
	return toolResult(c, "Earlier messages, oldest first:\n"+lines, "")
}
