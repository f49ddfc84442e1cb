//go:build !windows

package files

// Patiently makes a change to a folder, such as a rename. Only on Windows does an open file stand in its way.
func Patiently(change func() error) error { return change() }
