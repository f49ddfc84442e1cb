// Package background runs the goroutines of one session, so that its end can
// cancel them and give them a moment to finish.
package background

import (
	"context"
	"sync"
	"time"
)

// A Group is safe for concurrent use.
type Group struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu orders Go and Cancel, so that nothing is added to running once Wait may have begun.
	mu      sync.Mutex
	running sync.WaitGroup
}

// New returns a group whose context has not ended.
func New() *Group {
	g := &Group{}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// Context returns the context that Cancel ends.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs work in a goroutine. After Cancel the work still runs, but Wait does not wait for it.
func (g *Group) Go(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() == nil {
		g.running.Go(work)
	} else {
		go work()
	}
}

// Cancel ends the group's context.
func (g *Group) Cancel(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel(cause)
}

// Wait returns when all work has ended, or at the limit. Call Cancel first.
func (g *Group) Wait(limit time.Duration) { WaitFor(context.Background(), &g.running, limit) }
