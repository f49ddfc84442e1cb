package snapshot

import (
	"context"
	"crypto/sha256"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file is for the paths that a scan looks at one by one, and not because it walks the folder.

// A Place is such a path.
type Place struct {
	Path  string
	Depth Depth
}

// A Depth says how much of a place is looked at. The numbers are stored.
type Depth uint8

// The depths.
const (
	// Itself is only the path. A folder there counts as one, whatever its name.
	Itself Depth = iota
	// Large is Itself for a file that is read even if it is over [MaxFile].
	Large
	// Below is the path with all that is in it, as far as the rules leave nothing out.
	Below
	// GitSettings is a git folder with all that is in it but its objects.
	GitSettings
)

// addPlaces comes after the walk of the folder, and adds what that has not seen.
func (s *scanner) addPlaces() {
	places := slices.Clone(s.Places)
	slices.SortFunc(places, func(a, b Place) int { return strings.Compare(a.Path, b.Path) }) // so that each comes after those that it lies in
	isReal := map[string]bool{".": true}
	states := map[string]Entry{}
	for _, place := range places {
		folder := path.Dir(place.Path)
		if _, isKnown := isReal[folder]; !isKnown {
			isReal[folder] = files.Real(s.Abs(folder)) == s.Abs(folder)
		}
		if isReal[folder] { // or a link has taken the place of its folder
			states[place.Path] = s.lookAt(place)
		}
	}
	listings := map[string]listing{}
	for at, e := range states {
		if e.Kind != Absent && !s.hasListed(path.Dir(at)) {
			listings[path.Dir(at)] = append(listings[path.Dir(at)], named{path.Base(at), e})
		}
	}
	for folder, entries := range listings {
		entries.sort()
		s.add(folder, entries)
	}
}

func (s *scanner) hasListed(folder string) bool { return s.found[shardOf(folder)][folder] != nil }

func (s *scanner) lookAt(place Place) Entry {
	e, cached := Stat(s.Abs(place.Path)), s.Earlier.At(place.Path)
	if e.Kind == Absent || e.Kind == Folder && place.Depth < Below {
		return e
	}
	s.skipsObjects = place.Depth != Below
	e = s.entryFor(path.Dir(place.Path), path.Base(place.Path), e, cached)
	if e.Kind == Folder && !s.hasListed(place.Path) {
		s.descend(place.Path, &e)
		s.running.Wait()
	}
	return e
}

// IsObjectStore reports whether a path is the folder in which a repository has its objects.
func (r Rules) IsObjectStore(at string) bool {
	return path.Base(at) == "objects" && Stat(r.Abs(path.Dir(at)+"/HEAD")).HasContent()
}

// With returns a tree in which some paths have other states. It is not stored, so it has no id.
func (t *Tree) With(states map[string]Entry) (*Tree, error) {
	byFolder := map[string]listing{}
	for at, e := range states {
		byFolder[path.Dir(at)] = append(byFolder[path.Dir(at)], named{path.Base(at), e})
	}
	changed := map[int]shard{}
	for folder, entries := range byFolder {
		i := shardOf(folder)
		if changed[i] == nil {
			old, err := t.shards[i]()
			if err != nil {
				return nil, err
			}
			changed[i] = shard{}
			maps.Copy(changed[i], old)
		}
		for _, e := range changed[i][folder] {
			if _, isReplaced := states[path.Join(folder, e.name)]; !isReplaced {
				entries = append(entries, e)
			}
		}
		entries.sort()
		changed[i][folder] = entries
	}
	other := &Tree{digests: t.digests, shards: t.shards, Dependencies: t.Dependencies}
	for i, s := range changed {
		other.setShard(i, s)
	}
	return other, nil
}

func (t *Tree) setShard(i int, s shard) {
	t.shards[i] = func() (shard, error) { return s, nil }
	t.digests[i] = sha256.Sum256(s.encode())
}

// A Copy is a file that has the content which a path had in some state.
type Copy struct {
	Path, Content string
	State         Entry
}

// PutCopies stores the content of copies, whatever their sizes, and returns the states by their paths. One that cannot be read says so.
func (a *Access) PutCopies(ctx context.Context, copies []Copy) (map[string]Entry, error) {
	s := &scanner{ctx: ctx}
	read := make([]Entry, len(copies))
	for i, c := range copies {
		read[i] = Entry{Kind: File, Size: max(c.State.Size, Stat(c.Content).Size)}
		s.unread = append(s.unread, unreadFile{filepath.ToSlash(c.Content), &read[i]})
	}
	s.readAll(a)
	states := map[string]Entry{}
	for i, c := range copies {
		c.State.Kind, c.State.Size, c.State.Digest = File, read[i].Size, read[i].Digest
		if read[i].Kind != File {
			c.State.Kind = Unreadable
		}
		states[c.Path] = c.State
	}
	return states, s.err
}
