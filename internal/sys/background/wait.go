package background

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// WaitFor reports whether a group finished before the limit passed or ctx ended.
func WaitFor(ctx context.Context, group *sync.WaitGroup, limit time.Duration) bool {
	finished := make(chan struct{})
	go func() {
		group.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}
