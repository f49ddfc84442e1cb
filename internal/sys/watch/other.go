//go:build !linux || !(amd64 || arm64)

package watch

import "errors"

var errUnsupported = errors.New("only Linux on amd64 and arm64 can watch a command")

// CanStart says why not.
func CanStart() error { return errUnsupported }

// Run says why it cannot.
func (Front) Run() error { return errUnsupported }

// Become says why it cannot.
func (Shell) Become(...string) error { return errUnsupported }

// RunWatcher says why it cannot.
func RunWatcher([]string, func() (Judge, error)) error { return errUnsupported }

// RunKeeper says why it cannot.
func RunKeeper([]string, func()) error { return errUnsupported }

// IsListening returns false.
func IsListening(Address) bool { return false }

// Starter returns the zero value.
func Starter() Process { return Process{} }

// MayBeAncestor returns false.
func (Process) MayBeAncestor() bool { return false }

// IsBusy returns false.
func IsBusy(int) bool { return false }

// CommandOf returns nothing.
func CommandOf(int) (program string, words []string) { return "", nil }

// GainsRights returns false.
func GainsRights(string) bool { return false }
