package snapshot

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/chronoguard/chronoguard/internal/sys/packed"
)

// An undo has to write its journal before it changes anything. So that it can do so on
// a disk that is full, the state folder has a file whose only use is to be removed then.
const reserveBytes = 4 << 20

func (s *Store) reservePath() string { return filepath.Join(s.dir, "reserve") }

// KeepReserve makes that file if it is missing, and if there is room for it.
func (s *Store) KeepReserve() {
	file, err := os.OpenFile(s.reservePath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	_, err = io.CopyN(file, rand.Reader, min(reserveBytes, s.Limit/16)) // zeros take no room on some file systems
	if errors.Join(err, file.Close()) != nil {
		s.ReleaseReserve()
	}
}

// ReleaseReserve frees the room that is kept for an undo.
func (s *Store) ReleaseReserve() { _ = os.Remove(s.reservePath()) } // it may never have been made

// Health is what [Store.Examine] has found.
type Health struct {
	Checked, Damaged int
	// IsComplete is false if the time ran out before all was checked.
	IsComplete bool
}

// Examine reads all stored content, newest first, until ctx ends. It drops what is damaged,
// along with the caches, so that the next snapshot of each folder stores its files anew.
func (s *Store) Examine(ctx context.Context) (health Health, err error) {
	a, err := s.Use(ctx)
	if err != nil {
		return health, err
	}
	defer a.Close()
	var damaged []int64
	// A batch at a time, since no snapshot can be stored while a query is open.
	for below := int64(1) << 62; !health.IsComplete && ctx.Err() == nil; {
		const batch = 64
		health.IsComplete = true
		err := a.eachRow(fmt.Sprintf(`SELECT rowid, digest, data FROM chunks WHERE rowid < %d ORDER BY rowid DESC LIMIT %d`, below, batch), func(rows *sql.Rows) error {
			var digest, compressed []byte
			if err := rows.Scan(&below, &digest, &compressed); err != nil {
				return err
			}
			health.Checked++
			health.IsComplete = false
			data, err := packed.Unpack(compressed)
			if sum := sha256.Sum256(data); err != nil || string(sum[:]) != string(digest) {
				damaged = append(damaged, below)
			}
			return nil
		})
		if err != nil {
			return health, fmt.Errorf("read %s: %w", s.path(), err)
		}
	}
	health.Damaged = len(damaged)
	for _, row := range damaged {
		if _, err := a.db.Exec(`DELETE FROM heads; DELETE FROM chunks WHERE rowid = ?`, row); err != nil {
			return health, fmt.Errorf("drop damaged content from %s: %w", s.path(), err)
		}
	}
	return health, nil
}
