package dbimage

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/packed"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// An ID names some stored content by its digest.
type ID string

func idOf(data []byte) ID {
	sum := sha256.Sum256(data)
	return ID(hex.EncodeToString(sum[:16]))
}

// Content is the folder of chunks, definitions and images. Each is kept once, compressed. One goroutine uses it at a time.
type Content struct {
	dir string
	// written counts the bytes that have been added.
	written int64
}

var errDropped = errors.New("its image has been dropped, or was taken on another machine")

func (c *Content) path(id ID) string { return filepath.Join(c.dir, filepath.Base(string(id))) }

// put returns once the data is on the disk.
func (c *Content) put(data []byte) (ID, error) {
	id := idOf(data)
	if _, err := os.Stat(c.path(id)); err == nil {
		return id, nil
	}
	compressed := packed.Bytes(data)
	c.written += int64(len(compressed))
	return id, files.Replace(c.path(id), compressed, 0o600)
}

func (c *Content) get(id ID) ([]byte, error) {
	compressed, err := os.ReadFile(c.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errDropped
	}
	if err != nil {
		return nil, err
	}
	data, err := packed.Unpack(compressed)
	if err != nil || idOf(data) != id {
		return nil, fmt.Errorf("%s is damaged", c.path(id))
	}
	return data, nil
}

func (c *Content) putImage(image Image) (ID, error) {
	image.Version = 1
	return c.put([]byte(rawjson.Encode(image)))
}

func (c *Content) image(id ID) (image Image, err error) {
	data, err := c.get(id)
	if err != nil {
		return image, err
	}
	if err := rawjson.Decode(string(data), &image); err != nil {
		return image, err
	}
	if image.Version != 1 {
		return image, fmt.Errorf("its image has version %d; upgrade chronoguard", image.Version)
	}
	return image, nil
}

// PutDefinitions stores a list, in the order in which they can be made.
func (c *Content) PutDefinitions(all []Definition) (ID, error) {
	return c.put([]byte(rawjson.Encode(all)))
}

// Definitions returns those of an image.
func (c *Content) Definitions(of Image) (all []Definition, err error) {
	if of.Definitions == "" {
		return nil, nil
	}
	data, err := c.get(of.Definitions)
	if err != nil {
		return nil, err
	}
	return all, rawjson.Decode(string(data), &all)
}

// EachRow hands use each line of some chunks, without its line feed.
func (c *Content) EachRow(chunks []Chunk, use func(line []byte) error) error {
	for _, chunk := range chunks {
		data, err := c.get(chunk.ID)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(data) {
			if err := use(line[:len(line)-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// A chunk ends after a row with a rare hash, so that two versions of a table share all chunks but those that have changed.
const (
	leastChunk = 256 << 10
	mostChunk  = 4 << 20
	rareHash   = 4096
)

// A Writer stores rows as chunks.
type Writer struct {
	content *Content
	chunks  []Chunk
	// next is the chunk that lines will be.
	next  Chunk
	lines []byte
}

// NewWriter returns one without rows.
func (c *Content) NewWriter() *Writer { return &Writer{content: c} }

// Add takes a line without its line feed. Rows with different signs never share a chunk.
func (w *Writer) Add(line []byte, sign string) error {
	if sign != w.next.Sign {
		if err := w.flush(); err != nil {
			return err
		}
	}
	hash := xxhash.Sum64(line)
	w.next.Sign = sign
	w.next.Tally = w.next.plus(Tally{1, hash})
	w.lines = append(append(w.lines, line...), '\n')
	if len(w.lines) >= mostChunk || len(w.lines) >= leastChunk && hash%rareHash == 0 {
		return w.flush()
	}
	return nil
}

func (w *Writer) flush() (err error) {
	if len(w.lines) == 0 {
		return nil
	}
	w.next.ID, err = w.content.put(w.lines)
	w.chunks = append(w.chunks, w.next)
	w.next = Chunk{}
	w.lines = w.lines[:0]
	return err
}

// Chunks stores the last rows, and returns all.
func (w *Writer) Chunks() ([]Chunk, error) {
	err := w.flush()
	return w.chunks, err
}
