package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
)

// This file gives the server's transaction each table to itself, by the order of PostgreSQL's queue for a lock:
//
//	holder  →  writers who came first  →  divider  →  the server  →  closer  →  all who come later
//
// The three barriers are ours. The holder has every table that the server has not yet come to. While the server
// waits there, we take the snapshot "before". The closer keeps the table as the server leaves it, for the snapshot "after".
// A writer that stands between the divider and the closer is an intruder. So is any, if no session is free for a closer.

// A gate is a watched table during the call.
type gate struct {
	*watched
	// isEntered is set once the server may have written to it, and closer is the barrier behind the server, or nil.
	isEntered bool
	entered   time.Time
	closer    *barrier
	// closedAgainst is the mode of its closers.
	closedAgainst lockMode
	// isShared is set if others may have written to it between the two snapshots.
	isShared bool
	// isStale is set if others have written to it since the snapshot "before", and the server has not come yet.
	isStale bool
	// missesNone is set if the server could end no row there that others had added after that snapshot.
	missesNone bool
	// copy has the rows of a table that the call may empty or drop.
	copy wholeCopy
}

// closeGates keeps all writers out of the watched tables.
func (w *watch) closeGates(ctx context.Context) error {
	order := slices.Clone(w.gates)
	for began := time.Now(); ; slices.Reverse(order) { // an application may take the tables in either order
		w.holder = w.raise(slices.Clone(order), againstWriters, maxWait)
		if w.gets(ctx, w.holder) {
			return w.settle(ctx)
		}
		w.lower(ctx, w.holder)
		if err := w.holder.err; err != nil && failureWith(err, queryCanceled, deadlockDetected) == nil {
			return err
		}
		if time.Since(began) > lockTimeout || len(w.free) == 0 {
			return errors.New("another session has an open transaction on them")
		}
		// Autovacuum gives way only to one that has waited for a second. This lock can wait so long without holding a writer up.
		_ = w.monitor.attempt(ctx, func() error {
			return cmp.Or(w.monitor.run(ctx, "SET LOCAL lock_timeout = 2000; LOCK TABLE "+namesOf(w.gates)+" IN SHARE UPDATE EXCLUSIVE MODE"), errGivenBack)
		})
		time.Sleep(maxWait / 4)
	}
}

var errGivenBack = errors.New("the lock is given back")

// settle gives busy writers a moment to come to the gates, so that they stand ahead of the divider.
func (w *watch) settle(ctx context.Context) error {
	const pause, longest = 2 * time.Millisecond, 20 * time.Millisecond
	for began, known := time.Now(), 0; ; {
		time.Sleep(pause)
		v, err := w.look(ctx)
		if err != nil || len(v.others) == known || time.Since(began) > longest {
			return cmp.Or(err, w.divide(ctx, v))
		}
		known = len(v.others)
	}
}

// divide puts the divider behind all who wait at the first table, unless the server is among them by then.
func (w *watch) divide(ctx context.Context, v view) error {
	first := w.gates[0]
	isUndivided := func(p peer) bool { return !p.IsGranted && (w.divider == nil || p.isBehind(w.divider.session)) }
	if !slices.ContainsFunc(first.at(v.others), isUndivided) {
		return nil
	}
	next := w.raise(w.gates, againstWriters, maxArrival)
	if next == nil {
		return nil
	}
	v, err := w.queued(ctx, next)
	if slices.ContainsFunc(v.servers, func(p peer) bool { return !p.isBehind(next.session) }) {
		w.lower(ctx, next)
		return err
	}
	w.lower(ctx, w.divider)
	w.divider = next
	return err
}

// letOthersPass lets those who wait go on, while the server has not come. It closes the gates again behind them.
func (w *watch) letOthersPass(ctx context.Context) error {
	v, err := w.look(ctx)
	if err != nil || len(v.servers) > 0 {
		return err
	}
	if w.divider == nil {
		if w.divider = w.raise(w.orderBehind(v.others), againstWriters, maxArrival); w.divider == nil {
			return errors.New("its connections have been lost")
		}
		if v, err = w.queued(ctx, w.divider); err != nil || len(v.servers) > 0 {
			return err
		}
	}
	return w.passToDivider(ctx)
}

// orderBehind returns the gates in the order in which to take them behind some waiting writers. One who waits at
// a child table may want the parent next, so the child comes first. The parent is open meanwhile, which is
// safe only for a cascade: if the server gets in, it cannot commit without being seen at the child.
func (w *watch) orderBehind(waiting []peer) []*gate {
	order := slices.Clone(w.gates)
	if first := w.gates[0]; w.isOneStatementOn(first) && len(first.at(waiting)) == 0 {
		slices.SortStableFunc(order, func(a, b *gate) int { return cmp.Compare(len(b.at(waiting)), len(a.at(waiting))) })
	}
	return order
}

// passToDivider makes the divider the holder. If that cannot get the tables, they stay open for the rest of the call.
func (w *watch) passToDivider(ctx context.Context) error {
	if err := w.refresh(ctx); err != nil { // the server may get in next
		return err
	}
	w.lower(ctx, w.holder)
	w.holder, w.divider = w.divider, nil
	if !w.gets(ctx, w.holder) {
		w.giveUp(ctx)
	}
	return nil
}

// refresh takes the snapshot "before" anew. The later it is taken while the server's first transaction is open, the fewer versions it can miss.
func (w *watch) refresh(ctx context.Context) error {
	if len(w.server.transactions) > 1 || w.isCopying {
		return nil
	}
	w.noteStaleCopies(ctx)
	for _, g := range w.gates {
		g.isStale = g.isStale && g.isWhole() // a copy is not taken again
	}
	return w.before.restart(ctx, frozen)
}

// noteStaleCopies remembers that an intruder may have written to a copied table. A later snapshot would not show its commit.
func (w *watch) noteStaleCopies(ctx context.Context) {
	for _, g := range w.wholeGates() {
		if g.isShared && !g.missesNone && w.othersCommitted(ctx) {
			g.isStale = true
		}
	}
}

// letThrough opens the gate at which the server waits, and closes it again behind that.
func (w *watch) letThrough(ctx context.Context, g *gate, server peer, in *barrier) error {
	if in == w.divider || in == w.holder && w.divider != nil {
		if g == w.gates[0] && server.isBehind(w.divider.session) {
			return w.passToDivider(ctx) // the next look finds the server at the new holder
		}
		w.lower(ctx, w.divider)
		w.divider = nil
		return nil
	}
	next, err := w.holdTheRest(ctx, g, in)
	if err != nil {
		return err
	}
	// Without an id, the earlier statements have written nothing. This table's rows may be all that shows which id the server gets.
	mayWriteFirstHere := len(w.server.ids) == 0 && len(w.script.Statements) > 1
	if len(w.free) == 0 && (g.hasSubtransactions || mayWriteFirstHere) {
		w.giveUpCloser(ctx)
	}
	if w.mayRunDDLLater(g, server) {
		g.closedAgainst = againstAll
	}
	closer := w.raise([]*gate{g}, g.closedAgainst, time.Hour)
	v, err := w.viewBehind(ctx, closer)
	if err != nil {
		return err
	}
	hasIntruders := len(g.intruders(v, server, closer)) > 0
	if w.isCopying {
		hasIntruders, err = w.completeCopies(ctx, g, server, in, closer, hasIntruders)
	}
	if err := cmp.Or(err, w.refresh(ctx)); err != nil {
		return err
	}
	w.enter(g, closer, hasIntruders, server)
	isPinned := hasIntruders && w.pinFirstRow(ctx, g)
	w.lower(ctx, in)
	if isPinned {
		err = w.waitForIntruders(ctx, g)
	}
	if in == w.holder {
		w.takeOver(ctx, next)
	}
	return err
}

// mayRunDDLLater reports whether the server comes to write to a table that a later statement empties or alters.
// A reader that the DDL then waits for could pass the closer and write, between two looks. So no new reader is let in.
func (w *watch) mayRunDDLLater(g *gate, server peer) bool {
	return g.isWhole() && !server.isForAll() && len(w.script.Statements) > 1
}

// intruders returns those who can write to a table before the server does, or while it does.
// A reader is one if anybody waits for it, for PostgreSQL lets it pass all who do.
func (g *gate) intruders(v view, server peer, closer *barrier) []peer {
	ahead := g.ahead(v.others, closer)
	if server.isForAll() || g.closedAgainst == againstAll {
		return append(ahead, g.at(v.readers)...)
	}
	return ahead
}

func (w *watch) viewBehind(ctx context.Context, closer *barrier) (view, error) {
	if closer == nil {
		return w.look(ctx)
	}
	return w.queued(ctx, closer)
}

func (w *watch) enter(g *gate, closer *barrier, hasIntruders bool, server peer) {
	if !g.isEntered {
		g.entered = time.Now()
		// A foreign key keeps others from adding a row that a cascade is about to take. DDL keeps them out altogether.
		g.missesNone = !g.isStale && (g.isOnlyCascade || server.isForAll() && !hasIntruders)
	}
	g.isShared = g.isShared || g.isStale || hasIntruders || closer == nil
	g.isEntered, g.closer = true, closer
}

// holdTheRest starts a barrier for the holder's other tables, or returns nil if there are none.
func (w *watch) holdTheRest(ctx context.Context, entered *gate, in *barrier) (*barrier, error) {
	rest := slices.DeleteFunc(slices.Clone(in.gates), func(g *gate) bool { return g == entered })
	if len(rest) == 0 {
		return nil, nil
	}
	v, err := w.look(ctx)
	// It gets a table at once unless a writer waits there, so those come last.
	slices.SortStableFunc(rest, func(a, b *gate) int { return cmp.Compare(len(a.at(v.others)), len(b.at(v.others))) })
	if len(w.free) == 0 { // a table that the server has yet to come to matters more than one that it has been to
		w.giveUpCloser(ctx)
	}
	next := w.raise(rest, againstWriters, maxWait)
	if next == nil || err != nil {
		return nil, cmp.Or(err, errors.New("its connections have been lost"))
	}
	_, err = w.queued(ctx, next)
	return next, err
}

func (w *watch) giveUpCloser(ctx context.Context) {
	if at := slices.IndexFunc(w.gates, func(g *gate) bool { return g.closer != nil && !g.hasSubtransactions }); at >= 0 {
		w.reopen(ctx, w.gates[at])
	}
}

// reopen lets other writers into a table that the server has been to.
func (w *watch) reopen(ctx context.Context, g *gate) {
	w.lower(ctx, g.closer)
	g.closer = nil
	g.isShared = true
}

// takeOver makes a barrier from holdTheRest the holder.
func (w *watch) takeOver(ctx context.Context, next *barrier) {
	if w.holder = next; next == nil {
		return
	}
	hasTables := w.gets(ctx, next)
	if !hasTables && w.reopenFirstGate(ctx) {
		hasTables = w.gets(ctx, next)
	}
	if !hasTables {
		w.giveUpHolder(ctx)
		return
	}
	for _, g := range next.gates {
		g.isStale = g.isStale || next.hasWaited
	}
	// While it waited at one table, the server was free to write to another, and to commit.
	if next.hasWaited && len(next.gates) > 1 {
		for _, g := range next.gates {
			g.isEntered, g.isShared = true, true
		}
	}
}

// reopenFirstGate ends a deadlock with a writer who has come to a later table first, and now waits at the first.
// It reports whether there was one. The server waits too, in the middle of its statement, so it misses no row there.
func (w *watch) reopenFirstGate(ctx context.Context) bool {
	g := w.gates[0]
	if !w.isOneStatementOn(g) || g.closer == nil || g.isShared || !w.monitor.seesDeadlockOf(ctx, g.closer.pid) {
		return false
	}
	w.reopen(ctx, g)
	g.missesNone = true
	return true
}

// isOneStatementOn reports whether the call is a single statement on one table, and only foreign keys lead on from there.
// A statement that names more tables waits for them all before it looks at any row.
func (w *watch) isOneStatementOn(g *gate) bool {
	isNamedToo := func(other *gate) bool { return !other.isOnlyCascade }
	return len(w.script.Statements) == 1 && !w.runsCode && g == w.gates[0] && g.isOnlyNamed && !slices.ContainsFunc(w.gates[1:], isNamedToo)
}

// giveUpHolder opens the tables that the server has not come to. Only transaction ids can then tell whose a change there is.
func (w *watch) giveUpHolder(ctx context.Context) {
	if w.holder != nil {
		for _, g := range w.holder.gates {
			g.isEntered, g.isShared = true, true
		}
	}
	w.lower(ctx, w.holder)
	w.lower(ctx, w.divider)
	w.holder, w.divider = nil, nil
}

// giveUp lets all writers go before the call has been answered.
func (w *watch) giveUp(ctx context.Context) {
	if w.isCopying {
		w.fault = errors.New("other sessions kept its tables busy")
	}
	for _, g := range w.gates {
		// A statement sees the rows that were there as it began, and it began when it had the table to itself.
		const begunAfter = 100 * time.Millisecond
		g.missesNone = g.missesNone || w.isOneStatementOn(g) && g.isEntered && !g.isShared && time.Since(g.entered) > begunAfter
		w.lower(ctx, g.closer)
		g.closer, g.isShared = nil, g.isShared || g.isEntered
	}
	w.giveUpHolder(ctx)
	w.hasGivenUp = true
}

// ends reports whether the call may end versions of the table's rows, and makes whether it may make new ones.
func (g *gate) ends() bool  { return g.action&(sql.Updates|sql.Deletes) != 0 }
func (g *gate) makes() bool { return g.action&(sql.Updates|sql.Inserts) != 0 }
