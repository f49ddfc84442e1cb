package folder

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/saga"
)

func scan(ctx context.Context, a *snapshot.Access, rules snapshot.Rules) (*snapshot.Tree, error) {
	head, err := a.Head(rules.Root)
	if err != nil { // it is only a cache
		head, _ = a.Tree(snapshot.Digest{})
	}
	return a.Scan(ctx, snapshot.Scan{Rules: rules, Earlier: head})
}

func (p *plan) Capture(ctx context.Context) {
	if !p.hasSnapshot() {
		return
	}
	if err := p.with(ctx, p.Root, func(a *snapshot.Access) error { return p.capture(ctx, a) }); err != nil {
		p.NoSnapshot = err.Error()
		return
	}
	if p.IsWatched {
		if err := p.leaveTicket(); err != nil {
			p.NoSnapshot = "the watcher could not be told of the command: " + err.Error()
			return
		}
	}
	p.Store.KeepReserve()
	p.markTemporary(p.session, p.Temporary)
}

func (p *plan) capture(ctx context.Context, a *snapshot.Access) (err error) {
	record := snapshot.Record{Name: p.Record, Call: p.Call, Root: p.Root, Began: time.Now(), Account: p.account, Session: p.session}
	if p.InBackground {
		record.LeavesRunning = p.Command
	}
	if p.MakesTemporary {
		record.OthersTemporary = madeByMktemp()
	}
	for _, edit := range p.edits {
		if record.Named, err = p.appendNamed(a, record.Named, edit); err != nil {
			return err
		}
	}
	var tree *snapshot.Tree
	if p.IsWhole {
		rules := p.rules(ctx, p.Root)
		rules.Places = p.places
		record.GitFolder, record.Places = rules.GitFolder, rules.Places
		if record.Saved, err = p.lookAtSaved(a); err != nil {
			return err
		}
		if p.needsSnapshotNow() {
			if tree, err = scan(ctx, a, rules); err != nil {
				return err
			}
			if err := p.mendCopies(a, tree); err != nil {
				return err
			}
			record.Tree = tree.ID
		}
	}
	record.Released = time.Now()
	return a.Save(record, tree)
}

// needsSnapshotNow is false if the watcher will ask for one when it needs it.
func (p *plan) needsSnapshotNow() bool {
	if !p.isWatchExpected() || p.sharesWatchedCall() || p.places != nil {
		return true
	}
	return !p.watching.IsProven && snapshot.Rules{Root: p.Root}.Check() == nil
}

// lookAtSaved returns the states of the files that the call names in folders that are left out, and of the folders that it will have to make for them.
func (p *plan) lookAtSaved(a *snapshot.Access) (saved []snapshot.Change, err error) {
	for _, at := range p.saved {
		before, err := a.Look(p.abs(at))
		if err != nil {
			return nil, err
		}
		saved = append(saved, snapshot.Change{Path: at, Before: before})
		for _, parent := range p.missingFolders(at) {
			saved = append(saved, snapshot.Change{Path: parent})
		}
	}
	return saved, nil
}

func (p *plan) missingFolders(at string) (missing []string) {
	for parent := path.Dir(at); !snapshot.IsTop(parent) && snapshot.Stat(p.abs(parent)).Kind == snapshot.Absent; parent = path.Dir(parent) {
		missing = append(missing, parent)
	}
	return missing
}

// mendCopies reads again each file that the call names and whose stored copy is damaged. A scan trusts a copy while the file is unchanged.
func (p *plan) mendCopies(a *snapshot.Access, tree *snapshot.Tree) error {
	states := map[string]snapshot.Entry{}
	for _, at := range p.account.Paths {
		states[at] = tree.At(at)
	}
	for _, at := range slices.Concat(p.account.Trees, p.account.Removed) {
		states[at] = tree.At(at)
		maps.Insert(states, tree.Below(at))
	}
	for at, e := range states {
		if a.Has(e) {
			continue
		}
		if _, err := a.Look(p.abs(at)); err != nil {
			return err
		}
	}
	return nil
}

// maxText is the largest file that is foreseen, merged or shown as text.
const maxText = 4 << 20

// appendNamed adds the present state of an edit's path, and of the folders that it will have to make.
func (p *plan) appendNamed(a *snapshot.Access, named []snapshot.Change, edit Edit) ([]snapshot.Change, error) {
	before, err := a.Look(p.abs(edit.Path))
	if err != nil {
		return nil, err
	}
	if before.Kind.IsLeftOut() {
		return nil, fmt.Errorf("%s is %s", edit.Path, before.Kind)
	}
	change := snapshot.Change{Path: edit.Path, Before: before}
	if edit.IsWhole {
		change.Trust = snapshot.Explained
	}
	if text, known := foresee(a, edit, before); known {
		change.Trust = snapshot.Explained
		if change.After, err = a.PutFile(text, before.Mode); err != nil {
			return nil, err
		}
	}
	named = append(named, change)
	for _, parent := range p.missingFolders(edit.Path) {
		named = append(named, snapshot.Change{Path: parent, After: snapshot.Entry{Kind: snapshot.Folder}, Trust: snapshot.Explained})
	}
	return named, nil
}

func foresee(a *snapshot.Access, edit Edit, before snapshot.Entry) (string, bool) {
	isFile := before.Kind == snapshot.File || before.Kind == snapshot.Absent
	if edit.Result == nil || edit.IsWhole || !isFile || before.Size > maxText && !edit.Overwrites {
		return "", false
	}
	text := ""
	if before.Kind == snapshot.File && !edit.Overwrites {
		var err error
		if text, err = a.Content(before); err != nil {
			return "", false
		}
	}
	return edit.Result(text)
}

func (p *plan) Check(ctx context.Context, result target.Result) (effect target.Effect) {
	if !p.hasSnapshot() || result.MayStillRun {
		return effect
	}
	ended := time.Now()
	defer p.keepWithinLimit()
	err := p.with(ctx, p.Root, func(a *snapshot.Access) error {
		if result.NotSent {
			p.closeTrace(result)
			return a.Forget(p.Record)
		}
		record, err := a.Record(p.Record)
		if err != nil {
			return err
		}
		wasLookedAt := !record.Ended.IsZero() // by an undo that did not wait for the call's end
		if wasLookedAt && (result.IsLate || result.Status == saga.Unknown || record.IsWatched && !p.traces().Has(p.Call)) {
			return nil
		}
		found, err := p.findChanges(ctx, a, record, result, ended)
		if err != nil {
			return err
		}
		effect = found.effect(wasLookedAt)
		if wasLookedAt && effect.Change == compensate.Unchanged { // a redo still needs the record as it is
			p.closeTrace(result)
			return nil
		}
		edited, err := p.uncoveredEdit(a, found.Record, result.Work)
		if err != nil {
			return err
		}
		if edited != "" {
			p.Outside = cmp.Or(p.Outside, "it edited "+edited)
			effect.Change = compensate.Unexplained
		}
		p.learn(found.Record)
		p.reviewTemporary(found.Record)
		if err := found.save(); err != nil {
			return err
		}
		p.closeTrace(result)
		return nil
	})
	if err != nil && !result.NotSent { // the record stays open, and an undo looks for itself
		slog.Warn(fmt.Sprintf("what a call changed in %s could not be recorded, so its undo may need --force", p.Root), "error", err)
		effect.Change = compensate.Unexplained
	}
	return effect
}

// maxTouched bounds the names that the journal keeps of one step. Beyond it, folders stand for what is in them.
const maxTouched = 5000

// learn takes into the plan what the journal has to know of a step's changes.
func (p *plan) learn(record snapshot.Record) {
	var names []string
	for _, c := range record.Changes {
		if c.Trust != snapshot.Disputed {
			names = append(names, p.resource(c.Path))
		}
	}
	for _, c := range record.LeftOut {
		if isLoss(c) {
			names = append(names, p.resource(c.Path))
		} else if c.Twin != "" {
			names = append(names, p.resource(c.Path), p.resource(c.Twin))
		}
	}
	for _, c := range record.Git {
		names = append(names, p.refsOf(c.Dir))
	}
	if len(names) > 0 || p.IsWhole && len(record.Named) == 0 { // an edit that changed nothing still counts on its file
		p.Touches = atMost(maxTouched, slices.Compact(names))
	}
	p.IsPartial = hasLosses(record) || doubtsOf(record) != nil || p.Outside != "" && !hasNoChanges(record)
	p.IsChecked = true
}

// atMost shortens a list of resources by letting the deepest folders stand for what is in them.
func atMost(limit int, names []string) []string {
	depthOf := func(name string) int { return strings.Count(strings.TrimSuffix(name, "/"), "/") }
	for len(names) > limit {
		deepest := depthOf(slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(depthOf(a), depthOf(b)) }))
		for i, name := range names {
			if depthOf(name) == deepest {
				names[i] = path.Dir(strings.TrimSuffix(name, "/")) + "/"
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
	}
	return names
}
