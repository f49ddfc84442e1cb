package folder

import (
	"cmp"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A file with hard links has several names, and some may lie outside the folder.
// It is only back if those are one file again, so this file keeps track of which are.

// findTwins says, for each changed file that had other names, where that very file is now.
func (f *finding) findTwins() {
	if !slices.ContainsFunc(f.Changes, func(c snapshot.Change) bool { return c.Before.HasOtherNames() }) {
		return
	}
	namesBefore, namesAfter := namesByInode(f.before), namesByInode(f.after)
	for i, c := range f.Changes {
		inode := c.Before.Stamp.Inode
		if !c.Before.HasOtherNames() || c.IsDatabase {
			continue
		}
		switch twin := cmp.Or(f.oldName(c.Before, namesAfter), f.presentName(c.Path, c.Before, namesAfter)); {
		case c.After.Stamp.Inode == inode:
			f.Changes[i].Twin = c.Path
		case twin != "":
			f.Changes[i].Twin = twin
		case len(namesBefore[inode]) <= int(c.Before.Stamp.OtherNames) && !f.isInDependencies(c.Path) && !f.rules.IsInGit(c.Path): // git never writes to a linked object
			f.Losses = append(f.Losses, project.Abbreviated(c.Path)+" is NOT one file again with its other hard links")
		}
	}
}

// oldName returns one of some paths that was a name of a file before, and has its inode now, or "".
// Even if the file there was made anew, it may show no change of its own. So the other names have to be linked to it.
func (f *finding) oldName(before snapshot.Entry, byInode map[uint64][]string) string {
	for _, name := range byInode[before.Stamp.Inode] {
		if identityOf(f.before.At(name)) == identityOf(before) {
			return name
		}
	}
	return ""
}

// presentName returns one of some paths at which the file is now that was at a path before, or "".
func (f *finding) presentName(at string, before snapshot.Entry, byInode map[uint64][]string) string {
	for _, name := range byInode[before.Stamp.Inode] {
		if before.IsSameFileAt(f.rules.Abs(at), f.rules.Abs(name)) {
			return name
		}
	}
	return ""
}

// doubtOtherNames spreads a doubt about a file to its other names, since an undo would write through those.
func (f *finding) doubtOtherNames() {
	doubted := map[fileIdentity]bool{}
	for _, c := range f.Changes {
		if c.Trust == snapshot.Doubtful && c.After.HasOtherNames() {
			doubted[identityOf(c.After)] = true
		}
	}
	for i, c := range f.Changes {
		isWrittenInPlace := c.Before.Kind == snapshot.File && c.Before.Stamp.Inode == c.After.Stamp.Inode
		if isWrittenInPlace && doubted[identityOf(c.After)] {
			f.Changes[i].Trust = snapshot.Doubtful
		}
	}
}

// isInDependencies is for the files that package managers link to their caches, which is no loss.
func (f *finding) isInDependencies(at string) bool {
	_, kind := f.rules.LeftOut(at)
	return isRemade(kind)
}

func namesByInode(tree *snapshot.Tree) map[uint64][]string {
	names := map[uint64][]string{}
	if tree == nil {
		return names
	}
	for at, e := range tree.All() {
		if e.Kind == snapshot.File {
			names[e.Stamp.Inode] = append(names[e.Stamp.Inode], at)
		}
	}
	for _, paths := range names {
		slices.Sort(paths)
	}
	return names
}

// needsRelinking reports whether a file that has the content of before is still not the file that it was.
func (d *decision) needsRelinking(c snapshot.Change, now snapshot.Entry) bool {
	if !c.IsRelinked() || now.Kind != snapshot.File {
		return false
	}
	if c.Twin == "" {
		return now.HasOtherNames() != c.Before.HasOtherNames() && (now.HasOtherNames() || d.Step.Progress.State == "")
	}
	twin, _ := d.look(c.Twin) // if it cannot be read, checkTwins says so
	return twin.Stamp.Inode != now.Stamp.Inode
}

// checkTwins keeps an undo from writing through a link to a file that someone has changed since.
func (d *decision) checkTwins() {
	for i, action := range d.actions {
		if action.Twin == "" || action.Twin == action.Path {
			continue
		}
		twin, _ := d.look(action.Twin)
		_, isDealtWith := d.wanted[action.Twin]
		if twin.Kind != snapshot.File || !twin.Equal(action.After) && !isDealtWith {
			d.actions[i].Twin = ""
			d.leave(action.Path, "is no longer one file with "+action.Twin+", which has changed since")
		}
	}
}

// lastingNames returns a function that finds a name of a file which the decision leaves alone. That returns "" if there is none.
func (d *decision) lastingNames() func(file snapshot.Entry) string {
	names := sync.OnceValue(func() map[uint64][]string {
		head, _ := d.access.Head(d.Root) // without it, a redo makes a copy
		return namesByInode(head)
	})
	return func(file snapshot.Entry) string {
		if !file.HasOtherNames() {
			return ""
		}
		for _, at := range names()[file.Stamp.Inode] {
			_, isReplaced := d.wanted[at]
			if !isReplaced && snapshot.Stat(d.abs(at)).Stamp.Inode == file.Stamp.Inode {
				return at
			}
		}
		return ""
	}
}
