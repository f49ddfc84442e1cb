package folder

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// This file gives a decision the state of the folder. In a preview, that is the
// state on the disk as the undos before this one would leave it.

// These start what a forecast leaves for the next of the same preview.
const (
	assumedEntry = "folder "
	assumedRef   = "git "
)

func (d *decision) isAssumed(at string) bool {
	_, isAssumed := d.assumed[d.resource(at)]
	return isAssumed
}

// isTop reports whether a path is one of the folders in which a snapshot starts.
func (d *decision) isTop(at string) bool {
	return snapshot.IsTop(at) || at == d.record.GitFolder && snapshot.IsOutside(at)
}

// look returns the present state of a path.
func (d *decision) look(at string) (snapshot.Entry, error) {
	if e, isKnown := d.now[at]; isKnown {
		return e, nil
	}
	e, isAssumed, err := d.assumption(at)
	if !isAssumed && err == nil {
		e, err = d.lookInParent(at)
	}
	d.now[at] = e
	return e, err
}

func (d *decision) lookInParent(at string) (snapshot.Entry, error) {
	if !d.isTop(at) {
		if parent, err := d.look(path.Dir(at)); err != nil || parent.Kind != snapshot.Folder {
			return snapshot.Entry{}, err
		}
	}
	switch name := d.abs(at); {
	case !d.isOnDisk(at):
		return snapshot.Entry{}, nil
	case d.databases[at]:
		return databaseOnDisk(d.ctx, d.access, name), nil
	case d.isLarge[at]:
		return d.access.LookAtLarge(name)
	}
	e, err := d.access.Look(d.abs(at))
	if exact, isAssumed := strings.CutPrefix(d.assumed[inodeOf(e)].Exact, assumedEntry); isAssumed && e.HasOtherNames() {
		err = rawjson.Decode(exact, &e)
	}
	return e, err
}

// inodeOf is the name under which a preview keeps a file that it rewrites in place, for the file's other hard links.
func inodeOf(e snapshot.Entry) string { return fmt.Sprint("inode ", e.Stamp.Inode) }

// isOnDisk reports whether a path is there under just this spelling, and with no link on the way to it.
func (d *decision) isOnDisk(at string) bool {
	if d.isTop(at) {
		return true
	}
	return d.isFolderOnDisk(path.Dir(at)) && d.spellings.NameOf(at) == path.Base(at)
}

func (d *decision) isFolderOnDisk(folder string) bool {
	if _, isKnown := d.realFolders[folder]; !isKnown {
		d.realFolders[folder] = d.isOnDisk(folder) && snapshot.Stat(d.abs(folder)).Kind == snapshot.Folder
	}
	return d.realFolders[folder]
}

// isTakenByOtherSpelling reports whether the file system takes a path for another that stays, as it may take a.txt for A.txt.
func (d *decision) isTakenByOtherSpelling(at string) bool {
	other := path.Join(path.Dir(at), d.spellings.NameOf(at))
	if other == at || !d.isFolderOnDisk(path.Dir(at)) {
		return false
	}
	state, _ := d.willBe(other)
	return state.Kind != snapshot.Absent
}

// willBe returns the state that a path has after the actions so far.
func (d *decision) willBe(at string) (snapshot.Entry, error) {
	if e, isPlanned := d.wanted[at]; isPlanned {
		return e, nil
	}
	return d.look(at)
}

func (d *decision) assumption(at string) (e snapshot.Entry, isAssumed bool, err error) {
	assumption := d.assumed[d.resource(at)]
	if exact, isOurs := strings.CutPrefix(assumption.Exact, assumedEntry); isOurs {
		return e, true, rawjson.Decode(exact, &e)
	}
	e, err = entryOfText(d.access, d.abs(at), assumption.Text)
	return e, assumption.Text != "", err
}

// entryOfText returns the state of a file of which another target knows only the text. It keeps the mode that it has now.
func entryOfText(a *snapshot.Access, name string, state compensate.State) (snapshot.Entry, error) {
	text := gjson.Parse(string(state))
	if text.Type != gjson.String {
		return snapshot.Entry{}, nil
	}
	mode := os.FileMode(0o644)
	if now := snapshot.Stat(name); now.Kind == snapshot.File {
		mode = now.Mode
	}
	return a.PutFile(text.Str, mode)
}

// isUnknowable reports whether an undo before this one changes a path in a way that its target could not foresee.
func (d *decision) isUnknowable(at string) bool {
	for ; len(d.assumed) > 0 && !snapshot.IsTop(at); at = path.Dir(at) {
		if assumption, isAssumed := d.assumed[d.resource(at)]; isAssumed {
			return assumption == target.Assumption{}
		}
	}
	return false
}

// children returns the paths in a folder that are there, or that an undo before this one makes.
func (d *decision) children(folder string) (paths []string) {
	if d.assumedChildren == nil {
		d.assumedChildren = map[string][]string{}
		for name, assumption := range d.assumed {
			if !strings.HasPrefix(assumption.Exact, assumedRef) {
				d.assumedChildren[path.Dir(name)] = append(d.assumedChildren[path.Dir(name)], path.Base(name))
			}
		}
	}
	names := slices.Clone(d.assumedChildren[d.resource(folder)])
	if d.isFolderOnDisk(folder) {
		entries, _ := os.ReadDir(d.abs(folder)) // if it cannot be listed, its removal will say so
		for _, entry := range entries {
			if !snapshot.IsDisposable(entry) {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		at := path.Join(folder, name)
		if e, isAssumed, _ := d.assumption(at); !isAssumed || e.Kind != snapshot.Absent {
			paths = append(paths, at)
		}
	}
	return paths
}

// assumedRefs returns what the undos before this one give the names in a git folder.
func (d *decision) assumedRefs(gitFolder string) gitstate.State {
	state, prefix := gitstate.State{}, d.refsOf(gitFolder)+"/"
	for resource, assumption := range d.assumed {
		name, isThere := strings.CutPrefix(resource, prefix)
		if value, isRef := strings.CutPrefix(assumption.Exact, assumedRef); isThere && isRef {
			state[name] = value
		}
	}
	return state
}

// leaves returns the states that the decision's actions leave.
func (d *decision) leaves() target.Assumed {
	leaves, needsText := target.Assumed{}, target.NewNameSet(d.NeedsText)
	add := func(at string, e snapshot.Entry) {
		assumption := target.Assumption{Exact: assumedEntry + rawjson.Encode(e)}
		if needsText.Holds(d.resource(at)) {
			assumption.Text = d.asText(e)
		}
		leaves[d.resource(at)] = assumption
	}
	for at, e := range d.wanted {
		add(at, e)
		if now := d.now[at]; now.HasOtherNames() && e.Kind == snapshot.File && e.Stamp.Inode == now.Stamp.Inode {
			leaves[inodeOf(now)] = leaves[d.resource(at)]
		}
	}
	for _, move := range d.moves {
		add(move.Twin, move.Before)
	}
	for _, c := range d.git {
		leaves[d.refsOf(c.Dir)+"/"+c.Name] = target.Assumption{Exact: assumedRef + c.After}
	}
	for _, pack := range d.record.Packs {
		add(pack.Path+"/objects", snapshot.Entry{Kind: snapshot.Folder})
	}
	return leaves
}

func (d *decision) asText(e snapshot.Entry) compensate.State {
	text, isText := textOf(d.access, e)
	switch {
	case e.Kind == snapshot.Absent:
		return "null"
	case isText:
		return compensate.State(rawjson.Quote(text))
	}
	return ""
}
