package folder

import (
	"context"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
	"github.com/chronoguard/chronoguard/saga"
)

// A finding is a record that is being given its changes. Each difference between the two
// snapshots ends up as a change that can be put back, as a loss that is named, or as another's work.
type finding struct {
	snapshot.Record
	ctx    context.Context
	access *snapshot.Access
	rules  snapshot.Rules
	spells []spell
	// before and after are the folder's states, if all of it is watched.
	before, after *snapshot.Tree
	// head is a scan of the whole folder that has been taken on the way, or nil.
	head *snapshot.Tree
	// traced is nil unless the command was watched, and sharesCall is set if other folders have steps for it too.
	traced     *tracing
	sharesCall bool
	// hasForeign is set if a change was seen that is not the step's.
	hasForeign bool
	// movedByOthers has the git folders of the work trees whose branch someone else may have moved.
	movedByOthers map[string]bool
	// narrowed are the records of other steps, without the changes that have turned out to be this one's.
	narrowed []snapshot.Record

	// These remember what has been looked up: the index of each repository, and the git folder that each folder lies in.
	staged     map[string]gitstate.State
	gitFolders map[string]string
	// innerWorkTrees is nil until they have been looked for.
	innerWorkTrees []string
	// recent is nil until it has been read.
	recent *recentWork
}

func (f *finding) effect(wasUndoneEarly bool) target.Effect {
	switch {
	case len(f.Changes)+len(f.Git)+len(f.LeftOut)+len(f.Losses) > 0:
		return target.Effect{Change: compensate.Unexplained, AsForeseen: wasUndoneEarly}
	case f.hasForeign:
		return target.Effect{Change: compensate.Foreign}
	}
	return target.Effect{Change: compensate.Unchanged}
}

func (f *finding) save() error {
	if err := f.access.Save(f.Record, f.head); err != nil {
		return err
	}
	for _, other := range f.narrowed {
		if err := f.access.Save(other, nil); err != nil {
			return err
		}
	}
	return nil
}

// findChanges compares the folder with its state as the step began, and keeps what may be the step's own. ended is when the call did.
func (p *plan) findChanges(ctx context.Context, a *snapshot.Access, record snapshot.Record, result target.Result, ended time.Time) (*finding, error) {
	record = startingAt(record, result.Began)
	f := &finding{
		Record: record, ctx: ctx, access: a, rules: p.rules(ctx, p.Root),
		movedByOthers: map[string]bool{}, staged: map[string]gitstate.State{}, gitFolders: map[string]string{},
	}
	f.rules.GitFolder, f.rules.Places = record.GitFolder, record.Places
	f.sharesCall = p.sharesWatchedCall()
	f.IsLate = result.IsLate || result.Status == saga.Unknown
	f.IsBrief = !f.IsLate && result.Work == nil && ended.Sub(record.Released) <= target.BriefCall
	f.Changes, f.Git, f.Made, f.Packs, f.LeftOut, f.Losses, f.Notes = nil, nil, nil, nil, nil, nil, nil

	seen, err := p.traces().Read(p.Call)
	if err != nil {
		return nil, err
	}
	f.noteHowWatched(p, seen)
	f.spells = p.spellsOf(ctx, f.Record, result)
	f.spells[0].seesAll = f.seesAll()

	if p.IsWhole {
		err = f.compareAll(seen)
	} else {
		err = f.compareNamed()
	}
	if err != nil {
		return nil, err
	}
	if p.IsWhole || f.IsLate {
		if err := f.shareWithOthers(); err != nil {
			return nil, err
		}
	}
	switch {
	case slices.ContainsFunc(f.Changes, func(c snapshot.Change) bool { return namedFor(f.Named, c.Path) != nil }):
		f.keepExplained(result.Status == saga.Done && !f.IsLate)
	case f.Named != nil && result.Status == saga.Failed:
		f.hasForeign = len(f.Changes) > 0
		f.Changes, f.Git, f.Made, f.LeftOut, f.Losses = nil, nil, nil, nil, nil
	default:
		f.doubtUnexplained()
	}
	f.doubtOtherNames()
	f.findTwins()
	f.checkStoredContent()
	f.keepObjectsAtRisk()
	f.noteGuardFile()

	f.Ended = time.Now()
	if !f.IsLate { // or word of its end may still come
		f.Tree, f.Named, f.Saved, f.Repository, f.Index = snapshot.Digest{}, nil, nil, nil, snapshot.Entry{}
	}
	return f, nil
}

func (f *finding) compareNamed() (err error) {
	if f.Changes, err = f.changesTo(f.Named); err == nil {
		f.splitOffLeftOut()
	}
	return err
}

// changesTo returns how some paths differ from the states that they had.
func (f *finding) changesTo(earlier []snapshot.Change) (changes []snapshot.Change, err error) {
	isSeen := map[string]bool{}
	for _, was := range earlier {
		c := snapshot.Change{Path: was.Path, Before: was.Before}
		if c.After, err = f.access.Look(f.rules.Abs(c.Path)); err != nil {
			return nil, err
		}
		if (!c.After.Equal(c.Before) || c.IsRelinked()) && !isSeen[c.Path] {
			changes = append(changes, c)
		}
		isSeen[c.Path] = true
	}
	snapshot.SortChanges(changes)
	return changes, nil
}

// treesOfSnapshot finds the folder's states before and after. If no snapshot was taken, they are empty.
func (f *finding) treesOfSnapshot() (err error) {
	if f.before, err = f.access.Tree(f.Tree); err != nil || f.Tree == (snapshot.Digest{}) {
		f.after = f.before
		return err
	}
	scan := snapshot.Scan{Rules: f.rules, Earlier: f.before, LikeEarlier: true, Covers: f.spells[0].leadsInto}
	f.after, err = f.access.Scan(f.ctx, scan)
	f.head = f.after
	return err
}

// compareAll takes the command's trace, or nil.
func (f *finding) compareAll(seen *trace.Trace) (err error) {
	if seen != nil {
		err = f.treesOfTrace(seen)
	} else {
		err = f.treesOfSnapshot()
	}
	if err != nil {
		return err
	}
	if f.Changes, err = snapshot.Diff(f.before, f.after); err != nil {
		return err
	}
	f.Unwatched = some(f.after.Dependencies, ", ")
	saved, err := f.changesTo(f.Saved)
	if err != nil {
		return err
	}
	f.splitOffLeftOut()
	for _, c := range saved {
		if f.before.At(c.Path).Equal(f.after.At(c.Path)) || !slices.ContainsFunc(f.Changes, func(other snapshot.Change) bool { return other.Path == c.Path }) {
			f.Changes = append(f.Changes, c)
		}
	}
	f.splitOffLeftOut() // a saved file may have grown too large
	f.findGitChanges()
	f.joinDatabases()
	if f.traced != nil {
		f.traced.claim()
	}
	return nil
}

// noteGuardFile says so if a command has changed a client's settings, which nothing may have shown beforehand.
func (f *finding) noteGuardFile() {
	var paths []string
	for _, c := range f.Changes {
		if c.After.HasContent() {
			paths = append(paths, c.Path)
		}
	}
	if found := (guardfiles.Set{}).Find(paths); found != "" {
		f.Notes = append(f.Notes, "it has changed "+found+", by which a guard can be switched off or loosened")
	}
}

// checkStoredContent names the files whose earlier content the store has lost.
func (f *finding) checkStoredContent() {
	f.Changes = slices.DeleteFunc(f.Changes, func(c snapshot.Change) bool {
		if f.access.Has(c.Before) {
			return false
		}
		f.Losses = append(f.Losses, c.Path+" is NOT put back, since its copy in the snapshot store is damaged; run `chronoguard doctor`")
		return true
	})
}

// namedFor returns the named path that covers this one, or nil.
func namedFor(named []snapshot.Change, at string) *snapshot.Change {
	for i, n := range named {
		coversAllInIt := n.After.Kind == snapshot.Absent
		if n.Path == at || coversAllInIt && snapshot.Within(at, n.Path) {
			return &named[i]
		}
	}
	return nil
}

// keepExplained leaves an editor's step with the changes that its call asked for. Any other is someone else's.
func (f *finding) keepExplained(succeeded bool) {
	var own []snapshot.Change
	for _, c := range f.Changes {
		named := namedFor(f.Named, c.Path)
		c.Trust = snapshot.Explained
		switch {
		case named == nil:
			f.hasForeign = true
			continue
		case named.After.Kind == snapshot.File && isAsForeseen(f.access, named.After, c.After), named.After.Kind == snapshot.Folder:
		case named.After.Kind == snapshot.File && succeeded: // the rest of what is there is another's, and shows as a conflict
			c.After.Size, c.After.Digest, c.After.Kind = named.After.Size, named.After.Digest, snapshot.File
		case named.After.Kind == snapshot.File:
			f.hasForeign = true
			continue
		case succeeded:
			c.Trust = named.Trust
		default:
			c.Trust = snapshot.Doubtful
		}
		own = append(own, c)
	}
	f.Changes, f.Git, f.Made, f.Losses = own, nil, nil, nil
	f.LeftOut = slices.DeleteFunc(f.LeftOut, func(c snapshot.Change) bool { return namedFor(f.Named, c.Path) == nil })
}

func isAsForeseen(a *snapshot.Access, foreseen, found snapshot.Entry) bool {
	if found.Kind != snapshot.File || found.Size > 2*maxText {
		return false
	}
	if found.Digest == foreseen.Digest {
		return true
	}
	want, wantErr := a.Content(foreseen)
	got, gotErr := a.Content(found)
	return wantErr == nil && gotErr == nil && sameButForLayout(want, got)
}
