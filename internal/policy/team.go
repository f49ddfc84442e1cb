package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
)

// TeamFileName is that of the file at a project's top in which a team keeps its rules.
const TeamFileName = ".chronoguard.yaml"

// maxTeamFile is far more than any list of rules takes.
const maxTeamFile = 1 << 20

// A TeamFile has a project's own rules. Whoever can commit to the project can write them, so
// they allow nothing unless a person on this machine has trusted just that text. It is safe for concurrent use.
type TeamFile struct {
	Path string
	// Memo, unless it is "", is a file that keeps the text for the other processes of one session.
	Memo string
	// mark is the file in the state folder that has the digest of the trusted text.
	mark     string
	channels []string

	mu   sync.Mutex // guards last
	last TeamRules
}

// TeamRules are what a team's file says at one moment.
type TeamRules struct {
	IsThere, IsTrusted bool
	Text               string
	Rules              []Rule
	// Fault says why the file cannot be used, or is nil.
	Fault error
}

// TeamFileOf returns the file of a project, or nil if that is none. channels are the names that via may have.
func TeamFileOf(top, stateFolder string, channels []string) *TeamFile {
	if !project.IsKnown(top) {
		return nil
	}
	mark := filepath.Join(stateFolder, "trusted", ident.Digest(project.RepositoryOf(top))[:24])
	return &TeamFile{Path: filepath.Join(top, TeamFileName), mark: mark, channels: channels}
}

// Read looks at the file as it is now.
func (f *TeamFile) Read() TeamRules {
	if f == nil {
		return TeamRules{}
	}
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.misnamed()
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxTeamFile):
		return TeamRules{IsThere: true, Fault: fmt.Errorf("%s has to be a plain file of at most 1 MiB", f.Path)}
	}
	text, err := files.ReadText(f.Path)
	if err != nil {
		return TeamRules{IsThere: true, Fault: err}
	}
	now := f.compiled(strings.ReplaceAll(text, "\r\n", "\n"))
	trusted, _ := os.ReadFile(f.mark) // without it, nothing is trusted
	now.IsTrusted = string(trusted) == markOf(now.Text)
	return now
}

// misnamed keeps a team's rules from being ignored for the sake of a letter.
func (f *TeamFile) misnamed() TeamRules {
	other := strings.TrimSuffix(f.Path, ".yaml") + ".yml"
	if _, err := os.Lstat(other); err != nil {
		return TeamRules{}
	}
	return TeamRules{IsThere: true, Fault: fmt.Errorf("%s is not read; rename it to %s", other, TeamFileName)}
}

func markOf(text string) string { return "1 " + ident.Digest(text) + "\n" }

func (f *TeamFile) compiled(text string) TeamRules {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.IsThere && f.last.Text == text {
		return f.last
	}
	f.last = TeamRules{IsThere: true, Text: text}
	root, err := yamlfile.Parse([]byte(text))
	if err == nil {
		err = root.Read(yamlfile.Fields{"rules": func(list yamlfile.Node) (err error) {
			f.last.Rules, err = readRules(list, f.channels, TeamFileName)
			return err
		}})
	}
	if err != nil {
		f.last.Rules = nil
		f.last.Fault = fmt.Errorf("%s: %w", f.Path, err)
	}
	return f.last
}

// Trust lets the rules of a text allow calls, for as long as the file has that text.
func (f *TeamFile) Trust(rules TeamRules) error {
	if err := os.MkdirAll(filepath.Dir(f.mark), 0o700); err != nil {
		return err
	}
	return files.Replace(f.mark, []byte(markOf(rules.Text)), 0o600)
}

// Distrust takes Trust back.
func (f *TeamFile) Distrust() error {
	if err := os.Remove(f.mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Allowing returns the rules that need trust.
func (t TeamRules) Allowing() []Rule {
	return slices.DeleteFunc(slices.Clone(t.Rules), func(rule Rule) bool { return rule.Action != Allow })
}

// decide holds every write while the file is broken, since any of its rules may have been meant to stop that.
func (f *TeamFile) decide(ctx context.Context, call Call) (Ruling, bool) {
	now := f.Read()
	if now.IsThere {
		f.remember(now.Text)
	} else {
		now = f.remembered()
	}
	if now.Fault != nil {
		return Ruling{Rule: Rule{Name: TeamFileName, Action: Ask}, Fault: now.Fault}, call.Class != classify.Read
	}
	rules := now.Rules
	if !now.IsTrusted {
		rules = slices.DeleteFunc(slices.Clone(rules), func(rule Rule) bool { return rule.Action == Allow })
	}
	return match(ctx, rules, call)
}

func (f *TeamFile) remember(text string) {
	if kept, _ := os.ReadFile(f.Memo); f.Memo != "" && string(kept) != text { // at first there is none
		err := os.MkdirAll(filepath.Dir(f.Memo), 0o700)
		logging.WarnIf(errors.Join(err, files.Replace(f.Memo, []byte(text), 0o600)), "the team's rules could not be kept for the session")
	}
}

// remembered returns, untrusted, the rules of a file that has gone. An agent must not be rid of them by a stash or a checkout.
func (f *TeamFile) remembered() TeamRules {
	if f == nil {
		return TeamRules{}
	}
	if kept, err := os.ReadFile(f.Memo); err == nil {
		f.compiled(string(kept))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return TeamRules{Rules: f.last.Rules}
}
