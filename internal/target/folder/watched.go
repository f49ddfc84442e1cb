package folder

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/sys/logging"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/saga"
)

// This file is for the life of a step whose command may run under the watcher. traced.go finds its changes.

// Watching says that the client's shell may have a stand-in, and how sure that is.
type Watching struct {
	// Ticket has all that the front knows. The plan adds the rest.
	Ticket trace.Ticket
	// IsExpected is set if the client is known to use the stand-in. What the watcher makes safe then needs nobody's approval.
	IsExpected bool
	// IsProven is set if it has also worked for the session so far. No snapshot is then taken until the watcher asks for one.
	IsProven bool
}

func (k *Storage) traces() trace.Folder { return trace.In(k.StateFolder) }

// CanBeWatched reports whether a call will get a ticket, given that the target has Watching.
func (t *Target) CanBeWatched(call target.Call) bool {
	first := t.WithOthers(call)[0].(*Target)
	return !first.isNew && !ignoresCase(first.Root)
}

// ForWatcher returns what [trace.Folder.NewRecorder] needs to know of a folder.
func ForWatcher(stateFolder, root string) (rules snapshot.Rules, canBeMadeAgain func(at string) bool) {
	rules = (&Storage{StateFolder: stateFolder}).rules(context.Background(), root)
	return rules, (&coverage{Rules: rules}).canBeMadeAgain
}

// ignoresCase reports whether a folder's file system finds a name under other letter case, which would give one file two paths in a trace.
func ignoresCase(root string) bool {
	folder, err := os.Open(root)
	if err != nil {
		return false
	}
	defer func() { _ = folder.Close() }() // it was only read
	names, _ := folder.Readdirnames(20)   // an empty folder shows nothing
	for _, name := range names {
		if upper := strings.ToUpper(name); upper != name {
			one, other := snapshot.Stat(filepath.Join(root, name)), snapshot.Stat(filepath.Join(root, upper))
			return other.Kind != snapshot.Absent && one.Stamp.Modified == other.Stamp.Modified && one.Size == other.Size
		}
	}
	return false
}

// leaveTicket lets the stand-in find the step.
func (p *plan) leaveTicket() error {
	t := p.watching.Ticket
	t.Call = p.Call
	t.Command = p.intent.Command
	t.Root = p.Root
	t.Limit = p.Store.Limit
	t.NeedsWatcher = p.NeedsWatcher
	t.HasSnapshot = p.needsSnapshotNow()
	t.Others = slices.DeleteFunc(slices.Clone(p.Others), func(root string) bool { return root == p.Root })
	// A call that names a client's settings has been put to a person for just that.
	isNamed := func(setting string) bool {
		return slices.ContainsFunc(p.writes, func(name string) bool {
			return (guardfiles.Set{}).Find([]string{name}) != "" && (target.Within(setting, name) || strings.HasSuffix(setting, "/"+name))
		})
	}
	t.Sealed, t.Settings = trace.RealAll(t.Sealed), slices.DeleteFunc(trace.RealAll(t.Settings), isNamed)
	return p.traces().Open(t)
}

// CaptureLate is for [target.LateCapturer]. It takes the snapshot that was left out because the command is watched.
func (p *plan) CaptureLate(ctx context.Context) error {
	return p.with(ctx, p.Root, func(a *snapshot.Access) error {
		record, err := a.Record(p.Record)
		if err != nil || record.Tree != (snapshot.Digest{}) || !record.Ended.IsZero() {
			return err
		}
		rules := p.rules(ctx, p.Root)
		rules.GitFolder = record.GitFolder
		tree, err := scan(ctx, a, rules)
		if err != nil {
			return err
		}
		record.Tree, record.Released = tree.ID, time.Now()
		return a.Save(record, tree)
	})
}

// closeTrace comes after a step's changes have been stored. The trace stays if word of the call's end may still come.
func (p *plan) closeTrace(result target.Result) {
	switch {
	case !p.IsWatched:
	case result.Status == saga.Unknown && p.traces().Has(p.Call):
		p.traces().Withdraw(p.Call)
	default:
		logging.WarnIf(p.traces().Close(p.Call), "the watcher's copies could not be removed")
	}
}

// DropOldTraces removes the traces that no step needs any more, as far as they are from before a moment.
func (k *Storage) DropOldTraces(ctx context.Context, moment time.Time) {
	old := slices.DeleteFunc(k.traces().Calls(), func(call string) bool { return !k.traces().IsOlder(call, moment) })
	if len(old) == 0 {
		return
	}
	a, err := k.Store.Use(ctx)
	if err != nil {
		slog.Warn("old copies of the watcher's stay", "error", err)
		return
	}
	defer a.Close()
	for _, call := range old {
		k.traces().Withdraw(call)
		if record, err := a.Record(call); err != nil || !record.Ended.IsZero() {
			logging.WarnIf(k.traces().Close(call), "old copies of the watcher's stay")
		}
	}
}

// noteHowWatched puts into the record what a person has to know of the watch. t is nil if no shell has taken the ticket.
func (f *finding) noteHowWatched(p *plan, t *trace.Trace) {
	if t == nil {
		// Without word of its end, the client has most likely not run it.
		if p.IsWatched && !f.IsLate && (p.NeedsWatcher || f.Tree == (snapshot.Digest{})) {
			f.Losses = append(f.Losses, "it was NOT watched, so not all that it may have changed is known")
		}
		return
	}
	f.IsWatched, f.Hidden, f.Caches = true, t.Hidden, t.Caches
	f.Losses = append(f.Losses, t.Losses...)
	f.Notes = append(f.Notes, t.Remarks...)
	switch {
	case t.Hidden != "" && f.Tree == (snapshot.Digest{}):
		f.Losses = append(f.Losses, "not all that it may have changed is known, and no snapshot could be taken")
	case t.Hidden != "":
	case t.IsRunning && p.NeedsWatcher && p.traces().IsWatchedNow(p.Call):
		f.Losses = append(f.Losses, "it was still running when its step ended, and its later writes are NOT undone")
	case (t.IsRunning || t.HasSurvivors) && p.traces().IsWatchedNow(p.Call):
		f.Notes = append(f.Notes, "it left processes running, and their later writes are not undone")
	}
}

// howFarWatched says what a step may have changed unseen, or returns "".
func howFarWatched(record snapshot.Record) string {
	if record.IsWatched && record.Hidden == "" {
		return ""
	}
	sentence := "its program was not watched beyond the project"
	if record.Unwatched != "" {
		sentence += ", nor within " + record.Unwatched
	}
	if record.IsWatched {
		sentence += ", from when " + record.Hidden
	}
	return sentence
}
