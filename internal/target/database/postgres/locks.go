package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// This file asks for the locks of tables, and reads who else has them or waits for them.

// A lockMode says whom a barrier keeps out.
type lockMode string

const (
	againstWriters lockMode = "SHARE"
	againstAll     lockMode = "ACCESS EXCLUSIVE"
)

// A barrier is a session that keeps others out of some tables, or waits for its turn to.
type barrier struct {
	*session
	gates []*gate
	// answered is closed when it has all the locks or has given up, and err says which.
	answered chan struct{}
	err      error
	// hasWaited is set if it was seen in a queue.
	hasWaited bool
}

// suspendedAfter ends a lock of ours even if this process is suspended.
const suspendedAfter = 10 * time.Second

var endsIfSuspended = fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = %d;", suspendedAfter.Milliseconds())

func namesOf(gates []*gate) string {
	var names []string
	for _, g := range gates {
		names = append(names, g.Name)
	}
	return strings.Join(names, ", ")
}

// raise starts a barrier that waits for at most so long. It returns nil if no session is free.
func (w *watch) raise(gates []*gate, mode lockMode, longest time.Duration) *barrier {
	if len(w.free) == 0 {
		return nil
	}
	b := &barrier{session: w.free[0], gates: gates, answered: make(chan struct{})}
	w.free, w.barriers = w.free[1:], append(w.barriers, b)
	statements := fmt.Sprintf("%s SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = %d; LOCK TABLE %s IN %s MODE", endsIfSuspended, longest.Milliseconds(), namesOf(gates), mode)
	go func() {
		defer close(b.answered)
		b.err = b.run(w.life, statements)
	}()
	return b
}

func (b *barrier) isAnswered() bool {
	select {
	case <-b.answered:
		return true
	default:
		return false
	}
}

// gets waits a moment for a barrier's locks, and reports whether it has them. It stops waiting
// as soon as the barrier is part of a deadlock, for which the application could be made to fail.
func (w *watch) gets(ctx context.Context, b *barrier) bool {
	for began := time.Now(); time.Since(began) < maxWait; {
		select {
		case <-b.answered:
			return b.err == nil
		case <-time.After(deadlockPoll):
		}
		if w.monitor.seesDeadlockOf(ctx, b.pid) {
			return false
		}
	}
	return false
}

// lower lets a barrier's locks go, or ends its wait for them. Its session is free again, unless the connection is lost.
func (w *watch) lower(ctx context.Context, b *barrier) {
	if !slices.Contains(w.barriers, b) {
		return
	}
	w.barriers = slices.DeleteFunc(w.barriers, func(other *barrier) bool { return other == b })
	wasWaiting := !b.isAnswered()
	for !b.isAnswered() {
		// A pooler may pass a client's own request to cancel on to another's statement.
		if w.monitor.run(ctx, fmt.Sprint("SELECT pg_cancel_backend(", b.pid, ")")) != nil {
			_ = b.conn.PgConn().Conn().Close()
		}
		select {
		case <-b.answered:
		case <-time.After(20 * time.Millisecond):
		}
	}
	err := b.restart(ctx, reading)
	if wasWaiting && failureWith(err, queryCanceled) != nil { // the signal came late
		err = b.restart(ctx, reading)
	}
	if err == nil {
		w.free = append(w.free, b.session)
	}
}

// A peer is a transaction's lock on a watched table, or its wait for one.
type peer struct {
	PID uint32
	// Transaction is its virtual id, and IDs are those that it writes under. A pooler gives a backend to one client after another.
	Transaction string
	IDs         []uint32
	Table       uint32
	Mode        string
	IsGranted   bool
	// Blockers are those whom the transaction waits for, at this table or anywhere else.
	Blockers           []uint32
	Application, Query string
}

// isForAll reports whether it keeps readers out too, as DDL does.
func (p peer) isForAll() bool { return p.Mode == "AccessExclusiveLock" }

const peerQuery = `
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE pid IS NOT NULL AND (SELECT pg_stat_clear_snapshot()) IS NOT NULL)
SELECT l.pid, l.virtualtransaction,
	ARRAY(SELECT transactionid::text::bigint FROM locks x WHERE x.virtualtransaction = l.virtualtransaction AND locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted),
	l.relation, l.mode, l.granted,
	CASE WHEN EXISTS (SELECT FROM locks x WHERE x.pid = l.pid AND NOT granted) THEN pg_blocking_pids(l.pid) ELSE '{}' END,
	coalesce(a.application_name, ''), coalesce(a.query, '')
FROM locks l LEFT JOIN pg_stat_get_activity(l.pid) a ON true
WHERE l.locktype = 'relation' AND l.relation = ANY('{%s}') AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND (l.mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock') OR %t)`

// onlyReads reports whether its lock lets it write no row.
func (p peer) onlyReads() bool {
	return p.Mode == "AccessShareLock" || p.Mode == "RowShareLock" || p.Mode == "ShareUpdateExclusiveLock"
}

// A view is one look at the watched tables' locks.
type view struct {
	ours, servers, others []peer
	// readers are others that have read a table, and waitingReaders those who wait to.
	// Both are listed only for a call that copies whole tables.
	readers, waitingReaders []peer
}

func (w *watch) look(ctx context.Context) (v view, err error) {
	var tables []string
	for _, g := range w.gates {
		for _, oid := range g.Members {
			tables = append(tables, fmt.Sprint(oid))
		}
	}
	all, err := structs[peer](ctx, w.monitor, fmt.Sprintf(peerQuery, strings.Join(tables, ","), len(w.wholeGates()) > 0), pgx.QueryExecModeExec)
	for _, p := range all {
		isOurs := slices.ContainsFunc(w.sessions, func(s *session) bool { return s.pid == p.PID })
		switch {
		case p.onlyReads() && isOurs:
		case p.onlyReads() && !p.IsGranted:
			v.waitingReaders = append(v.waitingReaders, p)
		case p.onlyReads():
			v.readers = append(v.readers, p)
		case isOurs:
			v.ours = append(v.ours, p)
		case w.isServer(p):
			v.servers = append(v.servers, p)
			w.noteServer(p)
		default:
			v.others = append(v.others, p)
			w.noteOther(p)
		}
	}
	v.readers = slices.DeleteFunc(v.readers, func(p peer) bool { return slices.Contains(w.server.transactions, p.Transaction) })
	return v, err
}

func (w *watch) noteOther(p peer) {
	w.earlier[p.Transaction] = w.earlier[p.Transaction] || !w.isSent
	for _, id := range p.IDs {
		w.othersIDs[id] = true
	}
	// It has come in round the barrier, as one does that writes straight to a partition.
	if g := w.gateOf(p); p.IsGranted && g.isEntered && p.Mode != "ShareLock" {
		g.isShared = true
	}
}

func (w *watch) gateOf(p peer) *gate {
	return w.gates[slices.IndexFunc(w.gates, func(g *gate) bool { return slices.Contains(g.Members, p.Table) })]
}

// queued returns the first view in which a barrier has its locks, or stands in a queue.
func (w *watch) queued(ctx context.Context, b *barrier) (view, error) {
	for {
		isAnswered := b.isAnswered()
		v, err := w.look(ctx)
		b.hasWaited = slices.ContainsFunc(v.ours, func(p peer) bool { return p.PID == b.pid && !p.IsGranted })
		if err != nil || isAnswered || b.hasWaited {
			return v, err
		}
	}
}

// isBehind reports whether a peer waits for a session of ours.
func (p peer) isBehind(s *session) bool { return slices.Contains(p.Blockers, s.pid) }

// holdsUp reports whether a peer waits for any of our sessions.
func (w *watch) holdsUp(p peer) bool { return slices.ContainsFunc(w.sessions, p.isBehind) }

// at returns the peers of one gate.
func (g *gate) at(peers []peer) []peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return !slices.Contains(g.Members, p.Table) })
}

// ahead returns the peers of a gate that a barrier does not keep out. That may be nil.
func (g *gate) ahead(peers []peer, b *barrier) []peer {
	return slices.DeleteFunc(g.at(peers), func(p peer) bool { return p.Mode == "ShareLock" || b != nil && !p.IsGranted && p.isBehind(b.session) })
}
