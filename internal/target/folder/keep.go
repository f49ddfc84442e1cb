package folder

import (
	"slices"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
)

// This file takes back the actions that would remove a folder with more in it than the step made.

// keepFoldersWithContent takes back the removal of each folder that would not be empty by then.
func (d *decision) keepFoldersWithContent() {
	kept := map[string]bool{}
	for _, action := range slices.Backward(d.actions) {
		if action.Before.Kind != snapshot.Folder || action.After.Kind == snapshot.Folder {
			continue
		}
		staying := d.stayingIn(action.Path)
		if len(staying) == 0 {
			continue
		}
		kept[action.Path] = true
		delete(d.wanted, action.Path)
		isUnmentioned := func(at string) bool { return !kept[at] && !d.remains[d.resource(at)] && !d.isMadeAndLeftOut(at) }
		if action.After.Kind != snapshot.Absent || slices.ContainsFunc(staying, isUnmentioned) {
			d.leave(action.Path, "holds files that would be lost with it")
		}
	}
	d.takeBack(func(action snapshot.Change) bool { return kept[action.Path] })
}

// stayingIn returns the paths in a folder that no action removes. Caches go with their folder, and its companions with a database.
func (d *decision) stayingIn(folder string) []string {
	return slices.DeleteFunc(d.children(folder), func(at string) bool {
		if main := sqlitefile.MainFileOf(at); d.databases[main] {
			at = main
		}
		want, isPlanned := d.wanted[at]
		return isPlanned && want.Kind == snapshot.Absent
	})
}

func (d *decision) isMadeAndLeftOut(at string) bool {
	return slices.ContainsFunc(d.record.LeftOut, func(c snapshot.Change) bool { return c.Path == at })
}
