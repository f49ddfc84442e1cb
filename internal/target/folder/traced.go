package folder

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

// This file turns a watcher's trace into the two trees that a step is compared by. They hold only the paths
// that the command touched, and what is needed to make sense of those. So the size of the folder does not
// matter, and another's change is in neither. If the trace may lack something, the snapshot lies under it.

// A tracing is the work on one trace.
type tracing struct {
	*finding
	trace *trace.Trace
	// paths has those of the trace that matter, and now their present states, as snapshots name them.
	paths map[string]*trace.Path
	now   map[string]snapshot.Entry
	// earlier has the states that they had, with their content in the store.
	earlier map[string]snapshot.Entry
	// largeMoved has the inodes of the files that are over the limit of a snapshot, and that were only moved.
	largeMoved map[uint64]bool
	// outOfSight has the hard links to a file which is no longer at any path of the trace. Nothing shows who has written to those.
	outOfSight map[string]bool
}

// seesAll reports whether the trace has all that the command changed.
func (f *finding) seesAll() bool { return f.IsWatched && f.Hidden == "" && !f.sharesCall }

func (f *finding) treesOfTrace(t *trace.Trace) error {
	g := &tracing{
		finding: f, trace: t, paths: map[string]*trace.Path{}, now: map[string]snapshot.Entry{},
		earlier: map[string]snapshot.Entry{}, largeMoved: map[uint64]bool{}, outOfSight: map[string]bool{},
	}
	f.traced = g
	for real, known := range t.Paths {
		at := f.rules.NameOf(real)
		g.paths[at], g.now[at] = known, snapshot.Stat(real)
	}
	if err := g.storeEarlierStates(); err != nil {
		return err
	}
	f.rules.Places = slices.Concat(f.rules.Places, g.places())
	if f.Tree != (snapshot.Digest{}) && !f.seesAll() {
		return g.treesOverSnapshot()
	}
	return g.treesOfPlaces()
}

// storeEarlierStates leaves out the paths that are plainly unchanged, and those of which nothing is kept.
func (g *tracing) storeEarlierStates() error {
	byInode := g.pathsByInode()
	var copies []snapshot.Copy
	for at, known := range g.paths {
		before, now := known.Before, g.now[at]
		isUnchanged := before.Kind == snapshot.Absent && now.Kind == snapshot.Absent || before == now
		switch {
		case isUnchanged, g.isInBulk(at), before.Kind == snapshot.Absent && (g.isObject(at) || g.leadsToCache(at)):
		case before.Kind == snapshot.Link:
			stored, err := g.access.PutAll(strings.NewReader(known.LeadsTo))
			if err != nil {
				return err
			}
			before.Digest = stored.Digest
			g.earlier[at] = before
		case before.Kind != snapshot.File && before.Kind != snapshot.Huge:
			g.earlier[at] = before
		case isCutShort(known.Copy, before):
			before.Kind = snapshot.Unreadable
			g.earlier[at] = before
		case snapshot.Stat(known.Copy).Kind != snapshot.Absent:
			copies = append(copies, snapshot.Copy{Path: at, Content: known.Copy, State: before})
		case known.IsUnkept && before.Kind == snapshot.File:
			before.Kind = snapshot.Unreadable
			g.earlier[at] = before
		case before.Kind == snapshot.Huge:
			g.earlier[at], g.largeMoved[before.Stamp.Inode] = before, true
		case now.Stamp.Inode == before.Stamp.Inode:
			copies = append(copies, snapshot.Copy{Path: at, Content: g.rules.Abs(at), State: before})
		default:
			if movedTo := g.presentName(at, before, byInode); movedTo != "" {
				copies = append(copies, snapshot.Copy{Path: at, Content: g.rules.Abs(movedTo), State: before})
			} else { // someone else has taken it away
				before.Kind = snapshot.Unreadable
				g.earlier[at] = before
			}
		}
	}
	states, err := g.access.PutCopies(g.ctx, copies)
	maps.Copy(g.earlier, states)
	return err
}

// pathsByInode sorts the paths of the trace by what is there now.
func (g *tracing) pathsByInode() map[uint64][]string {
	paths := map[uint64][]string{}
	for at, now := range g.now {
		paths[now.Stamp.Inode] = append(paths[now.Stamp.Inode], at)
	}
	return paths
}

// isCutShort reports whether a copy lacks some of its file. The watcher does not wait for the disk, so a power cut can leave it so.
func isCutShort(copied string, original snapshot.Entry) bool {
	found := snapshot.Stat(copied)
	return found.Kind != snapshot.Absent && found.Size < original.Size
}

func (g *tracing) isInBulk(at string) bool {
	for real := range g.trace.Bulk {
		if snapshot.Within(at, g.rules.NameOf(real)) {
			return true
		}
	}
	return false
}

// leadsToCache reports whether a folder has a cache in it, which stays.
func (g *tracing) leadsToCache(at string) bool {
	return snapshot.IsElsewhere(at) && slices.ContainsFunc(g.trace.Caches, func(cache string) bool { return snapshot.Within(cache, at) })
}

// isObject reports whether a path lies among the objects of a repository. New ones are left for git to collect.
func (g *tracing) isObject(at string) bool {
	gitFolder, _, isBelow := strings.Cut(at, "/objects/")
	if !isBelow || !g.rules.IsObjectStore(gitFolder+"/objects") {
		return false
	}
	isNewAndUnknown := !g.rules.IsInGit(gitFolder) && g.paths[gitFolder+"/objects"] != nil
	return !isNewAndUnknown // which is removed file by file
}

// places returns the paths that have changed, and those that belong with them.
func (g *tracing) places() (places []snapshot.Place) {
	room := g.access.Limit() / 2
	gitFolders := map[string]bool{}
	add := func(at string, now snapshot.Entry) {
		place := snapshot.Place{Path: at}
		if now.Kind == snapshot.Huge && !g.largeMoved[now.Stamp.Inode] && now.Size <= room {
			place.Depth, room = snapshot.Large, room-now.Size
		}
		places = append(places, place)
	}
	for _, at := range sortedKeys(g.earlier) {
		add(at, g.now[at])
		main := sqlitefile.MainFileOf(at)
		if main != at || sqlitefile.MayHaveSize(g.now[at].Size) || sqlitefile.MayHaveSize(g.earlier[at].Size) {
			for _, suffix := range append([]string{""}, sqlitefile.Logs...) {
				if _, isListed := g.earlier[main+suffix]; !isListed {
					add(main+suffix, snapshot.Stat(g.rules.Abs(main+suffix)))
				}
			}
		}
		if g.rules.IsInGit(at) {
			gitFolders[g.outermostGitFolder(at)] = true
		}
	}
	for folder := range gitFolders {
		places = append(places, snapshot.Place{Path: folder, Depth: snapshot.GitSettings})
	}
	return places
}

func (g *tracing) outermostGitFolder(at string) string {
	if g.rules.IsInOwnGit(at) {
		return g.GitFolder
	}
	for folder := range snapshot.Above(at) {
		if g.rules.IsInGit(folder) {
			at = folder
		}
	}
	return at
}

func (g *tracing) treesOfPlaces() (err error) {
	// A snapshot spares us the reading of git's files, and shows which other names a file has.
	cache, _ := g.access.Tree(snapshot.Digest{})
	hasLinks := slices.ContainsFunc(slices.Collect(maps.Values(g.earlier)), snapshot.Entry.HasOtherNames) && g.rules.Check() == nil
	if hasLinks || slices.ContainsFunc(g.rules.Places, func(p snapshot.Place) bool { return p.Depth == snapshot.GitSettings }) {
		if head, err := g.access.Head(g.Root); err == nil {
			cache = head
		}
	}
	if g.after, err = g.access.Scan(g.ctx, snapshot.Scan{Rules: g.rules, Earlier: cache, OnlyPlaces: true}); err != nil {
		return err
	}
	if hasLinks {
		if err := g.addOtherNames(cache); err != nil {
			return err
		}
	}
	if g.after, err = g.after.With(g.bulkNow()); err != nil {
		return err
	}
	g.before, err = g.after.With(g.statesBefore())
	return err
}

// addOtherNames adds the paths of the folder that are hard links to a file which has changed.
func (g *tracing) addOtherNames(cache *snapshot.Tree) error {
	rules := g.rules
	rules.Places = nil
	whole, err := g.access.Scan(g.ctx, snapshot.Scan{Rules: rules, Earlier: cache})
	if err != nil {
		return nil // the undo then says that the links are not put back
	}
	names, traced, twins := namesByInode(whole), g.pathsByInode(), map[string]snapshot.Entry{}
	for named, e := range g.earlier {
		for _, at := range names[e.Stamp.Inode] {
			if _, isListed := g.earlier[at]; isListed || !e.HasOtherNames() {
				continue
			}
			if e.IsSameFileAt(g.rules.Abs(named), g.rules.Abs(at)) {
				twins[at], g.earlier[at] = whole.At(at), e
				g.outOfSight[at] = g.presentName(named, e, traced) == ""
			}
		}
	}
	g.head = whole
	g.after, err = g.after.With(twins)
	return err
}

func (g *tracing) treesOverSnapshot() (err error) {
	if err := g.treesOfSnapshot(); err != nil {
		return err
	}
	// The snapshot may be younger than a change, and it lacks what it leaves out. So the trace has the last word.
	states := g.statesBefore()
	for _, place := range g.rules.Places {
		g.fillIn(states, place)
	}
	if g.after, err = g.after.With(g.bulkNow()); err != nil {
		return err
	}
	g.before, err = g.before.With(states)
	return err
}

// fillIn takes what the snapshot has not looked at, and the command has not touched, for unchanged.
func (g *tracing) fillIn(states map[string]snapshot.Entry, place snapshot.Place) {
	if slices.Contains(g.Places, place) || g.rules.IsInOwnGit(place.Path) {
		return
	}
	if leftOut, _ := g.rules.LeftOut(place.Path); leftOut == "" && !snapshot.IsElsewhere(place.Path) {
		return
	}
	found := map[string]snapshot.Entry{place.Path: g.after.At(place.Path)}
	if place.Depth == snapshot.GitSettings {
		maps.Insert(found, g.after.Below(place.Path))
	}
	for at, e := range found {
		if _, isKnown := states[at]; !isKnown {
			states[at] = e
		}
	}
}

// statesBefore returns the earlier states of all that has changed.
func (g *tracing) statesBefore() map[string]snapshot.Entry {
	states := maps.Clone(g.earlier)
	for real, before := range g.trace.Bulk {
		if before.Kind == snapshot.Folder {
			before.Kind = snapshot.Dependencies
			before.Size = -1 // its own times need not show a change deep within it
		}
		states[g.rules.NameOf(real)] = before
	}
	return states
}

func (g *tracing) bulkNow() map[string]snapshot.Entry {
	states := map[string]snapshot.Entry{}
	for real := range g.trace.Bulk {
		now := snapshot.Stat(real)
		if now.Kind == snapshot.Folder {
			now.Kind = snapshot.Dependencies
		} else {
			now, _ = g.access.Look(real) // it is then named as unreadable
		}
		states[g.rules.NameOf(real)] = now
	}
	return states
}

// claim marks the changes that the command was seen to make, and those among them that someone else has added to.
func (g *tracing) claim() {
	top := g.earlier["."]
	isTopRemoved := top.Kind == snapshot.Folder && g.now["."].Kind == snapshot.Absent
	if isTopRemoved { // which two trees do not show
		g.Changes = append(g.Changes, snapshot.Change{Path: ".", Before: top})
		snapshot.SortChanges(g.Changes)
	}
	for i, c := range g.Changes {
		isShared := g.paths[c.Path] != nil && g.paths[c.Path].IsShared
		switch _, isTraced := g.earlier[c.Path]; {
		case g.outOfSight[c.Path], g.hasOthersChange(c.Path), c.IsDatabase && g.hasOthersChange(c.Path+"-wal"):
			g.Changes[i].Trust = snapshot.Doubtful
		case isShared && !g.spells[0].explains(c) && (!g.IsBrief || g.isBusy(c, g.spells[0])): // as two snapshots would have it
			g.Changes[i].Trust = snapshot.Doubtful
		case isTraced || g.seesAll():
			g.Changes[i].Trust = snapshot.Explained
		}
	}
}

// reclaim takes a change from which another step's part has been taken out. If the command has left just that state, nobody else had a part.
func (g *tracing) reclaim(c *snapshot.Change) {
	if known := g.paths[c.Path]; known != nil && g.hasOthersChange(c.Path) && !known.HasOthersChange(c.After) {
		c.Trust = snapshot.Explained
	}
}

func (g *tracing) hasOthersChange(at string) bool {
	return g.paths[at] != nil && g.paths[at].HasOthersChange(g.now[at])
}

// hasOthersRefs reports whether someone else has moved a ref of a git folder after the command did.
func (g *tracing) hasOthersRefs(gitFolder string) bool {
	common := commonFolderOf(gitFolder)
	for at := range g.earlier {
		if snapshot.Within(at, common) && gitstate.RoleOf(pathFrom(g.gitFolderOf(path.Dir(at)), at)) == gitstate.RefStore && g.hasOthersChange(at) {
			return true
		}
	}
	return false
}
