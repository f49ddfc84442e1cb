package trace

import (
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A person may save a file that the command has written too. The watcher sees no writes to a file that is open,
// so it notes how each path stands once nothing has it open for writing. Any change after that is someone else's.
// writers_linux.go looks after the time until then.

// touched is what the recorder knows of a path that it has noted.
type touched struct {
	wasAbsent bool
	// last is the call that has touched it last.
	last *moment
	// left is nil while the command may be at work on it.
	left *snapshot.Entry
	// inode is that of the file which that call has left there, or 0 if that is not known.
	inode uint64
	// watch and opened are for [Recorder.countOpening].
	watch  int32
	opened int
}

// A moment is when a thread's call was let through.
type moment struct {
	thread int
	at     time.Time
}

// hasPassed reports whether the call has surely had its effect. On a busy machine, its thread may still wait for a processor or the disk.
func (m *moment) hasPassed(now time.Time, isBusy map[int]bool) bool {
	const usually, atMost = 100 * time.Millisecond, 2 * time.Second
	if age := now.Sub(m.at); age < usually || age > atMost {
		return age > atMost
	}
	if _, isKnown := isBusy[m.thread]; !isKnown {
		isBusy[m.thread] = watch.IsBusy(m.thread)
	}
	return !isBusy[m.thread]
}

// resume takes a noted path that is about to change.
func (r *Recorder) resume(t thing, known *touched) error {
	was, wasReplaced := known.left, known.isReplacedBy(t.Entry)
	known.last, known.left = r.call, nil
	r.open[t.path] = known
	switch {
	case was == nil && !wasReplaced:
		return nil
	case was != nil && isSameFile(*was, t.Entry):
		return r.add(note{Kind: resumed, Path: t.path})
	}
	return r.add(note{Kind: mixed, Path: t.path})
}

// resumeOtherNames takes a file that is about to change, and with it each of its hard links.
func (r *Recorder) resumeOtherNames(t thing) error {
	names := r.settledNames[t.Stamp.Inode]
	delete(r.settledNames, t.Stamp.Inode)
	for _, name := range names {
		if err := r.resume(r.find(name), r.paths[name]); err != nil {
			return err
		}
	}
	return nil
}

// isReplacedBy reports whether another file has taken the place of the one that the command has opened, as when an editor saves.
func (known *touched) isReplacedBy(now snapshot.Entry) bool {
	return known.inode != 0 && now.Kind != snapshot.Absent && now.Stamp.Inode != known.inode
}

// forget takes a path whose file is about to be removed, moved or replaced by the command.
func (r *Recorder) forget(real string) {
	if known := r.paths[real]; known != nil {
		r.stopCounting(known)
		known.inode = 0
	}
}

// Settle notes the states of the paths that the command has done with. It takes little time while the command is making calls.
func (r *Recorder) Settle() {
	now, isBusy := time.Now(), map[int]bool{}
	budget := 100 * time.Millisecond
	if r.call != nil && now.Sub(r.call.at) < 10*time.Millisecond {
		budget = 5 * time.Millisecond
	}
	r.settle(now.Add(budget), func(last *moment) bool { return last.hasPassed(now, isBusy) })
}

// SettleAtEnd is Settle for when no process of the command is left.
func (r *Recorder) SettleAtEnd() {
	r.settle(time.Now().Add(20*time.Millisecond), func(*moment) bool { return true })
}

func (r *Recorder) settle(until time.Time, isDone func(*moment) bool) {
	r.countCloses()
	for real, known := range r.open {
		if time.Now().After(until) {
			return
		}
		if isDone(known.last) {
			r.settleOne(real, known)
		}
	}
}

// settleOne drops errors, since the next write finds a log that is broken.
func (r *Recorder) settleOne(real string, known *touched) {
	now := snapshot.Stat(real)
	if known.isReplacedBy(now) {
		known.inode = 0
		_ = r.add(note{Kind: mixed, Path: real})
	}
	if now.Kind == snapshot.File || now.Kind == snapshot.Huge {
		if isOpen, isKnown := isOpenForWriting(real); isOpen || !isKnown {
			known.inode = now.Stamp.Inode
			return
		}
		now = snapshot.Stat(real) // a write may have come just before the close
	}
	delete(r.open, real)
	r.stopCounting(known)
	known.inode = 0
	if now.Stamp.OtherNames > 0 {
		r.hasHardLinks = true // or the command's own write through another name would pass as routine, and look like someone else's
		r.settledNames[now.Stamp.Inode] = append(r.settledNames[now.Stamp.Inode], real)
	}
	if r.add(note{Kind: left, Path: real, State: now}) == nil {
		known.left = &now
	}
}
