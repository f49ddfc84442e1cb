package audit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Log is an audit log on a local disk. It keeps no file open and remembers
// no head: each append takes a lock and reads the last line, so any number of
// goroutines and processes extend one chain.
type Log struct {
	// Path is the file that records are added to. Its folder must exist.
	Path string
	// RotateAt is the size in bytes at which the file is renamed after its last
	// seq and a new one carries the chain on. Zero means never.
	RotateAt int64

	mu sync.Mutex // keeps this process's appends in order; a file lock does that between processes
}

// Append adds events to the log. They survive a crash of the process, but not
// of the machine.
func (l *Log) Append(events ...Event) error {
	return l.append(events, func(*os.File) error { return nil })
}

// AppendSync adds events and returns once they are on the disk.
func (l *Log) AppendSync(events ...Event) error { return l.append(events, (*os.File).Sync) }

func (l *Log) append(events []Event, finish func(*os.File) error) error {
	var written *os.File
	err := l.locked(func(t *tail) (err error) {
		if l.RotateAt > 0 && t.size >= l.RotateAt {
			if err := t.rotate(l.Path); err != nil {
				return err
			}
		}
		if err := t.write(events); err != nil {
			return err
		}
		written, t.file = t.file, nil // synced after the lock is gone, so that others need not wait for the disk
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(finish(written), written.Close())
}

func (l *Log) locked(do func(*tail) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unlock, err := files.Lock(l.Path + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	t := &tail{head: link{hash: genesis}}
	defer func() {
		if t.file != nil {
			_ = t.file.Close() // nothing was written, or the write has already failed
		}
	}()
	if err := t.open(l.Path); err != nil {
		return err
	}
	if err := t.findHead(l.Path); err != nil {
		return err
	}
	return do(t)
}

// A tail is the end of the log, held under the lock.
type tail struct {
	file *os.File
	size int64
	head link
}

func (t *tail) open(path string) (err error) {
	if t.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	t.size, err = t.file.Seek(0, io.SeekEnd)
	return err
}

// findHead reads the last record, and repairs a line that a crash cut short.
func (t *tail) findHead(path string) error {
	line, start, ended, err := lastLine(t.file, t.size)
	if err != nil {
		return err
	}
	if len(line) == 0 {
		return t.resume(path)
	}
	r, err := readRecord(line)
	switch {
	case err != nil && (ended || !torn(line)):
		return fmt.Errorf("the last line of %s is damaged (%w); check it with `chronoguard audit verify`, then move the log aside to start a new one", path, err)
	case err != nil:
		t.size = start
		if err := errors.Join(t.file.Truncate(start), t.findHead(path)); err != nil {
			return err
		}
		return t.write([]Event{{Name: "repair", Data: fmt.Appendf(nil, `{"tornBytes":%d,"sha256":"%x"}`, len(line), sha256.Sum256(line))}})
	}
	t.head = link{r.seq, string(r.hash)}
	if r.seq == 0 { // a ChronoMCP log, which is counted once
		summary, err := Verify(io.NewSectionReader(t.file, 0, t.size))
		if err != nil {
			return err
		}
		t.head.seq = summary.Records
	}
	if !ended {
		return t.put([]byte("\n"))
	}
	return nil
}

// torn reports whether a last line without a line end could be the start of a
// record, or the zeros that a power cut leaves. Anything else is somebody's file.
func torn(line []byte) bool {
	const start = `{"seq":`
	return line[0] == 0 || bytes.HasPrefix([]byte(start), line[:min(len(line), len(start))])
}

// resume carries the chain on from the newest rotated file, if there is one.
func (t *tail) resume(path string) error {
	older := rotated(path)
	if len(older) == 0 {
		return nil
	}
	var previous tail
	if err := previous.open(older[len(older)-1]); err != nil {
		return err
	}
	err := previous.findHead(older[len(older)-1])
	t.head = previous.head
	return errors.Join(err, previous.file.Close())
}

func (t *tail) rotate(path string) error {
	if err := errors.Join(t.file.Sync(), t.file.Close()); err != nil {
		return err
	}
	if err := files.Rename(path, fmt.Sprintf("%s.%012d", path, t.head.seq)); err != nil {
		return err
	}
	return t.open(path)
}

func (t *tail) write(events []Event) (err error) {
	buf, head := make([]byte, 0, 512*len(events)), t.head
	for _, e := range events {
		if buf, head, err = appendRecord(buf, head, e); err != nil {
			return err
		}
	}
	if err = t.put(buf); err == nil {
		t.head = head
	}
	return err
}

func (t *tail) put(text []byte) error {
	if _, err := t.file.WriteAt(text, t.size); err != nil {
		return errors.Join(err, t.file.Truncate(t.size)) // a full disk must not leave half a record
	}
	t.size += int64(len(text))
	return nil
}

// lastLine returns the last line before size that is not blank, where it
// starts, and whether a line end follows it.
func lastLine(f io.ReaderAt, size int64) (line []byte, start int64, ended bool, err error) {
	for window := int64(2048); window <= 4*MaxRecord; window *= 8 {
		from := max(0, size-window)
		buf := make([]byte, size-from)
		if _, err := f.ReadAt(buf, from); err != nil {
			return nil, 0, false, err
		}
		text := bytes.TrimRight(buf, " \t\r\n")
		if at := bytes.LastIndexByte(text, '\n'); at >= 0 || from == 0 {
			return trimLine(text[at+1:]), from + int64(at+1), bytes.IndexByte(buf[len(text):], '\n') >= 0, nil
		}
	}
	return nil, 0, false, errNotRecord
}

var rotatedSuffix = regexp.MustCompile(`\.\d{12}$`)

// rotated lists the earlier files of the log at path, oldest first.
func rotated(path string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // a folder that cannot be listed shows up as a broken chain
	for _, entry := range entries {
		if at := rotatedSuffix.FindStringIndex(entry.Name()); at != nil && entry.Name()[:at[0]] == filepath.Base(path) {
			paths = append(paths, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return paths
}

// Files lists the files that hold the log, oldest first. The last is Path.
func (l *Log) Files() []string { return append(rotated(l.Path), l.Path) }
