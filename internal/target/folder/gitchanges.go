package folder

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A snapshot holds the files of every git folder: the project's own, those of its submodules and
// linked work trees, and any other .git within it. This file turns the changes to the files that
// git rewrites at will, such as the index, into changes of refs and of staged paths.

func isGitFolder(tree *snapshot.Tree, folder string) bool {
	return tree.At(folder+"/HEAD").HasContent() && (tree.At(folder+"/objects").Kind != snapshot.Absent || isLinked(tree, folder))
}

// isLinked reports whether a git folder is that of a linked work tree.
func isLinked(tree *snapshot.Tree, gitFolder string) bool {
	return tree.At(gitFolder+"/commondir").Kind == snapshot.File
}

// commonFolderOf returns the git folder that has a linked work tree's refs and objects. For any other, it returns itself.
func commonFolderOf(gitFolder string) string {
	if parent := path.Dir(gitFolder); path.Base(parent) == "worktrees" {
		return path.Dir(parent)
	}
	return gitFolder
}

// gitFolderOf returns the innermost git folder that a path is or lies in, before or after the step, or "".
func (f *finding) gitFolderOf(at string) string {
	if f.after == nil || !f.rules.IsInGit(at) {
		return ""
	}
	found, isKnown := f.gitFolders[at]
	if !isKnown {
		if found = at; !isGitFolder(f.before, at) && !isGitFolder(f.after, at) {
			found = f.gitFolderOf(path.Dir(at))
		}
		f.gitFolders[at] = found
	}
	return found
}

// A gitStorage is what has changed among the files in which one git folder has its refs, its index and its objects.
type gitStorage struct {
	folder  string
	changes []snapshot.Change
	roles   map[gitstate.Role]bool
	// goneObjects are the parts of its history that are no longer where they were, and that no snapshot holds.
	goneObjects    []snapshot.Change
	hasLostObjects bool
}

func (f *finding) findGitChanges() {
	storages := f.splitOffGitStorage()
	// The inner git folders come first, so that none is put back within one that is lost.
	for _, folder := range slices.Backward(sortedKeys(storages)) {
		s := storages[folder]
		switch {
		case !isGitFolder(f.after, folder):
			f.addGoneRepository(s)
		case !isGitFolder(f.before, folder):
			f.addMadeRepository(s)
		default:
			f.addChangedRepository(s)
		}
	}
	if f.Repository != nil {
		f.addChangesOfFormatOne()
	}
	snapshot.SortChanges(f.Changes)
	f.attributeGitChanges()
}

func (f *finding) splitOffGitStorage() map[string]*gitStorage {
	storages := map[string]*gitStorage{}
	storageOf := func(at string) (*gitStorage, gitstate.Role) {
		folder := f.gitFolderOf(at)
		if folder == "" {
			return nil, gitstate.Setting
		}
		if storages[folder] == nil {
			storages[folder] = &gitStorage{folder: folder, roles: map[gitstate.Role]bool{}}
		}
		return storages[folder], gitstate.RoleOf(pathFrom(folder, at))
	}
	f.Changes = slices.DeleteFunc(f.Changes, func(c snapshot.Change) bool {
		s, role := storageOf(c.Path)
		if !role.IsPlain() {
			s.changes, s.roles[role] = append(s.changes, c), true
			s.hasLostObjects = s.hasLostObjects || role == gitstate.ObjectStore && c.After.Kind == snapshot.Absent
		}
		return !role.IsPlain()
	})
	f.LeftOut = slices.DeleteFunc(f.LeftOut, func(c snapshot.Change) bool {
		s, role := storageOf(c.Path)
		if s == nil || c.Twin != "" {
			return false
		}
		isNew := c.Before.Kind == snapshot.Absent
		if role == gitstate.ObjectStore && !isNew {
			s.goneObjects, s.hasLostObjects = append(s.goneObjects, c), true
		}
		return role == gitstate.ObjectStore || role == gitstate.Passing || isNew && c.After.Kind == snapshot.Objects
	})
	return storages
}

// addGoneRepository puts a repository back file by file, if all of its files are there. Half of one is worse than none.
func (f *finding) addGoneRepository(s *gitStorage) {
	if s.goneObjects == nil {
		f.Changes = append(f.Changes, s.changes...)
		return
	}
	f.Changes = slices.DeleteFunc(f.Changes, func(c snapshot.Change) bool { return snapshot.Within(c.Path, s.folder) })
	f.Losses = append(f.Losses, "the git repository "+s.folder+" is NOT put back, since snapshots leave out its history")
}

func (f *finding) addMadeRepository(s *gitStorage) {
	state, err := gitstate.Repository{Dir: f.rules.Abs(s.folder)}.Now(f.ctx, true)
	if err != nil || f.before.At(s.folder).Kind != snapshot.Absent { // then it is removed only if no byte of it has changed
		f.Changes = append(f.Changes, s.changes...)
		return
	}
	f.Made = append(f.Made, snapshot.MadeRepository{GitFolder: s.folder, WorkTree: f.newWorkTreeOf(s.folder), State: state})
}

// newWorkTreeOf returns the folder that has just got a .git which is or leads to a git folder, or "".
func (f *finding) newWorkTreeOf(gitFolder string) string {
	for _, c := range f.Changes {
		if path.Base(c.Path) == ".git" && files.GitDirOf(f.rules.Abs(path.Dir(c.Path))) == f.rules.Abs(gitFolder) {
			return path.Dir(c.Path)
		}
	}
	return ""
}

func (f *finding) addChangedRepository(s *gitStorage) {
	if f.ownerOf(s.folder) == anotherWorkTree && s.folder != f.GitFolder {
		return
	}
	repository := gitstate.Repository{Dir: f.rules.Abs(s.folder)}
	changes, err := f.readChanges(s)
	var lacking gitstate.Changes
	if err == nil && s.hasLostObjects {
		lacking, err = repository.Lacking(f.ctx, changes.Reversed())
	}
	isWhole := len(lacking) == 0 && (!s.hasLostObjects || repository.IsWhole(f.ctx))
	switch {
	case err == nil && isWhole:
		f.Git = append(f.Git, changes...)
		if s.hasLostObjects {
			f.Notes = append(f.Notes, "git has packed its objects, and any that it dropped since no ref led to them are not put back")
		}
	case s.goneObjects == nil: // git cannot make sense of it, but the snapshot has every file
		f.Changes = append(f.Changes, s.changes...)
	default:
		f.Losses = append(f.Losses, "the git repository "+s.folder+" is NOT put back, since it has lost history that snapshots leave out")
	}
}

func (f *finding) readChanges(s *gitStorage) (gitstate.Changes, error) {
	states := [2]gitstate.State{{}, {}}
	for i, tree := range []*snapshot.Tree{f.before, f.after} {
		if s.roles[gitstate.RefStore] {
			err := f.withRefsOf(tree, commonFolderOf(s.folder), func(copyOf func(string) gitstate.Repository) (err error) {
				states[i], err = copyOf(s.folder).Refs(f.ctx)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		if s.roles[gitstate.Index] {
			staged, err := f.stagedInCopy(s.folder, tree.At(s.folder+"/index"))
			if err != nil {
				return nil, err
			}
			maps.Copy(states[i], staged)
		}
	}
	changes := gitstate.Diff(states[0], states[1])
	for i := range changes {
		changes[i].Dir = s.folder
	}
	return changes, nil
}

// stagedInCopy lists a stored copy of a repository's index.
func (f *finding) stagedInCopy(gitFolder string, index snapshot.Entry) (staged gitstate.State, err error) {
	if index.Kind == snapshot.Absent {
		return nil, nil
	}
	err = withCopy(f.access, map[string]snapshot.Entry{"": index}, func(copied string) (err error) {
		staged, err = gitstate.Repository{Dir: f.rules.Abs(gitFolder)}.Staged(f.ctx, copied)
		return err
	})
	return staged, err
}

// withRefsOf writes out the files in which a tree has a repository's refs, so that git can read them.
// use gets the way from the repository's git folders to their copies.
func (f *finding) withRefsOf(tree *snapshot.Tree, common string, use func(copyOf func(gitFolder string) gitstate.Repository) error) error {
	scratch, err := os.MkdirTemp("", "chronoguard-refs")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	copyOf := func(at string) string { return filepath.Join(scratch, pathFrom(common, at)) }
	if err := os.Mkdir(filepath.Join(scratch, "refs"), 0o700); err != nil {
		return err
	}
	for at, e := range tree.Below(common) {
		gitFolder := f.gitFolderOf(path.Dir(at))
		name := pathFrom(gitFolder, at)
		isNeeded := gitstate.RoleOf(name) == gitstate.RefStore || name == "config" || name == "commondir"
		if e.Kind != snapshot.File || commonFolderOf(gitFolder) != common || !isNeeded {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(copyOf(at)), 0o700), f.access.CopyToFile(copyOf(at), e)); err != nil {
			return err
		}
	}
	return use(func(gitFolder string) gitstate.Repository {
		return gitstate.Repository{Dir: copyOf(gitFolder), Objects: f.rules.Abs(common + "/objects")}
	})
}

// addChangesOfFormatOne is for a step that began under format 1, whose record has the refs and the index in the place of git's files.
func (f *finding) addChangesOfFormatOne() {
	own := files.GitDirOf(f.rules.Root)
	before, err := f.stagedInCopy(pathFrom(f.rules.Root, own), f.Index)
	now, nowErr := gitstate.Repository{Dir: own}.Now(f.ctx, true)
	if err := errors.Join(err, nowErr); err != nil || files.GitCommonDir(own) != own {
		slog.Warn("the repository could not be compared with its earlier state", "error", err)
		f.Losses = append(f.Losses, "what it did to the git repository is NOT known")
		return
	}
	state := maps.Clone(f.Repository)
	maps.Copy(state, before)
	for _, c := range gitstate.Diff(state, now) {
		if c.Name == gitstate.Head || c.IsIndex() || c.IsStash() || c.Branch() != "" || strings.HasPrefix(c.Name, "refs/tags/") {
			c.Dir = pathFrom(f.rules.Root, own)
			f.Git = append(f.Git, c)
		}
	}
}

var errPackTooLarge = errors.New("they are too large")

// keepObjectsAtRisk stores a copy of the commits and staged files that the undo needs, and that git may collect.
func (f *finding) keepObjectsAtRisk() {
	for common, changes := range byRepository(f.Git) {
		repository := gitstate.Repository{Dir: f.rules.Abs(changes[len(changes)-1].Dir)} // a linked work tree's, if there is one
		list, err := repository.AtRisk(f.ctx, changes.Reversed())
		if err == nil && list != "" {
			err = repository.Pack(f.ctx, list, func(pack io.Reader) error {
				kept, err := f.access.PutAll(io.LimitReader(pack, snapshot.MaxFile+1))
				if err == nil && kept.Size > snapshot.MaxFile {
					return errPackTooLarge
				}
				f.Packs = append(f.Packs, snapshot.Change{Path: common, Before: kept})
				return err
			})
		}
		if err != nil {
			f.Notes = append(f.Notes, "its undo works only until git collects the commits that it dropped, of which no copy is kept: "+err.Error())
		}
	}
}

// byRepository groups changes by the git folder that has their repository's objects.
func byRepository(changes gitstate.Changes) map[string]gitstate.Changes {
	groups := map[string]gitstate.Changes{}
	for _, c := range changes {
		groups[commonFolderOf(c.Dir)] = append(groups[commonFolderOf(c.Dir)], c)
	}
	return groups
}
