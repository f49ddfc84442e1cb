// Package snapshot keeps the states of folders, so that a step's change to one can be put back.
//
// Everything is in one SQLite file, which makes a kill or a full disk harmless:
// a snapshot is there whole or not at all. Content is stored once, compressed,
// under its SHA-256. A [Tree] is one state of a folder, and is also the cache
// that lets the next scan skip the files whose size and times are unchanged.
// A [Record] is what one step changed.
package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Store is safe for concurrent use, also by several processes. It is opened when it is first used.
type Store struct {
	// Limit is its size in bytes.
	Limit int64

	dir  string
	open func() (*sql.DB, error)
	used atomic.Bool
}

// Of returns the store of a state folder.
func Of(h *home.Home) *Store {
	return home.Part(h, func() *Store {
		s := &Store{dir: filepath.Join(h.Dir, "snapshots"), Limit: h.ImageLimit}
		s.open = sync.OnceValues(s.connect)
		return s
	})
}

func (s *Store) path() string { return filepath.Join(s.dir, "snapshots.db") }

// Exists reports whether anything has been stored yet.
func (s *Store) Exists() bool {
	_, err := os.Stat(s.path())
	return err == nil
}

// Close ends the use of the store.
func (s *Store) Close() {
	if !s.used.Load() {
		return
	}
	if db, err := s.open(); err == nil {
		_ = db.Close() // every change was committed when it was made
	}
}

const (
	// All formats have the same tables. From 2 on, trees hold the files of git. From 3 on, paths may be absolute.
	format = 3
	schema = `
CREATE TABLE chunks (digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE heads (root TEXT PRIMARY KEY, tree BLOB NOT NULL, scanned INTEGER NOT NULL);
CREATE TABLE records (name TEXT PRIMARY KEY, call TEXT NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX records_by_end ON records (ended)`
	// A write-ahead log would write each byte of a first snapshot twice.
	options = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(TRUNCATE)" +
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=cache_size(-16000)"
)

var setFormat = fmt.Sprint("PRAGMA user_version = ", format)

func (s *Store) connect() (*sql.DB, error) {
	s.used.Store(true)
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	files.CreatePrivate(s.path())
	db, err := sql.Open("sqlite", files.URL(s.path(), options))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := s.prepare(db); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", s.path(), err), db.Close())
	}
	return db, nil
}

func (s *Store) prepare(db *sql.DB) error {
	unlock, err := files.Lock(filepath.Join(s.dir, "setup.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	var version int
	switch err := db.QueryRow(`PRAGMA user_version`).Scan(&version); {
	case err != nil || version == format:
		return err
	case version > format:
		return fmt.Errorf("it has format %d, and this chronoguard reads up to %d; upgrade chronoguard", version, format)
	case version > 0:
		_, err := db.Exec(setFormat)
		return err
	}
	if _, err := db.Exec(`PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL`); err != nil {
		return err
	}
	return inTransaction(db, func(tx *sql.Tx) error {
		_, err := tx.Exec(schema + ";" + setFormat)
		return err
	})
}

func inTransaction(db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// An Access is one use of a store. Nothing is swept out of the store while it
// lasts, so content that it has seen stays there. It is safe for concurrent use.
type Access struct {
	store *Store
	db    *sql.DB
	inUse *flock.Flock

	mu      sync.Mutex        // guards the two fields below, and is held while they are written out
	pending map[Digest][]byte // compressed chunks that are not in the database yet
	bytes   int
}

func (s *Store) useLock() *flock.Flock { return flock.New(filepath.Join(s.dir, "use.lock")) }

// Use begins an access, which the caller has to close.
func (s *Store) Use(ctx context.Context) (*Access, error) {
	db, err := s.open()
	if err != nil {
		return nil, err
	}
	a := &Access{store: s, db: db, inUse: s.useLock(), pending: map[Digest][]byte{}}
	if _, err := a.inUse.TryRLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return a, nil
}

// Limit returns the size of the store in bytes.
func (a *Access) Limit() int64 { return a.store.Limit }

// Close drops whatever has not been saved.
func (a *Access) Close() { _ = a.inUse.Unlock() } // closing the file releases it in any case

// LockFolder waits until no other process is working on a folder. The caller has to call done.
func (a *Access) LockFolder(ctx context.Context, root string) (done func(), err error) {
	const locks = 64
	lock := flock.New(filepath.Join(a.store.dir, fmt.Sprintf("folder-%d.lock", crc32.ChecksumIEEE([]byte(root))%locks)))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
