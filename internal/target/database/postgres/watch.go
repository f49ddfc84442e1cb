package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A watch attends the gates of one call. Until attended is closed, only its own goroutine uses it.
type watch struct {
	*subject
	rows database.Rows
	// life ends with the watch.
	life context.Context
	end  context.CancelFunc

	// sessions are all that it has. monitor reads the locks, and has the snapshot "after" in the end. The rest are free, or are barriers.
	sessions        []*session
	monitor, before *session
	free            []*session
	barriers        []*barrier

	gates           []*gate
	holder, divider *barrier
	// isSent is set once the call may be on its way, and isCopying until the copies of whole tables are complete.
	isSent, isCopying, hasGivenUp bool
	fault                         error

	server server
	// earlier has the virtual ids of the transactions that were there before the call, and othersIDs the ids of any but the server's.
	earlier   map[string]bool
	othersIDs map[uint32]bool

	answered, attended chan struct{}
	stopOnce           sync.Once
}

func (s *subject) Watch(ctx context.Context, rows database.Rows) (database.Watch, error) {
	sessions, err := s.pool.beginAll(ctx, s.sessionsNeeded())
	if err != nil {
		return nil, err
	}
	w := &watch{
		subject: s, rows: rows, sessions: sessions, monitor: sessions[0], before: sessions[1], free: slices.Clone(sessions[2:]),
		server: server{ids: map[uint32]bool{}}, earlier: map[string]bool{}, othersIDs: map[uint32]bool{},
		answered: make(chan struct{}), attended: make(chan struct{}),
	}
	w.life, w.end = context.WithCancel(context.Background())
	for _, table := range s.tables {
		w.gates = append(w.gates, &gate{watched: table, closedAgainst: againstWriters})
	}
	if len(w.gates) == 0 {
		close(w.attended)
		return w, nil
	}
	if err = w.copyWholeTables(ctx); err == nil {
		err = w.closeGates(ctx)
	}
	if err != nil {
		close(w.attended)
		w.End()
		return nil, err
	}
	w.isSent = true
	go w.attend()
	return w, nil
}

// attend lets the server through each gate that it comes to, until the call is answered.
func (w *watch) attend() {
	defer close(w.attended)
	times := &clock{began: time.Now(), pinged: time.Now()}
	for w.fault == nil {
		if err := w.tend(w.life, times); err != nil {
			w.fault = err
		}
		pause := min(time.Since(times.began)/10, 20*time.Millisecond)
		if w.hasGivenUp && len(w.server.ids) == 0 { // the id shows only between the first write and the commit
			pause = time.Millisecond
		}
		select {
		case <-w.answered:
			if w.fault == nil {
				return
			}
		case <-time.After(pause):
		}
	}
	w.giveUp(w.life)
}

// A clock has the times that attend goes by. stalled is when another writer began to wait for us, or zero.
type clock struct{ began, pinged, stalled time.Time }

// tend takes one look, and does what that calls for.
func (w *watch) tend(ctx context.Context, times *clock) error {
	v, err := w.look(ctx)
	if err != nil {
		return err
	}
	for _, p := range v.servers {
		if in := w.barrierBefore(p); in != nil {
			return w.letThrough(ctx, w.gateOf(p), p, in)
		}
	}
	if !slices.ContainsFunc(slices.Concat(v.others, v.waitingReaders), w.holdsUp) {
		times.stalled = time.Time{}
	} else if times.stalled.IsZero() {
		times.stalled = time.Now()
	}
	hasStalledFor := func(limit time.Duration) bool { return !times.stalled.IsZero() && time.Since(times.stalled) > limit }
	if err := w.forgetIntruders(ctx, v); err != nil {
		return err
	}
	isAwaited := w.server.pid == 0 && w.holder != nil
	switch {
	case isAwaited && time.Since(times.began) > maxArrival:
		return errors.New("the call had not come within " + maxArrival.String())
	case isAwaited && hasStalledFor(maxStall/5):
		times.stalled = time.Time{}
		return w.letOthersPass(ctx)
	case isAwaited:
		err = w.divide(ctx, v)
	case hasStalledFor(maxStall) || !times.stalled.IsZero() && w.keepsServerWaiting(ctx, v):
		w.giveUp(ctx)
	}
	if time.Since(times.pinged) > suspendedAfter/4 {
		times.pinged = time.Now()
		for _, b := range w.barriers {
			if b.isAnswered() && b.err == nil {
				err = cmp.Or(err, b.run(ctx, "SELECT"))
			}
		}
	}
	return err
}

// keepsServerWaiting reports whether the server waits for one who waits behind a closer.
// PostgreSQL would end that by letting them pass the closer, perhaps between two looks.
func (w *watch) keepsServerWaiting(ctx context.Context, v view) bool {
	isWaiting := func(p peer) bool { return len(p.Blockers) > 0 }
	isDeadlocked := func(g *gate) bool { return g.closer != nil && w.monitor.seesDeadlockOf(ctx, g.closer.pid) }
	return slices.ContainsFunc(v.servers, isWaiting) && slices.ContainsFunc(w.gates, isDeadlocked)
}

// barrierBefore returns the barrier that keeps a peer from its table, or nil.
func (w *watch) barrierBefore(p peer) *barrier {
	for _, b := range append([]*barrier{w.holder}, w.barriers...) {
		if b != nil && !p.IsGranted && p.isBehind(b.session) && slices.Contains(b.gates, w.gateOf(p)) {
			return b
		}
	}
	return nil
}

func (w *watch) stop() {
	w.stopOnce.Do(func() { close(w.answered) })
	<-w.attended
}

func (w *watch) lowerAll(ctx context.Context) {
	for _, b := range slices.Clone(w.barriers) {
		w.lower(ctx, b)
	}
}

func (w *watch) End() {
	w.stop()
	w.lowerAll(w.life)
	w.end()
	w.pool.release(w.sessions...)
}

func (w *watch) Finish(ctx context.Context, succeeded bool) (image database.Image, err error) {
	w.stop()
	if w.fault != nil {
		return image, fmt.Errorf("its tables could not be watched: %w", w.fault)
	}
	if w.server.hasTwin {
		return image, errTwin
	}
	if err := w.openGates(ctx); err != nil {
		return image, err
	}
	if image, err = w.changedDefinitions(ctx); err != nil {
		return image, err
	}
	if wasSeen := w.server.pid != 0 || image.ChangesDefinitions(); succeeded && !wasSeen && w.hasToArrive() {
		if w.hasGivenUp {
			return image, errors.New("other sessions kept its tables busy, and the call could not be told from them")
		}
		return image, database.ErrElsewhere
	}
	if err := w.storeRows(ctx, &image, succeeded); err != nil {
		return image, fmt.Errorf("its rows could not be stored: %w", err)
	}
	if len(image.Tables) == 0 && !image.ChangesDefinitions() {
		return database.Image{Loss: image.Loss}, nil
	}
	return image, nil
}

// hasToArrive reports whether the call, if it succeeds, must lock a watched table or change a definition.
func (w *watch) hasToArrive() bool {
	text := strings.ToUpper(w.call.Text)
	return !strings.Contains(text, "EXISTS ") && !strings.Contains(text, "OR REPLACE") ||
		slices.ContainsFunc(w.script.Writes(), func(write sql.Write) bool { return write.Action <= sql.Truncates })
}

// mayRename reports whether a table that is no longer found may live on under another name.
func (w *watch) mayRename() bool {
	return slices.ContainsFunc(w.script.Statements, func(s sql.Statement) bool { return s.Verb == "ALTER" })
}

// openGates takes the snapshot "after" in the monitor's session, and lets the other writers go.
func (w *watch) openGates(ctx context.Context) error {
	const isStillOpen = `SELECT EXISTS (SELECT FROM pg_locks WHERE virtualtransaction = ANY($1) AND locktype = 'transactionid')`
	isOpen, err := value[bool](ctx, w.monitor, isStillOpen, w.server.transactions)
	if err != nil {
		return err
	}
	if isOpen {
		return errors.New("the server has left its transaction open, so what it changed cannot be seen yet")
	}
	w.lower(ctx, w.holder) // a writer that a closer waits for may be waiting here
	w.lower(ctx, w.divider)
	for _, g := range w.gates {
		if g.closer == nil || w.gets(ctx, g.closer) {
			continue
		}
		// Nobody can write to a table that has gone. Otherwise an intruder is still at work.
		hasGone := g.closer.isAnswered() && failureWith(g.closer.err, undefinedTable) != nil && !w.mayRename()
		g.isShared = g.isShared || !hasGone
	}
	if err := w.monitor.restart(ctx, frozen); err != nil {
		return err
	}
	w.lowerAll(ctx)
	return nil
}
