// Package home is the state folder. It knows where things are in it, and opens
// the store and the audit log that all of a user's guards and commands share.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// Dir returns the state folder's path. It does not follow XDG_*, which some
// clients strip: a guard and its user's shell have to agree.
func Dir() (string, error) {
	if dir := os.Getenv("CHRONOGUARD_HOME"); dir != "" {
		return filepath.Abs(files.ExpandHome(dir))
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set CHRONOGUARD_HOME", err)
	}
	return filepath.Join(user, ".chronoguard"), nil
}

// A Home is an open state folder.
type Home struct {
	Dir   string
	Store *store.Store
	Audit *auditlog.Recorder
	// ImageLimit is how many bytes a target may keep of before-images.
	ImageLimit int64
	// Machine returns the folder's id. Steps are undone only where they ran.
	Machine func() string

	mu    sync.Mutex // guards parts
	parts []closer
}

type closer interface{ Close() }

// DefaultImageLimit is ImageLimit, unless a person has chosen another.
const DefaultImageLimit = 4 << 30

// Part returns the folder's one part of a type, such as a target's own store. open makes it at first use, and Close closes it.
func Part[T closer](h *Home, open func() T) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, part := range h.parts {
		if found, ok := part.(T); ok {
			return found
		}
	}
	part := open()
	h.parts = append(h.parts, part)
	return part
}

// Open prepares the state folder. If that cannot be written, each use says so:
// a guard still has to pass reads. auditPath and storeURL may be empty.
func Open(dir, auditPath, storeURL string) (*Home, error) {
	h := &Home{Dir: dir, ImageLimit: DefaultImageLimit}
	auditPath = cmp.Or(auditPath, filepath.Join(dir, "audit.jsonl"))
	err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(filepath.Dir(auditPath), 0o700))
	// The journal holds exact values. A folder that others share, such as /tmp, is not ours to close.
	if info, statErr := os.Stat(dir); statErr == nil && info.Mode().Perm()&0o077 != 0 && info.Mode()&fs.ModeSticky == 0 {
		err = errors.Join(err, os.Chmod(dir, info.Mode().Perm()&0o700))
	}
	if err != nil {
		slog.Warn("the state folder cannot be used, so writes will be refused", "error", err)
	}
	h.Machine = sync.OnceValue(func() string {
		id, _ := h.readOrCreate("machine", func() (string, error) { return ident.New(), nil }) // no step can be journalled then either
		return id
	})
	h.Audit = auditlog.NewRecorder(auditPath, h.signingKey)
	h.Store, err = store.Open(dir, storeURL)
	return h, err
}

// Close writes what the audit log still owes, and signs it.
func (h *Home) Close() {
	var signing sync.WaitGroup // the log and the store each wait for the disk
	signing.Go(h.Audit.Close)
	defer signing.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, part := range h.parts {
		part.Close()
	}
	_ = h.Store.Close() // every change was committed when it was made
}

// CheckMachine returns an error if the folder no longer has the id that Machine
// returns. `undo` would not find the steps that are journalled under that one.
func (h *Home) CheckMachine() error {
	id := h.Machine() // which makes the file at first use
	path := filepath.Join(h.Dir, "machine")
	text, err := files.ReadText(path)
	if id == "" {
		return err
	}
	if err != nil || strings.TrimSpace(text) != id {
		return fmt.Errorf("%s was removed or replaced while it was in use; restart the guard", path)
	}
	return nil
}

// Logins returns the folder of OAuth tokens.
func (h *Home) Logins() string { return LoginsIn(h.Dir) }

// LoginsIn is Logins for a state folder that is not open.
func LoginsIn(dir string) string { return filepath.Join(dir, "logins") }

// Keys returns the key pair for checkpoints, which is made at first use.
func (h *Home) Keys() (private, public string, err error) {
	pair, err := h.readOrCreate("audit.key", func() (string, error) {
		private, public, err := audit.GenerateKey()
		return private + "\n" + public, err
	})
	private, public, _ = strings.Cut(pair, "\n")
	return private, public, err
}

func (h *Home) signingKey() (string, error) {
	private, _, err := h.Keys()
	return private, err
}

// readOrCreate returns the text of a file that the first process to need it creates.
func (h *Home) readOrCreate(name string, create func() (string, error)) (string, error) {
	path := filepath.Join(h.Dir, name)
	text, err := files.ReadText(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(text), err
	}
	unlock, err := files.Lock(filepath.Join(h.Dir, "setup.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if text, err = files.ReadText(path); errors.Is(err, fs.ErrNotExist) {
		if text, err = create(); err == nil {
			err = files.Replace(path, []byte(text+"\n"), 0o600)
		}
	}
	return strings.TrimSpace(text), err
}

// SessionsIn returns the folder in which the hook of a client's session leaves small files for its next event.
func SessionsIn(stateFolder string) string { return filepath.Join(stateFolder, "sessions") }
