package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/diff"
)

// A Change is what becomes of one file.
type Change struct {
	// Before and After are "" for a file that is not there.
	Path, Before, After string
	// IsShared is set if git carries the file to other machines.
	IsShared bool
	// HasSecret is set if the change writes one, so that only the file's owner may read it.
	HasSecret bool
	Servers   []string // that it changes
	Unguarded []Finding
	// isInOwnFolder is set if the file's folder may have been made for it.
	isInOwnFolder bool
}

const bom = "\ufeff"

// begin reads a file, and returns its text without a byte order mark.
func begin(path string) (change Change, text string, err error) {
	content, err := os.ReadFile(path)
	change = Change{Path: path, Before: string(content), After: string(content), IsShared: IsShared(path)}
	if err != nil {
		return change, "", errors.Unwrap(err)
	}
	if !utf8.Valid(content) || slices.Contains(content, 0) {
		return change, "", errors.New("it is not UTF-8; save it as UTF-8 and try again")
	}
	return change, strings.TrimPrefix(change.Before, bom), nil
}

// end takes the new text.
func (c *Change) end(text string) {
	c.After = text
	if strings.HasPrefix(c.Before, bom) {
		c.After = bom + text
	}
}

// IsEmpty reports whether the file stays as it is.
func (c Change) IsEmpty() bool { return c.Before == c.After }

// Diff returns the change without secrets.
func (c Change) Diff() string {
	readable := func(text string) string { return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n") }
	return diff.Text(c.Path, readable(c.Before), readable(c.After))
}

type edit struct {
	from, to int
	text     string
}

func applyEdits(text string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.from, a.from) })
	for _, e := range edits {
		text = text[:e.from] + e.text + text[e.to:]
	}
	return text
}

// Apply writes the change, and returns where the old file is kept, if there was
// one. That of a shared file goes to the state folder, so that nobody commits it.
func (c Change) Apply(stateFolder string) (backup string, err error) {
	path := files.Real(c.Path) // a link into a dotfiles repository stays a link
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if c.HasSecret {
		mode &= 0o700
	}
	if c.Before != "" && c.After != "" && !c.isInOwnFolder {
		if backup, err = c.keepBackup(stateFolder); err != nil {
			return "", err
		}
	}
	if now, _ := os.ReadFile(path); string(now) != c.Before {
		return "", errors.New("it has just changed; quit the client and try again")
	}
	if c.After == "" {
		return "", c.remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return backup, files.Replace(path, []byte(c.After), mode)
}

func (c Change) remove(path string) error {
	err := os.Remove(path)
	if c.isInOwnFolder {
		_ = os.Remove(filepath.Dir(path)) // it goes only if it is empty
	}
	return err
}

func (c Change) keepBackup(stateFolder string) (string, error) {
	stem := c.Path
	if c.IsShared {
		stem = filepath.Join(stateFolder, "backups", ident.Digest(files.Real(c.Path))[:8]+"-"+filepath.Base(c.Path))
		if err := os.MkdirAll(filepath.Dir(stem), 0o700); err != nil {
			return "", err
		}
	}
	backup := stem + ".chronoguard.bak"
	for n := 2; ; n++ { // the first backup is the one from before any guard
		if kept, err := os.ReadFile(backup); err != nil || string(kept) == c.Before {
			break
		}
		backup = fmt.Sprintf("%s.chronoguard.%d.bak", stem, n)
	}
	return backup, files.Replace(backup, []byte(c.Before), 0o600)
}
