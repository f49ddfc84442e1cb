// Package quietstart keeps bubbletea from asking the terminal for its colours
// before main. That writes to stdout, and stalls five seconds if nobody answers.
//
// It does not ask when CI is set. This package imports only os, so Go
// initialises it before bubbletea; a test on a pty checks that.
package quietstart

import "os"

var was, wasSet = os.LookupEnv("CI")

func init() { _ = os.Setenv("CI", "1") } // it fails only for a bad name

// Done puts the environment back. main calls it first.
func Done() {
	if wasSet {
		_ = os.Setenv("CI", was)
	} else {
		_ = os.Unsetenv("CI")
	}
}
