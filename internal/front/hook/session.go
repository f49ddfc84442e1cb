package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A session is what one event of a client's session leaves for the next, in a small file.
type session struct {
	Version int `json:"version"`
	// Folder is the project's. A later event may come from anywhere that the shell has gone.
	Folder string `json:"folder"`
	// Title is the start of the turn's prompt.
	Title string `json:"title,omitempty"`
	// Began is when the file was first written.
	Began time.Time `json:"began,omitzero"`

	key string
}

func (s session) path(stateFolder string) string {
	return filepath.Join(home.SessionsIn(stateFolder), s.key+".json")
}

// A noteKind names a small text that a session keeps in a file of its own, since events that run at once may write it.
type noteKind string

const (
	// toldNote is the name of the last news that the model has been given.
	toldNote noteKind = "told"
	// previewNote is the undo that the person has last been shown.
	previewNote noteKind = "preview"
	// teamNote is the last text of the team's rules.
	teamNote noteKind = "team"
	// uncoveredNote has each warning about a database, and warningNote those that have not been passed on yet.
	uncoveredNote noteKind = "uncovered"
	warningNote   noteKind = "warning"
	// shellNote says where the client's shell is.
	shellNote noteKind = "shell"
	// watchNote says whether the watcher works, and connectionsNote has the databases that a person has let commands connect to.
	watchNote       noteKind = "watch"
	connectionsNote noteKind = "connections"
)

func (s session) notePath(h *home.Home, kind noteKind) string {
	return filepath.Join(home.SessionsIn(h.Dir), s.key+"."+string(kind))
}

// note returns "" if there is none.
func (s session) note(h *home.Home, kind noteKind) string {
	text, _ := os.ReadFile(s.notePath(h, kind))
	return string(text)
}

func (s session) keepNote(h *home.Home, kind noteKind, text string) error {
	if err := os.MkdirAll(home.SessionsIn(h.Dir), 0o700); err != nil {
		return err
	}
	return files.Replace(s.notePath(h, kind), []byte(text), 0o600)
}

func (s session) dropNote(h *home.Home, kind noteKind) {
	_ = os.Remove(s.notePath(h, kind)) // as a rule there is none
}

// owns reports whether a call is the session's.
func (s session) owns(call string) bool { return strings.HasPrefix(call, s.key) }

func (h *Hook) sessionOf(event Event) session {
	s := session{key: ident.Digest(event.Session)[:12]}
	if text, err := os.ReadFile(s.path(h.Home.Dir)); err == nil {
		_ = rawjson.Decode(string(text), &s) // without it, the folder is found anew
	}
	s.Version = 1
	switch {
	case h.Folder != "":
		s.Folder = h.Folder
	case s.Folder == "" || event.Session == "" || event.Kind == SessionStart:
		s.Folder = folder.RootOf(cmp.Or(event.Project, event.Dir))
	}
	return s
}

// turnIdle ends the saga of a turn whose client has gone without a word.
const turnIdle = 6 * time.Hour

func (s session) scope() store.Scope {
	return store.Scope{Name: "turn " + s.key, Idle: turnIdle, Title: s.Title}
}

// callKey starts the ids of the steps of one call. Without a call, it starts all of the session's.
func (s session) callKey(callID string) string {
	if callID == "" {
		return s.key
	}
	return s.key + ident.Digest(callID)[:12]
}

// PruneSessions removes the files of the sessions that have had no turn since cutoff.
func PruneSessions(stateFolder string, cutoff time.Time) {
	entries, _ := os.ReadDir(home.SessionsIn(stateFolder)) // there may never have been a hook
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(cutoff) {
			_ = os.Remove(filepath.Join(home.SessionsIn(stateFolder), entry.Name())) // it is small
		}
	}
}
