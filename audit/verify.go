package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Summary describes a chain that holds.
type Summary struct {
	Records int64
	Head    string // the hash of the last record
}

// A Fault is the first place where a chain does not hold.
type Fault struct {
	File   string // "" when a stream was verified
	Line   int64
	Reason string
	// Torn is set for an unfinished last line, as a crash leaves it. The next
	// append repairs it and records that.
	Torn bool
}

func (f *Fault) Error() string {
	if f.File == "" {
		return fmt.Sprintf("line %d: %s", f.Line, f.Reason)
	}
	return fmt.Sprintf("%s, line %d: %s", f.File, f.Line, f.Reason)
}

// Verify reads a whole chain in constant memory and checks that it passes
// through each checkpoint. If it does not hold, the error is a *[Fault].
func Verify(r io.Reader, checkpoints ...Checkpoint) (Summary, error) {
	v := newVerifier(checkpoints)
	if err := v.read(r); err != nil {
		return Summary{}, err
	}
	return v.finish()
}

// Verify checks every file of the log as it stands now; others may append
// meanwhile. If progress is not nil, it is told how many bytes of all are done.
func (l *Log) Verify(progress func(done, total int64), checkpoints ...Checkpoint) (Summary, error) {
	paths, sizes, err := l.snapshot()
	if err != nil {
		return Summary{}, err
	}
	counter := &counter{report: progress}
	for _, size := range sizes {
		counter.total += size
	}
	v := newVerifier(checkpoints)
	for i, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return Summary{}, err
		}
		v.file = path
		err = v.read(io.TeeReader(io.LimitReader(f, sizes[i]), counter))
		if err = errors.Join(err, f.Close()); err != nil {
			return Summary{}, err
		}
	}
	return v.finish()
}

// snapshot notes the sizes under the lock, so that a record on its way is not
// taken for a torn one. A copy of a log has no lock file, and is given none.
func (l *Log) snapshot() (paths []string, sizes []int64, err error) {
	if _, err := os.Stat(l.Path + ".lock"); err == nil {
		if unlock, err := files.Lock(l.Path + ".lock"); err == nil {
			defer unlock()
		}
	}
	for _, path := range l.Files() {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) && len(paths) > 0 {
			continue // a crash between the two halves of a rotation
		} else if err != nil {
			return nil, nil, err
		}
		paths, sizes = append(paths, path), append(sizes, info.Size())
	}
	return paths, sizes, nil
}

type counter struct {
	done, total int64
	report      func(done, total int64)
}

func (c *counter) Write(p []byte) (int, error) {
	if c.done += int64(len(p)); c.report != nil {
		c.report(c.done, c.total)
	}
	return len(p), nil
}

type verifier struct {
	checkpoints []Checkpoint
	file        string
	line        int64
	records     int64
	head        []byte
}

func newVerifier(checkpoints []Checkpoint) *verifier {
	return &verifier{checkpoints: checkpoints, head: []byte(genesis)}
}

func (v *verifier) fault(format string, args ...any) *Fault {
	return &Fault{File: v.file, Line: v.line, Reason: fmt.Sprintf(format, args...)}
}

func (v *verifier) read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256<<10), MaxRecord)
	ended := true
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		ended = n > 0 && data[n-1] == '\n'
		return n, line, err
	})
	for v.line = 0; lines.Scan(); {
		v.line++
		line := trimLine(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		r, err := readRecord(line)
		switch {
		case errors.Is(err, errNotRecord) && !ended && torn(line):
			f := v.fault("the last line is unfinished, as after a crash; the next guard repairs it and records that")
			f.Torn = true
			return f
		case err != nil && bytes.IndexByte(line, 0) >= 0 && v.line == 1:
			return v.fault("the file is not UTF-8 text; verify the original, not a copy saved as UTF-16")
		case err != nil:
			return v.fault("%v", err)
		}
		if err := v.link(r); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		v.line++
		return v.fault("it is over the limit of %d bytes", MaxRecord)
	}
	return lines.Err()
}

func (v *verifier) link(r record) error {
	v.records++
	switch {
	case !bytes.Equal(r.prev, v.head) && v.records == 1:
		return v.fault("it is not the start of a chain: earlier records, or a rotated file, are missing")
	case !bytes.Equal(r.prev, v.head):
		return v.fault("it does not follow the line before, so records were removed, added or reordered")
	case r.seq != 0 && r.seq != v.records:
		return v.fault("its seq is %d, but it is record %d", r.seq, v.records)
	}
	v.head = append(v.head[:0], r.hash...)
	for _, c := range v.checkpoints {
		if c.Records == v.records && c.Head != string(v.head) {
			return v.fault("record %d is not the one that the checkpoint signed, so the log was rewritten", c.Records)
		}
	}
	return nil
}

func (v *verifier) finish() (Summary, error) {
	for _, c := range v.checkpoints {
		if c.Records > v.records {
			v.line++
			return Summary{}, v.fault("the log ends after %d records, but a checkpoint signed %d, so it was truncated", v.records, c.Records)
		}
	}
	return Summary{Records: v.records, Head: string(v.head)}, nil
}
