package folder

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

// This file says how a plan covers what a snapshot of its folder does not hold:
// by the watcher, or else by a copy of each path that the call names.

// elsewhere takes a real path outside the folder that the call changes. It returns its name if the plan covers it.
func (c *coverage) elsewhere(real string, depth snapshot.Depth) (at string, isCovered bool) {
	at = filepath.ToSlash(real)
	isOwnTemporary := c.plan.isOwnTemporary(c.plan.session, real)
	changes := "it changes " + project.Abbreviated(real) + ", which is outside the project"
	switch {
	case isInAny(c.plan.Others, real):
		return "", false
	case isOwnTemporary && c.plan.IsWhole && (!c.isWatched || snapshot.Stat(trace.TemporaryTop(real)).Kind == snapshot.Absent):
		c.plan.Temporary = append(c.plan.Temporary, trace.TemporaryTop(real))
		return "", false
	case c.isWatched && trace.CacheOf(real) == "" && c.canBeKept(real, depth):
		c.plan.NeedsWatcher = true
		if isDelicate(real) {
			c.object(changes + " and holds keys or a part of the system")
		}
		return c.NameOf(real), true
	case c.copiesNamed && c.canBeCopied(real, depth):
		if isOwnTemporary {
			c.plan.Temporary = append(c.plan.Temporary, trace.TemporaryTop(real))
		}
		if !c.isAgentsOwn(real) {
			c.object(changes)
		}
		c.addPlace(at, depth)
		return at, true
	}
	c.beyond("it writes to "+real, changes+" and of which no copy is kept")
	return "", false
}

// isAgentsOwn reports whether a real path is among its temporary files, or its client's plans and memory.
func (c *coverage) isAgentsOwn(real string) bool {
	own := clients.OwnFolderOf(real)
	isAllOfThem := own == real && snapshot.Stat(real).Kind == snapshot.Folder
	return own != "" && !isAllOfThem || c.plan.isOwnTemporary(c.plan.session, real)
}

// isDelicate reports whether a change to a path may do harm before anyone undoes it.
func isDelicate(real string) bool {
	const folders = "/etc /usr /bin /sbin /lib /lib64 /boot /var/lib /var/spool ~/.ssh ~/.gnupg ~/.aws ~/.kube ~/.docker ~/.config/gcloud"
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool {
		return project.Contains(folder, real) || project.Contains(folder, project.Abbreviated(real))
	})
}

// canBeCopied is false for a folder that is named without all that is in it, as is the one in which a program runs.
func (c *coverage) canBeCopied(real string, depth snapshot.Depth) bool {
	isFolder := snapshot.Stat(real).Kind == snapshot.Folder
	return (!isFolder || depth == snapshot.Below) && !project.Contains(real, c.Root) && c.NameOf(real) == filepath.ToSlash(real) && c.canBeKept(real, depth)
}

// maxNamedEntries is the most that a folder may hold of which a copy is promised. Its bytes may take half of the store.
const maxNamedEntries = 100_000

// canBeKept reports whether a real path is an ordinary one, and is small enough.
func (c *coverage) canBeKept(real string, depth snapshot.Depth) bool {
	if trace.IsOfSystem(real) || project.Contains(c.StateFolder, real) {
		return false
	}
	if depth != snapshot.Below {
		return snapshot.Stat(real).Size <= c.plan.Store.Limit/2
	}
	if project.HoldsHome(real) || project.Contains(real, c.StateFolder) {
		return false
	}
	entries, room := 0, c.plan.Store.Limit/2
	_ = filepath.WalkDir(real, func(name string, entry fs.DirEntry, err error) error { // what cannot be read is looked for elsewhere
		if err != nil {
			return nil
		}
		at := c.NameOf(name)
		isSubfolder := entry.IsDir() && name != real
		if isSubfolder && c.KindOfFolder(at) == snapshot.Dependencies && c.canBeMadeAgain(at) {
			return filepath.SkipDir
		}
		entries++
		if room -= snapshot.Stat(name).Size; room < 0 || entries > maxNamedEntries {
			return filepath.SkipAll
		}
		return nil
	})
	return room >= 0 && entries <= maxNamedEntries
}

// addPlace has the snapshots look at a path, and at the folders that the call may have to make for it.
func (c *coverage) addPlace(at string, depth snapshot.Depth) {
	if !c.plan.IsWhole {
		return
	}
	c.plan.places = append(c.plan.places, snapshot.Place{Path: at, Depth: depth})
	for _, suffix := range sqlitefile.Companions {
		c.plan.places = append(c.plan.places, snapshot.Place{Path: at + suffix})
	}
	for _, folder := range c.plan.missingFolders(at) {
		c.plan.places = append(c.plan.places, snapshot.Place{Path: folder})
	}
}

// watcherKeeps reports whether the watcher will keep something that snapshots leave out. The plan then counts on that.
func (c *coverage) watcherKeeps(leftOut string, kind snapshot.Kind) bool {
	isOrdinary := kind == snapshot.Huge || kind == snapshot.Repository || kind == snapshot.Objects || kind == snapshot.Dependencies && !c.canBeMadeAgain(leftOut)
	if !c.isWatched || !isOrdinary || !c.canBeKept(c.Abs(leftOut), snapshot.Below) {
		return false
	}
	c.plan.NeedsWatcher = true
	return true
}
