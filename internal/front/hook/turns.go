package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/mailbox"
	"github.com/chronoguard/chronoguard/internal/pipeline"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/chronoguard/chronoguard/saga"
)

// A session is what one event of a client's session leaves for the next, in a small file.
type session struct {
	Version int `json:"version"`
	// Folder is the project's. A later event may come from anywhere that the shell has gone.
	Folder string `json:"folder"`
	// Title is the start of the turn's prompt.
	Title string `json:"title,omitempty"`

	key string
}

func (s session) path(stateFolder string) string {
	return filepath.Join(home.SessionsIn(stateFolder), s.key+".json")
}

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

func (e *handling) saveSession() error {
	if err := os.MkdirAll(home.SessionsIn(e.Home.Dir), 0o700); err != nil {
		return err
	}
	return files.Replace(e.session.path(e.Home.Dir), []byte(rawjson.Encode(e.session)), 0o600)
}

// warmTimeout bounds the delay that a first snapshot adds to the start of a session.
const warmTimeout = 15 * time.Second

func (e *handling) startSession(ctx context.Context) error {
	mailbox.Register(ctx, e.Home, e.Agent)
	if err := e.saveSession(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	_ = e.target.Warm(ctx) // the card of the first write says what is wrong
	return nil
}

func (e *handling) startTurn(ctx context.Context) error {
	if e.IsOfSubagent {
		return nil
	}
	mailbox.Register(ctx, e.Home, e.Agent)
	err := e.endTurn(ctx)
	e.session.Title = journal.Title(e.Prompt)
	return errors.Join(err, e.saveSession(), e.tell(""))
}

func (e *handling) endTurn(ctx context.Context) error {
	if e.IsOfSubagent {
		return nil
	}
	if err := e.closeSteps(ctx, []string{""}); err != nil {
		return err
	}
	return e.pipeline.EndSaga(ctx, e.session.scope().Name, "the turn ended")
}

// closeSteps ends the steps of these calls that are still running. An empty id stands for all of the session's.
func (e *handling) closeSteps(ctx context.Context, callIDs []string) error {
	for _, id := range callIDs {
		seen := map[string]bool{} // Resume takes up all steps of a call
		for _, step := range e.stepsOf(ctx, id) {
			if step.Status != saga.Running || seen[step.Call] {
				continue
			}
			seen[step.Call] = true
			running, err := e.pipeline.Resume(ctx, step.ID)
			switch {
			case errors.Is(err, pipeline.ErrEnded):
			case err != nil:
				return err
			case running.InBackground() && id != "":
				e.pipeline.Pause(running)
			default:
				e.pipeline.FinishLate(running)
			}
		}
	}
	return nil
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
