package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Message is text for an agent.
type Message struct {
	Seq       int64
	From, To  string
	Text      string
	Sent      time.Time
	Delivered time.Time // zero while it waits
	// IsDiscarded is set if a person has taken it out of the mailbox. Delivered is then the time of that.
	IsDiscarded bool
	// Source, if set, names the message where it came from, and it is queued only once.
	Source string
}

// State returns waiting, delivered or discarded.
func (m Message) State() string {
	switch {
	case m.IsDiscarded:
		return "discarded"
	case m.Delivered.IsZero():
		return "waiting"
	}
	return "delivered"
}

// MailboxLimits are what a mailbox takes before it refuses senders.
type MailboxLimits struct {
	Backlog int
	Age     time.Duration // of its oldest waiting message
}

const messageColumns = `SELECT seq, sender, recipient, text, sent, delivered, discarded FROM messages `

func readMessage(row scan) (m Message, err error) {
	err = row(&m.Seq, &m.From, &m.To, &m.Text, instant{&m.Sent}, instant{&m.Delivered}, &m.IsDiscarded)
	return m, err
}

// Send queues a message and returns it with its Seq, which is 0 if its Source was seen before.
func (s *Store) Send(ctx context.Context, m Message, limits MailboxLimits) (Message, error) {
	err := s.transact(ctx, on("mailbox "+m.To), func(q session) error {
		if m.Source != "" {
			if n, err := q.count(`INSERT INTO sources VALUES ($1) ON CONFLICT DO NOTHING`, m.Source); n == 0 {
				return err
			}
		}
		var waiting int
		if err := q.row(`INSERT INTO mailboxes (agent, waiting) VALUES ($1, 1)
			ON CONFLICT (agent) DO UPDATE SET waiting = mailboxes.waiting + 1 RETURNING waiting`, m.To)(&waiting); err != nil {
			return err
		}
		oldest, err := first(q.waiting(m.To, 1))
		switch {
		case err != nil && !errors.Is(err, ErrNotFound):
			return err
		case waiting > limits.Backlog:
			return fmt.Errorf("%s already has %d messages waiting, which is the limit", m.To, limits.Backlog)
		case err == nil && time.Since(oldest.Sent) > limits.Age:
			return fmt.Errorf("%s has not taken a message since %s", m.To, oldest.Sent.Format(time.DateOnly))
		}
		return q.row(`INSERT INTO messages (recipient, sender, text, sent) VALUES ($1, $2, $3, $4) RETURNING seq`, m.To, m.From, m.Text, now())(&m.Seq)
	})
	if err == nil && m.Seq != 0 {
		s.signal(ctx, Messages.Of(m.To))
	}
	return m, err
}

func (q session) waiting(agent string, limit int) ([]Message, error) {
	return list(q, readMessage, messageColumns+`WHERE recipient = $1 AND delivered = 0 ORDER BY seq LIMIT $2`, agent, limit)
}

// Carry makes carrier, the name of a lease, the one guard that delivers the
// agent's messages until it calls Delivered or dies; that keeps them in order.
// It returns the oldest, and how many wait in all. If another guard is carrying,
// it returns none.
func (s *Store) Carry(ctx context.Context, agent, carrier string, limit int) (oldest []Message, waiting int, err error) {
	var current string
	err = s.direct(ctx).row(`SELECT waiting, carrier FROM mailboxes WHERE agent = $1`, agent)(&waiting, &current)
	if errors.Is(err, ErrNotFound) {
		return nil, 0, nil
	}
	if err != nil || waiting == 0 || current != "" && current != carrier && s.Alive(ctx, current) {
		return nil, waiting, err
	}
	err = s.transact(ctx, on("mailbox "+agent), func(q session) error {
		err := q.row(`UPDATE mailboxes SET carrier = $3 WHERE agent = $1 AND carrier = $2 AND waiting > 0 RETURNING waiting`, agent, current, carrier)(&waiting)
		if err == nil {
			oldest, err = q.waiting(agent, limit)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return oldest, waiting, err
}

// Delivered marks the agent's messages up to seq as delivered, and ends the carrying.
func (s *Store) Delivered(ctx context.Context, agent string, seq int64) (int, error) {
	return s.takeOutOfMailbox(ctx, agent, seq, `discarded = FALSE`)
}

// Discard is Delivered for messages that the agent is not to get.
func (s *Store) Discard(ctx context.Context, agent string, seq int64) (int, error) {
	return s.takeOutOfMailbox(ctx, agent, seq, `discarded = TRUE`)
}

func (s *Store) takeOutOfMailbox(ctx context.Context, agent string, seq int64, assignment string) (n int, err error) {
	err = s.transact(ctx, on("mailbox "+agent), func(q session) error {
		n, err = q.count(`UPDATE messages SET delivered = $3, `+assignment+` WHERE recipient = $1 AND delivered = 0 AND seq <= $2`, agent, seq, now())
		if err != nil {
			return err
		}
		return q.exec(`UPDATE mailboxes SET waiting = waiting - $2, carrier = '' WHERE agent = $1`, agent, n)
	})
	return n, err
}

// RecentMessages returns the last messages to an agent, or to all if that is "", oldest first.
func (s *Store) RecentMessages(ctx context.Context, agent string, limit int) ([]Message, error) {
	recent, err := list(s.direct(ctx), readMessage, messageColumns+`WHERE $1 IN (recipient, '') ORDER BY seq DESC LIMIT $2`, agent, limit)
	slices.Reverse(recent)
	return recent, err
}

// DeliveredMessages returns the last messages that an agent was given, oldest first.
func (s *Store) DeliveredMessages(ctx context.Context, agent string, limit int) ([]Message, error) {
	recent, err := list(s.direct(ctx), readMessage, messageColumns+`WHERE recipient = $1 AND delivered > 0 AND NOT discarded ORDER BY delivered DESC, seq DESC LIMIT $2`, agent, limit)
	slices.Reverse(recent)
	return recent, err
}

// AddAgent notes that a guard has run for an agent of this name.
func (s *Store) AddAgent(ctx context.Context, name string) error {
	_, err := s.change(ctx, on("agents"), "", `INSERT INTO agents VALUES ($1) ON CONFLICT DO NOTHING`, name)
	return err
}

// Agents returns the names of the agents that guards have run for.
func (s *Store) Agents(ctx context.Context) ([]string, error) {
	return list(s.direct(ctx), text, `SELECT name FROM agents ORDER BY name`)
}
