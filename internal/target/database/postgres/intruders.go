package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// This file gets a table back for the server alone, after an intruder has come in with it. A snapshot that is
// taken when the intruders have gone, and before the server commits, sees every version that the server can end.

// pinFirstRow locks a row that the call will change at a gate, and reports whether it has.
// The server then has to wait there with its transaction id, while the intruders finish.
func (w *watch) pinFirstRow(ctx context.Context, g *gate) bool {
	s := g.statement
	if s.Selection == "" || !isOnlyRead(s.Selection) || g.isWhole() {
		return false
	}
	var rows []string
	err := w.monitor.restart(ctx, writing)
	if err == nil {
		err = w.monitor.attempt(ctx, func() (err error) {
			if err := w.monitor.run(ctx, endsIfSuspended+"SET LOCAL statement_timeout = 200"); err != nil {
				return err
			}
			rows, err = w.query(ctx, w.monitor, "SELECT 1 "+s.Selection+" LIMIT 1 FOR SHARE OF "+s.Alias+" SKIP LOCKED")
			return cmp.Or(err, w.monitor.run(ctx, "SET LOCAL statement_timeout = 0"))
		})
	}
	if err == nil && len(rows) == 0 {
		_ = w.monitor.restart(ctx, reading) // the next look reports a lost connection
	}
	return err == nil && len(rows) > 0
}

// waitForIntruders keeps the server at the pinned row until no other writer is left at a gate. From then on, the table is the server's alone.
func (w *watch) waitForIntruders(ctx context.Context, g *gate) error {
	for began := time.Now(); time.Since(began) < maxWait; {
		v, err := w.look(ctx)
		if err != nil {
			return err
		}
		intruders := g.ahead(v.others, g.closer)
		isHeld := slices.ContainsFunc(v.servers, func(p peer) bool { return p.isBehind(w.monitor) && len(p.IDs) > 0 })
		isRunning := func(p peer) bool {
			return !w.holdsUp(p) && !slices.Contains(p.Blockers, w.server.pid)
		}
		if len(v.servers) == 0 {
			break
		}
		if isHeld && !slices.ContainsFunc(intruders, isRunning) {
			g.isShared = len(intruders) > 0 || g.closer == nil || len(w.server.transactions) > 1
			// The statement has its snapshot by now, so it cannot see a row that is added later.
			g.missesNone = len(w.script.Statements) == 1 && !w.runsCode && g.isOnlyNamed
			if err := w.refresh(ctx); err != nil {
				return err
			}
			break
		}
	}
	return w.monitor.restart(ctx, reading)
}

// forgetIntruders takes the snapshot "before" anew if a table's intruders have gone while the server is still at work.
func (w *watch) forgetIntruders(ctx context.Context, v view) error {
	var cleared []*gate
	for _, g := range w.gates {
		isClosed := g.closer != nil && !g.closer.isAnswered()
		if g.isShared && isClosed && !g.isWhole() && len(g.ahead(v.others, g.closer)) == 0 {
			cleared = append(cleared, g)
		}
	}
	if len(cleared) == 0 || len(w.free) == 0 || len(w.server.transactions) != 1 || len(v.servers) == 0 {
		return nil
	}
	// The old snapshot stays until the new one is known to be in time.
	next := w.free[0]
	if err := next.restart(ctx, frozen); err != nil {
		return err
	}
	isInTime, err := w.precedesServersCommit(ctx, next)
	if err != nil {
		return err
	}
	if isInTime {
		w.noteStaleCopies(ctx)
		w.before, w.free[0] = next, w.before
		for _, g := range cleared {
			g.isShared = false
			g.isStale = false
		}
	}
	return w.free[0].restart(ctx, reading)
}

// precedesServersCommit reports whether a session's snapshot is from before the server's first commit.
func (w *watch) precedesServersCommit(ctx context.Context, s *session) (bool, error) {
	v, err := w.look(ctx)
	if err != nil || len(v.servers) == 0 || len(w.server.transactions) != 1 {
		return false, err
	}
	// A transaction keeps its locks for a moment after its commit, so only its id can tell.
	committed, err := w.idsBetween(ctx, s, committedIDs)
	for id := range w.server.ids {
		if committed[id] {
			return false, err
		}
	}
	return err == nil, err
}
