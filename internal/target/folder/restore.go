package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// whileWriting is what the owner of a folder may do with it until all that belongs in it is there.
const whileWriting fs.FileMode = 0o700

// A writer changes files only through an [os.Root], which no link can lead out of.
type writer struct {
	ctx    context.Context
	access *snapshot.Access
	root   *os.Root
	// project is the way from root to the folder of the step, and rules name its paths.
	project string
	rules   snapshot.Rules
	faults  []string
	failed  map[string]bool
	// cleared has the paths that are removed before their wanted states are made.
	cleared map[string]bool
	// held has a temporary name for each file that is to have hard links again.
	held map[fileIdentity]string
	// opened has the modes of the folders that had to be made writable.
	opened map[string]fs.FileMode
}

type fileIdentity struct {
	inode  uint64
	digest snapshot.Digest
}

func identityOf(e snapshot.Entry) fileIdentity { return fileIdentity{e.Stamp.Inode, e.Digest} }

// restoreFiles makes the decision's changes to files, and returns what went wrong.
func (d *decision) restoreFiles(ctx context.Context) (faults []string) {
	ownVolume := filepath.VolumeName(d.Root)
	byVolume := map[string][]snapshot.Change{ownVolume: nil}
	for _, action := range d.actions {
		volume := filepath.VolumeName(d.abs(action.Path))
		byVolume[volume] = append(byVolume[volume], action)
	}
	for volume, actions := range byVolume {
		var moves []snapshot.Change
		if volume == ownVolume {
			moves = d.moves
		}
		faults = append(faults, d.restore(ctx, actions, moves)...)
	}
	return faults
}

// topOf returns the deepest folder that has all the paths of some changes, and that the writer can start from.
func (d *decision) topOf(changes []snapshot.Change) (top string, err error) {
	isMade := map[string]bool{}
	for _, c := range changes {
		for _, at := range []string{c.Path, cmp.Or(c.Twin, c.Path)} {
			folder := d.startOf(at)
			if !snapshot.IsElsewhere(at) && !isMade[folder] { // the step may have removed the folder itself
				isMade[folder] = true
				err = errors.Join(err, os.MkdirAll(folder, 0o755))
			}
			if at == "." && c.Before.Kind != c.After.Kind {
				folder = filepath.Dir(folder)
			}
			top = project.Around(cmp.Or(top, folder), folder)
		}
	}
	return top, err
}

// startOf returns the folder in which the snapshot of a path starts.
func (d *decision) startOf(at string) string {
	switch {
	case snapshot.IsElsewhere(at):
		return filepath.Dir(d.abs(at))
	case snapshot.IsOutside(at):
		return d.abs(d.record.GitFolder)
	}
	return d.Root
}

// seenFrom returns changes with paths that start from a folder, in order.
func (d *decision) seenFrom(top string, changes []snapshot.Change) []snapshot.Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		changes[i].Path = pathFrom(top, d.abs(c.Path))
		if c.Twin != "" {
			changes[i].Twin = pathFrom(top, d.abs(c.Twin))
		}
	}
	snapshot.SortChanges(changes)
	return changes
}

// restore makes the actions and the moves. It goes on past a fault, and returns what went wrong.
func (d *decision) restore(ctx context.Context, actions, moves []snapshot.Change) (faults []string) {
	all := slices.Concat(actions, moves)
	if len(all) == 0 {
		return nil
	}
	if len(moves) > 0 { // they wait in the folder itself
		all = append(all, snapshot.Change{Path: "."})
	}
	top, err := d.topOf(all)
	if err != nil {
		return []string{err.Error()}
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return []string{err.Error()}
	}
	actions, moves = d.seenFrom(top, actions), d.seenFrom(top, moves)
	defer func() { _ = root.Close() }() // it holds nothing that is not written
	w := &writer{
		ctx: ctx, access: d.access, root: root, project: pathFrom(top, d.Root), rules: snapshot.Rules{Root: d.Root},
		failed: map[string]bool{}, held: map[fileIdentity]string{}, opened: map[string]fs.FileMode{}, cleared: map[string]bool{},
	}
	for _, action := range actions {
		w.cleared[action.Path] = isCleared(action)
	}
	w.openFolders(slices.Concat(actions, moves))
	w.each(slices.All(actions), w.holdTwin)
	w.each(slices.All(moves), w.park)
	w.each(slices.Backward(actions), w.clear)
	w.each(slices.All(actions), w.create)
	w.each(slices.All(moves), w.unpark)
	for _, name := range w.held {
		_ = root.Remove(name) // or the next snapshot passes over it
	}
	w.closeFolders()
	w.each(slices.Backward(actions), w.finishFolder)
	return w.faults
}

func (w *writer) each(actions iter.Seq2[int, snapshot.Change], do func(snapshot.Change) error) {
	for _, action := range actions {
		if w.failed[action.Path] || w.failed[path.Dir(action.Path)] {
			w.failed[action.Path] = true
		} else if err := do(action); err != nil {
			w.failed[action.Path] = true
			w.faults = append(w.faults, w.rules.NameOf(filepath.Join(w.root.Name(), action.Path))+" was NOT put back: "+err.Error())
		}
	}
}

// openFolders lets us write in the read-only folders that the actions work in.
func (w *writer) openFolders(actions []snapshot.Change) {
	isSeen := map[string]bool{}
	for _, action := range actions {
		for _, folder := range []string{w.project, path.Dir(action.Path), path.Dir(cmp.Or(action.Twin, action.Path))} {
			if isSeen[folder] {
				continue
			}
			isSeen[folder] = true
			info, err := w.root.Lstat(folder)
			if err == nil && info.IsDir() && info.Mode()&whileWriting != whileWriting && w.root.Chmod(folder, info.Mode()|whileWriting) == nil {
				w.opened[folder] = info.Mode()
			}
		}
	}
}

func (w *writer) closeFolders() {
	for folder, mode := range w.opened {
		if info, err := w.root.Lstat(folder); err == nil && info.IsDir() {
			w.each(slices.All([]snapshot.Change{{Path: folder}}), func(snapshot.Change) error { return w.root.Chmod(folder, mode) })
		}
	}
}

func (w *writer) rename(from, to string) error {
	return files.Patiently(func() error { return w.root.Rename(from, to) })
}

func (w *writer) park(move snapshot.Change) error {
	return w.rename(move.Path, path.Join(w.project, parkingPlace(move.Before)))
}

func (w *writer) unpark(move snapshot.Change) error {
	parked := path.Join(w.project, parkingPlace(move.Before))
	if _, err := w.root.Lstat(move.Twin); err == nil {
		return fmt.Errorf("its old place has just been taken, so it is at %s", parked)
	}
	return w.rename(parked, move.Twin)
}

var errJustChanged = errors.New("it has just changed")

// isUnchanged looks once more, right before a path is replaced.
func (w *writer) isUnchanged(action snapshot.Change) bool {
	was, name := action.Before, filepath.Join(w.root.Name(), action.Path)
	switch {
	case was.Kind == snapshot.Absent:
		_, err := w.root.Lstat(action.Path)
		return errors.Is(err, fs.ErrNotExist)
	case action.IsDatabase:
		return haveSameData(w.access, was, databaseOnDisk(w.ctx, w.access, name))
	case was.IsStillAt(name):
		return true
	}
	// A change to another name of the same file changes its stamp, so the content has the last word.
	now, err := w.access.LookAtLarge(name)
	return err == nil && (now.Equal(was) || now.Equal(action.After))
}

// isCleared reports whether what is at a path has to go before its wanted state can be made.
func isCleared(action snapshot.Change) bool {
	isReplacedInOneStep := action.Before.HasContent() && action.After.HasContent()
	return action.Before.Kind != snapshot.Absent && action.Before.Kind != action.After.Kind && !isReplacedInOneStep
}

func (w *writer) clear(action snapshot.Change) error {
	switch {
	case !isCleared(action):
		return nil
	case action.Before.Kind == snapshot.Folder:
		entries, _ := fs.ReadDir(w.root.FS(), action.Path) // Remove reports what stays
		for _, entry := range entries {
			if snapshot.IsDisposable(entry) {
				_ = w.root.RemoveAll(path.Join(action.Path, entry.Name()))
			}
		}
	case !w.isUnchanged(action):
		return errJustChanged
	}
	w.removeCompanions(action)
	return files.Patiently(func() error { return w.root.Remove(action.Path) })
}

func (w *writer) create(action snapshot.Change) error {
	if isCleared(action) {
		action.Before = snapshot.Entry{}
	}
	switch {
	case action.After.Kind == snapshot.Absent || action.After.Kind == snapshot.Folder && action.Before.Kind == snapshot.Folder:
		return nil
	case action.After.Kind == snapshot.Folder:
		isMadeAlready := snapshot.Within(w.project, action.Path) // on the way to the step's own folder
		if err := w.root.Mkdir(action.Path, whileWriting); err != nil && (!isMadeAlready || !errors.Is(err, fs.ErrExist)) {
			return err
		}
		w.giveOwner(action.Path, action.Path)
		return nil
	case action.IsDatabase:
		if isDone, err := w.writeDatabase(action); isDone {
			return err
		}
	}

	// One name serves a whole folder, so the next try removes what a kill has left.
	temporary := path.Join(path.Dir(action.Path), snapshot.TemporaryPrefix+"file")
	_ = w.root.Remove(temporary)
	// To rename one name of a file over another does nothing, and leaves both.
	defer func() { _ = w.root.Remove(temporary) }()
	if err := w.prepare(temporary, action); err != nil {
		return err
	}
	if !w.isUnchanged(action) {
		return errJustChanged
	}
	w.removeCompanions(action)
	return w.rename(temporary, action.Path)
}

// prepare makes an action's wanted state under a temporary name.
func (w *writer) prepare(temporary string, action snapshot.Change) error {
	if action.After.Kind == snapshot.Link {
		leadsTo, err := w.access.Content(action.After)
		if err != nil {
			return err
		}
		return w.root.Symlink(leadsTo, temporary)
	}
	if held := w.held[identityOf(action.After)]; held != "" {
		return cmp.Or(w.overwrite(held, action), w.root.Link(held, temporary))
	}
	file, err := w.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	w.giveOwner(temporary, action.Path)
	if err := errors.Join(w.access.Copy(file, action.After), file.Chmod(action.After.Mode), file.Close()); err != nil {
		return err
	}
	if action.After.HasOtherNames() {
		return w.hold(temporary, action.After)
	}
	return nil
}

// holdTwin keeps hold of the file that a path is to be a name of again, before any of its present names goes.
func (w *writer) holdTwin(action snapshot.Change) error {
	if action.Twin == "" || w.held[identityOf(action.After)] != "" {
		return nil
	}
	return w.hold(action.Twin, action.After)
}

// lastingFolderOf returns a folder on the same file system as a path, which is there for all of the restore.
func (w *writer) lastingFolderOf(at string) string {
	if snapshot.Within(at, w.project) {
		return w.project
	}
	folder := path.Dir(at)
	for w.cleared[folder] {
		folder = path.Dir(folder)
	}
	return folder
}

func (w *writer) hold(present string, wanted snapshot.Entry) error {
	name := path.Join(w.lastingFolderOf(present), fmt.Sprint(snapshot.TemporaryPrefix, "link-", len(w.held)))
	_ = w.root.Remove(name) // a kill may have left it
	err := w.root.Link(present, name)
	if err == nil {
		w.held[identityOf(wanted)] = name
	}
	return err
}

// overwrite changes a file in place, so that all of its names get the wanted content.
func (w *writer) overwrite(held string, action snapshot.Change) error {
	now, err := w.access.LookAtLarge(filepath.Join(w.root.Name(), held))
	switch {
	case err != nil || now.Equal(action.After):
		return err
	case !w.isUnchanged(action):
		return errJustChanged
	}
	if err := w.root.Chmod(held, now.Mode|0o200); err != nil {
		return err
	}
	file, err := w.root.OpenFile(held, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	return errors.Join(w.access.Copy(file, action.After), file.Chmod(action.After.Mode), file.Close())
}

func (w *writer) finishFolder(action snapshot.Change) error {
	if action.After.Kind != snapshot.Folder {
		return nil
	}
	return w.root.Chmod(action.Path, action.After.Mode)
}
