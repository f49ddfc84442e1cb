// Package filelock waits for a lock that other processes share.
package filelock

import (
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

// A holder that was suspended must not block every guard for good.
const patience = 10 * time.Second

// Lock takes the lock at path and returns the function that gives it back.
func Lock(path string) (unlock func(), err error) {
	lock := flock.New(path)
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		held, err := lock.TryLock()
		switch {
		case err != nil:
			return nil, err
		case held:
			return func() { _ = lock.Unlock() }, nil // closing the file releases it in any case
		case time.Now().After(deadline):
			return nil, fmt.Errorf("another process has held %s for %s; resume or end it", path, patience)
		}
		time.Sleep(pause)
	}
}
