// Package mailbox queues messages for agents, and hands them to the guard that
// has a tool result to carry them.
package mailbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// The limits that a sender is held to.
const (
	MaxText = 16 << 10
	maxName = 100
)

var limits = store.MailboxLimits{Backlog: 20_000, Age: 7 * 24 * time.Hour}

// Name checks an agent's name and returns it as mailboxes know it. Letter case
// does not count, so that a slip cannot send mail to a box that nobody reads.
func Name(typed string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if name == "" || len(name) > maxName || plain.Line(name) != name || strings.Contains(name, ",") {
		return "", fmt.Errorf("an agent's name is needed, and %q is none: use up to %d printable characters, without commas", plain.Clip(typed, maxName), maxName)
	}
	return name, nil
}

// Send queues a message and records that.
func Send(ctx context.Context, h *home.Home, m store.Message) (err error) {
	switch m.To, err = Name(m.To); {
	case err != nil:
		return err
	case strings.TrimSpace(m.Text) == "":
		return errors.New("the message is empty")
	case len(m.Text) > MaxText:
		return fmt.Errorf("the message is over the limit of %d bytes; send the path of a file instead", MaxText)
	case !utf8.ValidString(m.Text):
		return errors.New("the message is not UTF-8 text")
	case len(m.From) > maxName:
		return fmt.Errorf("the sender's name is over the limit of %d bytes", maxName)
	}
	if m, err = h.Store.Send(ctx, m, limits); err == nil && m.Seq != 0 {
		raiseFlag(h, m.To)
		h.Audit.Record(auditlog.Message, auditlog.Entry{From: m.From, To: m.To, Messages: []int64{m.Seq}, Bytes: len(m.Text), Text: m.Text})
	}
	return err
}

// Register notes that a guard runs for an agent, so that senders can be told which names there are.
func Register(ctx context.Context, h *home.Home, agent string) {
	if seen, err := h.Store.Agents(ctx); err == nil && !slices.Contains(seen, agent) {
		logging.WarnIf(h.Store.AddAgent(ctx, agent), "the agent could not be registered")
	}
}

// Warning says so if no guard has ever run for an agent, and returns "" otherwise.
func Warning(ctx context.Context, h *home.Home, agent string) string {
	const maxNames = 20
	seen, err := h.Store.Agents(ctx)
	name, _ := Name(agent) // Send has accepted it
	switch {
	case err != nil || slices.Contains(seen, name):
		return ""
	case len(seen) == 0:
		return "no guard has run with --agent yet, so the message waits until one does as " + name
	}
	return fmt.Sprintf("no guard has run for %s yet, so the message waits; the agents that have been seen are: %s",
		name, strings.Join(seen[:min(len(seen), maxNames)], ", "))
}
