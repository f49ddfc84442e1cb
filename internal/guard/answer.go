package guard

import (
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/notice"
	"github.com/chronoguard/chronoguard/internal/plain"
	"github.com/chronoguard/chronoguard/internal/rollback"
	"github.com/chronoguard/chronoguard/internal/wire"
	"github.com/chronoguard/chronoguard/saga"
)

// answer gives the client the result of a call, with the report of a rollback
// that it set off and whatever else waits for the agent. If the client has had
// an answer, or wants none, the report waits for the next result.
func (s *Session) answer(c *call, m wire.Message, report string) {
	if c.answered || c.cancelLine.Load() != nil {
		s.tell(report)
		m = wire.Message{}
	}
	if c.answered {
		return
	}
	c.answered = true
	sent := s.release(c.msg.ID)
	if sent == nil {
		return
	}
	defer sent()
	switch {
	case m.Line == "":
	case report == "" && !s.hasNotices() || interim(m):
		s.send(m)
	default:
		s.sendWithNotices(c, m, report)
	}
	if c.cancel == nil || c.forwarded.Load() && !c.write() || c.own != nil {
		s.recordRead(c, readStatus(m), len(m.Line))
	}
}

func readStatus(m wire.Message) string {
	switch {
	case m.Line == "":
		return "cancelled"
	case m.Failed():
		return string(saga.Failed)
	}
	return string(saga.Done)
}

func (s *Session) sendWithNotices(c *call, m wire.Message, text string) {
	schema := c.tool.Field("outputSchema")
	open := notice.Open(schema) || s.courier != nil && notice.Widenable(schema)
	if notice.Reaches(m, true) {
		text = paragraphs(text, s.takeNotices())
	}
	write := func(block string) error {
		if text := paragraphs(text, block); text != "" {
			return s.client.Send(notice.Attach(m, text, open))
		}
		return s.client.Send(m)
	}
	room := notice.MaxText - len(text)
	if s.courier != nil && s.courier.Maybe() && notice.Reaches(m, open) && room > notice.MaxText/4 {
		_ = s.courier.Deliver(s.ctx, room, write) // the messages stay in the mailbox
	} else if write("") != nil {
		s.tell(text)
	}
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// notices wait for the agent's next result.
type notices struct {
	texts  []string
	undone map[string]saga.Report // by saga, the steps that another process had us undo
}

func (s *Session) hasNotices() bool {
	s.mu.Lock()
	waiting := len(s.notices.texts) > 0 || len(s.notices.undone) > 0
	s.mu.Unlock()
	return waiting || s.courier != nil && s.courier.Maybe()
}

// tell queues a notice. Where calls come from many clients, it could reach the wrong one.
func (s *Session) tell(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text != "" && !s.client.Stateless {
		s.notices.texts = append(s.notices.texts, text)
	}
}

func (s *Session) tellUndone(id string, step saga.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.Stateless {
		return
	}
	if s.notices.undone == nil {
		s.notices.undone = map[string]saga.Report{}
	}
	s.notices.undone[id] = append(s.notices.undone[id], step)
}

func (s *Session) takeNotices() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	texts := s.notices.texts
	for _, id := range slices.Sorted(maps.Keys(s.notices.undone)) {
		report := s.notices.undone[id]
		texts = append(texts, "[chronoguard] Earlier calls to this server were undone, by a person or after a failure elsewhere. In saga "+
			id+": "+rollback.Tally(report)+"."+rollback.Lines(id, report, reportBytes))
	}
	s.notices = notices{}
	return plain.Clip(paragraphs(texts...), 2*notice.MaxText)
}

// toolsPage is the one answer that the guard changes besides tool results.
func (s *Session) toolsPage(page wire.Message) wire.Message {
	s.server.Compare(page)
	if s.courier == nil {
		return page
	}
	page = notice.Widen(page)
	if s.AgentTools && page.Field("nextCursor").String() == "" {
		for _, tool := range agentTools() {
			page = page.With("result.tools.-1", tool.Definition)
		}
	}
	return page
}
