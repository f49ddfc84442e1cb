package trace

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// While the command has a file open for writing, its times cannot tell another's write from its own.
// But each opening ends with one close, and inotify reports those of every process.
// So if a file is closed more often than the command has opened it, someone else has had it open for writing.

// writers counts that for the files that were there before the command, until they have settled.
type writers struct {
	// notices is the descriptor of inotify, or 0 until one is needed.
	notices int
	paths   map[int32]string
}

// countOpening takes a noted file that the command is about to open for writing.
func (r *Recorder) countOpening(real string, known *touched) error {
	if known.opened++; known.watch != 0 {
		return nil
	}
	if r.writers.notices == 0 {
		r.writers.notices, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // with a fault, the next call fails too
		r.writers.paths = map[int32]string{}
	}
	isOpenElsewhere, _ := isOpenForWriting(real)
	watch, err := unix.InotifyAddWatch(r.writers.notices, real, unix.IN_CLOSE_WRITE|unix.IN_DONT_FOLLOW)
	known.watch, known.opened = int32(watch), 1
	counted := r.paths[r.writers.paths[known.watch]]
	if counted != nil && counted != known { // the file has two names, and the kernel counts for both
		counted.opened++
		return nil
	}
	r.writers.paths[known.watch] = real
	if err != nil || isOpenElsewhere {
		return r.add(note{Kind: shared, Path: real})
	}
	return nil
}

// countCloses notes each file that has had another writer.
func (r *Recorder) countCloses() {
	if r.writers.notices <= 0 {
		return
	}
	buffer := make([]byte, 256*unix.SizeofInotifyEvent) // a file's events have no names
	for {
		length, _ := unix.Read(r.writers.notices, buffer) // it fails once there are none
		if length <= 0 {
			return
		}
		for event := buffer[:length]; len(event) > 0; event = event[unix.SizeofInotifyEvent:] {
			real := r.writers.paths[int32(binary.NativeEndian.Uint32(event))]
			known := r.paths[real]
			if known == nil || binary.NativeEndian.Uint32(event[4:])&unix.IN_CLOSE_WRITE == 0 {
				continue
			}
			if known.opened--; known.opened == -1 {
				_ = r.add(note{Kind: mixed, Path: real}) // the next write finds a log that is broken
			}
		}
	}
}

// stopCounting is for a file that has settled, or that is about to leave its path.
func (r *Recorder) stopCounting(known *touched) {
	if known != nil && known.watch > 0 {
		r.countCloses()
		delete(r.writers.paths, known.watch)
		_, _ = unix.InotifyRmWatch(r.writers.notices, uint32(known.watch)) // it has ended by itself if the file has gone
		known.watch = 0
	}
}

// isOpenForWriting asks for a lease, which Linux grants only if no process has the file open or mapped for writing.
// Only the file's owner may ask.
func isOpenForWriting(real string) (isOpen, isKnown bool) {
	file, err := unix.Open(real, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer func() { _ = unix.Close(file) }() // which gives the lease up again
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN), err == nil || errors.Is(err, unix.EAGAIN)
}
