//go:build unix

package snapshot

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// A scan is bound by system calls. Package os would add several for each folder, and garbage for each file.

func lstatAt(folder int, name string) (Entry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Entry{}, err
	}
	mode := fs.FileMode(stat.Mode) & fs.ModePerm
	for _, bit := range []struct {
		system uint32
		ours   fs.FileMode
	}{{unix.S_ISUID, fs.ModeSetuid}, {unix.S_ISGID, fs.ModeSetgid}, {unix.S_ISVTX, fs.ModeSticky}} {
		if fs.FileMode(stat.Mode)&fs.FileMode(bit.system) != 0 {
			mode |= bit.ours
		}
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	stamp := Stamp{Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Inode: stat.Ino}
	stamp.OtherNames = uint8(min(max(stat.Nlink, 1)-1, maxOtherNames))
	return newEntry(mode, stat.Size, stamp), nil
}

// lstat returns all of a path's entry but the digest.
func lstat(path string) (Entry, error) { return lstatAt(unix.AT_FDCWD, path) }

// deviceOf returns the number of the file system that a path is on, or was on if it has gone.
func deviceOf(path string) uint64 {
	var stat unix.Stat_t
	folder := filepath.Dir(path)
	if unix.Stat(folder, &stat) != nil && folder != path {
		return deviceOf(folder)
	}
	return uint64(stat.Dev) //nolint:unconvert // it is narrower on macOS
}

var listBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// list returns what lstat tells of each entry of a folder, in no order.
func list(path string) (listing, error) {
	folder, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(folder) }() // it was only read
	buffer := listBuffers.Get().(*[32 << 10]byte)
	defer listBuffers.Put(buffer)
	var names []string
	for n := 1; n > 0; {
		if n, err = unix.ReadDirent(folder, buffer[:]); err != nil {
			return nil, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	entries := make(listing, 0, len(names)+1)
	for _, name := range names {
		entries = appendEntry(entries, folder, name)
	}
	return entries, nil
}

func appendEntry(entries listing, folder int, name string) listing {
	e, err := lstatAt(folder, name)
	if errors.Is(err, fs.ErrNotExist) { // it has just gone
		return entries
	}
	if err != nil {
		e.Kind = Unreadable
	}
	return append(entries, named{name, e})
}

// readFlags keep a read from following a link, or from waiting on a pipe, that has just taken a file's place.
const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

func isReadable(path string) bool { return unix.Access(path, unix.R_OK) == nil }
