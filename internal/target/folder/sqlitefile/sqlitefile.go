// Package sqlitefile treats a SQLite database as one whole, for those who copy and restore files.
//
// The newest rows of a database may be in a log beside its file, and a program that has it
// open keeps pages in memory. So the file alone is no copy of it, and to replace the file
// under such a program loses rows: https://sqlite.org/howtocorrupt.html
package sqlitefile

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"hash"
	"strings"

	"modernc.org/sqlite"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// Magic is how the file of a database starts.
const Magic = "SQLite format 3\x00"

// MayHaveSize reports whether a file of this size can be a database, which has whole pages.
func MayHaveSize(size int64) bool { return size > 0 && size%512 == 0 }

// Logs end the names of the files that may have a part of the data, and Companions those of all that belong to a database.
var (
	Logs       = []string{"-wal", "-journal"}
	Companions = []string{"-wal", "-journal", "-shm"}
)

// MainFileOf returns the file of the database that a companion of this name would belong to, or else the name itself.
func MainFileOf(name string) string {
	for _, suffix := range Companions {
		if main, isCompanion := strings.CutSuffix(name, suffix); isCompanion {
			return main
		}
	}
	return name
}

// FoldLogs moves all that the logs of a copied database have into its file, and checks the result.
func FoldLogs(ctx context.Context, copied string) error {
	db, err := sql.Open("sqlite", files.URL(copied, "mode=rw&_pragma=synchronous(0)"))
	if err != nil {
		return err
	}
	// A copy that was taken in the middle of a write can be torn.
	var result string
	err = db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&result)
	if err == nil && strings.HasPrefix(result, "*** in database") {
		err = fmt.Errorf("it is damaged: %s", result)
	}
	if fault, ok := errors.AsType[*sqlite.Error](err); ok && fault.Code()&0xff == lacksExtension {
		err = nil
	}
	return errors.Join(err, db.Close()) // the last connection to close empties the log
}

// lacksExtension is SQLITE_ERROR, which a check gives for a function or a collation that only the database's own program has.
const lacksExtension = 1

// Overwrite gives a database the content of another, in one transaction that the programs which have it open see.
func Overwrite(ctx context.Context, live, source string) error {
	db, err := sql.Open("sqlite", files.URL(live, "mode=rw&_pragma=busy_timeout(5000)"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // the transaction has ended by then
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Raw(func(raw any) error {
		backup, err := raw.(restorer).NewRestore(files.URL(source, "mode=rw"))
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
}

type restorer interface {
	NewRestore(source string) (*sqlite.Backup, error)
}

// A Hash is the same for two files that have the same data. It skips the counters
// in the header, which SQLite raises with each transaction: https://sqlite.org/fileformat.html#the_database_header
type Hash struct {
	hash.Hash
	written int
}

// NewHash returns an empty Hash.
func NewHash() *Hash { return &Hash{Hash: sha256.New()} }

const headerSize = 100

func isCounter(offset int) bool {
	return offset >= 24 && offset < 28 || offset >= 40 && offset < 44 || offset >= 92
}

func (h *Hash) Write(data []byte) (int, error) {
	rest := data
	for ; h.written < headerSize && len(rest) > 0; h.written, rest = h.written+1, rest[1:] {
		if !isCounter(h.written) {
			h.Hash.Write(rest[:1])
		}
	}
	h.Hash.Write(rest)
	return len(data), nil
}
