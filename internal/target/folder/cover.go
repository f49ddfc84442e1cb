package folder

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/policy/guardfiles"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/gitstate"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
)

// A coverage fills in what a plan can promise about a call. Each path that the call
// names ends up in the plan's account, or as something that the plan does not cover.
type coverage struct {
	snapshot.Rules
	resolver
	ctx       context.Context
	dir       string
	plan      *plan
	spellings snapshot.Spellings
	// fillsProject is set if the call writes into the top folder without saying which files.
	fillsProject bool
}

func newCoverage(ctx context.Context, p *plan, dir string) *coverage {
	return &coverage{Rules: p.rules(ctx, p.Root), resolver: resolver{}, ctx: ctx, dir: dir, plan: p, spellings: snapshot.SpellingsIn(p.Root)}
}

func (c *coverage) examine(intent Intent, class classify.Class) {
	c.plan.Outside, c.plan.IsWhole = intent.Outside, !intent.OnlyEdits
	c.plan.InBackground = intent.InBackground
	c.plan.RunsProgram = intent.Command == "" && intent.Edits == nil
	for _, edit := range intent.Edits {
		c.edit(edit)
	}
	for _, name := range intent.Paths {
		named := shell.Path{Name: c.absolute(name), Follows: true}
		if class == classify.Destructive {
			c.destroyed(named)
		} else {
			c.written(named)
		}
	}
	switch {
	case intent.Command != "":
		c.command(shell.ReachOf(intent.Command, c.absolute(cmp.Or(intent.Dir, "."))))
		if !c.plan.account.IsComplete {
			c.plan.writes = append(c.plan.writes, c.unnamedWrites(intent)...)
		}
	case intent.Edits == nil && intent.Paths == nil && class == classify.Destructive:
		c.object("it is destructive, and names no path")
	}
}

// unnamedWrites returns what a command may write to, although nothing in its options says so.
func (c *coverage) unnamedWrites(intent Intent) (paths []string) {
	words := guardfiles.WordsIn(intent.Command)
	unpacks := c.fillsProject || slices.ContainsFunc(c.plan.account.Git, func(git snapshot.GitCommand) bool { return git.Name == "apply" || git.Name == "am" })
	if c.plan.RunsProgram || unpacks { // the code of python -c, or a patch, may name any file
		paths = words
	}
	for _, word := range words {
		if source := c.resolve(c.absolute(word), true); (unpacks || guardfiles.Unpackers.Any(words)) && source != c.Root {
			paths = append(paths, guardfiles.Carried(source)...)
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool { return !strings.Contains(name, ".") })
}

func (c *coverage) absolute(name string) string {
	if name = files.ExpandHome(name); filepath.IsAbs(name) {
		return name
	}
	return c.dir + "/" + name
}

// within returns a real path as snapshots name it, and whether it is in the folder.
func (c *coverage) within(real string) (string, bool) {
	at := pathFrom(c.Root, real)
	if at == "" || snapshot.IsOutside(at) {
		return "", false
	}
	return c.spellings.Of(at), true
}

func (c *coverage) beyond(what string) { c.plan.Outside = cmp.Or(c.plan.Outside, what) }

func (c *coverage) object(why string) { c.plan.objection = cmp.Or(c.plan.objection, why) }

// isRemade reports whether a tool can make a thing of this kind again.
func isRemade(kind snapshot.Kind) bool {
	return kind == snapshot.Dependencies || kind == snapshot.Cache
}

// edit notes the paths that an editor may change: the one that it names, and the one that a link there leads to.
func (c *coverage) edit(edit Edit) {
	name := c.absolute(edit.Path)
	for _, real := range slices.Compact([]string{c.resolve(name, false), c.resolve(name, !edit.IsWhole)}) {
		c.plan.writes = append(c.plan.writes, real)
		at, isInside := c.within(real)
		if !isInside {
			c.beyond("it writes to " + real)
			continue
		}
		if edit.IsWhole { // a move may be meant to change just the spelling
			at = path.Join(path.Dir(at), filepath.Base(real))
		}
		leftOut, kind := c.LeftOut(at)
		if leftOut != "" && (!isRemade(kind) || c.plan.IsWhole && !c.save(at)) {
			c.beyond(fmt.Sprintf("it writes to %s, which is %s", leftOut, kind))
			continue
		}
		edit.Path = at
		c.plan.edits = append(c.plan.edits, edit)
		c.plan.Touches = append(c.plan.Touches, c.plan.resource(at))
	}
}

func (c *coverage) command(reach shell.Reach) {
	c.plan.InBackground = c.plan.InBackground || reach.InBackground
	c.plan.RunsProgram = reach.RunsProgram
	c.plan.writes = []string{}
	c.plan.account.IsComplete = !reach.RunsProgram && reach.Git == nil
	if reach.Outside != "" {
		c.beyond(reach.Outside)
	}
	if reach.Unbounded != "" {
		c.beyond("nothing shows that this destroys only files there: " + reach.Unbounded)
	}
	if reach.Unresolved != "" {
		c.beyond("nothing shows where this writes: " + reach.Unresolved)
	}
	for _, path := range reach.Writes {
		c.written(path)
	}
	for _, path := range reach.Destroys {
		c.destroyed(path)
	}
	for _, command := range reach.Git {
		folders, _ := c.expand(shell.Path{Name: command.Dir, Follows: true})
		for _, folder := range folders {
			c.git(command, folder)
		}
	}
}

// inside returns the paths of the folder that a pattern stands for. Any other is beyond the plan.
func (c *coverage) inside(pattern shell.Path) (paths []string, anywhereBelow string) {
	reals, anywhereBelow := c.expand(pattern)
	for _, real := range reals {
		at, isInside := c.within(real)
		if isInside {
			// The command may give the path the spelling that it names it by.
			paths = append(paths, slices.Compact([]string{at, pathFrom(c.Root, real)})...)
		} else if !isScratch(real) {
			c.beyond("it writes to " + real)
		}
		if anywhereBelow != "" {
			real = filepath.Join(real, anywhereBelow)
		}
		c.plan.writes = append(c.plan.writes, real)
	}
	return paths, anywhereBelow
}

func (c *coverage) written(pattern shell.Path) {
	paths, anywhereBelow := c.inside(pattern)
	account := &c.plan.account
	for _, at := range paths {
		if leftOut, kind := c.LeftOut(at); leftOut != "" && (anywhereBelow != "" || !isRemade(kind) || !c.save(at)) {
			c.noteLeftOut(leftOut, kind)
		}
		switch {
		case anywhereBelow != "" || pattern.IsWhole && at == ".": // it does not say which files it changes
			account.IsComplete = false
			c.fillsProject = c.fillsProject || anywhereBelow == ""
			c.checkNamesBelow(at, anywhereBelow)
		case pattern.IsWhole:
			account.Trees = append(account.Trees, at)
		default:
			account.Paths = append(account.Paths, at)
		}
	}
}

// checkNamesBelow looks for a file that no snapshot holds, or that sets a guard up, among those that a command seeks by their names.
func (c *coverage) checkNamesBelow(folder, pattern string) {
	if pattern == "" || pattern == "*" || snapshot.Stat(c.Abs(folder)).Kind != snapshot.Folder {
		return
	}
	for _, setting := range guardfiles.SettingsIn(c.Abs(folder)) {
		if matches(pattern, filepath.Base(setting)) && snapshot.Stat(setting).HasContent() {
			c.plan.writes = append(c.plan.writes, setting)
		}
	}
	isNamed := func(at string, kind snapshot.Kind) bool {
		return isUnsavedFile(kind) && matches(pattern, path.Base(at))
	}
	if leftOut, kind := c.LeftOutBelow(folder, isNamed); leftOut != "" {
		c.noteLeftOut(leftOut, kind)
	}
}

func isUnsavedFile(kind snapshot.Kind) bool {
	return kind == snapshot.Huge || kind == snapshot.Unreadable
}

func (c *coverage) destroyed(pattern shell.Path) {
	paths, anywhereBelow := c.inside(pattern)
	for _, at := range paths {
		leftOut, kind := c.LeftOut(at)
		if leftOut == "" && snapshot.Stat(c.Abs(at)).Kind == snapshot.Folder {
			leftOut, kind = c.LeftOutBelow(at, func(_ string, kind snapshot.Kind) bool { return kind != snapshot.Cache })
		} else if isRemade(kind) && c.save(at) {
			leftOut = ""
		}
		if leftOut != "" && kind != snapshot.Cache {
			c.object(c.noteLeftOut(leftOut, kind))
		}
		if anywhereBelow != "" {
			c.plan.account.IsComplete = false
		}
		c.plan.account.Removed = append(c.plan.account.Removed, at)
	}
}

// maxSaved is how many files of the folders that are left out one call can have saved.
const maxSaved = 1000

// save adds a file in a folder that is left out to the snapshot. It reports false if that cannot be done.
func (c *coverage) save(at string) bool {
	kind := snapshot.Stat(c.Abs(at)).Kind
	if kind == snapshot.Folder || kind.IsLeftOut() || len(c.plan.saved) == maxSaved {
		return false
	}
	c.plan.saved = append(c.plan.saved, at)
	return true
}

// noteLeftOut takes a path that the call may change and that no snapshot holds. It returns a sentence about that.
func (c *coverage) noteLeftOut(leftOut string, kind snapshot.Kind) (gap string) {
	gap = fmt.Sprintf("%s is %s, which snapshots leave out", leftOut, kind)
	switch {
	case kind == snapshot.Cache:
	case kind != snapshot.Dependencies:
		c.beyond(fmt.Sprintf("it writes to %s, which is %s", leftOut, kind))
	case !slices.Contains(c.plan.Gaps, gap) && len(c.plan.Gaps) < maxNamed:
		c.plan.Gaps = append(c.plan.Gaps, gap)
	}
	return gap
}

// git takes a command that git runs in a real folder.
func (c *coverage) git(command shell.GitCommand, folder string) {
	workTree := cmp.Or(files.RepositoryOf(folder), folder)
	top, isInside := c.within(workTree)
	gitFolder := pathFrom(c.Root, gitstate.DirOf(workTree))
	_, isStoredInside := c.within(c.Abs(gitFolder))
	leftOut, _ := c.LeftOut(top)
	if !isInside || leftOut != "" || !isStoredInside && !c.IsInOwnGit(gitFolder) {
		c.beyond("it writes to the git repository at " + workTree)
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
		if !isUnsavedFile(kind) {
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
	isLost := func(at string, kind snapshot.Kind) bool { return kind != snapshot.Cache && !c.IsInGit(at) }
	if leftOut, kind := c.LeftOutBelow(top, isLost); leftOut != "" {
		c.object(c.noteLeftOut(leftOut, kind))
	}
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
