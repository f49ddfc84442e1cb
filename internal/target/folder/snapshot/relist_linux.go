package snapshot

import (
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A fifth of a scan goes into reading the names in folders. A folder gets a new time of change
// whenever a name comes or goes, so one that still has its stamp still has its names.

// keepsFolderTimes has the file systems that can be relied on for that. Those on a network, FUSE and FAT cannot.
var keepsFolderTimes = map[uint32]bool{
	unix.EXT4_SUPER_MAGIC: true, unix.XFS_SUPER_MAGIC: true, unix.BTRFS_SUPER_MAGIC: true, unix.F2FS_SUPER_MAGIC: true, unix.TMPFS_MAGIC: true,
}

// reliableDevices remembers, by device, whether its file system is among those.
var reliableDevices sync.Map

func isReliable(folder int, device uint64) bool {
	if known, isKnown := reliableDevices.Load(device); isKnown {
		return known.(bool)
	}
	var system unix.Statfs_t
	is := unix.Fstatfs(folder, &system) == nil && keepsFolderTimes[uint32(system.Type)]
	reliableDevices.Store(device, is)
	return is
}

// relist is list for a folder of which there is an earlier listing. It also returns
// the stamp that vouches for the names, or the zero value. began is when the scan did.
func relist(path string, earlier listing, began time.Time) (listing, Stamp, error) {
	folder, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, Stamp{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(folder) }() // it was only read
	var stat unix.Stat_t
	if err := unix.Fstat(folder, &stat); err != nil {
		return nil, Stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	stamp := Stamp{Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Inode: stat.Ino}
	if stamp.isFresh(began) || !isReliable(folder, stat.Dev) {
		stamp = Stamp{}
	}
	if stamp == (Stamp{}) || stamp != earlier.find(namesStamp).Stamp {
		entries, err := list(path)
		return entries, stamp, err
	}
	entries := make(listing, 0, len(earlier))
	for _, e := range earlier {
		if e.name != namesStamp && e.name != itself {
			entries = appendEntry(entries, folder, e.name)
		}
	}
	return entries, stamp, nil
}
