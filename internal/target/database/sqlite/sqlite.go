// Package sqlite watches what a server's call does to a SQLite database, and takes it back.
//
// It copies the database, and rehearses the call on a second copy. After the real
// call it compares both results with the first copy, so that the rehearsal says
// which changes are the call's. Values never leave SQL, so their types stay exact.
package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	driver "modernc.org/sqlite"

	lang "github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// The limits. docs/reference/sql.md states them.
const (
	maxSize        = 512 << 20
	rehearseWithin = 20 * time.Second
)

// An Engine is one database file. It has the file open only while it works on it.
type Engine struct {
	Path  string
	Store database.Store
}

// Address returns the file as a URL.
func (e *Engine) Address() string {
	return "sqlite:///" + strings.TrimPrefix(filepath.ToSlash(e.Path), "/")
}

// Close does nothing.
func (*Engine) Close() {}

// A session is one connection, to which other files are attached.
type session struct {
	ctx context.Context
	db  *sql.DB
	*sql.Conn
}

func open(ctx context.Context, path, mode string) (*session, error) {
	db, err := sql.Open("sqlite", files.URL(path, "mode="+mode+"&_pragma=busy_timeout(5000)&_pragma=foreign_keys(0)"))
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &session{ctx, db, conn}, nil
}

// close rolls back what has not been committed.
func (s *session) close() { _, _ = s.Close(), s.db.Close() }

func (s *session) run(statements string, args ...any) error {
	_, err := s.ExecContext(s.ctx, statements, args...)
	return err
}

func (s *session) texts(query string, args ...any) (texts []string, err error) {
	rows, err := s.QueryContext(s.ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}

func (s *session) number(query string) (n int64, err error) {
	err = s.QueryRowContext(s.ctx, query).Scan(&n)
	return n, err
}

// copyTo uses the backup API, since a copy of the file misses what is in the write-ahead log, and VACUUM renumbers rows.
func (s *session) copyTo(path string) error {
	return s.Raw(func(conn any) error {
		backup, err := conn.(interface {
			NewBackup(string) (*driver.Backup, error)
		}).NewBackup(files.URL(path, "_pragma=synchronous(0)&_pragma=journal_mode(OFF)"))
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
}

// commits returns a number that rises by one with each transaction. It may be read only
// while this process has no connection to the file: closing a file drops all its locks on that.
func (e *Engine) commits() (count uint32, isKnown bool) {
	const writeAhead = 2
	header := start(e.Path, 28)
	if header != nil && header[18] != writeAhead {
		return binary.BigEndian.Uint32(header[24:]), true
	}
	if index := start(e.Path+"-shm", 12); index != nil {
		return binary.NativeEndian.Uint32(index[8:]), true
	}
	return 0, false
}

// start returns the first bytes of a file, or nil.
func start(path string, length int) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }() // it was only read
	data := make([]byte, length)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil
	}
	return data
}

// A subject is a call on one database.
type subject struct {
	*Engine
	call     database.SQL
	script   lang.Script
	obstacle string
	// hasKeyActions is set if a foreign key would pass the call on to other rows, provided that the server has switched those on.
	hasKeyActions bool
	// keys has the name of each table's primary key, if that is one column.
	keys map[string]string
}

func (s *subject) parameters() (values []any) {
	for _, value := range s.call.Parameters {
		values = append(values, value)
	}
	return values
}

// Examine is for [database.Engine].
func (e *Engine) Examine(ctx context.Context, call database.SQL) (database.Subject, error) {
	info, err := os.Stat(e.Path)
	if err != nil {
		return nil, err
	}
	s := &subject{Engine: e, call: call, script: lang.ForSQLite(call.Text), keys: map[string]string{}}
	s.obstacle = s.script.Unsupported
	if info.Size() > maxSize {
		s.obstacle = "the database is over the limit of " + humanize.IBytes(maxSize)
	}
	if s.obstacle != "" {
		return s, nil
	}
	live, err := open(ctx, e.Path, "rw") // without the right to write, no undo would work
	if err != nil {
		return nil, err
	}
	defer live.close()
	return s, s.checkTables(live)
}

// lacksExtension matches what SQLite says of a part that the server's SQLite has, and ours has not.
var lacksExtension = regexp.MustCompile(`no such (module|function|collation sequence|tokenizer): [^ ]+|unknown function: [^ ]+`)

// checkTables looks for what would keep the call from being rehearsed, or its rows from going back.
func (s *subject) checkTables(live *session) error {
	objects, err := live.objects("main")
	if err != nil {
		return err
	}
	isReachable := reachable(s.call.Text, objects)
	for _, o := range objects {
		if o.Kind != "table" || !isReachable[o.Name] {
			continue
		}
		s.hasKeyActions = s.hasKeyActions || keyAction.MatchString(o.Create)
		if _, err := live.shapeOf("main", o.Name); errors.Is(err, errRowIDHidden) {
			s.obstacle = o.Name + " " + err.Error()
		}
		if key, _ := live.texts(`SELECT name FROM pragma_table_info(?) WHERE pk > 0`, o.Name); len(key) == 1 {
			s.keys[o.Name] = key[0]
		}
	}
	for _, statement := range s.script.Statements {
		// This only compiles the statement, with its triggers. Any other fault is for the server to report.
		err := live.run("EXPLAIN "+statement.Text, s.parameters()...)
		if err == nil {
			continue
		}
		if lacking := lacksExtension.FindString(err.Error()); lacking != "" {
			s.obstacle = "it needs a part of SQLite that chronoguard lacks (" + lacking + ")"
		}
	}
	return nil
}

var keyAction = regexp.MustCompile(`(?i)\bON\s+(DELETE|UPDATE)\s+(CASCADE|SET)\b`)

func (s *subject) Obstacle() string { return s.obstacle }

func (*subject) Limits() string {
	return "the database is copied first, up to " + humanize.IBytes(maxSize) + "; AUTOINCREMENT counters are not set back"
}

// Impact rehearses on a copy. Where it may not, it counts the rows that the named tables have.
func (s *subject) Impact(ctx context.Context) (impact database.Impact) {
	if s.call.MayRead && s.obstacle == "" {
		if w, err := s.rehearse(ctx); err == nil {
			defer w.End()
			return w.impact()
		}
	}
	live, err := open(ctx, s.Path, "ro")
	if err != nil {
		return impact
	}
	defer live.close()
	for _, write := range s.script.Writes() {
		if rows, err := live.number("SELECT count(*) FROM " + write.Table); err == nil && write.Action != lang.Inserts {
			impact.Tables = append(impact.Tables, database.Stake{Table: write.Table, Verb: "at stake, at most", Rows: rows, IsEstimate: true})
		}
	}
	return impact
}
