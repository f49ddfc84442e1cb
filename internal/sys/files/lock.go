package files

import (
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

// lockTimeout keeps a holder that was suspended from blocking every guard for good.
const lockTimeout = 10 * time.Second

// Lock waits for the lock at path, which other processes share, and returns the function that gives it back.
func Lock(path string) (unlock func(), err error) {
	lock := flock.New(path)
	deadline := time.Now().Add(lockTimeout)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		held, err := lock.TryLock()
		switch {
		case err != nil:
			return nil, err
		case held:
			return func() { _ = lock.Unlock() }, nil // closing the file releases it in any case
		case time.Now().After(deadline):
			return nil, fmt.Errorf("another process has held %s for %s; resume or end it", path, lockTimeout)
		}
		time.Sleep(pause)
	}
}
