// Package wait has ways to wait that a context can end.
package wait

import (
	"context"
	"sync"
	"time"
)

// For reports whether d passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// ForGroup reports whether a group finished before the limit passed or ctx ended.
func ForGroup(ctx context.Context, group *sync.WaitGroup, limit time.Duration) bool {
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
