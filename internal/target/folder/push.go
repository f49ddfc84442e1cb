package folder

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// PlainPushes returns the forced pushes of a call, if they show all that it may drop from a remote.
func (t *Target) PlainPushes(call target.Call) []shell.Push {
	intent, _ := t.Read(call)
	if !strings.Contains(intent.Command, "push") {
		return nil
	}
	c := coverage{dir: t.Dir}
	if reach := intent.reachFrom(c.absolute(cmp.Or(intent.Dir, "."))); reach.HasPlainPushes() {
		return reach.Pushes
	}
	return nil
}

// push warns of the commits that a forced push puts at stake. It asks no remote, so it knows only what was last fetched.
func (c *coverage) push(push shell.Push) {
	workTree := files.RepositoryOf(c.resolve(push.Dir, true))
	if workTree == "" {
		return
	}
	repository := gitstate.Repository{Dir: files.GitDirOf(workTree)}
	if len(push.Refspecs) == 0 {
		push.Refspecs = []string{""}
	}
	for _, refspec := range push.Refspecs[:min(len(push.Refspecs), maxNamed)] {
		source, destination, hasBoth := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		branch := repository.RemoteBranch(c.ctx, push.Remote, cmp.Or(destination, source))
		deletes := push.Deletes || hasBoth && source == ""
		if deletes {
			source = ""
		}
		if warning := c.atStake(repository, branch, cmp.Or(source, "HEAD"), push.FollowsGit); warning != "" {
			c.plan.warnings = append(c.plan.warnings, warning)
		}
	}
}

func (c *coverage) atStake(repository gitstate.Repository, branch, pushed string, mayChangeFirst bool) string {
	const maxCounted, maxShown, commitBytes = 1000, 3, 90
	if branch == "" {
		return ""
	}
	dropped, err := repository.Commits(c.ctx, branch, pushed, maxCounted)
	switch {
	case err != nil:
		return ""
	case len(dropped) > 0:
		names := make([]string, min(len(dropped), maxShown))
		for i := range names {
			names[i] = plain.Clip(dropped[i], commitBytes)
		}
		if len(dropped) > maxShown {
			names = append(names, "…")
		}
		return fmt.Sprintf("%s would lose %s, as last fetched: %s", branch, plain.Count(len(dropped), "commit"), strings.Join(names, ", "))
	case mayChangeFirst:
		newest, _ := repository.Commits(c.ctx, branch, "", 1) // it has just been read
		return fmt.Sprintf("the command changes the history first, so %s may lose %s and those before it", branch, plain.Clip(cmp.Or(newest...), commitBytes))
	}
	return branch + " would lose only what others have pushed since the last fetch"
}
