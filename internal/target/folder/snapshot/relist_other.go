//go:build !linux

package snapshot

import "time"

// relist reads the names anew each time, since no file system here has been checked for what relist_linux.go relies on.
func relist(path string, _ listing, _ time.Time) (listing, Stamp, error) {
	entries, err := list(path)
	return entries, Stamp{}, err
}
