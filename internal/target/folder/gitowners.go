package folder

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// The work trees of one repository share its refs, and other people and agents work in them.
// This file decides which of the changes to a repository are the step's.

// An owner says whose a git folder is.
type owner int

const (
	thisProject owner = iota
	// innerWorkTree is a linked work tree that lies within the project, and in which the step runs no git command.
	innerWorkTree
	anotherWorkTree
)

// workTreesFolder returns the git folder of the work tree that a git folder of the project's repository belongs to, as a submodule's does.
func (f *finding) workTreesFolder(gitFolder string) string {
	if rest, isLinked := strings.CutPrefix(gitFolder, f.GitFolder+"/worktrees/"); isLinked {
		name, _, _ := strings.Cut(rest, "/")
		return f.GitFolder + "/worktrees/" + name
	}
	return f.GitFolder
}

func (f *finding) ownGitFolder() string { return pathFrom(f.Root, files.GitDirOf(f.Root)) }

func (f *finding) ownerOf(gitFolder string) owner {
	if !f.rules.IsInOwnGit(gitFolder) || f.seesAll() {
		return thisProject
	}
	folder, own := f.workTreesFolder(gitFolder), f.ownGitFolder()
	if folder == own || own == "" || f.anySpell(func(s spell) bool { return s.runsGitIn(folder) }) {
		return thisProject
	}
	workTree := f.workTreeOf(folder)
	switch {
	case !isGitFolder(f.before, folder) && slices.Contains(f.Account.NewWorkTrees, workTree):
		return thisProject
	case workTree == "" || snapshot.IsOutside(workTree):
		return anotherWorkTree
	case isGitFolder(f.before, folder) != isGitFolder(f.after, folder), f.anySpell(func(s spell) bool { return s.names(workTree) }):
		return thisProject
	}
	return innerWorkTree
}

func (f *finding) anySpell(test func(spell) bool) bool { return slices.ContainsFunc(f.spells, test) }

// workTreeOf returns the path from the project to the work tree of a git folder, or "".
func (f *finding) workTreeOf(gitFolder string) string {
	for _, tree := range []*snapshot.Tree{f.after, f.before} {
		if link := tree.At(gitFolder + "/gitdir"); link.Kind == snapshot.File {
			text, _ := f.access.Content(link) // without it, the work tree is not known
			return pathFrom(f.Root, gitstate.WorkTreeOf(f.rules.Abs(gitFolder), text))
		}
	}
	return pathFrom(f.Root, gitstate.WorkTreeOf(f.rules.Abs(gitFolder), ""))
}

// linkedFolders returns the git folders of a repository's linked work trees.
func linkedFolders(tree *snapshot.Tree, common string) (folders []string) {
	for at := range tree.Below(common + "/worktrees") {
		if path.Dir(at) == common+"/worktrees" && isGitFolder(tree, at) {
			folders = append(folders, at)
		}
	}
	return folders
}

// isInOtherWorkTree reports whether a path lies in a linked work tree within the project, which is another's place of work.
func (f *finding) isInOtherWorkTree(at string) bool {
	if f.innerWorkTrees == nil && f.after != nil {
		f.innerWorkTrees = []string{}
		for _, folder := range linkedFolders(f.before, f.GitFolder) {
			if f.ownerOf(folder) == innerWorkTree {
				f.innerWorkTrees = append(f.innerWorkTrees, f.workTreeOf(folder))
			}
		}
	}
	return slices.ContainsFunc(f.innerWorkTrees, func(workTree string) bool { return snapshot.Within(at, workTree) })
}

// branchesIn returns the branch that each work tree of a repository is on, by its git folder.
func (f *finding) branchesIn(tree *snapshot.Tree, common string) map[string]string {
	branches := map[string]string{}
	if tree == nil || common == "" {
		return branches
	}
	folders := append(linkedFolders(tree, common), common)
	if tree.At(common+"/reftable").Kind == snapshot.Absent {
		for _, folder := range folders {
			head, _ := f.access.Content(tree.At(folder + "/HEAD")) // without it, the work tree is on no branch
			branches[folder] = gitstate.BranchOf(strings.TrimSpace(head))
		}
		return branches
	}
	_ = f.withRefsOf(tree, common, func(copyOf func(string) gitstate.Repository) error {
		for _, folder := range folders {
			head, _ := copyOf(folder).ReadHead(f.ctx)
			branches[folder] = gitstate.BranchOf(head)
		}
		return nil
	})
	return branches
}

// attributeGitChanges drops the changes that belong to other work trees, and marks those that may be someone else's.
func (f *finding) attributeGitChanges() {
	f.Made = slices.DeleteFunc(f.Made, func(made snapshot.MadeRepository) bool { return f.ownerOf(made.GitFolder) == anotherWorkTree })
	f.attributeGitFiles()
	groups := byRepository(f.Git)
	f.Git = nil
	for _, common := range sortedKeys(groups) {
		f.Git = append(f.Git, f.attributeRefs(common, groups[common])...)
	}
}

func (f *finding) attributeGitFiles() {
	managesWorkTrees := f.anySpell(func(s spell) bool { return s.runsGit("worktree") || s.runsGit("gc") })
	var own []snapshot.Change
	for _, c := range f.Changes {
		folder := f.gitFolderOf(c.Path)
		owner := thisProject
		if folder != "" && (folder != f.GitFolder || !gitstate.IsSharedFile(pathFrom(folder, c.Path))) {
			owner = f.ownerOf(folder)
		}
		isManaged := managesWorkTrees && folder != f.GitFolder && isGitFolder(f.before, folder)
		switch {
		case owner == thisProject || isManaged:
		case owner == anotherWorkTree:
			continue
		case c.After.Kind != snapshot.Absent:
			c.Trust = snapshot.Doubtful
		}
		own = append(own, c)
	}
	// git makes this folder with the first linked work tree, and removes it with the last.
	list := f.GitFolder + "/worktrees"
	if !slices.ContainsFunc(own, func(c snapshot.Change) bool { return strings.HasPrefix(c.Path, list+"/") }) {
		own = slices.DeleteFunc(own, func(c snapshot.Change) bool { return c.Path == list })
	}
	f.Changes = own
}

// attributeRefs returns those of the changes to one repository that may be the step's.
func (f *finding) attributeRefs(common string, changes gitstate.Changes) (own gitstate.Changes) {
	before, after := f.branchesIn(f.before, common), f.branchesIn(f.after, common)
	folderOn := map[string]string{} // the git folder of the work tree that was on each branch
	for _, branches := range []map[string]string{before, after} {
		for folder, branch := range branches {
			if earlier := folderOn[branch]; branch != "" && (earlier == "" || f.ownerOf(earlier) != thisProject) {
				folderOn[branch] = folder
			}
		}
	}
	hasOtherWorkTrees := slices.ContainsFunc(sortedKeys(after), func(folder string) bool { return f.ownerOf(folder) != thisProject })
	owners := map[string]owner{}
	for _, c := range changes {
		folder := c.Dir
		if c.IsShared() {
			folder = folderOn[c.Branch()]
		}
		if _, isKnown := owners[folder]; !isKnown {
			owners[folder] = f.ownerOf(folder)
		}
		isCurrent := folder != "" && owners[folder] == thisProject && !c.IsStash()
		isExplained := f.explainsRef(c, isCurrent, owners[folder])
		switch {
		case isRemoteRef(c) && f.anySpell(func(s spell) bool { return s.runsGit("push") }):
			continue // it mirrors the remote, which stays as it is
		case f.seesAll() || snapshot.IsElsewhere(c.Dir) && f.traced != nil:
			c.IsDoubtful = f.traced.hasOthersRefs(c.Dir)
		case isExplained:
			c.IsDoubtful = isCurrent && c.IsShared() && f.hasOthersCommits(folder)
		case owners[folder] == anotherWorkTree:
			continue
		case owners[folder] == innerWorkTree, hasOtherWorkTrees && folder == "" && !isRemoteRef(c):
			c.IsDoubtful = true
		case f.isOwnByTime(c):
		case isRemoteRef(c) && c.After != "":
			continue // editors fetch in the background
		default:
			c.IsDoubtful = true
		}
		c.IsDoubtful = c.IsDoubtful && (c.After != "" || c.IsIndex() || c.IsStash()) // a ref that has gone always comes back
		c.IsIdleBranch = strings.HasPrefix(c.Name, "refs/heads/") && !slices.Contains(values(after), c.Name)
		f.movedByOthers[folder] = f.movedByOthers[folder] || c.IsDoubtful && !c.IsIndex() && !c.IsStash()
		own = append(own, c)
	}
	for i, c := range own { // an index makes sense only with its own commit
		own[i].IsDoubtful = c.IsDoubtful || !c.IsShared() && f.movedByOthers[c.Dir]
	}
	return own
}

func (f *finding) explainsRef(c gitstate.Change, isCurrent bool, owner owner) bool {
	return f.anySpell(func(s spell) bool {
		// An editor rewrites the index whenever it looks at the repository, so its time says nothing.
		if !s.ended.IsZero() && !c.IsIndex() && !s.includes(f.timeOfRef(c), earlyWrites, lateWrites) {
			return false
		}
		if owner == thisProject {
			return s.explainsRef(c, isCurrent)
		}
		takesFromStash := c.IsStash() && c.After == "" && s.mayChange(c.Dir, gitStash)
		return takesFromStash || c.IsShared() && s.namesRef(c) && !s.runsGit("worktree") && (s.runsGit("update-ref") || s.runsGit("branch"))
	})
}

func (f *finding) isOwnByTime(c gitstate.Change) bool {
	return f.anySpell(func(s spell) bool { return s.ownsAll() && (s.ended.IsZero() || s.includes(f.timeOfRef(c), 0, 0)) })
}

// timeOfRef returns when the file that has a name was last written.
func (f *finding) timeOfRef(c gitstate.Change) time.Time {
	file := c.Name
	if c.IsIndex() {
		file = "index"
	} else if c.IsStash() {
		file = "logs/refs/stash"
	}
	for _, name := range []string{"reftable/tables.list", file, "packed-refs", "refs"} {
		if e := snapshot.Stat(f.rules.Abs(c.Dir + "/" + name)); e.Kind != snapshot.Absent {
			return time.Unix(0, e.Stamp.Changed)
		}
	}
	return time.Time{}
}

// hasOthersCommits reports whether more commits were made in a work tree during a long step than its commands account for.
func (f *finding) hasOthersCommits(gitFolder string) bool {
	if f.IsBrief {
		return false
	}
	count := func(tree *snapshot.Tree) int {
		log, _ := textOf(f.access, tree.At(gitFolder+"/logs/HEAD"))
		return strings.Count(log, "\tcommit: ") + strings.Count(log, "\tcommit (amend): ")
	}
	made := count(f.after) - count(f.before)
	for _, s := range f.spells {
		made -= s.countGit("commit")
	}
	return made > 0
}
