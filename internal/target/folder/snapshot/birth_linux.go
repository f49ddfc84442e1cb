package snapshot

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthOf returns when a file was made, in nanoseconds since 1970. It returns 0 if the file system does not say.
func birthOf(path string) int64 {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}
