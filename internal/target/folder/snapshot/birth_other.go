//go:build !linux

package snapshot

// birthOf returns 0. APFS and NTFS do not give a new file the number of a removed one, so nothing needs the time.
func birthOf(string) int64 { return 0 }
