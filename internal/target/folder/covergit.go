package folder

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// This file says what a snapshot covers of the git commands in a call.

// git takes a command that git runs in a real folder.
func (c *coverage) git(command shell.GitCommand, folder string) {
	workTree := cmp.Or(files.RepositoryOf(folder), folder)
	top, isInside := c.within(workTree)
	gitFolder := pathFrom(c.Root, files.GitDirOf(workTree))
	_, isStoredInside := c.within(c.Abs(gitFolder))
	leftOut, _ := c.LeftOut(top)
	if !isInside && (isInAny(c.plan.Others, folder) || c.plan.isOwnTemporary(c.plan.session, workTree) && !c.IsInOwnGit(gitFolder)) {
		return
	}
	if !isInside || leftOut != "" || !isStoredInside && !c.IsInOwnGit(gitFolder) {
		if c.isWatched {
			c.plan.NeedsWatcher = true
			return
		}
		c.beyond("it writes to the git repository at "+workTree, "it changes the repository at "+project.Abbreviated(workTree)+", of which no copy is kept")
		return
	}
	c.plan.account.Git = append(c.plan.account.Git, snapshot.GitCommand{GitFolder: gitFolder, Name: command.Name, Args: command.Args})
	if command.RemovesIgnored {
		c.ignoredRemoved(top)
	}
	if command.Overwrites == nil && !command.RemovesUntracked {
		return
	}
	overwritten := c.overwrittenBy(command, top)
	isLost := func(at string, kind snapshot.Kind) bool {
		if !isUnsavedFile(kind) || c.watcherKeeps(at, kind) {
			return false
		}
		name := pathFrom(workTree, c.Abs(at))
		if gitstate.IsTracked(c.ctx, workTree, name) {
			return slices.ContainsFunc(overwritten, func(outer string) bool { return snapshot.Within(at, outer) || matches(outer, at) })
		}
		return command.RemovesUntracked && !gitstate.IsIgnored(c.ctx, workTree, name)
	}
	if at, kind := c.LeftOutBelow(top, isLost); at != "" {
		c.object(fmt.Sprintf("it may change %s, which is %s and is in no snapshot", at, kind))
	}
}

// ignoredRemoved takes a command that removes what git ignores, as it does most of what snapshots leave out, and a client's local settings.
func (c *coverage) ignoredRemoved(top string) {
	isLost := func(at string, kind snapshot.Kind) bool { return c.isLostIfRemoved(at, kind) && !c.IsInGit(at) }
	c.removedLeftOut(c.LeftOutBelow(top, isLost))
	hidden, _ := c.expand(shell.Path{Name: c.Abs(top) + "/.*"})
	c.plan.writes = append(c.plan.writes, hidden...)
}

func (c *coverage) overwrittenBy(command shell.GitCommand, top string) (paths []string) {
	for _, pattern := range command.Overwrites {
		if pattern == "" {
			return []string{top}
		}
		reals, _ := c.expand(shell.Path{Name: pattern})
		c.plan.writes = append(c.plan.writes, reals...)
		for _, real := range reals {
			paths = append(paths, pathFrom(c.Root, real))
		}
	}
	return paths
}
