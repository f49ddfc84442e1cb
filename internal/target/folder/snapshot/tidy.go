package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"os"
	"slices"
	"time"
)

// Size returns how many bytes the store takes.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path())
	if err != nil {
		return 0
	}
	return info.Size()
}

// KeepWithinLimit drops the oldest records and caches if the store is too large,
// and returns the calls that lost theirs. If the store is in use, that waits for the next time.
func (s *Store) KeepWithinLimit() (dropped []string, err error) {
	if s.Size() <= s.Limit {
		return nil, nil
	}
	lock := s.useLock()
	if got, err := lock.TryLock(); !got {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	return s.tidy(s.Limit/5*4, time.Time{}, func(string) bool { return true })
}

// Prune drops the caches, and the records whose calls are not needed, from before cutoff.
func (s *Store) Prune(ctx context.Context, cutoff time.Time, isNeeded func(call string) bool) error {
	if !s.Exists() {
		return nil
	}
	s.ReleaseReserve()
	lock := s.useLock()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	_, err := s.tidy(math.MaxInt64, cutoff, isNeeded)
	return err
}

// A holder is a record, or the cache of a folder.
type holder struct {
	record, call, root string
	tree               []byte
	at                 int64
	isOpen             bool
}

// A sweep finds the content that is still needed.
type sweep struct {
	*Access
	sizes  map[Digest]int64 // of every chunk
	needed map[Digest]bool
	bytes  int64 // of the needed chunks
}

// tidy keeps holders, newest first, while they fit into room, and removes all content that none of those needs.
func (s *Store) tidy(room int64, cutoff time.Time, isNeeded func(call string) bool) (dropped []string, err error) {
	db, err := s.open()
	if err != nil {
		return nil, err
	}
	w := &sweep{Access: &Access{store: s, db: db}, sizes: map[Digest]int64{}, needed: map[Digest]bool{}}
	holders, err := w.survey()
	if err != nil {
		return nil, err
	}
	var gone []holder
	isFull, hasRecord := false, false
	for _, h := range holders {
		isOld := h.at < nanos(cutoff) && (h.record == "" || !isNeeded(h.call))
		isRunning := h.isOpen && time.Since(time.Unix(0, h.at)) < 24*time.Hour
		if isOld || isFull && !isRunning {
			gone = append(gone, h)
			continue
		}
		added, err := w.mark(h)
		if err != nil && !errors.Is(err, errDamaged) {
			return nil, err
		}
		if w.bytes > room && hasRecord && !isRunning { // the newest step stays, whatever its size
			w.unmark(added)
			gone, isFull = append(gone, h), true
		}
		hasRecord = hasRecord || h.record != ""
	}
	for _, h := range gone {
		if h.record == h.call && h.call != "" {
			dropped = append(dropped, h.call)
		}
	}
	return dropped, w.remove(gone)
}

func (w *sweep) survey() (holders []holder, err error) {
	err = w.eachRow(`SELECT digest, length(data) FROM chunks`, func(rows *sql.Rows) error {
		var digest []byte
		var size int64
		if err := rows.Scan(&digest, &size); err != nil {
			return err
		}
		const overhead = 100
		w.sizes[Digest(digest)] = size + overhead
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = w.eachRow(`SELECT name, call, '', NULL, max(began, ended) AS at, ended = 0 FROM records
		UNION ALL SELECT '', '', root, tree, scanned, FALSE FROM heads ORDER BY at DESC`, func(rows *sql.Rows) error {
		var h holder
		err := rows.Scan(&h.record, &h.call, &h.root, &h.tree, &h.at, &h.isOpen)
		holders = append(holders, h)
		return err
	})
	return holders, err
}

func (a *Access) eachRow(query string, visit func(*sql.Rows) error) error {
	rows, err := a.db.Query(query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// mark notes what a holder needs, and returns the chunks that no earlier one did.
func (w *sweep) mark(h holder) (added []Digest, err error) {
	add := func(digest Digest) bool {
		if w.needed[digest] || digest == (Digest{}) {
			return false
		}
		w.needed[digest], added = true, append(added, digest)
		w.bytes += w.sizes[digest]
		return true
	}
	var r Record
	if h.record == "" {
		r.Tree = Digest(h.tree)
	} else if r, err = w.Record(h.record); err != nil {
		return nil, err
	}
	entries, err := w.entriesOfNewShards(r.Tree, add)
	for _, later := range r.Later {
		more, laterErr := w.entriesOfNewShards(later.Tree, add)
		entries = append(entries, more...)
		err = errors.Join(err, laterErr)
	}
	entries = append(entries, r.Index)
	for _, c := range slices.Concat(r.Named, r.Saved, r.Changes, r.Packs) {
		entries = append(entries, c.Before, c.After)
	}
	for _, e := range entries {
		if e.HasContent() && add(e.Digest) {
			chunks, chunksErr := w.chunksOf(e)
			err = errors.Join(err, chunksErr)
			for _, digest := range chunks {
				add(digest)
			}
		}
	}
	return added, err
}

func (w *sweep) entriesOfNewShards(id Digest, add func(Digest) bool) (entries []Entry, err error) {
	if !add(id) {
		return nil, nil
	}
	tree, err := w.Tree(id)
	if err != nil {
		return nil, err
	}
	for _, digest := range tree.digests {
		if !add(digest) {
			continue
		}
		s, shardErr := w.readShard(digest)
		err = errors.Join(err, shardErr)
		for _, listed := range s {
			for _, e := range listed {
				entries = append(entries, e.Entry)
			}
		}
	}
	return entries, err
}

func (w *sweep) unmark(added []Digest) {
	for _, digest := range added {
		delete(w.needed, digest)
		w.bytes -= w.sizes[digest]
	}
}

func (w *sweep) remove(gone []holder) error {
	err := inTransaction(w.db, func(tx *sql.Tx) error {
		for _, h := range gone {
			if _, err := tx.Exec(`DELETE FROM records WHERE name = ?1; DELETE FROM heads WHERE root = ?2`, h.record, h.root); err != nil {
				return err
			}
		}
		for digest := range w.sizes {
			if w.needed[digest] {
				continue
			}
			if _, err := tx.Exec(`DELETE FROM chunks WHERE digest = ?`, digest[:]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.eachRow(`PRAGMA incremental_vacuum`, func(*sql.Rows) error { return nil }) // it frees a page for each row
}
