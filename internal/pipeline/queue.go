package pipeline

import (
	"context"
	"slices"
	"sync"
)

// A writeQueue lets writes run, first come first served.
type writeQueue struct {
	mu    sync.Mutex // guards slots, and each slot's running
	slots []*slot
}

// A slot is a place in the queue. A nil slot is one that has been left.
type slot struct {
	queue   *writeQueue
	isFirst chan struct{} // closed when it reaches the head of the queue
	running *Ticket       // set while its write is being made
}

func (q *writeQueue) join() *slot {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := &slot{queue: q, isFirst: make(chan struct{})}
	q.slots = append(q.slots, s)
	if len(q.slots) == 1 {
		close(s.isFirst)
	}
	return s
}

func (q *writeQueue) removeLocked(index int) {
	q.slots = slices.Delete(q.slots, index, index+1)
	if index == 0 && len(q.slots) > 0 {
		close(q.slots[0].isFirst)
	}
}

// stepAside takes the slot from the write that is being made, and returns its ticket or nil.
func (q *writeQueue) stepAside() *Ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.slots) == 0 || q.slots[0].running == nil {
		return nil
	}
	running := q.slots[0].running
	q.removeLocked(0)
	return running
}

// wait returns nil when the slot has come, unless ctx has ended.
func (s *slot) wait(ctx context.Context) error {
	select {
	case <-s.isFirst:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// leave may be called more than once.
func (s *slot) leave() {
	if s == nil {
		return
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if index := slices.Index(s.queue.slots, s); index >= 0 {
		s.queue.removeLocked(index)
	}
}

func (s *slot) setRunning(ticket *Ticket) {
	if s == nil {
		return
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.running = ticket
}

// isQueued reports whether the slot still has its place.
func (s *slot) isQueued() bool {
	if s == nil {
		return false
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return slices.Contains(s.queue.slots, s)
}
