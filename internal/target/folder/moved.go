package folder

import (
	"path"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// keepMovedFiles leaves a file where the step has moved it, if it cannot go back to where it was.
// To take out only the one half of a move would delete the file.
func (d *decision) keepMovedFiles() {
	// Each file that stays may in turn be in the way of another.
	for d.keepStrandedFiles() {
		continue
	}
}

// keepStrandedFiles reports whether it has found any.
func (d *decision) keepStrandedFiles() bool {
	contents, inodes := map[snapshot.Digest]bool{}, map[uint64]bool{}
	for _, c := range d.record.Changes {
		_, isPutBack := d.wanted[c.Path]
		if c.Before.Kind != snapshot.File || isPutBack || d.now[c.Path].Digest == c.Before.Digest || c.IsDatabase && c.After.HasContent() {
			continue
		}
		// A file that someone has merely edited has not been moved, although a copy of it may have been made.
		if !d.doubted[d.resource(c.Path)] || d.names("mv") {
			contents[c.Before.Digest] = c.Before.Size > 0
		}
		// A file may have been changed as well as moved. Without mv, an equal inode is more likely one that was used again.
		if c.After.Kind == snapshot.Absent && d.names("mv") {
			inodes[c.Before.Stamp.Inode] = c.Before.Stamp.Inode != 0
		}
	}
	kept := map[string]bool{}
	for _, action := range d.actions {
		there := action.Before
		isDestroyed := there.Kind == snapshot.File && there.Digest != action.After.Digest
		switch {
		case isDestroyed && (contents[there.Digest] || inodes[there.Stamp.Inode]):
			d.leave(action.Path, "holds what cannot go back to its old place")
		case kept[path.Dir(action.Path)]:
			d.leave(action.Path, "lies in a folder whose place is taken")
		default:
			continue
		}
		kept[action.Path] = true
	}
	d.takeBack(func(action snapshot.Change) bool { return kept[action.Path] })
	return len(kept) > 0
}
