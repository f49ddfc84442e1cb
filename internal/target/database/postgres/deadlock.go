package postgres

import (
	"context"
	"fmt"
	"time"
)

// PostgreSQL ends a deadlock by failing whichever session has waited for a second. That can be the
// application's, even if ours came last. So we look for deadlocks ourselves, and give way first.

const deadlockPoll = 3 * time.Millisecond

// waitsForItself is the SQL condition that the backend with a given pid is part of a deadlock.
const waitsForItself = `EXISTS (WITH RECURSIVE awaited(pid) AS (
	SELECT unnest(pg_blocking_pids(%[1]d)) UNION SELECT unnest(pg_blocking_pids(pid)) FROM awaited) SELECT FROM awaited WHERE pid = %[1]d)`

// seesDeadlockOf reports whether a backend waits for others that wait for it. In doubt it says yes.
func (s *session) seesDeadlockOf(ctx context.Context, pid uint32) bool {
	isDeadlocked, err := value[bool](ctx, s, "SELECT "+fmt.Sprintf(waitsForItself, pid))
	return isDeadlocked || err != nil
}

// cancelDeadlocks has a second session cancel each statement of a backend that is part of a deadlock, until
// stop is called. If the database has no connection for that, only the backend's own lock_timeout is left.
func (p *pool) cancelDeadlocks(ctx context.Context, pid uint32) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		observer, err := p.begin(ctx, reading)
		if err != nil {
			return
		}
		defer p.release(observer)
		cancel := fmt.Sprintf("SELECT pg_cancel_backend(%[1]d) WHERE "+waitsForItself, pid)
		for observer.run(ctx, cancel) == nil {
			select {
			case <-stopped:
				return
			case <-time.After(deadlockPoll):
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}
