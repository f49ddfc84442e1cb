package policy

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// A RuleFile has the rules of a config file, and reads them again when the file
// has changed. It looks before each call, so a saved rule holds for the next one.
type RuleFile struct {
	path string
	// read compiles the file's rules, and report is told the result of each reading after the first.
	read   func() ([]Rule, error)
	report func(rules []Rule, err error)

	mu     sync.Mutex // guards the fields below
	rules  []Rule
	seen   stamp
	digest string // of the content that was last read
}

// A stamp tells whether a file has changed. That of a missing file is the zero value.
type stamp struct {
	modified time.Time
	size     int64
}

// clockTick is how long after a write a second one may get the same time.
const clockTick = 50 * time.Millisecond

var errEmpty = errors.New("it is empty or gone; to drop every rule, write `rules: []`")

// WatchFile starts from the rules that have just been read from path.
func WatchFile(path string, rules []Rule, read func() ([]Rule, error), report func([]Rule, error)) *RuleFile {
	content, _ := os.ReadFile(path) // a missing file has no rules
	return &RuleFile{path: path, read: read, report: report, rules: rules, digest: ident.Digest(string(content))}
}

// Rules returns the file's rules, or its last good ones.
func (f *RuleFile) Rules() []Rule {
	var now stamp
	if info, err := os.Stat(f.path); err == nil {
		now = stamp{info.ModTime(), info.Size()}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if now != f.seen || now.size == 0 && len(f.rules) > 0 {
		f.reloadLocked()
	}
	if time.Since(now.modified).Abs() > clockTick {
		f.seen = now
	}
	return f.rules
}

func (f *RuleFile) reloadLocked() {
	content, _ := os.ReadFile(f.path) // what cannot be read counts as gone
	digest := ident.Digest(string(content))
	if digest == f.digest {
		return
	}
	f.digest = digest
	if len(content) == 0 { // as it is for a moment while an editor saves it
		f.report(f.rules, errEmpty)
		return
	}
	rules, err := f.read()
	if err == nil {
		f.rules = rules
	}
	f.report(f.rules, err)
}
