package mailbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chronoguard/chronoguard/drift"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/background"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// longestWait is how long a result waits for a store on the network. Once one has
// waited in vain, no other does until the store answers again.
const longestWait = time.Second

// A Deliverer takes an agent's messages for one guard.
type Deliverer struct {
	Home  *home.Home
	Agent string
	// Presence tells other guards whether the messages that this one carries are still on their way.
	Presence *store.Presence
	// ReadAgain says how the agent can get the whole of a message that was cut.
	ReadAgain string

	changed <-chan struct{}
	isEmpty atomic.Bool // as far as is known

	// isStalled is set while the store is slow to answer. The goroutine that waits for it then owns unmarked.
	isStalled atomic.Bool

	// carrying lets one result at a time take messages, and guards unmarked.
	carrying sync.Mutex
	unmarked int64 // delivered, but the store could not be told
}

// Start watches the mailbox until ctx ends.
func (c *Deliverer) Start(ctx context.Context) {
	c.changed = c.Home.Store.Watch(ctx, store.Messages.Of(c.Agent))
}

// Maybe reports whether a message could be waiting. It does no I/O.
func (c *Deliverer) Maybe() bool {
	select {
	case <-c.changed:
		c.isEmpty.Store(false)
	default:
	}
	return !c.isEmpty.Load() && !c.isStalled.Load()
}

// Deliver hands write a block of about room bytes, or "" if there is none for
// now, and marks its messages as delivered if write succeeds. A kill between
// the two repeats them; nothing loses them.
func (c *Deliverer) Deliver(ctx context.Context, room int, write func(block string) error) error {
	c.carrying.Lock()
	defer c.carrying.Unlock()
	if c.isStalled.Load() {
		return write("")
	}
	c.isEmpty.Store(true)
	lowerFlag(c.Home, c.Agent)
	isEmptied, err := c.deliver(ctx, room, write)
	if !isEmptied {
		c.isEmpty.Store(false)
	}
	if !c.isEmpty.Load() {
		raiseFlag(c.Home, c.Agent)
	}
	return err
}

// deliver returns the error of write, and whether it is sure that no message is left.
func (c *Deliverer) deliver(ctx context.Context, room int, write func(block string) error) (isEmptied bool, err error) {
	taken := c.promptly(ctx, c.take)
	if taken.err != nil {
		return false, write("")
	}
	block, seqs := c.format(taken.messages, taken.waiting, room)
	if len(seqs) < taken.waiting { // the agent may call again as soon as it has this result
		c.isEmpty.Store(false)
	}
	err = write(block)
	if len(seqs) == 0 {
		return taken.waiting == 0, err
	}
	if err == nil {
		c.unmarked = seqs[len(seqs)-1]
		c.Home.Audit.Note(auditlog.Delivery, auditlog.Entry{To: c.Agent, Messages: seqs})
	}
	marked := c.promptly(ctx, func(ctx context.Context) visit { return visit{err: c.mark(ctx)} })
	return err == nil && marked.err == nil && len(seqs) == taken.waiting, err
}

// A visit is what came of going to the store.
type visit struct {
	messages []store.Message // those that this guard now carries
	waiting  int
	err      error
}

var errStalled = errors.New("the store is slow to answer")

// promptly runs job, but gives up on a store that keeps it waiting.
func (c *Deliverer) promptly(ctx context.Context, job func(context.Context) visit) visit {
	if !c.Home.Store.Shared() {
		return job(ctx)
	}
	done := make(chan visit, 1)
	go func() { done <- job(ctx) }()
	select {
	case result := <-done:
		return result
	case <-time.After(longestWait):
		c.isStalled.Store(true)
		go func() { c.waitForStore(ctx, <-done) }()
		return visit{err: errStalled}
	}
}

// waitForStore ends a stall once the store answers. It hands back the messages
// that came too late for their result, so that any of the agent's guards can take them.
func (c *Deliverer) waitForStore(ctx context.Context, late visit) {
	defer c.isStalled.Store(false)
	reach := c.Home.Store.Ping
	if len(late.messages) > 0 || c.unmarked != 0 {
		reach = c.mark
	}
	for reach(ctx) != nil && background.Sleep(ctx, time.Second) {
		continue
	}
}

func (c *Deliverer) take(ctx context.Context) visit {
	lease, err := c.Presence.Take(ctx)
	if err == nil && c.unmarked != 0 {
		err = c.mark(ctx)
	}
	if err != nil {
		return visit{err: err}
	}
	messages, waiting, err := c.Home.Store.Carry(ctx, c.Agent, lease, 100)
	return visit{messages, waiting, err}
}

func (c *Deliverer) mark(ctx context.Context) error {
	_, err := c.Home.Store.Delivered(ctx, c.Agent, c.unmarked)
	if err == nil {
		c.unmarked = 0
	}
	return err
}

func (c *Deliverer) format(messages []store.Message, waiting, room int) (block string, seqs []int64) {
	var fitting []drift.Message
	for _, m := range messages {
		line := drift.Message{From: m.From, Text: m.Text}
		if cost := len(m.From) + len(m.Text) + len("\n- from : "); cost <= room {
			room -= cost
		} else if len(fitting) == 0 {
			line.Text, room = plain.Clip(m.Text, max(room-len(m.From), 200))+" (the rest: "+c.ReadAgain+")", 0
		} else {
			break
		}
		fitting, seqs = append(fitting, line), append(seqs, m.Seq)
	}
	block = drift.Format(drift.ToolResultAppendix, fitting)
	if more := waiting - len(seqs); more > 0 && block != "" {
		block += fmt.Sprintf("\n(%d more waiting; they follow on the next results)", more)
	}
	return block, seqs
}
