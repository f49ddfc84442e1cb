package folder

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

// A session owns what it has made at the top of a folder for temporary files, with all that is
// in it. It may change and remove that unasked. An empty file in the state folder marks each such path.

func (k *Storage) markOf(session, top string) string {
	return filepath.Join(home.SessionsIn(k.StateFolder), ident.Digest(session, top)[:24]+".temporary")
}

// isOwnTemporary reports whether a real path lies in a temporary one that is new, or that the session has made.
func (k *Storage) isOwnTemporary(session, real string) bool {
	top := trace.TemporaryTop(real)
	exists := func(name string) bool { return snapshot.Stat(name).Kind != snapshot.Absent }
	return top != "" && (!exists(top) || session != "" && exists(k.markOf(session, top)))
}

// removedTemporary takes a real path among the session's temporary ones that a call removes.
// A file there that came or changed while none of the session's calls ran may be a person's.
func (c *coverage) removedTemporary(real string) {
	mark, err := os.Stat(c.plan.markOf(c.plan.session, trace.TemporaryTop(real)))
	if err != nil {
		return
	}
	calls := slices.DeleteFunc(c.begunSince(mark.ModTime().Add(-time.Minute)), func(r snapshot.Record) bool { return r.Session != c.plan.session })
	_ = filepath.WalkDir(real, func(name string, entry fs.DirEntry, err error) error { // what cannot be read cannot be removed either
		if err != nil || entry.IsDir() {
			return nil
		}
		changed := time.Unix(0, snapshot.Stat(name).Stamp.Changed)
		if slices.ContainsFunc(calls, func(r snapshot.Record) bool { return mayHaveRunAt(r, changed) }) {
			return nil
		}
		c.beyond("it removes "+name, "it removes "+name+", which the agent has not put there, and of which no copy is kept")
		return filepath.SkipAll
	})
}

func mayHaveRunAt(r snapshot.Record, moment time.Time) bool {
	const tick = 10 * time.Millisecond // the clock of a file system lags by up to that
	return moment.After(r.Began.Add(-tick)) && (r.Ended.IsZero() || r.LeavesRunning != nil || !moment.After(r.Ended))
}

// begunSince returns nothing if the records cannot be read, so that a person is asked.
func (c *coverage) begunSince(moment time.Time) []snapshot.Record {
	a, err := c.plan.Store.Use(c.ctx)
	if err != nil {
		return nil
	}
	defer a.Close()
	records, _ := a.BegunBetween(moment, time.Now())
	return records
}

// markTemporary gives the session the paths that a call is about to make. A call that reaches beyond
// the snapshot gets none, since it may move the only copy of something there.
func (p *plan) markTemporary(session string, tops []string) {
	if session == "" || p.Outside != "" || len(p.Gaps) > 0 {
		return
	}
	for _, top := range tops {
		if snapshot.Stat(p.markOf(session, top)).Kind != snapshot.Absent { // its time says since when the path is the session's
			continue
		}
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
	names, _ := filepath.Glob(filepath.Join(trace.TemporaryFolders()[0], "tmp.*")) // the pattern is well formed
	return names
}
