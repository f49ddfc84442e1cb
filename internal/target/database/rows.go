package database

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/packed"
)

// MaxCaptured is how many bytes of rows, before they are compressed, one step may store.
const MaxCaptured = 1 << 30

// A Store is the folder that has the rows of each step, in a folder of their own.
type Store struct {
	Dir string
	// Limit is its size in bytes, and Dropped is told of the calls whose rows went for want of room.
	Limit   int64
	Dropped func(calls []string)
}

// Rows are the files of one step. They are safe for concurrent use.
type Rows struct {
	dir     string
	written *atomic.Int64
}

func (s Store) rows(name string) Rows {
	return Rows{filepath.Join(s.Dir, filepath.Base(name)), new(atomic.Int64)}
}

var errTooMuch = fmt.Errorf("it changed more than %s of rows, which is the limit", humanize.IBytes(MaxCaptured))

type countingWriter struct {
	io.Writer
	written *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	if w.written.Add(int64(len(data))) > MaxCaptured {
		return 0, errTooMuch
	}
	return w.Writer.Write(data)
}

// Write stores what fill writes as a part, compressed and synced.
func (r Rows) Write(part string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(r.dir, part+".zst"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	compressed := packed.Writer(file)
	err = fill(countingWriter{compressed, r.written})
	return errors.Join(err, compressed.Close(), file.Sync(), file.Close())
}

// Amend replaces a part by what change makes of it.
func (r Rows) Amend(part string, change func(old io.Reader, amended io.Writer) error) error {
	draft := Rows{r.dir, new(atomic.Int64)} // the rows have been counted once
	err := r.Read(part, func(old io.Reader) error {
		return draft.Write("draft", func(amended io.Writer) error { return change(old, amended) })
	})
	if err != nil {
		return err
	}
	return files.Rename(filepath.Join(r.dir, "draft.zst"), filepath.Join(r.dir, part+".zst"))
}

// Read hands a part to use.
func (r Rows) Read(part string, use func(io.Reader) error) error {
	file, err := os.Open(filepath.Join(r.dir, filepath.Base(part)+".zst"))
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("its rows have been dropped, or were stored on another machine")
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	content := packed.Reader(file)
	defer content.Close()
	return use(content)
}

// Scratch makes a private folder for copies, which the caller has to remove. One that a kill leaves goes with the oldest rows.
func (s Store) Scratch() (string, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.Dir, "scratch-")
}

// ScratchRows returns rows that no step keeps, and the function that removes them.
func (s Store) ScratchRows() (rows Rows, remove func(), err error) {
	dir, err := s.Scratch()
	return Rows{dir, new(atomic.Int64)}, func() { _ = os.RemoveAll(dir) }, err // what stays goes with the oldest rows
}

type storedStep struct {
	call string
	made time.Time
	size int64
}

// steps returns what the store has, newest first.
func (s Store) steps() (steps []storedStep) {
	entries, _ := os.ReadDir(s.Dir) // there may never have been any
	for _, entry := range entries {
		step := storedStep{call: entry.Name(), made: time.Now()}
		parts, _ := os.ReadDir(filepath.Join(s.Dir, entry.Name()))
		for _, part := range parts {
			if info, err := part.Info(); err == nil {
				step.made, step.size = info.ModTime(), step.size+info.Size()
			}
		}
		steps = append(steps, step)
	}
	slices.SortFunc(steps, func(a, b storedStep) int { return b.made.Compare(a.made) })
	return steps
}

// keepWithinLimit drops the oldest steps. Counting takes a look at each, so that is done only now and then, and after a large one.
func (s Store) keepWithinLimit(added int64) {
	if added < s.Limit/100 && rand.IntN(50) > 0 {
		return
	}
	var total int64
	var dropped []string
	for i, step := range s.steps() {
		isInUse := strings.HasPrefix(step.call, "scratch-") && time.Since(step.made) < time.Hour
		total += step.size
		if i > 0 && total > s.Limit && !isInUse && os.RemoveAll(filepath.Join(s.Dir, step.call)) == nil {
			dropped = append(dropped, step.call)
		}
	}
	if dropped != nil {
		s.Dropped(dropped)
	}
}

// Prune drops the rows from before cutoff whose calls are not needed.
func (s Store) Prune(cutoff time.Time, isNeeded func(call string) bool) (err error) {
	for _, step := range s.steps() {
		if step.made.Before(cutoff) && !isNeeded(step.call) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Dir, step.call)))
		}
	}
	return err
}

// share gives a new step the same rows, so that each can be dropped without the other.
func (s Store) share(from, to string) error {
	parts, err := os.ReadDir(s.rows(from).dir)
	if errors.Is(err, fs.ErrNotExist) { // the step changed only definitions
		return nil
	}
	err = errors.Join(err, os.MkdirAll(s.rows(to).dir, 0o700))
	for _, part := range parts {
		err = errors.Join(err, os.Link(filepath.Join(s.rows(from).dir, part.Name()), filepath.Join(s.rows(to).dir, part.Name())))
	}
	return err
}
