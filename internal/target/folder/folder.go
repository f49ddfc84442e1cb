// Package folder is the target that undoes whatever a call did to one folder, from
// snapshots before and after it. It serves a client's own shell and editor, and
// any local server under --folder.
//
// Under the watcher, a trace of what the command's processes touched stands in for the snapshots.
//
// Before a call, intent.go and edits.go read it, and cover.go and elsewhere.go say what
// is covered of it. After it, changes.go and traced.go find what differs, and doubt.go, gitowners.go
// and overlap.go say whose work that is. For an undo, decide.go and git.go work out
// what goes back, verdict.go puts that into words, and restore.go does it.
package folder

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Kind is the kind of this target.
const Kind target.Kind = "folder"

// A Storage is what the plans of all folders share.
type Storage struct {
	Store *snapshot.Store
	// StateFolder is left out of snapshots.
	StateFolder string
	// Dropped is told of the calls whose snapshots were dropped for want of room.
	Dropped func(calls []string)
}

// Open is the [target.Opener] of this kind. A plan names its own folder.
func (k *Storage) Open(string) target.Reopened { return k }

// Note returns "".
func (*Storage) Note() string { return "" }

// Close does nothing, since the store belongs to whoever made the Storage.
func (*Storage) Close() {}

// Load reads a stored plan.
func (k *Storage) Load(text string) (target.Plan, error) {
	p := &plan{Storage: k}
	if err := rawjson.Decode(text, &p.stored); err != nil {
		return nil, err
	}
	if p.Version != 1 {
		return nil, fmt.Errorf("its plan has version %d; upgrade chronoguard", p.Version)
	}
	if p.IsWatched && !p.IsChecked && k.traces().IsInBackground(p.Call) {
		p.InBackground = true
	}
	return p, nil
}

// rules returns the rules for one look at a folder.
func (k *Storage) rules(ctx context.Context, root string) snapshot.Rules {
	rules := snapshot.RulesFor(root)
	rules.StateFolder = files.Real(k.StateFolder)
	rules.IsTracked = (&tracking{ctx: ctx, root: root}).isTracked
	if own := files.GitDirOf(root); own != "" {
		// An agent can write the file that says where this is, so it has to look like a repository.
		common := files.GitCommonDir(own)
		if snapshot.Stat(filepath.Join(common, "objects")).Kind != snapshot.Absent && snapshot.Stat(filepath.Join(common, "HEAD")).HasContent() {
			rules.GitFolder = pathFrom(root, common)
		}
	}
	return rules
}

// with runs work while no other process works on the folder.
func (k *Storage) with(ctx context.Context, root string, work func(*snapshot.Access) error) error {
	a, err := k.Store.Use(ctx)
	if err != nil {
		return err
	}
	defer a.Close()
	done, err := a.LockFolder(ctx, root)
	if err != nil {
		return err
	}
	defer done()
	return work(a)
}

func (k *Storage) keepWithinLimit() {
	dropped, err := k.Store.KeepWithinLimit()
	if err != nil {
		slog.Warn("old snapshots could not be dropped", "error", err)
	} else if len(dropped) > 0 {
		k.Dropped(dropped)
	}
}

// A Target is one folder.
type Target struct {
	*Storage
	// Root is the folder, without symbolic links.
	Root string
	// Dir is where the relative paths of calls start.
	Dir string
	// Session tells the conversation that makes the calls from others.
	Session string
	// Read says what a call is about to do, or returns false if it is none of this target's business.
	Read func(target.Call) (Intent, bool)
	// CopiesNamed is set if the calls run on this machine's files, so that those which they name outside the folder can be copied.
	CopiesNamed bool
	// LeavesPushes is set if another target takes the pushes that [Target.PlainPushes] returns.
	LeavesPushes bool
	// Watching is nil unless the call's command may run under the watcher.
	Watching *Watching

	// These are set by [Target.WithOthers] and [Target.WithRoots].
	others  []string
	project string
	isNew   bool
}

// Kind returns [Kind].
func (*Target) Kind() target.Kind { return Kind }

// Address returns the folder.
func (t *Target) Address() (string, error) { return t.Root, nil }

// Plan works out what a snapshot would cover of a call. It stores nothing.
func (t *Target) Plan(ctx context.Context, call target.Call) target.Plan {
	intent, isOurs := t.Read(call)
	if !isOurs {
		return nil
	}
	p := &plan{Storage: t.Storage, stored: stored{Version: 1, Root: t.Root, Call: call.ID, Record: call.ID, Command: intent.commandWords()}}
	p.intent, p.session = intent, t.Session
	p.project = t.project
	p.IsNewRoot = t.isNew
	p.Others = t.others
	if t.Watching != nil && intent.Command != "" && !t.isNew && !ignoresCase(t.Root) {
		p.watching = t.Watching
		p.IsWatched = true
	}
	c := newCoverage(ctx, p, t.Dir)
	c.copiesNamed = t.CopiesNamed
	c.leavesPushes = t.LeavesPushes
	// The step of a command in the background ends with the turn, and the watcher keeps nothing after that.
	c.isWatched = p.isWatchExpected() && !intent.InBackground && !intent.reachFrom(t.Dir).InBackground
	noSnapshot := c.Check()
	switch {
	case noSnapshot == nil, intent.OnlyEdits && t.CopiesNamed: // an edit reads only its own files, however much the folder holds
	case c.isWatched:
		p.NeedsWatcher = true
	default:
		p.NoSnapshot = noSnapshot.Error()
		return p
	}
	c.examine(intent, call.Class)
	return p
}

// Warm takes a snapshot that no step needs, so that the first one which does finds little to read.
func (t *Target) Warm(ctx context.Context) error {
	defer t.keepWithinLimit()
	t.DropOldTraces(ctx, time.Now().Add(-24*time.Hour))
	return t.with(ctx, t.Root, func(a *snapshot.Access) error {
		tree, err := scan(ctx, a, t.rules(ctx, t.Root))
		if err != nil {
			return err
		}
		return a.SaveHead(t.Root, tree)
	})
}

// RootOf returns the folder to snapshot for a client that works in dir. Without a project that is dir itself, and its plans say why it has no snapshot.
func RootOf(dir string) string { return cmp.Or(project.Of(dir), files.Real(dir)) }
