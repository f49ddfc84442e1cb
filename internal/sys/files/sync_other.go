//go:build !linux

package files

import "os"

// SyncData is [os.File.Sync] that may leave out the file's times.
func SyncData(file *os.File) error { return file.Sync() }
