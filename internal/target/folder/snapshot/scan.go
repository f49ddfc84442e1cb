package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// A Scan says how to take a snapshot.
type Scan struct {
	Rules
	// Earlier is a tree of the same folder. Files that have not changed since are not read.
	Earlier *Tree
	// LikeEarlier covers and leaves out the same folders as Earlier, so that the
	// two can be compared although a .gitignore has changed.
	LikeEarlier bool
	// Covers, if not nil, reports whether a folder that Earlier lacks is covered, whatever its name.
	Covers func(folder string) bool
	// OnlyPlaces leaves the folder itself out. The tree is then not stored.
	OnlyPlaces bool
}

// A scanner first lists every folder, and then reads the files that it has to.
type scanner struct {
	Scan
	ctx   context.Context
	began time.Time
	// isLarge has the places of that depth, and skipsObjects is set while one is looked at for which git's objects are
	// not listed. A file among them counts as any other then.
	isLarge      map[string]bool
	skipsObjects bool
	workers      chan struct{}
	running      sync.WaitGroup

	mu           sync.Mutex // guards the fields below
	found        [shards]shard
	unread       []unreadFile
	dependencies []string
	entries      int
	bytes        int64 // of the unread files
	err          error
}

type unreadFile struct {
	path  string
	entry *Entry
}

func workers() int { return min(max(runtime.NumCPU(), 2), 8) }

// walkersPerCore keeps each core busy. Most folders are small, so a single walker would often wait to be given the next.
const walkersPerCore = 4

// Scan returns the state of a folder. It is kept once a record that has it is saved.
func (a *Access) Scan(ctx context.Context, scan Scan) (*Tree, error) {
	s := &scanner{Scan: scan, ctx: ctx, began: time.Now(), workers: make(chan struct{}, walkersPerCore*workers()), isLarge: map[string]bool{}}
	for i := range s.found {
		s.found[i] = shard{}
	}
	for _, place := range s.Places {
		s.isLarge[place.Path] = s.isLarge[place.Path] || place.Depth == Large
	}
	if !scan.OnlyPlaces {
		if err := s.walkFolder(); err != nil {
			return nil, err
		}
	}
	s.addPlaces()
	if s.err == nil && s.bytes > a.store.Limit {
		s.err = fmt.Errorf("%s has %s to store, which is over the limit of %s; raise --snapshot-size", scan.Root,
			humanize.IBytes(uint64(s.bytes)), humanize.IBytes(uint64(a.store.Limit)))
	}
	if s.err == nil {
		s.readAll(a)
	}
	if s.err != nil {
		return nil, s.err
	}
	if scan.OnlyPlaces {
		tree := &Tree{}
		for i, found := range s.found {
			tree.setShard(i, found)
		}
		return tree, nil
	}
	tree, err := a.newTree(s.found, scan.Earlier)
	if err != nil {
		return nil, err
	}
	tree.Dependencies = slices.Sorted(slices.Values(s.dependencies))
	return tree, nil
}

func (s *scanner) walkFolder() error {
	if err := s.Check(); err != nil {
		return err
	}
	err := s.walk(".")
	if err == nil && IsOutside(s.GitFolder) {
		err = s.walk(s.GitFolder)
	}
	s.running.Wait()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// walk lists a folder and those below it. It returns an error only if it cannot list that folder itself.
func (s *scanner) walk(folder string) error {
	if s.skipsObjects && s.IsObjectStore(folder) {
		return nil
	}
	earlier, _ := s.Earlier.shards[shardOf(folder)]() // without it, the files are read again
	cached := earlier[folder]
	entries, stamp, err := relist(s.Abs(folder), cached, s.began)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e named) bool { return strings.HasPrefix(e.name, TemporaryPrefix) })
	for i, e := range entries {
		entries[i].Entry = s.entryFor(folder, e.name, e.Entry, cached.findNear(i, e.name))
	}
	if folder == "." {
		top, _ := lstat(s.Root) // it has just been listed
		entries = append(entries, named{itself, Entry{Kind: Folder, Mode: top.Mode}})
	}
	if stamp != (Stamp{}) && !s.IsInGit(folder) { // git's folders change with every look that it takes, and so would the trees
		entries = append(entries, named{namesStamp, Entry{Stamp: stamp}})
	}
	entries.sort()
	if !s.add(folder, entries) {
		return nil
	}
	for i := range entries {
		if entries[i].Kind == Folder && entries[i].name != itself {
			s.descend(path.Join(folder, entries[i].name), &entries[i].Entry)
		}
	}
	return nil
}

func (s *scanner) entryFor(folder, name string, e, cached Entry) Entry {
	if e.Kind == Huge && s.isLarge[path.Join(folder, name)] {
		e.Kind = File
	}
	if e.HasContent() && !cached.Stamp.IsFresh && cached.sameStamp(e) {
		return cached
	}
	e.Kind = s.kindFor(folder, name, e, cached.Kind)
	switch e.Kind {
	case File, Link:
		e.Stamp.IsFresh = e.Stamp.isFresh(s.began)
	case Huge, Dependencies, Objects:
	default: // their times change with whatever happens in them, and would only make trees differ
		e.Size, e.Stamp = 0, Stamp{Inode: e.Stamp.Inode}
	}
	return e
}

func (s *scanner) kindFor(folder, name string, e Entry, earlier Kind) Kind {
	if s.skipsObjects && e.Kind != Folder {
		return e.Kind
	}
	if s.LikeEarlier && (earlier == Repository || e.Kind == Folder && (earlier == Folder || earlier == Dependencies || earlier == Cache)) {
		return earlier
	}
	kind := s.kindOf(folder, name, e.Kind)
	if kind == Dependencies && s.Covers != nil && s.Covers(path.Join(folder, name)) {
		return Folder
	}
	return kind
}

// add takes a folder's listing, and reports whether the scan goes on.
func (s *scanner) add(folder string, entries listing) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[shardOf(folder)][folder] = entries
	for i := range entries {
		e := &entries[i]
		if e.name != namesStamp {
			s.entries++
		}
		if e.HasContent() && e.Digest == (Digest{}) {
			s.unread = append(s.unread, unreadFile{path.Join(folder, e.name), &entries[i].Entry})
			s.bytes += e.Size
		}
		if e.Kind == Dependencies {
			s.dependencies = append(s.dependencies, path.Join(folder, e.name))
		}
	}
	if s.entries > maxEntries {
		s.err = fmt.Errorf("%s has over %d files and folders, which is the limit", s.Root, maxEntries)
	}
	if s.ctx.Err() != nil {
		s.err = context.Cause(s.ctx)
	}
	return s.err == nil
}

// descend walks a folder on another goroutine if one is free.
func (s *scanner) descend(folder string, entry *Entry) {
	walk := func() {
		if s.walk(folder) != nil {
			*entry, _ = lstat(s.Abs(folder))
			if entry.Kind != Absent {
				entry.Kind = Unreadable
			}
		}
	}
	select {
	case s.workers <- struct{}{}:
		s.running.Go(func() {
			walk()
			<-s.workers
		})
	default:
		walk()
	}
}

func (s *scanner) readAll(a *Access) {
	var next atomic.Int64
	for range min(workers()+1, len(s.unread)) { // one more, since one is often writing to the store
		s.running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(s.unread)); i = next.Add(1) - 1 {
				if err := cmp.Or(context.Cause(s.ctx), a.read(s.Abs(s.unread[i].path), s.unread[i].entry)); err != nil {
					s.fail(err)
					next.Store(math.MaxInt32)
				}
			}
		})
	}
	s.running.Wait()
}

func (s *scanner) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
}

// read stores the content of a file or a link. If that cannot be read, the entry
// says so. It returns an error only if the store fails.
func (a *Access) read(path string, e *Entry) (err error) {
	limit := max(MaxFile, e.Size)
	content, err := open(path, e.Kind)
	if err == nil {
		e.Digest, e.Size, err = a.putAll(io.LimitReader(content, limit+1))
		_ = content.Close() // it was only read
		if !errors.As(err, &readError{}) && e.Size <= limit {
			return err
		}
	}
	if *e, _ = lstat(path); e.Kind != Absent { // or it has just gone
		e.Kind = Unreadable
	}
	return nil
}

func open(path string, kind Kind) (io.ReadCloser, error) {
	if kind == File {
		return os.OpenFile(path, readFlags, 0)
	}
	target, err := os.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

// Look returns the state of one path, and stores its content with the next save. It follows no link at the path's end.
func (a *Access) Look(path string) (Entry, error) {
	e := Stat(path)
	if !e.HasContent() {
		return e, nil
	}
	err := a.read(path, &e)
	return e, err
}

// LookAtLarge is Look for a file of any size that the store has room for.
func (a *Access) LookAtLarge(path string) (Entry, error) {
	e := Stat(path)
	if e.Kind != Huge || e.Size > a.store.Limit {
		return a.Look(path)
	}
	e.Kind = File
	err := a.read(path, &e)
	return e, err
}

// Stat is Look without the content.
func Stat(path string) Entry {
	e, err := lstat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		e.Kind = Unreadable
	}
	return e
}
