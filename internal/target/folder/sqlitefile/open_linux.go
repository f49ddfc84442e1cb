package sqlitefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// IsOpenElsewhere reports whether any program has a file open, and whether that could be found out.
func IsOpenElsewhere(name string) (isOpen, isKnown bool) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, false
	}
	defer func() { _ = file.Close() }() // which gives the lease up again
	// Linux grants this lease only while there is no other descriptor, in any container or of any user.
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return errors.Is(err, unix.EAGAIN), err == nil || errors.Is(err, unix.EAGAIN)
}
