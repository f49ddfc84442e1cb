package folder

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A session owns what it has made at the top of a folder for temporary files, with all that is
// in it. It may change and remove that unasked. An empty file in the state folder marks each such path.

func temporaryFolders() []string { return []string{files.Real(os.TempDir()), files.Real("/tmp")} }

// temporaryTop returns the path at the top of a folder for temporary files that a real path lies in, or "".
func temporaryTop(real string) string {
	for _, folder := range temporaryFolders() {
		if real != folder && project.Contains(folder, real) {
			name, _, _ := strings.Cut(real[len(folder)+1:], string(filepath.Separator))
			return filepath.Join(folder, name)
		}
	}
	return ""
}

func (k *Storage) markOf(session, top string) string {
	return filepath.Join(home.SessionsIn(k.StateFolder), ident.Digest(session, top)[:24]+".temporary")
}

// isOwnTemporary reports whether a real path lies in a temporary one that is new, or that the session has made.
func (k *Storage) isOwnTemporary(session, real string) bool {
	top := temporaryTop(real)
	exists := func(name string) bool { return snapshot.Stat(name).Kind != snapshot.Absent }
	return top != "" && (!exists(top) || session != "" && exists(k.markOf(session, top)))
}

// markTemporary gives the session the paths that a call is about to make. A call that reaches beyond
// the snapshot gets none, since it may move the only copy of something there.
func (p *plan) markTemporary(session string, tops []string) {
	if session == "" || p.Outside != "" || len(p.Gaps) > 0 {
		return
	}
	for _, top := range tops {
		err := os.MkdirAll(home.SessionsIn(p.StateFolder), 0o700)
		logging.WarnIf(cmp.Or(err, os.WriteFile(p.markOf(session, top), nil, 0o600)), "a temporary file could not be noted as the agent's own")
	}
}

// reviewTemporary forgets the paths that are not there after a call, since someone else may make them next. It adds those that mktemp has made.
func (p *plan) reviewTemporary(record snapshot.Record) {
	for _, top := range p.Temporary {
		if snapshot.Stat(top).Kind == snapshot.Absent {
			_ = os.Remove(p.markOf(record.Session, top)) // there may be none
		}
	}
	if !p.MakesTemporary || !record.IsBrief {
		return
	}
	isOlder := func(name string) bool { return slices.Contains(record.OthersTemporary, name) }
	p.markTemporary(record.Session, slices.DeleteFunc(madeByMktemp(), isOlder))
}

func madeByMktemp() []string {
	names, _ := filepath.Glob(filepath.Join(temporaryFolders()[0], "tmp.*")) // the pattern is well formed
	return names
}
