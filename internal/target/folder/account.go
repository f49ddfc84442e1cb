package folder

import (
	"path"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/sqlitefile"
)

// An explainer says which changes a call's own words account for.
type explainer struct {
	snapshot.Account
	paths, trees, removed patternSet
	// folders are those that the paths and trees lie in, which the call may have to make.
	folders map[string]bool
}

type patternSet struct {
	names    map[string]bool
	patterns []string
}

func (s patternSet) has(at string) bool {
	return s.names[at] || slices.ContainsFunc(s.patterns, func(pattern string) bool {
		isMatch, _ := path.Match(pattern, at) // one that is not well formed is a plain name
		return isMatch
	})
}

// holds reports whether the set has a path, or a folder that it lies in.
func (s patternSet) holds(at string) bool {
	for folder := range snapshot.Above(at) {
		if s.has(folder) {
			return true
		}
	}
	return s.has(at) || s.names["."] && !snapshot.IsElsewhere(at)
}

func newExplainer(account snapshot.Account) explainer {
	e := explainer{Account: account, folders: map[string]bool{}}
	setOf := func(list []string) patternSet {
		set := patternSet{names: map[string]bool{}}
		for _, at := range list {
			if isPattern(at) && !set.names[at] {
				set.patterns = append(set.patterns, at)
			}
			set.names[at] = true
			for folder := range snapshot.Above(at) {
				e.folders[folder] = true
			}
		}
		return set
	}
	e.paths, e.trees, e.removed = setOf(account.Paths), setOf(account.Trees), setOf(account.Removed)
	return e
}

// names reports whether the call names a path, or a folder that it changes with all that is in it.
func (e explainer) names(at string) bool {
	return e.paths.has(at) || e.paths.has(sqlitefile.MainFileOf(at)) || e.trees.holds(at)
}

// leadsInto reports whether the call names a folder or something in it.
func (e explainer) leadsInto(folder string) bool {
	return e.folders[folder] || e.paths.names[folder] || e.trees.names[folder]
}

func (e explainer) explains(c snapshot.Change) bool {
	isMadeOnTheWay := c.Before.Kind != snapshot.Folder && c.After.Kind == snapshot.Folder && e.folders[c.Path]
	isRemoved := c.After.Kind == snapshot.Absent && e.removed.holds(c.Path)
	isEmptied := c.Before.Kind != snapshot.Absent && c.After.HasContent() && e.removed.has(c.Path)
	return isMadeOnTheWay || isRemoved || isEmptied || e.names(c.Path)
}

// A gitPart is something in a repository that a subcommand may change.
type gitPart string

const (
	gitFiles    gitPart = "files" // the work tree, to what the index then has
	gitIndex    gitPart = "index"
	gitHead     gitPart = "head"  // HEAD, the branch that it is on, and a merge or the like that is under way
	gitNamed    gitPart = "named" // the refs that its words name
	gitStash    gitPart = "stash"
	gitRemotes  gitPart = "remotes"  // the refs that mirror another repository's, and tags
	gitSettings gitPart = "settings" // the config and its kin
)

var gitParts = func() map[string]words.Set {
	parts := map[string]words.Set{}
	for subcommands, changed := range map[string]string{
		"add apply update-index read-tree": "index",
		"rm mv restore":                    "index files",
		"sparse-checkout submodule lfs":    "index files settings",
		"commit":                           "index head",
		"reset cherry-pick revert am":      "index files head",
		"checkout switch bisect":           "index files head named settings",
		"merge rebase":                     "index files head named stash",
		"pull":                             "index files head stash remotes",
		"stash":                            "index files stash",
		"branch worktree":                  "named settings",
		"tag update-ref symbolic-ref notes replace": "named",
		"fetch":  "remotes named settings",
		"remote": "remotes settings",
		"config gc maintenance repack prune filter-repo": "settings",
	} {
		for subcommand := range strings.FieldsSeq(subcommands) {
			parts[subcommand] = words.NewSet(changed)
		}
	}
	return parts
}()

// runsGit reports whether the call runs this subcommand, in any repository.
func (e explainer) runsGit(subcommand string) bool { return e.countGit(subcommand) > 0 }

func (e explainer) countGit(subcommand string) (n int) {
	for _, command := range e.Git {
		if command.Name == subcommand {
			n++
		}
	}
	return n
}

// runsGitIn reports whether the call runs git in the work tree of a git folder.
func (e explainer) runsGitIn(gitFolder string) bool {
	return slices.ContainsFunc(e.Git, func(command snapshot.GitCommand) bool { return command.GitFolder == gitFolder })
}

// mayChange reports whether the call runs a subcommand that may change a part of the repository in a git folder.
func (e explainer) mayChange(gitFolder string, part gitPart) bool {
	return slices.ContainsFunc(e.Git, func(command snapshot.GitCommand) bool {
		reachesSubmodule := command.Name == "submodule" || slices.Contains(command.Args, "--recurse-submodules")
		return reaches(command, gitFolder) && gitParts[command.Name][string(part)] ||
			reachesSubmodule && strings.HasPrefix(gitFolder, command.GitFolder+"/modules/")
	})
}

// reaches reports whether a command runs in a git folder, or in that of a work tree which is linked to it.
func reaches(command snapshot.GitCommand, gitFolder string) bool {
	return command.GitFolder == gitFolder || path.Dir(command.GitFolder) == gitFolder+"/worktrees"
}

// namesRef reports whether a subcommand that changes the refs which it names has this one among its words.
func (e explainer) namesRef(c gitstate.Change) bool {
	isItsName := func(word string) bool {
		return word == c.Name || strings.HasSuffix(c.Name, "/"+word) || path.Base(word) == path.Base(c.Name)
	}
	return slices.ContainsFunc(e.Git, func(command snapshot.GitCommand) bool {
		hasOwnRefs := strings.HasPrefix(c.Name, "refs/"+command.Name+"/") // as notes and bisect have
		return reaches(command, c.Dir) && gitParts[command.Name][string(gitNamed)] && (hasOwnRefs || slices.ContainsFunc(command.Args, isItsName))
	})
}

// explainsRef reports whether the call accounts for a change to a repository. isCurrent says that its work tree was on that branch.
func (e explainer) explainsRef(c gitstate.Change, isCurrent bool) bool {
	switch {
	case e.names(c.Dir):
		return true
	case c.IsIndex():
		return e.mayChange(c.Dir, gitIndex)
	case c.IsStash():
		return e.mayChange(c.Dir, gitStash)
	case c.Name == gitstate.Head && e.runsGit("branch"), e.namesRef(c):
		return true
	case isCurrent && c.After == "" && e.runsGit("branch"): // it has been given another name
		return true
	case isCurrent || !strings.HasPrefix(c.Name, "refs/"):
		return e.mayChange(c.Dir, gitHead)
	}
	return (isRemoteRef(c) || strings.HasPrefix(c.Name, "refs/tags/")) && e.mayChange(c.Dir, gitRemotes)
}

func isRemoteRef(c gitstate.Change) bool {
	return strings.HasPrefix(c.Name, "refs/remotes/") || strings.HasPrefix(c.Name, "refs/prefetch/")
}
