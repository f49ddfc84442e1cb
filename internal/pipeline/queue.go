package pipeline

import (
	"context"
	"slices"
	"sync"
)

// A writeQueue lets writes run, first come first served.
type writeQueue struct {
	mu    sync.Mutex // guards queue, and each slot's running
	queue []*slot
}

// A slot is a place in the queue. A nil slot is one that has been left.
type slot struct {
	writes  *writeQueue
	isFirst chan struct{} // closed when it reaches the head of the queue
	running *Ticket       // set while its write is being made
}

func (l *writeQueue) join() *slot {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &slot{writes: l, isFirst: make(chan struct{})}
	l.queue = append(l.queue, t)
	if len(l.queue) == 1 {
		close(t.isFirst)
	}
	return t
}

func (l *writeQueue) removeLocked(index int) {
	l.queue = slices.Delete(l.queue, index, index+1)
	if index == 0 && len(l.queue) > 0 {
		close(l.queue[0].isFirst)
	}
}

// stepAside takes the slot from the write that is being made, and returns its ticket or nil.
func (l *writeQueue) stepAside() *Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 || l.queue[0].running == nil {
		return nil
	}
	running := l.queue[0].running
	l.removeLocked(0)
	return running
}

// wait returns nil when the slot has come, unless ctx has ended.
func (t *slot) wait(ctx context.Context) error {
	select {
	case <-t.isFirst:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// leave may be called more than once.
func (t *slot) leave() {
	if t == nil {
		return
	}
	t.writes.mu.Lock()
	defer t.writes.mu.Unlock()
	if index := slices.Index(t.writes.queue, t); index >= 0 {
		t.writes.removeLocked(index)
	}
}

func (t *slot) setRunning(ticket *Ticket) {
	if t == nil {
		return
	}
	t.writes.mu.Lock()
	defer t.writes.mu.Unlock()
	t.running = ticket
}

// isQueued reports whether the slot still has its place.
func (t *slot) isQueued() bool {
	if t == nil {
		return false
	}
	t.writes.mu.Lock()
	defer t.writes.mu.Unlock()
	return slices.Contains(t.writes.queue, t)
}
