package snapshot

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// A tree is stored as a list of shards, each with the listings of some folders.
// So a change to one file stores one shard anew, and two trees differ only where their shards do.
const shards = 32

type named struct {
	name string
	Entry
}

// itself is the name under which the listing of the top folder has that folder's own mode.
const itself = "."

// namesStamp is the name of an absent entry that has the stamp of its own folder. No file can have that name.
// While the folder has that stamp, the listing has all of its names.
const namesStamp = "/"

// A listing is the entries of one folder, in the order of their names.
type listing []named

func (l listing) sort() {
	slices.SortFunc(l, func(a, b named) int { return strings.Compare(a.name, b.name) })
}

func (l listing) find(name string) Entry {
	if at, found := slices.BinarySearchFunc(l, name, func(e named, name string) int { return strings.Compare(e.name, name) }); found {
		return l[at].Entry
	}
	return Entry{}
}

// findNear is find for a name that is likely at a place, or just after it.
func (l listing) findNear(place int, name string) Entry {
	for at := place; at < min(place+3, len(l)); at++ {
		if l[at].name == name {
			return l[at].Entry
		}
	}
	return l.find(name)
}

// A shard has listings by the paths of their folders.
type shard map[string]listing

func shardOf(folder string) int { return int(crc32.ChecksumIEEE([]byte(folder)) % shards) }

// A Tree is one state of a folder. It is safe for concurrent use.
type Tree struct {
	// ID is zero for a tree that has nothing in it, not even the folder.
	ID      Digest
	digests [shards]Digest
	// Dependencies are the folders of that kind, in order. Only a tree that has just been scanned has them.
	Dependencies []string
	// shards reads each when it is first needed.
	shards [shards]func() (shard, error)
}

// Tree returns the tree of an id.
func (a *Access) Tree(id Digest) (*Tree, error) {
	t := &Tree{ID: id}
	if id != (Digest{}) {
		list, err := a.get(id)
		if err != nil {
			return nil, err
		}
		copy(t.digests[:], splitDigests(list))
	}
	for i, digest := range t.digests {
		t.shards[i] = sync.OnceValues(func() (shard, error) { return a.readShard(digest) })
	}
	return t, nil
}

// At returns the state of a path. If the tree cannot be read there, which [Diff] reports, it is absent.
func (t *Tree) At(at string) Entry {
	folder := path.Dir(at)
	s, _ := t.shards[shardOf(folder)]()
	return s[folder].find(path.Base(at))
}

// Below yields each path in a folder, at any depth, with its state. A folder comes before what is in it.
func (t *Tree) Below(folder string) iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) { t.walk(folder, yield) }
}

// All yields each path with its state, in no order. That includes the places, to which no walk from the top need lead.
func (t *Tree) All() iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		for _, read := range t.shards {
			s, _ := read() // [Diff] reports a fault
			for folder, entries := range s {
				for _, e := range entries {
					if e.name != namesStamp && !yield(path.Join(folder, e.name), e.Entry) {
						return
					}
				}
			}
		}
	}
}

func (t *Tree) walk(folder string, yield func(string, Entry) bool) bool {
	s, _ := t.shards[shardOf(folder)]()
	for _, e := range s[folder] {
		if e.name == itself || e.Kind == Absent {
			continue
		}
		at := path.Join(folder, e.name)
		if !yield(at, e.Entry) || e.Kind == Folder && !t.walk(at, yield) {
			return false
		}
	}
	return true
}

// Head returns the last tree that was saved of a folder, or an empty one.
func (a *Access) Head(root string) (*Tree, error) {
	var id []byte
	err := a.db.QueryRow(`SELECT tree FROM heads WHERE root = ?`, root).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return a.Tree(Digest{})
	}
	if err != nil {
		return nil, err
	}
	return a.Tree(Digest(id))
}

// entrySize is that of an entry in a shard, after its name.
const entrySize = 1 + 1 + 4 + 4*8 + sha256.Size

var order = binary.LittleEndian

// encode writes, for each folder, its path and then each name with its entry.
// A path or a name ends with a zero byte, and an empty name ends the folder.
func (s shard) encode() (data []byte) {
	for _, folder := range slices.Sorted(maps.Keys(s)) {
		data = append(append(data, folder...), 0)
		for _, e := range s[folder] {
			flags := e.Stamp.OtherNames << 1
			if e.Stamp.IsFresh {
				flags |= 1
			}
			data = append(append(data, e.name...), 0, byte(e.Kind), flags)
			data = order.AppendUint32(data, uint32(e.Mode))
			for _, number := range []uint64{uint64(e.Size), uint64(e.Stamp.Modified), uint64(e.Stamp.Changed), e.Stamp.Inode} {
				data = order.AppendUint64(data, number)
			}
			data = append(data, e.Digest[:]...)
		}
		data = append(data, 0)
	}
	return data
}

func (a *Access) readShard(digest Digest) (shard, error) {
	if digest == (Digest{}) {
		return nil, nil
	}
	data, err := a.get(digest)                                           // which has checked that it is as encode wrote it
	s, text := shard{}, unsafe.String(unsafe.SliceData(data), len(data)) // nothing else has data, so it will not change
	all := make(listing, 0, len(data)/entrySize)
	for text != "" {
		var folder, name string
		folder, text, _ = strings.Cut(text, "\x00")
		first := len(all)
		for name, text, _ = strings.Cut(text, "\x00"); name != ""; name, text, _ = strings.Cut(text[entrySize:], "\x00") {
			all = append(all, named{name, decodeEntry(data[len(data)-len(text):])})
		}
		s[folder] = slices.Clip(all[first:])
	}
	return s, err
}

func decodeEntry(data []byte) Entry {
	number := func(index int) uint64 { return order.Uint64(data[6+8*index:]) }
	return Entry{
		Kind: Kind(data[0]), Mode: fs.FileMode(order.Uint32(data[2:])), Size: int64(number(0)), Digest: Digest(data[38:entrySize]),
		Stamp: Stamp{Modified: int64(number(1)), Changed: int64(number(2)), Inode: number(3), OtherNames: data[1] >> 1, IsFresh: data[1]&1 == 1},
	}
}

// newTree stores the shards that differ from those of an earlier tree.
func (a *Access) newTree(found [shards]shard, earlier *Tree) (*Tree, error) {
	t := &Tree{digests: earlier.digests}
	var list []byte
	for i, s := range found {
		t.shards[i] = func() (shard, error) { return s, nil }
		old, err := earlier.shards[i]()
		if err != nil || !maps.EqualFunc(s, old, slices.Equal) {
			if t.digests[i], err = a.put(s.encode()); err != nil {
				return nil, err
			}
		}
		list = append(list, t.digests[i][:]...)
	}
	var err error
	t.ID, err = a.put(list)
	return t, err
}

// Diff returns the paths whose states differ, in order. What lies within something that either tree leaves out is not among them.
func Diff(before, after *Tree) ([]Change, error) {
	var changes []Change
	for i := range shards {
		if before.digests[i] == after.digests[i] {
			continue
		}
		old, oldErr := before.shards[i]()
		now, nowErr := after.shards[i]()
		if err := errors.Join(oldErr, nowErr); err != nil {
			return nil, err
		}
		for folder := range old {
			changes = appendChanges(changes, folder, old[folder], now[folder])
		}
		for folder := range now {
			if _, seen := old[folder]; !seen {
				changes = appendChanges(changes, folder, nil, now[folder])
			}
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Path == itself && c.Before.Kind != c.After.Kind })
	SortChanges(changes)
	return WithoutInsides(changes, func(c Change) bool { return c.Before.Kind.IsLeftOut() || c.After.Kind.IsLeftOut() }), nil
}

func appendChanges(changes []Change, folder string, old, now listing) []Change {
	for _, e := range old {
		c := Change{Before: e.Entry, After: now.find(e.name)}
		if c.Before.Kind != Absent && (!c.Before.Equal(c.After) || c.IsRelinked()) {
			c.Path = path.Join(folder, e.name)
			changes = append(changes, c)
		}
	}
	for _, e := range now {
		if e.Kind != Absent && old.find(e.name).Kind == Absent {
			changes = append(changes, Change{Path: path.Join(folder, e.name), After: e.Entry})
		}
	}
	return changes
}

// SortChanges puts each folder right before what is in it.
func SortChanges(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(sortKey(a.Path), sortKey(b.Path)) })
}

func sortKey(at string) string {
	if at == itself {
		return ""
	}
	return strings.ReplaceAll(at, "/", "\x00")
}

// WithoutInsides returns sorted changes without those that lie within one for which closes is true.
func WithoutInsides(changes []Change, closes func(Change) bool) (kept []Change) {
	closed := ""
	for _, c := range changes {
		if closed != "" && Within(c.Path, closed) {
			continue
		}
		if closes(c) {
			closed = c.Path
		}
		kept = append(kept, c)
	}
	return kept
}
