package files

import (
	"os"
	"syscall"
)

// SyncData is [os.File.Sync] that may leave out the file's times.
func SyncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
