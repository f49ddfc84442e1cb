package dbimage

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

// A Store is the folder of all images:
//
//	content/ID        chunks, definitions and images
//	databases/NAME/   the newest image of one database, and the calls that are at work on it
//	steps/CALL        the ids of the images that a step needs, one a line
type Store struct {
	Dir string
	// Limit is its size in bytes, and Dropped is told of the calls whose images went for want of room.
	Limit   int64
	Dropped func(calls []string)
}

func (s Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

const lockPause = 5 * time.Millisecond

// with runs work while nothing is removed from the store.
func (s Store) with(ctx context.Context, work func(*Content) error) error {
	content := &Content{dir: s.path("content")}
	if err := errors.Join(os.MkdirAll(content.dir, 0o700), os.MkdirAll(s.path("steps"), 0o700)); err != nil {
		return err
	}
	lock := flock.New(s.path("lock"))
	if _, err := lock.TryRLockContext(ctx, lockPause); err != nil {
		return err
	}
	err := work(content)
	_ = lock.Unlock() // closing the file releases it in any case
	// Counting takes a look at every image, so it is done only now and then, and after a large one.
	if content.written > s.Limit/100 || content.written > 0 && rand.IntN(50) == 0 {
		logging.WarnIf(s.keepWithinLimit(), "old images of databases could not be dropped")
	}
	return err
}

func (s Store) stepFile(call string) string { return s.path("steps", filepath.Base(call)) }

// keep adds images to those that a call's step needs.
func (s Store) keep(call string, ids ...ID) error {
	file, err := os.OpenFile(s.stepFile(call), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	for _, id := range ids {
		_, writeErr := file.WriteString(string(id) + "\n")
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, file.Close())
}

// release lets go of a call's images.
func (s Store) release(call string) {
	_ = os.Remove(s.stepFile(call)) // there may be none
}

// releaseFirst lets go of the image from before a call, unless an undo that did not wait for its end has added others.
func (s Store) releaseFirst(call string) {
	if ids, _ := os.ReadFile(s.stepFile(call)); len(strings.Fields(string(ids))) == 1 { // without the file, there is nothing to release
		s.release(call)
	}
}

// A census finds the content that some images need.
type census struct {
	content  *Content
	isNeeded map[ID]bool
	bytes    int64
}

// add returns the content that only these images need so far, and its size. It counts that once keep is called.
func (c *census) add(images []string) (bytes int64, keep func()) {
	more := map[ID]bool{}
	note := func(id ID) {
		if c.isNeeded[id] || more[id] || id == "" {
			return
		}
		more[id] = true
		if info, err := os.Stat(c.content.path(id)); err == nil {
			bytes += info.Size()
		}
	}
	for _, id := range images {
		note(ID(id))
		image, _ := c.content.image(ID(id)) // one that cannot be read needs nothing more
		note(image.Definitions)
		for _, table := range image.Tables {
			for _, chunk := range table.Chunks {
				note(chunk.ID)
			}
		}
	}
	return bytes, func() {
		c.bytes += bytes
		for id := range more {
			c.isNeeded[id] = true
		}
	}
}

// newestFirst returns what a folder of the store has.
func (s Store) newestFirst(folder string) (all []fs.FileInfo) {
	entries, _ := os.ReadDir(s.path(folder)) // there may never have been an image
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return all
}

// keepWithinLimit drops the oldest steps that do not fit, and all content that nothing needs. It does nothing while the store is in use.
func (s Store) keepWithinLimit() error {
	lock := flock.New(s.path("lock"))
	if isFree, err := lock.TryLock(); !isFree {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	c := &census{content: &Content{dir: s.path("content")}, isNeeded: map[ID]bool{}}
	for _, folder := range s.newestFirst("databases") {
		_, keep := c.add([]string{string(readHead(s.path("databases", folder.Name())).Image)})
		keep()
	}
	var dropped []string
	for i, step := range s.newestFirst("steps") {
		ids, err := os.ReadFile(s.stepFile(step.Name()))
		if err != nil {
			return err
		}
		if bytes, keep := c.add(strings.Fields(string(ids))); i == 0 || bytes == 0 || c.bytes+bytes <= s.Limit {
			keep()
			continue
		}
		s.release(step.Name())
		dropped = append(dropped, step.Name())
	}
	if dropped != nil {
		s.Dropped(dropped)
	}
	var faults error
	for _, file := range s.newestFirst("content") {
		if !c.isNeeded[ID(file.Name())] {
			faults = errors.Join(faults, os.Remove(s.path("content", file.Name())))
		}
	}
	return faults
}

// Prune drops the images from before cutoff, unless their calls are needed.
func (s Store) Prune(cutoff time.Time, isNeeded func(call string) bool) (err error) {
	if _, err := os.Stat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, step := range s.newestFirst("steps") {
		if step.ModTime().Before(cutoff) && !isNeeded(step.Name()) {
			s.release(step.Name())
		}
	}
	for _, folder := range s.newestFirst("databases") {
		if folder.ModTime().Before(cutoff) {
			err = errors.Join(err, os.RemoveAll(s.path("databases", folder.Name())))
		}
	}
	return errors.Join(err, s.keepWithinLimit())
}
