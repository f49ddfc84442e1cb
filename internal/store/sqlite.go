package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	_ "modernc.org/sqlite" // the driver

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// sqlite is the engine of a store in the state folder.
type sqlite struct {
	db  *sql.DB
	dir string

	// writing lets one of this process's transactions run at a time. It guards files.
	writing sync.Mutex
	files   map[string]fs.FileInfo // by path, the database's files as this process has them open
}

const sqliteConnections = 4

// OpenSQLite returns the store in dir, whose processes find each other through coordinator.
func OpenSQLite(dir string, coordinator Coordinator) (*Store, error) {
	path := filepath.Join(dir, "chronoguard.db")
	files.CreatePrivate(path)
	// A commit does not wait for the disk. sync does that, so that a caller can do other work meanwhile.
	const options = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)" +
		"&_pragma=fullfsync(1)&_pragma=secure_delete(FAST)"
	db, err := sql.Open("sqlite", files.URL(path, options))
	if err != nil {
		return nil, err
	}
	// Each connection has descriptors and a cache of its own, so a burst of calls has to share a few.
	db.SetMaxOpenConns(sqliteConnections)
	db.SetMaxIdleConns(sqliteConnections)
	return &Store{db: db, engine: &sqlite{db: db, dir: dir}, coordinator: coordinator}, nil
}

func (*sqlite) serial() string { return "INTEGER PRIMARY KEY AUTOINCREMENT" }

func (*sqlite) refuseOlderGuards() string {
	return `CREATE TRIGGER refuse_older_guards BEFORE INSERT ON steps WHEN ` + isOfOlderGuard + `
		BEGIN SELECT RAISE(ABORT, '` + guardIsTooOld + `'); END`
}

// exclusive queues on a file lock. SQLite's own busy handler starves some
// writers, and does not cover processes that create the database together.
func (e *sqlite) exclusive(ctx context.Context, _ lock, do func(*sql.Tx) error) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := e.checkFiles(); err != nil {
		return err
	}
	unlock, err := files.Lock(filepath.Join(e.dir, "chronoguard.db.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	err = inTransaction(ctx, e.db, do)
	if err == nil && e.files == nil && runtime.GOOS != "windows" { // there, nobody can remove a file that SQLite has open
		e.noteFiles()
	}
	return err
}

// sync needs only the write-ahead log. SQLite itself syncs whatever it has moved from there into the database.
// It takes no lock on that file, so closing it here releases none: https://www.sqlite.org/walformat.html.
func (e *sqlite) sync() error {
	log, err := os.OpenFile(filepath.Join(e.dir, "chronoguard.db-wal"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(files.SyncData(log), log.Close())
}

func (e *sqlite) noteFiles() {
	e.files = map[string]fs.FileInfo{}
	for _, name := range []string{"chronoguard.db", "chronoguard.db-wal", "chronoguard.db-shm"} {
		path := filepath.Join(e.dir, name)
		if info, err := os.Stat(path); err == nil {
			e.files[path] = info
		}
	}
}

// checkFiles finds out if a file was removed under us. SQLite would go on
// writing to it, where no other process can look.
func (e *sqlite) checkFiles() error {
	for path, opened := range e.files {
		if named, err := os.Stat(path); err != nil || !os.SameFile(opened, named) {
			return fmt.Errorf("%s was removed or replaced while it was in use; restart the guard", path)
		}
	}
	return nil
}
