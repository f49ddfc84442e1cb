package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/sys/background"
)

// requests are those of the client that have not been answered yet. An id that
// was in flight twice would let one request's answer pass for another's.
type requests struct {
	// mu guards inFlight and closed, and keeps anything from being added to awaited once it is waited for.
	mu       sync.Mutex
	inFlight map[string]request // by the Key of their ids
	closed   bool
	awaited  sync.WaitGroup
}

type request struct {
	call    *call // nil unless it is a tools/call
	batched bool
	// awaited is false for a request that lasts as long as the session.
	awaited bool
}

// add notes the requests in m. If m is a tools/call that is accepted, it returns what newCall made of it.
func (r *requests) add(m jsonrpc.Message, newCall func(jsonrpc.Message) *call) (*call, *jsonrpc.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	added := map[string]request{}
	for _, part := range m.Parts() {
		if !part.IsRequest() {
			continue
		}
		key := jsonrpc.Key(part.ID)
		_, isInFlight := r.inFlight[key]
		_, isRepeated := added[key]
		if isInFlight || isRepeated {
			return nil, jsonrpc.Refuse(m, jsonrpc.CodeInvalidRequest, "the id "+part.ID+" belongs to a request that has not ended")
		}
		if r.closed {
			return nil, jsonrpc.Refuse(m, jsonrpc.CodeNotSent, errEnding.Reason)
		}
		added[key] = request{batched: m.Batch != nil, awaited: part.Method != "subscriptions/listen"}
	}

	var c *call
	if m.Method == "tools/call" {
		c = newCall(m)
	}
	if r.inFlight == nil {
		r.inFlight = map[string]request{}
	}
	for key, one := range added {
		one.call = c
		r.inFlight[key] = one
		if one.awaited {
			r.awaited.Add(1)
		}
	}
	return c, nil
}

func (r *requests) find(id string) (found request, isInFlight bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, isInFlight = r.inFlight[jsonrpc.Key(id)]
	return found, isInFlight
}

// release frees a request's id, which has to happen before the client sees the
// answer. It returns what to call once that has been sent, or nil if the
// request was not in flight.
func (r *requests) release(id string) (sent func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, isInFlight := r.inFlight[jsonrpc.Key(id)]
	delete(r.inFlight, jsonrpc.Key(id))
	switch {
	case !isInFlight:
		return nil
	case !found.awaited:
		return func() {}
	}
	return r.awaited.Done
}

// close refuses all further requests.
func (r *requests) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// wait reports whether every answer was sent before the limit passed or ctx ended. Call close first.
func (r *requests) wait(ctx context.Context, limit time.Duration) bool {
	return background.WaitFor(ctx, &r.awaited, limit)
}
