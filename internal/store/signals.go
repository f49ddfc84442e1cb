package store

import (
	"context"
	"strings"
	"sync"
)

// A Topic names rows that changed: a kind, or "kind:id" for one of them.
type Topic string

// The kinds of topic.
const (
	Requests Topic = "requests"
	Sagas    Topic = "sagas"
	Messages Topic = "messages"
)

var kinds = []Topic{Requests, Sagas, Messages}

// Of narrows a kind to one id.
func (t Topic) Of(id string) Topic { return t + ":" + Topic(id) }

func (t Topic) kind() Topic {
	kind, _, _ := strings.Cut(string(t), ":")
	return Topic(kind)
}

// Watch returns a channel that receives after rows of the topic may have
// changed, in any process, until ctx ends. Start to watch, then read the rows.
func (s *Store) Watch(ctx context.Context, topic Topic) <-chan struct{} {
	s.listen.Do(func() { s.coordinator.Listen(s.wake) })
	changed := s.watchers.add(topic)
	context.AfterFunc(ctx, func() { s.watchers.remove(topic, changed) })
	return changed
}

func (s *Store) signal(ctx context.Context, topic Topic) {
	s.wake(topic)
	s.coordinator.Signal(context.WithoutCancel(ctx), topic)
}

// wake tells the watchers that a signal concerns.
func (s *Store) wake(topic Topic) {
	s.watchers.wake(topic.kind())
	switch {
	case topic != topic.kind():
		s.watchers.wake(topic)
	case topic == Requests:
		s.coalescer.run(s.wakeChangedRequests)
	default:
		for _, one := range s.watchers.within(topic) {
			s.watchers.wake(one)
		}
	}
}

// wakeChangedRequests serves a signal that does not say which request has changed. One
// query finds out, where each of hundreds of held calls would otherwise make its own.
// It takes and returns the revisions of the open requests.
func (s *Store) wakeChangedRequests(seen map[Topic]int) map[Topic]int {
	if len(s.watchers.within(Requests)) == 0 {
		return nil
	}
	current, _ := s.openRevisions(context.Background()) // after an error, every request counts as changed
	for _, request := range s.watchers.within(Requests) {
		if revision, isOpen := current[request]; !isOpen || revision != seen[request] {
			s.watchers.wake(request)
		}
	}
	return current
}

// A coalescer runs one search for changed rows at a time. The signals that come meanwhile share the next.
type coalescer struct {
	mu        sync.Mutex // guards isRunning and isWanted
	isRunning bool
	isWanted  bool

	seen map[Topic]int // what the last search found; only the running one uses it
}

func (s *coalescer) run(search func(seen map[Topic]int) map[Topic]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isWanted = true
	if s.isRunning {
		return
	}
	s.isRunning = true
	go func() {
		for s.startNext() {
			s.seen = search(s.seen)
		}
	}()
}

// startNext reports whether another search is wanted.
func (s *coalescer) startNext() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isRunning = s.isWanted
	s.isWanted = false
	return s.isRunning
}
