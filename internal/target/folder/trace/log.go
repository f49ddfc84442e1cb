package trace

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A noteKind says what a note tells. The numbers are stored.
type noteKind uint8

const (
	began noteKind = iota
	// seen has the state of a path before its first change.
	seen
	// left has the state of a path once no process has it open any more, and resumed says that one is at it again.
	left
	resumed
	// mixed says that someone else has written to a path while the command was at work on it.
	mixed
	// bulk has the state of a folder that a tool makes again, and of which no more is noted.
	bulk
	cache
	hidden
	// unkept says that a person has let a path be changed without a copy.
	unkept
	loss
	remark
	ended
	// shared says that another program may write to a path without its showing.
	shared
	// connected has the address of one connection that the command has opened.
	connected
)

// A note is one entry of a log.
type note struct {
	Kind  noteKind
	Path  string
	State snapshot.Entry
	// Number is the version in the first note, and in a seen one that of its file.
	Number int
	// Text is the target of a link, or a sentence.
	Text         string
	HasSurvivors bool
	Address      watch.Address
}

// A Log takes the notes of one shell.
type Log struct {
	// stem is the folder of its copies, and starts its own name.
	stem string
	// lock is held for as long as the log's process lives.
	lock    *flock.Flock
	encoder *gob.Encoder
}

// NewLog begins one for a call that has a ticket.
func (f Folder) NewLog(call string) (*Log, error) {
	stem := filepath.Join(f.of(call), fmt.Sprint(time.Now().UnixNano(), "-", os.Getpid()))
	if err := os.Mkdir(stem, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(stem+".log", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	lock := flock.New(stem + ".log")
	if _, err := lock.TryLock(); err != nil {
		return nil, err
	}
	l := &Log{lock: lock, stem: stem, encoder: gob.NewEncoder(file)}
	return l, l.add(note{Kind: began, Number: version})
}

func (l *Log) add(n note) error { return l.encoder.Encode(&n) }

// Hidden notes that the command may change files unseen from now on. why completes "from when".
func (l *Log) Hidden(why string) error { return l.add(note{Kind: hidden, Text: why}) }

// Unkept notes that a path is changed without a copy.
func (l *Log) Unkept(real string) error { return l.add(note{Kind: unkept, Path: real}) }

// Remark notes a sentence for whoever undoes the step.
func (l *Log) Remark(sentence string) error { return l.add(note{Kind: remark, Text: sentence}) }

// Connected notes that the command opens a connection.
func (l *Log) Connected(to watch.Address) error { return l.add(note{Kind: connected, Address: to}) }

// Ended notes that the shell has.
func (l *Log) Ended(hasSurvivors bool) error {
	return l.add(note{Kind: ended, HasSurvivors: hasSurvivors})
}

// IsClosed reports whether the step has ended, so that nobody will read further notes.
func (l *Log) IsClosed() bool { return snapshot.Stat(l.stem+".log").Kind == snapshot.Absent }

func copyOf(stem string, number int) string { return stem + "/" + strconv.Itoa(number) }

// logsOf returns a call's logs, oldest first.
func (f Folder) logsOf(call string) (logs []string) {
	entries, _ := os.ReadDir(f.of(call)) // then it has none
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".log") {
			logs = append(logs, filepath.Join(f.of(call), entry.Name()))
		}
	}
	return logs
}

// IsWatchedNow reports whether a watcher of a call is still at work.
func (f Folder) IsWatchedNow(call string) bool {
	return slices.ContainsFunc(f.logsOf(call), func(log string) bool {
		lock := flock.New(log)
		defer func() { _ = lock.Close() }() // it was only tried
		isFree, err := lock.TryRLock()
		return err == nil && !isFree
	})
}

// HasStarted reports whether a watcher has started a call's command.
func (f Folder) HasStarted(call string) bool { return IsFile(filepath.Join(f.of(call), startedMark)) }

// HasFallenBack reports whether a call's command has gone on without a watcher.
func (f Folder) HasFallenBack(call string) bool {
	t, _ := f.Read(call) // then nothing shows that it has
	return t != nil && t.Hidden != ""
}

// These are the names of empty files. A watcher makes the first when it has started its shell.
const (
	startedMark    = "started"
	backgroundMark = "background"
)

// NoteIfStillRunning comes when a client has answered a call. It reports whether the shell goes on, as one does that has taken too long.
func (f Folder) NoteIfStillRunning(call string) bool {
	if !f.IsWatchedNow(call) {
		return false
	}
	t, _ := f.Read(call) // the step's end reports a fault
	return t != nil && t.IsRunning && os.WriteFile(filepath.Join(f.of(call), backgroundMark), nil, 0o600) == nil
}

// IsInBackground reports whether [Folder.NoteIfStillRunning] has found that.
func (f Folder) IsInBackground(call string) bool {
	return IsFile(filepath.Join(f.of(call), backgroundMark))
}

// Started notes that the shell has, under a watcher.
func (l *Log) Started() error {
	return os.WriteFile(filepath.Join(filepath.Dir(l.stem), startedMark), nil, 0o600)
}

// A Trace is what the watchers of one call have seen. Its paths are real.
type Trace struct {
	// Paths has each that the command was about to change.
	Paths map[string]*Path
	// Bulk has the states of the folders that a tool makes again, and that were changed too widely to be kept.
	Bulk map[string]snapshot.Entry
	// Caches are those that the command wrote to.
	Caches []string
	// Connections counts those that it has opened, by address. Those that cannot lead to a database are left out.
	Connections map[watch.Address]int64
	// Hidden says why it may have changed more, or is "". Losses say what else cannot be put back.
	Hidden          string
	Losses, Remarks []string
	// IsRunning is set if a shell was not seen to end, and HasSurvivors if one left processes behind.
	IsRunning, HasSurvivors bool
}

// A Path is what is known of one.
type Path struct {
	// Before has no digest. The content of a link is LeadsTo. That of a file is at Copy if the command has destroyed it,
	// and otherwise still has its inode, here or where it was moved to.
	Before  snapshot.Entry
	LeadsTo string
	Copy    string
	// IsUnkept is set if its content was destroyed without a copy.
	IsUnkept bool
	// IsShared is set if another program may have had it open for writing all the while.
	IsShared bool

	left    *snapshot.Entry
	isMixed bool
}

// HasOthersChange reports whether someone else is known to have changed the path after the command did.
func (p *Path) HasOthersChange(now snapshot.Entry) bool {
	return p.isMixed || p.left != nil && !isSameFile(*p.left, now)
}

// isSameFile goes by what only a write changes.
func isSameFile(a, b snapshot.Entry) bool {
	return a.Kind == b.Kind && (a.Kind == snapshot.Folder || a.Size == b.Size && a.Stamp.Inode == b.Stamp.Inode && a.Stamp.Modified == b.Stamp.Modified)
}

// Read returns nil if no shell has taken the call's ticket.
func (f Folder) Read(call string) (*Trace, error) {
	logs := f.logsOf(call)
	if logs == nil {
		return nil, nil
	}
	t := &Trace{Paths: map[string]*Path{}, Bulk: map[string]snapshot.Entry{}, Connections: map[watch.Address]int64{}}
	for _, log := range logs {
		if err := t.read(log); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Trace) read(log string) error {
	data, err := os.ReadFile(log)
	if err != nil {
		return err
	}
	isRunning := true
	// A kill may have cut the last note short. Its call was then never let through.
	for decoder := gob.NewDecoder(bytes.NewReader(data)); ; {
		var n note
		if decoder.Decode(&n) != nil {
			t.IsRunning = t.IsRunning || isRunning
			return nil
		}
		if n.Kind == began && n.Number != version {
			return fmt.Errorf("the watcher's notes have version %d; upgrade chronoguard", n.Number)
		}
		isRunning = isRunning && n.Kind != ended
		t.take(n, strings.TrimSuffix(log, ".log"))
	}
}

func (t *Trace) take(n note, stem string) {
	known := t.Paths[n.Path]
	switch n.Kind {
	case began:
	case seen:
		if known == nil {
			t.Paths[n.Path] = &Path{Before: n.State, LeadsTo: n.Text, Copy: copyOf(stem, n.Number)}
		} else {
			known.left = nil
		}
	case left:
		known.left = &n.State
	case resumed:
		known.left = nil
	case mixed:
		known.isMixed = true
	case shared:
		known.IsShared = true
	case bulk:
		t.Bulk[n.Path] = n.State
	case cache:
		t.Caches = appendNew(t.Caches, n.Path)
	case connected:
		t.Connections[n.Address]++
	case hidden:
		if t.Hidden == "" {
			t.Hidden = n.Text
		}
	case unkept:
		t.Losses = appendNew(t.Losses, project.Abbreviated(n.Path)+" is NOT put back, since no copy of it could be kept")
		if known != nil {
			known.IsUnkept = true
		}
	case remark:
		t.Remarks = appendNew(t.Remarks, n.Text)
	case loss:
		t.Losses = appendNew(t.Losses, n.Text)
	case ended:
		t.HasSurvivors = t.HasSurvivors || n.HasSurvivors
	}
}

func appendNew(list []string, item string) []string {
	const maxItems = 1000
	if len(list) >= maxItems || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// IsFile reports whether a file of any size is at a path.
func IsFile(real string) bool {
	kind := snapshot.Stat(real).Kind
	return kind == snapshot.File || kind == snapshot.Huge
}
