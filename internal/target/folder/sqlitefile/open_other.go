//go:build !linux

package sqlitefile

// IsOpenElsewhere reports whether any program has a file open, and whether that could be found out.
func IsOpenElsewhere(string) (isOpen, isKnown bool) { return false, false }
