package pipeline

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

const (
	// noticeBytes is about how much text may ride on one result.
	noticeBytes = 1400
	// reportBytes leaves room in a notice for the first and last line of a report.
	reportBytes = 900
)

// Notices are what waits for the agent's next result: the guard's own reports,
// and messages from other agents. They are safe for concurrent use.
type Notices struct {
	*setup
	deliverer *mailbox.Deliverer // nil if the agent has no name

	mu     sync.Mutex // guards texts and undone
	texts  []string
	undone map[string]saga.Report // by saga, the steps that another process had us undo
}

func newNotices(s *setup) *Notices {
	n := &Notices{setup: s, undone: map[string]saga.Report{}}
	if s.Agent == "" {
		return n
	}
	n.deliverer = &mailbox.Deliverer{Home: s.Home, Agent: s.Agent, Presence: s.presence, ReadAgain: s.source.ReadAgain}
	if !s.source.IsBrief {
		n.deliverer.Start(s.work.Context())
		s.work.Go(func() { mailbox.Register(s.work.Context(), s.Home, s.Agent) })
	}
	return n
}

// MayWait reports whether anything could be waiting. It does no I/O.
func (n *Notices) MayWait() bool {
	n.mu.Lock()
	hasReports := len(n.texts) > 0 || len(n.undone) > 0
	n.mu.Unlock()
	return hasReports || n.deliverer != nil && n.deliverer.Maybe()
}

// Add queues a report. Where calls come from many clients it is dropped, since it could reach the wrong one.
func (n *Notices) Add(text string) {
	if text == "" || n.source.Callers == Anonymous {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.texts = append(n.texts, text)
}

func (n *Notices) addUndone(sagaID string, step saga.Step) {
	if n.source.Callers == Anonymous {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.undone[sagaID] = append(n.undone[sagaID], step)
}

func (n *Notices) addRedone(step saga.Step) {
	n.Add(plain.Line("[chronoguard] A person has redone a call that was undone, so its change is there again: " + step.Tool + " " + plain.Clip(step.Subject, 100)))
}

// TakeReports returns the reports that wait, and forgets them.
func (n *Notices) TakeReports() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	texts := n.texts
	for _, id := range slices.Sorted(maps.Keys(n.undone)) {
		report := n.undone[id]
		texts = append(texts, "[chronoguard] Earlier calls to this server were undone, by a person or after a failure elsewhere. In saga "+
			id+": "+undo.Tally(report)+"."+undo.Lines(id, report, reportBytes))
	}
	n.texts = nil
	clear(n.undone)
	return plain.Clip(paragraphs(texts...), 2*noticeBytes)
}

// A Delivery is a result on which notices can ride.
type Delivery struct {
	// Report is what Finish returned for its call. It rides in any case.
	Report string
	// TakesReports and TakesMessages say what else would reach the model on this result.
	TakesReports, TakesMessages bool
	// Send gives the agent the result, with text on it unless that is "".
	Send func(text string) error
}

// Deliver sends a result with all that it can carry. If that fails, all of it waits for the next.
func (n *Notices) Deliver(c Delivery) {
	reports := c.Report
	if c.TakesReports {
		reports = paragraphs(reports, n.TakeReports())
	}
	send := func(messages string) error { return c.Send(paragraphs(reports, messages)) }

	var err error
	room := noticeBytes - len(reports)
	if c.TakesMessages && n.deliverer != nil && n.deliverer.Maybe() && room > noticeBytes/4 {
		err = n.deliverer.Deliver(n.work.Context(), room, send)
	} else {
		err = send("")
	}
	if err != nil {
		n.Add(reports)
	}
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
