package audit

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Checkpoint says that a log had this many records and ended in this hash.
type Checkpoint struct {
	Records int64
	Head    string

	offset int64 // where that record ends in its file, so that signing need not search
}

const checkpointFormat = "chronoguard checkpoint v1\nrecords %d\nhead %s\noffset %d\n"

// ErrNotExtended means that the log no longer holds what its last checkpoint
// signed. That checkpoint stays, as evidence.
var ErrNotExtended = errors.New("the audit log does not extend its last checkpoint; run `chronoguard audit verify`")

// GenerateKey makes a key pair for checkpoints, in the text form of
// golang.org/x/mod/sumdb/note.
func GenerateKey() (private, public string, err error) {
	return note.GenerateKey(rand.Reader, "chronoguard")
}

// OpenCheckpoint checks the signature of a checkpoint and returns what it says.
// White space that a chat or an editor added around its lines does not matter.
func OpenCheckpoint(signed []byte, publicKey string) (Checkpoint, error) {
	verifier, err := note.NewVerifier(string(trimLine([]byte(publicKey))))
	if err != nil {
		return Checkpoint{}, fmt.Errorf("that is not a public key as `chronoguard audit key` prints it: %w", err)
	}
	opened, err := note.Open(tidy(signed), note.VerifierList(verifier))
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint is not signed by this key: %w", err)
	}
	return parseCheckpoint(opened.Text)
}

func tidy(signed []byte) []byte {
	var out []byte
	for line := range bytes.Lines(signed) {
		if line = trimLine(line); bytes.HasPrefix(line, []byte("— ")) {
			out = append(out, '\n')
		}
		if len(line) > 0 {
			out = append(append(out, line...), '\n')
		}
	}
	return out
}

func parseCheckpoint(text string) (c Checkpoint, err error) {
	if _, err := fmt.Sscanf(text, checkpointFormat, &c.Records, &c.Head, &c.offset); err != nil {
		return c, fmt.Errorf("this is not a checkpoint that this version can read: %w", err)
	}
	return c, nil
}

// CheckpointPath is the file beside the log that holds its latest checkpoint.
func (l *Log) CheckpointPath() string { return l.Path + ".checkpoint" }

// Sign syncs the log, signs its length and head, and keeps the result at
// CheckpointPath. It returns the signed checkpoint, or [ErrNotExtended].
func (l *Log) Sign(privateKey string) (signed []byte, err error) {
	signer, err := note.NewSigner(strings.TrimSpace(privateKey))
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	err = l.locked(func(t *tail) error {
		last, err := os.ReadFile(l.CheckpointPath())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if c, parseErr := parseCheckpoint(string(tidy(last))); err == nil && (parseErr != nil || !l.extends(t, c)) {
			return ErrNotExtended
		}
		signed, err = note.Sign(&note.Note{Text: fmt.Sprintf(checkpointFormat, t.head.seq, t.head.hash, t.size)}, signer)
		if err != nil || bytes.Equal(signed, last) {
			return err
		}
		if err := t.file.Sync(); err != nil {
			return err
		}
		return files.Replace(l.CheckpointPath(), signed, 0o600)
	})
	return signed, err
}

// Extends reports whether the log still has the record that c signed. Unlike
// Verify it does not, as a rule, read the rest.
func (l *Log) Extends(c Checkpoint) (extends bool) {
	return l.locked(func(t *tail) error { extends = l.extends(t, c); return nil }) == nil && extends
}

func (l *Log) extends(t *tail, c Checkpoint) bool {
	if c.Records == 0 {
		return true
	} else if c.Records > t.head.seq {
		return false
	}
	if line, _, _, err := lastLine(t.file, min(c.offset, t.size)); err == nil {
		if r, err := readRecord(line); err == nil && string(r.hash) == c.Head {
			return true
		}
	}
	// The record has moved: to a rotated file, or by a change of line ends.
	v := newVerifier([]Checkpoint{c})
	for _, path := range l.Files() {
		f, err := os.Open(path)
		if err != nil || errors.Join(v.read(f), f.Close()) != nil {
			return false
		}
	}
	return true
}
