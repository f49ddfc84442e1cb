//go:build unix

package oracle

import (
	"io/fs"
	"syscall"
)

// sharedInode returns the number of a file that has several names, or 0.
func sharedInode(info fs.FileInfo) uint64 {
	if stat := info.Sys().(*syscall.Stat_t); info.Mode().IsRegular() && stat.Nlink > 1 {
		return stat.Ino
	}
	return 0
}
