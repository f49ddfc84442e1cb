package snapshot

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/sys/packed"
)

// A Digest names content. The zero value names none.
type Digest [sha256.Size]byte

const (
	// chunkSize is the most of a file that is in memory at once. The digest of a
	// larger file names the list of its chunks' digests.
	chunkSize = 1 << 20
	// batchSize is how much is gathered for one transaction.
	batchSize = 12 << 20
)

// put stores a chunk with the next save.
func (a *Access) put(data []byte) (Digest, error) {
	digest := Digest(sha256.Sum256(data))
	compressed := packed.Bytes(data)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending[digest] = compressed
	a.bytes += len(compressed)
	if a.bytes < batchSize {
		return digest, nil
	}
	return digest, a.saveLocked(func(*sql.Tx) error { return nil })
}

// save stores the pending chunks, and does more in the same transaction.
func (a *Access) save(more func(*sql.Tx) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.saveLocked(more)
}

func (a *Access) saveLocked(more func(*sql.Tx) error) error {
	err := inTransaction(a.db, func(tx *sql.Tx) error {
		// A chunk that is there already may have been damaged.
		insert, err := tx.Prepare(`INSERT INTO chunks VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET data = excluded.data WHERE data <> excluded.data`)
		if err != nil {
			return err
		}
		for digest, compressed := range a.pending {
			if _, err := insert.Exec(digest[:], compressed); err != nil {
				return err
			}
		}
		return more(tx)
	})
	if err != nil {
		return fmt.Errorf("the snapshot store could not be written: %w", err)
	}
	clear(a.pending)
	a.bytes = 0
	return nil
}

// Flush makes sure that all content so far is stored.
func (a *Access) Flush() error { return a.save(func(*sql.Tx) error { return nil }) }

var errDamaged = errors.New("the snapshot store has lost or damaged content")

func (a *Access) get(digest Digest) ([]byte, error) {
	a.mu.Lock()
	compressed, isPending := a.pending[digest]
	a.mu.Unlock()
	if !isPending {
		err := a.db.QueryRow(`SELECT data FROM chunks WHERE digest = ?`, digest[:]).Scan(&compressed)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, errDamaged
		}
		if err != nil {
			return nil, err
		}
	}
	data, err := packed.Unpack(compressed)
	if err != nil || sha256.Sum256(data) != digest {
		return nil, errDamaged
	}
	return data, nil
}

var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A readError is a fault of the file, and not of the store.
type readError struct{ error }

// putAll stores all that r has.
func (a *Access) putAll(r io.Reader) (digest Digest, size int64, err error) {
	buffer := buffers.Get().(*[chunkSize]byte)
	defer buffers.Put(buffer)
	var list []byte
	for {
		n, err := io.ReadFull(r, buffer[:])
		isLast := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !isLast {
			return digest, size, readError{err}
		}
		if n > 0 || size == 0 {
			if digest, err = a.put(buffer[:n]); err != nil {
				return digest, size, err
			}
			list, size = append(list, digest[:]...), size+int64(n)
		}
		if isLast {
			break
		}
	}
	if size > chunkSize {
		digest, err = a.put(list)
	}
	return digest, size, err
}

// PutFile stores content, and returns the entry of a file that has it.
func (a *Access) PutFile(content string, mode fs.FileMode) (Entry, error) {
	e, err := a.PutAll(strings.NewReader(content))
	e.Mode = mode
	return e, err
}

// PutAll stores all that r has, and returns the entry of a file that has it.
func (a *Access) PutAll(r io.Reader) (e Entry, err error) {
	e.Kind = File
	e.Digest, e.Size, err = a.putAll(r)
	return e, err
}

// Has reports whether the store has an entry's content whole. That is so if it has none.
func (a *Access) Has(e Entry) bool { return !e.HasContent() || a.Copy(io.Discard, e) == nil }

// Start returns the first bytes of a file, or fewer if it is short or cannot be read.
func (a *Access) Start(e Entry, bytes int) string {
	if e.Kind != File {
		return ""
	}
	chunks, _ := a.chunksOf(e)
	if len(chunks) == 0 {
		return ""
	}
	data, _ := a.get(chunks[0])
	return string(data[:min(bytes, len(data))])
}

// CopyToFile writes the content of a file to a new one that only its owner can read.
func (a *Access) CopyToFile(name string, e Entry) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(a.Copy(file, e), file.Close())
}

// chunksOf returns the digests of the chunks of a file or a link.
func (a *Access) chunksOf(e Entry) ([]Digest, error) {
	if e.Size <= chunkSize {
		return []Digest{e.Digest}, nil
	}
	list, err := a.get(e.Digest)
	return splitDigests(list), err
}

func splitDigests(list []byte) (digests []Digest) {
	for digest := range slices.Chunk(list, sha256.Size) {
		digests = append(digests, Digest(digest))
	}
	return digests
}

// Copy writes the content of a file, or the target of a link.
func (a *Access) Copy(w io.Writer, e Entry) error {
	chunks, err := a.chunksOf(e)
	if err != nil {
		return err
	}
	for _, digest := range chunks {
		data, err := a.get(digest)
		if err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// Content returns what Copy writes.
func (a *Access) Content(e Entry) (string, error) {
	var content strings.Builder
	err := a.Copy(&content, e)
	return content.String(), err
}
