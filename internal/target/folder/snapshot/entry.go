package snapshot

import (
	"fmt"
	"io/fs"
	"time"
)

// A Kind is what stands at a path. The numbers are stored.
type Kind uint8

// The kinds. From Dependencies on, the content is left out: it is not stored,
// and that must never be taken to mean that it was absent.
const (
	Absent Kind = iota
	File
	Folder
	Link
	Dependencies // a folder that a package manager or a build fills
	Cache        // a folder that a tool fills again by itself
	Repository   // the .git of the folder itself, to a command that names it
	Huge
	Special // a socket, a pipe or a device
	Unreadable
	State   // chronoguard's own state folder
	Objects // a part of the store in which the folder's repository has its history
)

// IsLeftOut reports whether snapshots do not hold the content.
func (k Kind) IsLeftOut() bool { return k >= Dependencies }

// String says what the kind is, to complete "it is …".
func (k Kind) String() string {
	return [...]string{
		"absent", "a file", "a folder", "a link", "a dependency or build folder", "a cache folder", "the git repository",
		fmt.Sprintf("a file over %d MiB", MaxFile>>20), "a special file", "unreadable", "chronoguard's state folder", "part of git's history",
	}[min(k, Objects)]
}

// An Entry is the state of one path.
type Entry struct {
	Kind Kind
	Mode fs.FileMode
	// Size and Digest are those of a file's content, or of a link's target.
	Size   int64
	Digest Digest
	Stamp  Stamp
}

// A Stamp tells whether a file has changed, without a look at its content.
type Stamp struct {
	Modified, Changed int64 // nanoseconds since 1970
	Inode             uint64
	// OtherNames counts the hard links to a file besides this one, up to [maxOtherNames].
	OtherNames uint8
	// IsFresh is set if the file had only just been written, so that a second write could leave the same stamp.
	IsFresh bool
}

// maxOtherNames fits into the seven bits that a shard has for it.
const maxOtherNames = 127

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

func newEntry(mode fs.FileMode, size int64, stamp Stamp) Entry {
	e := Entry{Mode: mode & modeBits, Size: size, Stamp: stamp}
	if !mode.IsRegular() {
		e.Stamp.OtherNames = 0
	}
	switch {
	case mode.IsDir():
		e.Kind, e.Size = Folder, 0
	case mode&fs.ModeSymlink != 0:
		e.Kind, e.Mode = Link, 0
	case !mode.IsRegular():
		e.Kind, e.Size = Special, 0
	case e.Size > MaxFile:
		e.Kind = Huge
	default:
		e.Kind = File
	}
	return e
}

// IsLarge reports whether the entry has the content of a file that a walk of the folder would leave out for its size.
func (e Entry) IsLarge() bool { return e.Kind == File && e.Size > MaxFile }

// HasContent reports whether the entry has a digest.
func (e Entry) HasContent() bool { return e.Kind == File || e.Kind == Link }

// Equal reports whether two entries are the same state. Of content that is left out, only the stamp can tell.
func (e Entry) Equal(other Entry) bool {
	switch {
	case e.Kind != other.Kind:
		return false
	case e.Kind == Huge || e.Kind == Dependencies || e.Kind == Unreadable:
		return e.Mode == other.Mode && e.Size == other.Size && e.Stamp.Modified == other.Stamp.Modified && e.Stamp.Inode == other.Stamp.Inode
	case e.Kind.IsLeftOut():
		return true
	}
	return e.Mode == other.Mode && e.Digest == other.Digest
}

// HasOtherNames reports whether the entry is that of a file with hard links.
func (e Entry) HasOtherNames() bool { return e.Kind == File && e.Stamp.OtherNames > 0 }

// IsStillAt reports whether lstat finds at a path the very file that the entry was made from.
func (e Entry) IsStillAt(path string) bool {
	now, err := lstat(path)
	if e.IsLarge() && now.Kind == Huge {
		now.Kind = File
	}
	return err == nil && e.sameStamp(now)
}

// IsSameFileAt takes the path that the entry was made from, and one that has its inode now. It reports whether
// that is the very same file. The inode does not prove it: each disk has its own numbers, and gives them out again.
func (e Entry) IsSameFileAt(was, now string) bool {
	found := Stat(now)
	// An overlay, as in a container, makes a file anew when it is first moved. It keeps the time of its last write, though.
	if found.Stamp.Modified == e.Stamp.Modified && found.Size == e.Size {
		return true
	}
	isNewer := e.Stamp.Changed != 0 && birthOf(now) > e.Stamp.Changed
	return !isNewer && deviceOf(was) == deviceOf(now)
}

func (e Entry) sameStamp(other Entry) bool {
	e.Stamp.IsFresh, other.Stamp.IsFresh = false, false
	return e.Kind == other.Kind && e.Mode == other.Mode && e.Size == other.Size && e.Stamp == other.Stamp
}

// AsOf returns an entry that has just been read, with the mark of a file that could change again unnoticed.
func (e Entry) AsOf(now time.Time) Entry {
	e.Stamp.IsFresh = e.Stamp.isFresh(now)
	return e
}

// isFresh reports whether a file could be written again after now, and keep its times.
func (s Stamp) isFresh(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 { // this file system counts in seconds, or in twos
		tick = 3 * time.Second
	}
	return s.Changed > now.Add(-tick).UnixNano()
}

// A Change is the two states of one path.
type Change struct {
	// Path has forward slashes, and starts from the folder.
	Path          string
	Before, After Entry
	Trust         Trust
	// Twin is a path at which the very file of Before is found after the change, or "". For a
	// file with hard links that may be Path itself. For what snapshots leave out, it is where that was moved to.
	Twin string
	// IsDatabase is set if both states are whole SQLite databases, with all that their logs had.
	IsDatabase bool
}

// IsRelinked reports whether a file with hard links has been replaced by another, even if that has the same content.
func (c Change) IsRelinked() bool {
	areFiles := c.Before.Kind == File && c.After.Kind == File
	return areFiles && c.Before.Stamp.Inode != c.After.Stamp.Inode && (c.Before.HasOtherNames() || c.After.HasOtherNames())
}

// Trust is how sure it is that a change is its step's own. The numbers are stored.
type Trust uint8

// The degrees of trust.
const (
	// Observed changes came about while a short step ran, or are among those that its command names.
	// They may hold a person's saves.
	Observed Trust = iota
	// Explained changes are just what the call asked for, or were seen to be made by its processes.
	Explained
	// Doubtful changes may well be someone else's.
	Doubtful
	// Disputed changes are likely those of a step that has not ended yet, and which takes them over when it does.
	Disputed
)
