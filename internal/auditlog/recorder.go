package auditlog

import (
	"log/slog"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/audit"
)

const (
	rotateAt   = 256 << 20
	flushAfter = 5 * time.Millisecond
	signAfter  = time.Second
	maxQueued  = 4096
)

type record struct {
	at    time.Time
	event Event
	entry Entry
}

// A Recorder writes a process's audit records in order. Those of reads wait a
// moment, so that no read waits for the log.
type Recorder struct {
	Log        *audit.Log
	signingKey func() (string, error)

	// queueMu guards queue. It is never held during I/O, so Note does not wait for the disk.
	queueMu sync.Mutex
	queue   []record

	// writeMu keeps the batches in order, and guards the fields below.
	writeMu  sync.Mutex
	unsigned *time.Timer // set while records have no checkpoint
	warned   bool        // a failure has been reported
	closed   bool
	// onlyNotes is set from LeaveNotesUnsigned until a record is written that was not only noted.
	onlyNotes bool
}

// NewRecorder returns the recorder of the log at path. signingKey returns the
// private key for checkpoints.
func NewRecorder(path string, signingKey func() (string, error)) *Recorder {
	return &Recorder{Log: &audit.Log{Path: path, RotateAt: rotateAt}, signingKey: signingKey}
}

// Note records an event within a few milliseconds, or with the next Record or Sync.
func (r *Recorder) Note(event Event, entry Entry) {
	r.queueMu.Lock()
	r.queue = append(r.queue, record{time.Now(), event, entry})
	queued := len(r.queue)
	r.queueMu.Unlock()
	if queued == 1 {
		time.AfterFunc(flushAfter, r.Flush)
	} else if queued >= maxQueued {
		r.Flush()
	}
}

// Record writes an event now. A failure is reported on stderr.
func (r *Recorder) Record(event Event, entry Entry) {
	_ = r.write(r.Log.Append, record{time.Now(), event, entry})
}

// Sync returns once the event is on the disk. What it permits must not happen if it fails.
func (r *Recorder) Sync(event Event, entry Entry) error {
	return r.write(r.Log.AppendSync, record{time.Now(), event, entry})
}

// Flush writes what has been noted. A failure is reported on stderr.
func (r *Recorder) Flush() { _ = r.write(r.Log.Append) }

func (r *Recorder) takeQueue() []record {
	r.queueMu.Lock()
	defer r.queueMu.Unlock()
	queued := r.queue
	r.queue = nil
	return queued
}

func (r *Recorder) write(add func(...audit.Event) error, last ...record) error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	batch := append(r.takeQueue(), last...)
	if len(batch) == 0 {
		return nil
	}
	events := make([]audit.Event, len(batch))
	for i, queued := range batch {
		events[i] = audit.Event{Time: queued.at, Name: string(queued.event), Data: queued.entry.encode()}
	}
	if err := add(events...); err != nil {
		r.warnOnceLocked(err)
		return err
	}
	r.onlyNotes = r.onlyNotes && len(last) == 0
	if r.unsigned == nil && !r.closed && !r.onlyNotes {
		r.unsigned = time.AfterFunc(signAfter, r.signPending)
	}
	return nil
}

func (r *Recorder) warnOnceLocked(err error) {
	if !r.warned {
		r.warned = true
		slog.Warn("audit log", "error", err)
	}
}

// LeaveNotesUnsigned is for a process that lasts for one call. If it only notes
// events, as it does for a read, the next checkpoint is left to another.
func (r *Recorder) LeaveNotesUnsigned() {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.onlyNotes = true
}

// Checkpoint signs the log as it stands.
func (r *Recorder) Checkpoint() ([]byte, error) {
	private, err := r.signingKey()
	if err != nil {
		return nil, err
	}
	return r.Log.Sign(private)
}

func (r *Recorder) signPending() {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	if r.unsigned == nil {
		return
	}
	r.unsigned.Stop()
	r.unsigned = nil
	if _, err := r.Checkpoint(); err != nil {
		r.warnOnceLocked(err)
	}
}

// Close writes what the log still owes, and signs it.
func (r *Recorder) Close() {
	r.Flush()
	r.signPending()
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.closed = true
}
