package hook

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/front/builtin"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/sys/watch"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file is for the project's databases.

// databaseTargets looks for them only before a write. Any other event needs just to load the plans that have been made.
func (e *handling) databaseTargets() []target.Target {
	if e.Kind != Before || builtin.IsRead(e.Tool, e.Arguments) || builtin.RoleOf(e.Tool) == builtin.Edits {
		return []target.Target{&dbimage.Target{Finder: e.Databases.Finder()}}
	}
	databases := e.Databases.In(e.session.Folder, e.Dir, e.intentOf)
	e.target.Read = databases.Read
	databases.WaitsForConnections = e.target.Watching != nil && e.target.Watching.IsProven && e.target.CanBeWatched(target.Call{Tool: e.Tool, Arguments: e.Arguments})
	return databases.Targets(e.Session, e.noteUncovered)
}

// warmImages leaves those that take long to another process.
func (e *handling) warmImages(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if unfinished := e.Databases.In(e.session.Folder, e.Dir, e.intentOf).Warm(ctx); unfinished != nil {
		logging.WarnIf(e.TakeImages(unfinished), "the first image of a database is left to the first command")
	}
}

// noteUncovered keeps a sentence for the next answer that can carry it, unless the session has heard it.
func (e *handling) noteUncovered(sentence string) {
	e.noting.Lock()
	defer e.noting.Unlock()
	sentence = plain.Line(sentence) + "."
	heard := e.session.note(e.Home, uncoveredNote)
	if slices.Contains(strings.Split(heard, "\n"), sentence) {
		return
	}
	slog.Warn(sentence)
	logging.WarnIf(e.session.keepNote(e.Home, uncoveredNote, heard+sentence+"\n"), "a warning may be given twice")
	logging.WarnIf(e.session.keepNote(e.Home, warningNote, e.session.note(e.Home, warningNote)+sentence+"\n"), "a warning could not be kept")
}

// takeWarning returns what has not been said yet, or "".
func (e *handling) takeWarning() string {
	warning := strings.TrimSpace(e.session.note(e.Home, warningNote))
	if warning == "" {
		return ""
	}
	e.session.dropNote(e.Home, warningNote)
	return "[chronoguard] " + warning
}

// connectionsOf returns those that a call's command has opened, or nil unless a watcher has seen them all.
func (e *handling) connectionsOf(call string) map[watch.Address]int64 {
	seen, _ := trace.In(e.Home.Dir).Read(call) // the step of the folder reports a fault
	if seen == nil || seen.Hidden != "" || seen.IsRunning {
		return nil
	}
	return seen.Connections
}
