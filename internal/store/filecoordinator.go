package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// A fileCoordinator serves the processes of one machine. It keeps leases as file
// locks, and signals by touching a file that the others watch.
type fileCoordinator struct {
	dir    string
	closed chan struct{}
}

func (c *fileCoordinator) leasePath(name string) string {
	return filepath.Join(c.dir, "leases", ident.Digest(name))
}

// exclusively keeps a look at a lease from being taken for a holder, and a lease's
// file from being removed while another opens it.
func (c *fileCoordinator) exclusively(do func() error) error {
	if err := os.MkdirAll(filepath.Join(c.dir, "leases"), 0o700); err != nil {
		return err
	}
	unlock, err := files.Lock(filepath.Join(c.dir, "leases", "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

func (c *fileCoordinator) Hold(_ context.Context, name string) (lease *Lease, err error) {
	lock := flock.New(c.leasePath(name))
	err = c.exclusively(func() error {
		got, err := lock.TryLock()
		if got {
			lease = &Lease{Release: sync.OnceFunc(func() {
				_ = c.exclusively(func() error { return errors.Join(lock.Unlock(), os.Remove(lock.Path())) })
				_ = lock.Unlock() // a file left behind is harmless; a lock is not
			})}
		}
		return err
	})
	return lease, err
}

func (c *fileCoordinator) IsHeld(_ context.Context, name string) (held bool, err error) {
	if _, err := os.Stat(c.leasePath(name)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	err = c.exclusively(func() error {
		lock := flock.New(c.leasePath(name))
		got, err := lock.TryLock()
		held = !got
		if got {
			return errors.Join(lock.Unlock(), os.Remove(lock.Path()))
		}
		return err
	})
	return held, err
}

func (c *fileCoordinator) Signal(_ context.Context, topic Topic) {
	// If this fails nobody is listening, or they find the change at their next look.
	if f, err := os.OpenFile(filepath.Join(c.dir, "signals", string(topic.kind())), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = f.WriteString(".")
		_ = f.Close()
	}
}

func (c *fileCoordinator) Listen(wake func(Topic)) {
	dir := filepath.Join(c.dir, "signals")
	var events <-chan fsnotify.Event
	var faults <-chan error
	// Linux allows a user 128 watchers. Without one, looking often has to do.
	interval := 200 * time.Millisecond
	watcher, err := fsnotify.NewWatcher()
	if err == nil && errors.Join(os.MkdirAll(dir, 0o700), watcher.Add(dir)) == nil {
		events, faults, interval = watcher.Events, watcher.Errors, time.Minute
	}
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case event := <-events:
				wake(Topic(filepath.Base(event.Name)))
				continue
			case <-faults: //nolint:errcheck // whatever it was, signals may have been lost
			case <-ticker.C:
			case <-c.closed:
				if err == nil {
					_ = watcher.Close() // nothing was written through it
				}
				return
			}
			for _, kind := range kinds {
				wake(kind)
			}
		}
	}()
}

func (c *fileCoordinator) Close() error {
	close(c.closed)
	return nil
}
