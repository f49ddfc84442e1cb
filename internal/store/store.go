// Package store is the only channel between chronoguard's processes: requests,
// steps and messages are rows, changed by compare-and-set. One set of
// statements serves SQLite and PostgreSQL; what differs is behind [engine].
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNotFound means that no row has the given id.
var ErrNotFound = errors.New("not found")

// A lock names the rows that a transaction needs to itself. With a part, it keeps
// out only those that lock the same part, or the whole.
type lock struct{ whole, part string }

// on returns the lock for all that goes by a name.
func on(name string) lock { return lock{whole: name} }

// An engine is the part of a store that is particular to one database.
type engine interface {
	// exclusive runs do in a transaction that no other on the same rows overlaps.
	exclusive(ctx context.Context, rows lock, do func(*sql.Tx) error) error
	// sync returns once every transaction so far would outlast a power cut.
	sync() error
	// serial is the column type of an ever-rising primary key.
	serial() string
	// refuseOlderGuards creates the trigger that fails with guardIsTooOld if a new step isOfOlderGuard.
	refuseOlderGuards() string
}

// A Coordinator carries leases and signals between the processes of a store.
type Coordinator interface {
	// Hold takes a lease, or returns nil if another has it.
	Hold(ctx context.Context, name string) (*Lease, error)
	IsHeld(ctx context.Context, name string) (bool, error)
	Signal(ctx context.Context, topic Topic)
	// Listen starts to pass other processes' signals to wake.
	Listen(wake func(Topic))
	Close() error
}

// A Store is safe for concurrent use.
type Store struct {
	db          *sql.DB
	engine      engine
	coordinator Coordinator
	shared      bool

	migrated   atomic.Bool
	statements sync.Map // text → *sql.Stmt

	listen    sync.Once
	watchers  watchers
	coalescer coalescer
}

// Open returns the SQLite store in dir, or the PostgreSQL store at url if that
// is not empty. It does not reach the database yet, so a guard can start, and
// pass reads, while that is down.
func Open(dir, url string) (*Store, error) {
	if url == "" {
		return OpenSQLite(dir, &fileCoordinator{dir: dir, closed: make(chan struct{})})
	}
	return openPostgres(url)
}

// Shared reports whether other machines use this store too.
func (s *Store) Shared() bool { return s.shared }

// Close gives up all leases and connections.
func (s *Store) Close() error { return errors.Join(s.coordinator.Close(), s.db.Close()) }

// Ping reports whether the store can be used.
func (s *Store) Ping(ctx context.Context) error {
	var version int
	return s.direct(ctx).row(`SELECT version FROM format`)(&version)
}

// No statement may hold a call for longer than this.
const timeout = 10 * time.Second

// A session runs statements, inside a transaction or not.
type session struct {
	ctx   context.Context
	store *Store
	tx    *sql.Tx
}

func (s *Store) direct(ctx context.Context) session { return session{ctx: ctx, store: s} }

// transact returns once the transaction is on the disk.
func (s *Store) transact(ctx context.Context, rows lock, do func(session) error) error {
	if err := s.commit(ctx, rows, do); err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		return fmt.Errorf("the change is made, but a power cut could lose it: %w", err)
	}
	return nil
}

// Sync returns once all changes so far would outlast a power cut. Only the methods that say so leave that to their caller.
func (s *Store) Sync() error { return s.engine.sync() }

// commit makes a transaction that others see at once, and that a power cut may still lose.
// It is not cut short when ctx is cancelled: its caller has to know whether it happened.
func (s *Store) commit(ctx context.Context, rows lock, do func(session) error) error {
	ctx = context.WithoutCancel(ctx)
	if err := s.migrate(ctx); err != nil {
		return err
	}
	ctx, cancel := s.bound(ctx)
	defer cancel()
	return s.engine.exclusive(ctx, rows, func(tx *sql.Tx) error { return do(session{ctx, s, tx}) })
}

// bound limits the wait for a database on the network. SQLite has a timeout of
// its own, and a context that can end costs it a goroutine for each statement.
func (s *Store) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if !s.shared {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

func inTransaction(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// scan reads the columns of the current row.
type scan func(into ...any) error

// each runs a query and visits its rows.
func (q session) each(query string, args []any, visit func(scan) error) error {
	if err := q.store.migrate(q.ctx); err != nil {
		return err
	}
	ctx, cancel := q.store.bound(q.ctx)
	defer cancel()
	for i, arg := range args {
		if text, ok := arg.(string); ok { // PostgreSQL's text takes neither
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
		}
	}
	rows, err := q.query(ctx, query, args)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		if err := visit(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (q session) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	switch {
	case q.store.shared && q.tx != nil: // pgx keeps prepared statements itself
		return q.tx.QueryContext(ctx, query, args...)
	case q.store.shared:
		return q.store.db.QueryContext(ctx, query, args...)
	}
	cached, ok := q.store.statements.Load(query)
	if !ok {
		prepared, err := q.store.db.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		cached, _ = q.store.statements.LoadOrStore(query, prepared)
	}
	stmt := cached.(*sql.Stmt)
	if q.tx != nil {
		stmt = q.tx.StmtContext(ctx, stmt)
	}
	return stmt.QueryContext(ctx, args...)
}

// row runs a query for one row; the scan gives ErrNotFound if there is none.
func (q session) row(query string, args ...any) scan {
	return func(into ...any) error {
		found := false
		err := q.each(query, args, func(row scan) error { found = true; return row(into...) })
		if err == nil && !found {
			return ErrNotFound
		}
		return err
	}
}

func (q session) exec(query string, args ...any) error {
	return q.each(query, args, func(scan) error { return nil })
}

// count runs an UPDATE, INSERT or DELETE and returns how many rows it changed.
func (q session) count(query string, args ...any) (n int, err error) {
	err = q.each(query+" RETURNING 1", args, func(scan) error { n++; return nil })
	return n, err
}

// change runs one statement that writes, and signals topic if it changed a row.
func (s *Store) change(ctx context.Context, rows lock, topic Topic, query string, args ...any) (changed bool, err error) {
	err = s.transact(ctx, rows, func(q session) error {
		n, err := q.count(query, args...)
		changed = n > 0
		return err
	})
	if err == nil && changed && topic != "" {
		s.signal(ctx, topic)
	}
	return changed && err == nil, err
}

func list[T any](q session, read func(scan) (T, error), query string, args ...any) (all []T, err error) {
	err = q.each(query, args, func(row scan) error {
		item, err := read(row)
		all = append(all, item)
		return err
	})
	return all, err
}

func first[T any](all []T, err error) (T, error) {
	if err == nil && len(all) > 0 {
		return all[0], nil
	}
	if err == nil {
		err = ErrNotFound
	}
	return *new(T), err
}

func text(row scan) (s string, err error) {
	err = row(&s)
	return s, err
}

// Times are stored as microseconds since 1970, and 0 is the zero time.
func now() int64 { return time.Now().UnixMicro() }

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

type instant struct{ *time.Time }

func (t instant) Scan(value any) error {
	micros, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	if micros != 0 {
		*t.Time = time.UnixMicro(micros)
	}
	return nil
}

// Value returns what was last given to SetValue for key, or "".
func (s *Store) Value(ctx context.Context, key string) (string, error) {
	value, err := text(s.direct(ctx).row(`SELECT value FROM settings WHERE name = $1`, key))
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return value, err
}

// SetValue keeps a small value that processes share.
func (s *Store) SetValue(ctx context.Context, key, value string) error {
	_, err := s.change(ctx, on(key), "", `INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, key, value)
	return err
}
