package snapshot

import (
	"os"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Spellings tells how the paths in a folder are really spelled. Many file systems find a
// file under other letter case, or other Unicode form, than it has; a listing never does.
// It lists each folder once, so it serves one look at them.
type Spellings struct {
	root     string
	listings map[string]map[string]bool
}

// SpellingsIn returns the spellings of the paths in a folder.
func SpellingsIn(root string) Spellings {
	return Spellings{root: root, listings: map[string]map[string]bool{}}
}

func (s Spellings) abs(at string) string { return Abs(s.root, at) }

func (s Spellings) listing(folder string) map[string]bool {
	if known, isKnown := s.listings[folder]; isKnown {
		return known
	}
	names := map[string]bool{}
	entries, _ := os.ReadDir(s.abs(folder)) // then the names in it are taken as they are given
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	s.listings[folder] = names
	return names
}

// NameOf returns the name under which the folder of a path lists it. That is the path's own last name if nothing is there.
func (s Spellings) NameOf(at string) string {
	folder, name := path.Dir(at), path.Base(at)
	listing := s.listing(folder)
	if listing[name] || name == "." || name == ".." {
		return name
	}
	found, err := os.Lstat(s.abs(at))
	if err != nil {
		return name
	}
	for listed := range listing {
		if strings.EqualFold(norm.NFC.String(listed), norm.NFC.String(name)) {
			return listed
		}
	}
	for listed := range listing { // the file system has rules of its own
		if other, err := os.Lstat(s.abs(path.Join(folder, listed))); err == nil && os.SameFile(found, other) {
			return listed
		}
	}
	return name
}

// Of returns a path with each of its names as it is listed.
func (s Spellings) Of(at string) string {
	spelled, names := namesOf(at)
	for _, name := range names {
		spelled = path.Join(spelled, s.NameOf(path.Join(spelled, name)))
	}
	return spelled
}
