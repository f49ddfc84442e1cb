package folder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/merge"
)

// Why a path is left alone. Each completes a sentence that starts with its name.
const (
	changedSince  = "has changed since"
	mayBeAPersons = "may hold a person's change, so no automatic rollback touches it"
	mayBeYours    = "may be yours"
	laterStep     = "was written by a later step that is not undone"
)

// A decision is what an undo does with each path of a record, given the present state.
type decision struct {
	*plan
	target.Undo
	present
	record snapshot.Record
	// contested and picked are the undo's lists of those names.
	contested, picked target.NameSet
	// blocked has the paths that an earlier round of the decision has found it cannot make, and why.
	blocked map[string]string

	// actions lead from the present state to the wanted one, each folder before what is in it.
	actions []snapshot.Change
	// moves are of things that snapshots leave out. Each goes from its Path to its Twin.
	moves []snapshot.Change
	git   gitstate.Changes
	// wanted has the states that the actions leave.
	wanted map[string]snapshot.Entry
	// left has, by reason, what is left alone. remains has the same as resources, and doubted those that may be a person's.
	left               map[string][]string
	remains, doubted   map[string]bool
	merges, overwrites bool
	// earlierContents has the digest of each state that the step replaced.
	earlierContents map[snapshot.Digest]bool
	// isUnchecked is set if a preview cannot know some of the state that the undo will find.
	isUnchecked bool
}

// present is what a decision has found out about the present state. assumed.go fills it in.
type present struct {
	ctx       context.Context
	access    *snapshot.Access
	assumed   target.Assumed
	spellings snapshot.Spellings
	// databases are the paths that are looked at as SQLite databases.
	databases map[string]bool
	// isLarge has the files that are read although they are over the limit of a snapshot.
	isLarge map[string]bool

	now             map[string]snapshot.Entry
	realFolders     map[string]bool
	assumedChildren map[string][]string
	// heads has the value of HEAD in each git folder.
	heads map[string]string
}

func (p *plan) decide(ctx context.Context, a *snapshot.Access, record snapshot.Record, undo target.Undo, assumed target.Assumed) (*decision, error) {
	if files.Real(p.Root) != p.Root {
		return nil, fmt.Errorf("%s now leads elsewhere, through a link", p.Root)
	}
	// Whether a place is free can depend on a path that is decided later. If one is not, the decision starts again.
	blocked := map[string]string{}
	maps.Copy(blocked, p.mixed)
	for {
		d := &decision{
			plan: p, Undo: undo, record: record, blocked: blocked,
			contested: target.NewNameSet(undo.Contested), picked: target.NewNameSet(undo.Picked.List()),
			wanted: map[string]snapshot.Entry{}, left: map[string][]string{}, remains: map[string]bool{}, doubted: map[string]bool{},
		}
		d.present = present{
			ctx: ctx, access: a, assumed: assumed, spellings: snapshot.SpellingsIn(p.Root), databases: map[string]bool{}, isLarge: map[string]bool{},
			now: map[string]snapshot.Entry{}, realFolders: map[string]bool{}, heads: map[string]string{},
		}
		known := len(blocked)
		if err := d.decideFiles(); err != nil {
			return nil, err
		}
		if len(blocked) == known {
			d.decideGit()
			return d, nil
		}
	}
}

func (d *decision) decideFiles() error {
	for _, c := range d.record.Changes {
		d.databases[c.Path] = c.IsDatabase
		d.isLarge[c.Path] = c.Before.IsLarge() || c.After.IsLarge()
	}
	if err := d.liftMoved(); err != nil {
		return err
	}
	changes, err := d.removalsOfMade()
	if err != nil {
		return err
	}
	changes = append(changes, d.record.Changes...)
	snapshot.SortChanges(changes)
	for _, c := range changes {
		if err := cmp.Or(d.ctx.Err(), d.decidePath(c)); err != nil {
			return err
		}
	}
	d.keepMovedFiles()
	d.keepFoldersWithContent()
	d.keepRepositoriesWhole()
	d.keepFoldersWithContent() // those that such a repository lies in
	d.keepNewWorkTreeWhole()
	d.checkTwins()
	for _, action := range d.actions {
		if action.Before.Kind == snapshot.Absent && d.isTakenByOtherSpelling(action.Path) {
			d.blocked[action.Path] = "is now spelled " + d.spellings.NameOf(action.Path)
		}
	}
	return d.placeMoved()
}

func (d *decision) leave(at, why string) {
	d.remains[d.resource(at)] = true
	if why == mayBeYours {
		if d.isInDoubtedFolder(at) {
			return
		}
		d.doubted[d.resource(at)] = true
	}
	if at == "." {
		at = d.Root
	}
	d.left[why] = append(d.left[why], at)
}

// isInDoubtedFolder reports whether a path lies in a new folder that is named as a whole.
func (d *decision) isInDoubtedFolder(at string) bool {
	for folder := range snapshot.Above(at) {
		if d.doubted[d.resource(folder)] {
			return true
		}
	}
	return false
}

func (d *decision) decidePath(c snapshot.Change) error {
	if d.isUnknowable(c.Path) {
		d.now[c.Path], d.isUnchecked = c.After, true
	}
	now, err := d.look(c.Path)
	if err != nil {
		return err
	}
	if c.IsDatabase {
		c = d.asOfNow(c, now)
	}
	want, why := d.choose(c, now)
	if why == "" && want.Equal(now) {
		if !d.needsRelinking(c, now) || !now.Equal(c.Before) {
			return nil
		}
		want = c.Before
	}
	if why = cmp.Or(why, d.blocked[c.Path]); why == "" {
		why = d.obstacleTo(c, now, want)
	}
	if why != "" {
		d.leave(c.Path, why)
		return nil
	}
	action := snapshot.Change{Path: c.Path, Before: now, After: want, IsDatabase: c.IsDatabase}
	if want.Kind == snapshot.File && (c.Twin == c.Path && now.HasOtherNames() || c.Twin != c.Path && want.Equal(c.Before)) {
		action.Twin = c.Twin
	}
	d.act(action)
	return nil
}

// obstacleTo says why a path cannot get a state, or returns "".
func (d *decision) obstacleTo(c snapshot.Change, now, want snapshot.Entry) (why string) {
	if c.IsDatabase {
		why = d.objectionToDatabase(c.Path, now, want)
	}
	switch {
	case why != "" || want.Kind == snapshot.Absent:
		return why
	case !d.access.Has(want):
		return "has lost its copy in the snapshot store"
	}
	return d.makeWayFor(c.Path)
}

func (d *decision) act(action snapshot.Change) {
	action.Trust = snapshot.Explained
	d.actions = append(d.actions, action)
	d.wanted[action.Path] = action.After
}

// takeBack drops some of the actions.
func (d *decision) takeBack(isDropped func(snapshot.Change) bool) {
	d.actions = slices.DeleteFunc(d.actions, func(action snapshot.Change) bool {
		if !isDropped(action) {
			return false
		}
		delete(d.wanted, action.Path)
		return true
	})
}

// choose returns the state that a path should get, or why it is left alone.
func (d *decision) choose(c snapshot.Change, now snapshot.Entry) (want snapshot.Entry, why string) {
	isContested := d.contested.Holds(d.resource(c.Path))
	isResumed := d.Step.Progress.State != ""
	isDoubted := (c.Trust == snapshot.Doubtful || c.Trust == snapshot.Disputed) && c.After.Kind != snapshot.Absent
	// Of a folder that came or went, only that counts, and not its mode.
	isFolderAnew := now.Kind == snapshot.Folder && c.Before.Kind != c.After.Kind
	isAsLeft := now.Equal(c.After) || d.wasCutShort(c, now) || isFolderAnew && c.After.Kind == snapshot.Folder
	switch {
	case now.Equal(c.Before) && now.Kind == snapshot.Absent && isContested && !isResumed && c.After.HasContent():
		return now, "has been moved or removed by a later step that is not undone"
	case d.wasHalfMade(now) && c.Before.Kind == snapshot.Folder:
		return c.Before, ""
	case now.Equal(c.Before), isFolderAnew && c.Before.Kind == snapshot.Folder:
		return now, ""
	case now.Kind.IsLeftOut():
		return now, "is now " + now.Kind.String() + ", which could not be kept"
	case d.Unattended && c.Trust != snapshot.Explained:
		return now, mayBeAPersons
	case isDoubted && !d.Force && !d.picked.Holds(d.resource(c.Path)):
		return now, mayBeYours
	case isAsLeft && d.mayBeOnlyCopy(c) && !d.Force:
		return now, "may be the only copy of something that cannot be put back"
	case isAsLeft && isContested && now.HasContent() && !d.Force:
		return now, laterStep
	case isAsLeft:
		return c.Before, ""
	}
	mergedText, isClean := merged(d.access, c, now)
	switch {
	case isClean && d.Merge:
		d.merges = true
		return mergedText, ""
	case d.Force:
		d.overwrites = true
		return c.Before, ""
	case isClean:
		return now, changedSince + ", but --merge can keep that"
	}
	return now, changedSince
}

// mayBeOnlyCopy reports whether a new file may have been moved, or made, from something that no snapshot holds.
func (d *decision) mayBeOnlyCopy(c snapshot.Change) bool {
	if c.Before.Kind != snapshot.Absent || c.After.Kind != snapshot.File {
		return false
	}
	if d.earlierContents == nil {
		d.earlierContents = map[snapshot.Digest]bool{}
		for _, other := range d.record.Changes {
			d.earlierContents[other.Before.Digest] = true
		}
	}
	if d.earlierContents[c.After.Digest] {
		return false
	}
	isGone := func(other snapshot.Change) bool { return other.After.Kind == snapshot.Absent && other.Twin == "" }
	isLost := func(other snapshot.Change) bool { return isGone(other) && other.Before.Kind == snapshot.Huge }
	isOlderThanItsStep := c.After.Stamp.Modified < d.record.Began.Add(-time.Second).UnixNano() || d.names("mv")
	reachesOut := d.Outside != "" || len(d.Gaps) > 0 || slices.ContainsFunc(d.record.LeftOut, isGone)
	return slices.ContainsFunc(d.record.LeftOut, isLost) || reachesOut && isOlderThanItsStep && !d.isInGit(c.Path)
}

func (d *decision) isInGit(at string) bool {
	return snapshot.Rules{GitFolder: d.record.GitFolder}.IsInGit(at)
}

// wasCutShort reports whether an undo that was killed has left a path between its two states.
func (d *decision) wasCutShort(c snapshot.Change, now snapshot.Entry) bool {
	wasCleared := now.Kind == snapshot.Absent && c.Before.Kind != c.After.Kind
	wasBeingOverwritten := c.Twin == c.Path && now.Kind == snapshot.File && now.Size < c.Before.Size
	wasOpened := now.Kind == snapshot.Folder && c.After.Kind == snapshot.Folder && now.Mode == c.After.Mode|whileWriting
	return d.followsAKill() && (wasCleared || wasBeingOverwritten || wasOpened)
}

// followsAKill reports whether an earlier try at this undo or redo may have stopped halfway.
func (d *decision) followsAKill() bool { return d.Step.Progress.InDoubt || d.FollowsKilledRedo }

// wasHalfMade reports whether an undo that was cut short has made this folder, and has not given it its mode.
func (d *decision) wasHalfMade(now snapshot.Entry) bool {
	return d.followsAKill() && now.Kind == snapshot.Folder && now.Mode == whileWriting
}

// merged returns the present text without the step's change, if the two can be told apart.
func merged(a *snapshot.Access, c snapshot.Change, now snapshot.Entry) (snapshot.Entry, bool) {
	var texts [3]string
	for i, e := range []snapshot.Entry{c.After, now, c.Before} {
		var isText bool
		if texts[i], isText = textOf(a, e); !isText || e.Kind != snapshot.File {
			return now, false
		}
	}
	text, isClean := merge.Text(texts[0], texts[1], texts[2])
	if !isClean {
		return now, false
	}
	mode := now.Mode
	if mode == c.After.Mode {
		mode = c.Before.Mode
	}
	result, err := a.PutFile(text, mode)
	return result, err == nil
}

// makeWayFor sees to it that a path's folder will be there, or says why it will not.
func (d *decision) makeWayFor(at string) (why string) {
	folder := path.Dir(at)
	if d.isTop(at) || folder == "." {
		return ""
	}
	state, _ := d.willBe(folder) // one that cannot be looked at counts as gone
	switch {
	case state.Kind == snapshot.Folder:
		return ""
	case state.Kind != snapshot.Absent:
		return "lies in " + folder + ", which is now " + state.Kind.String()
	case !d.Force || d.blocked[folder] != "":
		return "lies in a folder that has gone since"
	}
	if why = d.makeWayFor(folder); why == "" {
		d.act(snapshot.Change{Path: folder, After: snapshot.Entry{Kind: snapshot.Folder, Mode: 0o755}})
	}
	return why
}
