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
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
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
	// isWatched is set if the plan may count on the watcher, and copiesNamed if it may copy what lies outside the folder.
	isWatched, copiesNamed bool
	leavesPushes           bool
	// fillsProject is set if the call writes into the top folder without saying which files.
	fillsProject bool
}

func newCoverage(ctx context.Context, p *plan, dir string) *coverage {
	return &coverage{Rules: p.rules(ctx, p.Root), resolver: resolver{}, ctx: ctx, dir: dir, plan: p, spellings: snapshot.SpellingsIn(p.Root)}
}

func (c *coverage) examine(intent Intent, class classify.Class) {
	c.plan.IsWhole = !intent.OnlyEdits
	c.beyond(intent.Outside, intent.Outside)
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
		c.command(intent.reachFrom(c.absolute(cmp.Or(intent.Dir, "."))))
		if intent.WhyNoImage != "" {
			c.plan.whyOutside += ": " + intent.WhyNoImage
		}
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
	name, isKnown := files.Native(files.ExpandHome(name))
	switch {
	case filepath.IsAbs(name):
		return name
	case !isKnown: // an editor starts it at the root of the drive that it works on
		return filepath.VolumeName(c.dir) + "/" + strings.TrimPrefix(name, filepath.VolumeName(name))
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

// beyond takes something that the call does and that no snapshot holds. why is for the person who is asked.
func (c *coverage) beyond(what, why string) {
	if c.plan.Outside == "" {
		c.plan.Outside = what
		c.plan.whyOutside = why
	}
}

func (c *coverage) beyondLeftOut(leftOut string, kind snapshot.Kind) {
	what := fmt.Sprintf("it writes to %s, which is %s", leftOut, kind)
	c.beyond(what, what+" and is in no snapshot")
}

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
			if at, isInside = c.elsewhere(real, depthOf(edit.IsWhole)); !isInside {
				continue
			}
		} else if c.Check() != nil && !c.isAgentsOwn(real) {
			c.object("it changes " + project.Abbreviated(real) + ", which is in no project; start the agent in a project's own folder")
		}
		if edit.IsWhole { // a move may be meant to change just the spelling
			at = path.Join(path.Dir(at), filepath.Base(real))
		}
		leftOut, kind := c.LeftOut(at)
		if leftOut != "" && (!isRemade(kind) || c.plan.IsWhole && !c.save(at)) {
			c.beyondLeftOut(leftOut, kind)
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
	c.plan.Stays = reach.Stays
	c.plan.MakesTemporary = reach.MakesTemporary
	if c.leavesPushes && reach.HasPlainPushes() {
		reach = reach.BesidePushes()
	}
	c.beyond(reach.Outside, reach.Why)
	if c.isWatched && !reach.MayDestroyMore && reach.Unbounded+reach.Unresolved != "" {
		c.plan.NeedsWatcher = true
		reach.Unbounded, reach.Unresolved = "", ""
	}
	if reach.Unbounded != "" {
		c.beyond("nothing shows that this destroys only files there: "+reach.Unbounded, "it may destroy what no snapshot holds: "+reach.Unbounded)
	}
	if reach.Unresolved != "" {
		what := "nothing shows where this writes: " + reach.Unresolved
		c.beyond(what, what)
	}
	for _, name := range reach.NewWorkTrees {
		c.plan.account.NewWorkTrees = append(c.plan.account.NewWorkTrees, pathFrom(c.Root, c.resolve(name, true)))
	}
	for _, signal := range reach.Signals {
		c.signal(signal)
	}
	for _, push := range reach.Pushes {
		c.push(push)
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

func depthOf(isWhole bool) snapshot.Depth {
	if isWhole {
		return snapshot.Below
	}
	return snapshot.Itself
}

// covered returns the paths that a pattern stands for, as far as the plan covers them.
func (c *coverage) covered(pattern shell.Path) (paths []string, anywhereBelow string) {
	reals, anywhereBelow := c.expand(pattern)
	for _, real := range reals {
		at, isInside := c.within(real)
		if isInside {
			// The command may give the path the spelling that it names it by.
			paths = append(paths, slices.Compact([]string{at, pathFrom(c.Root, real)})...)
		} else if at, isCovered := c.elsewhere(real, depthOf(pattern.IsWhole || anywhereBelow != "")); isCovered {
			paths = append(paths, at)
		}
		if anywhereBelow != "" {
			real = filepath.Join(real, anywhereBelow)
		}
		c.plan.writes = append(c.plan.writes, real)
	}
	return paths, anywhereBelow
}

func (c *coverage) written(pattern shell.Path) {
	paths, anywhereBelow := c.covered(pattern)
	account := &c.plan.account
	for _, at := range paths {
		if leftOut, kind := c.LeftOut(at); leftOut != "" && (anywhereBelow != "" || !isRemade(kind) || !c.save(at)) {
			c.noteLeftOut(leftOut, kind)
		}
		switch {
		case anywhereBelow != "" || pattern.IsWhole && at == "." && !c.plan.IsNewRoot: // it does not say which files it changes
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
		return isUnsavedFile(kind) && matches(pattern, path.Base(at)) && !c.watcherKeeps(at, kind)
	}
	if leftOut, kind := c.LeftOutBelow(folder, isNamed); leftOut != "" {
		c.noteLeftOut(leftOut, kind)
	}
}

func isUnsavedFile(kind snapshot.Kind) bool {
	return kind == snapshot.Huge || kind == snapshot.Unreadable
}

func (c *coverage) destroyed(pattern shell.Path) {
	pattern.IsWhole = true
	paths, anywhereBelow := c.covered(pattern)
	for _, at := range paths {
		if project.HoldsHome(c.Abs(at)) {
			c.object("it removes your home folder")
			continue
		}
		leftOut, kind := c.LeftOut(at)
		if leftOut == "" && snapshot.Stat(c.Abs(at)).Kind == snapshot.Folder {
			leftOut, kind = c.LeftOutBelow(at, c.isLostIfRemoved)
		} else if isRemade(kind) && c.save(at) {
			leftOut = ""
		}
		c.removedLeftOut(leftOut, kind)
		if anywhereBelow != "" {
			c.plan.account.IsComplete = false
		}
		c.plan.account.Removed = append(c.plan.account.Removed, at)
	}
	if c.plan.Temporary == nil || c.isWatched {
		return
	}
	reals, _ := c.expand(pattern)
	for _, real := range reals {
		if _, isInside := c.within(real); !isInside {
			c.removedTemporary(real)
		}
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

// noteLeftOut takes a path that the call may change and that no snapshot holds.
func (c *coverage) noteLeftOut(leftOut string, kind snapshot.Kind) {
	gap := fmt.Sprintf("%s is %s, which snapshots leave out", leftOut, kind)
	switch {
	case kind == snapshot.Cache, c.watcherKeeps(leftOut, kind):
	case kind != snapshot.Dependencies:
		c.beyondLeftOut(leftOut, kind)
	case !slices.Contains(c.plan.Gaps, gap) && len(c.plan.Gaps) < maxNamed:
		c.plan.Gaps = append(c.plan.Gaps, gap)
	}
}
