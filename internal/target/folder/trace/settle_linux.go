package trace

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A person may save a file that the command has written too. The watcher sees no writes to a file that is open,
// so it notes how each path stands once nothing has it open for writing. Any change after that is someone else's.

// touched is what the recorder knows of a path that it has noted.
type touched struct {
	wasAbsent bool
	last      time.Time
	// left is nil while the command may be at work on it.
	left *snapshot.Entry
}

// resume takes a noted path that is about to change.
func (r *Recorder) resume(t thing, known *touched) error {
	was := known.left
	known.last, known.left = time.Now(), nil
	r.open[t.path] = known
	switch {
	case was == nil:
		return nil
	case isSameFile(*was, t.Entry):
		return r.add(note{Kind: resumed, Path: t.path})
	}
	return r.add(note{Kind: mixed, Path: t.path})
}

// callTakes is longer than a call takes to have its effect, once it has been let through.
const callTakes = 150 * time.Millisecond

// Settle notes the states of some of the paths that the command has done with. It takes no longer than a few milliseconds.
func (r *Recorder) Settle() { r.settle(time.Now().Add(-callTakes), 100) }

// SettleAtEnd is Settle for when no process of the command is left.
func (r *Recorder) SettleAtEnd() { r.settle(time.Now(), 500) }

func (r *Recorder) settle(touchedBefore time.Time, atOnce int) {
	tried := 0
	for real, known := range r.open {
		if known.last.After(touchedBefore) {
			continue
		}
		if tried++; tried > atOnce {
			return
		}
		if IsFile(real) && mayBeOpenForWriting(real) {
			continue
		}
		delete(r.open, real)
		// What has other names can change through those.
		if now := snapshot.Stat(real); now.Stamp.OtherNames == 0 && r.add(note{Kind: left, Path: real, State: now}) == nil {
			known.left = &now
		}
	}
}

// mayBeOpenForWriting asks for a lease, which Linux grants only if no process has the file open or mapped for writing.
func mayBeOpenForWriting(real string) bool {
	file, err := unix.Open(real, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Join(err, unix.Close(file)) != nil // which gives the lease up again
}
