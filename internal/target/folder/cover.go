package folder

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/files"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/snapshot"
	"github.com/chronoguard/chronoguard/internal/target"
)

// A coverage fills in what a plan can promise about a call.
type coverage struct {
	snapshot.Rules
	dir  string
	plan *plan
}

func (c *coverage) examine(intent Intent, class classify.Class) {
	c.plan.Beyond, c.plan.IsWhole = intent.Beyond, !intent.OnlyEdits
	c.plan.GoesOn = intent.GoesOn
	for _, edit := range intent.Edits {
		c.edit(edit)
	}
	for _, name := range intent.Paths {
		c.named(shell.Path{Name: c.absolute(name), Follows: true}, class == classify.Destructive)
	}
	switch {
	case intent.Command != "":
		c.command(shell.ReachOf(intent.Command, c.absolute(cmp.Or(intent.Dir, "."))))
	case intent.Edits == nil && intent.Paths == nil && class == classify.Destructive:
		c.object("it is destructive, and names no path")
	}
}

func (c *coverage) absolute(name string) string {
	if name = files.ExpandHome(name); filepath.IsAbs(name) {
		return name
	}
	return c.dir + "/" + name
}

// within returns a real path as snapshots name it, and whether it is in the folder.
func (c *coverage) within(real string) (string, bool) {
	relative, err := filepath.Rel(c.Root, real)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

func (c *coverage) beyond(what string) { c.plan.Beyond = cmp.Or(c.plan.Beyond, what) }

func (c *coverage) object(why string) { c.plan.objection = cmp.Or(c.plan.objection, why) }

// edit notes the paths that an editor may change: the one that it names, and the one that a link there leads to.
func (c *coverage) edit(edit Edit) {
	name := c.absolute(edit.Path)
	for _, real := range slices.Compact([]string{resolve(name, false), resolve(name, !edit.IsWhole)}) {
		at, isInside := c.within(real)
		if !isInside {
			c.beyond("it writes to " + real)
			continue
		}
		leftOut, kind := c.LeftOut(at, edit.IsWhole)
		if leftOut != "" && (kind != snapshot.Dependencies || c.plan.IsWhole) {
			c.beyond(fmt.Sprintf("it writes to %s, which is %s", leftOut, kind))
			continue
		}
		edit.Path = at
		c.plan.edits = append(c.plan.edits, edit)
		c.plan.Touches = append(c.plan.Touches, filepath.ToSlash(real))
	}
}

func (c *coverage) command(reach shell.Reach) {
	c.plan.GoesOn = c.plan.GoesOn || reach.GoesOn
	if reach.Beyond != "" {
		c.beyond(reach.Beyond)
	}
	if reach.Unbounded != "" {
		c.beyond("nothing shows that this destroys only files there: " + reach.Unbounded)
	}
	for _, path := range reach.Writes {
		c.named(path, false)
	}
	for _, path := range reach.Destroys {
		c.named(path, true)
	}
	if reach.Unresolved != "" {
		c.beyond("nothing shows where this writes: " + reach.Unresolved)
	}
	if slices.ContainsFunc(reach.Git, func(git shell.GitCommand) bool { return git.RemovesUntracked }) {
		isLost := func(kind snapshot.Kind) bool { return kind == snapshot.Huge || kind == snapshot.Unreadable }
		if at, kind := c.Below(".", isLost); at != "" {
			c.object(fmt.Sprintf("it may remove %s, which is %s and is in no snapshot", at, kind))
		}
	}
	for _, git := range reach.Git {
		real := resolve(git.Dir, true)
		_, isInside := c.within(real)
		if top := files.RepositoryOf(real); top != c.Root && (top != "" || !isInside) {
			c.beyond("it writes to the git repository at " + cmp.Or(top, real))
		}
	}
}

// named takes a path that a call writes to, which may be a pattern.
func (c *coverage) named(path shell.Path, isDestroyed bool) {
	for _, real := range expand(path) {
		at, isInside := c.within(real)
		switch {
		case !isInside && isScratch(real):
		case !isInside:
			c.beyond("it writes to " + real)
		default:
			c.noteLeftOut(at, isDestroyed)
		}
	}
}

func (c *coverage) noteLeftOut(at string, isDestroyed bool) {
	leftOut, kind := c.LeftOut(at, isDestroyed)
	if leftOut == "" {
		return
	}
	gap := fmt.Sprintf("%s is %s, which snapshots leave out", leftOut, kind)
	if !slices.Contains(c.plan.Gaps, gap) && len(c.plan.Gaps) < mostNamed {
		c.plan.Gaps = append(c.plan.Gaps, gap)
	}
	switch {
	case kind != snapshot.Dependencies:
		c.beyond(fmt.Sprintf("it writes to %s, which is %s", leftOut, kind))
	case isDestroyed:
		c.object(gap)
	}
}

// isScratch reports whether a path is a new one in the folder for temporary files, such as that of a build's log.
func isScratch(real string) bool {
	temporary := files.Real(os.TempDir())
	top, _, _ := strings.Cut(strings.TrimPrefix(real, temporary+string(filepath.Separator)), string(filepath.Separator))
	_, err := os.Lstat(filepath.Join(temporary, top))
	return err != nil && target.Within(filepath.ToSlash(real), filepath.ToSlash(temporary))
}

// resolve returns where a path leads, going through it as the system would.
func resolve(name string, follows bool) string {
	const mostLinks = 8
	folder, last := path.Split(filepath.ToSlash(name))
	real := filepath.VolumeName(name) + string(filepath.Separator)
	for part := range strings.SplitSeq(strings.TrimPrefix(folder, filepath.VolumeName(name)), "/") {
		real = files.Real(filepath.Join(real, part))
	}
	real = filepath.Join(real, last)
	for range mostLinks { // a link that leads nowhere yet is written through too
		leadsTo, err := os.Readlink(real)
		if err != nil || !follows {
			break
		}
		if !filepath.IsAbs(leadsTo) {
			leadsTo = filepath.Dir(real) + "/" + leadsTo
		}
		real = resolve(leadsTo, false)
	}
	return real
}

// expand returns where a path leads, and where each one leads that it matches as a pattern.
func expand(pattern shell.Path) (reals []string) {
	names := []string{""}
	for part := range strings.SplitSeq(filepath.ToSlash(pattern.Name), "/") {
		if part == "**" { // all that is below
			break
		}
		var longer []string
		for _, name := range names {
			for _, match := range append(matchesIn(name, part), part) {
				longer = append(longer, name+match+"/")
			}
		}
		names = longer
	}
	for _, name := range names {
		reals = append(reals, resolve(strings.TrimSuffix(name, "/"), pattern.Follows))
	}
	return reals
}

func matchesIn(folder, pattern string) (names []string) {
	if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	entries, _ := os.ReadDir(folder) // the shell finds none there either
	for _, entry := range entries {
		matches, err := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), entry.Name())
		isHidden := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(pattern, ".")
		if (matches || err != nil || strings.Contains(pattern, "[:")) && !isHidden {
			names = append(names, entry.Name())
		}
	}
	return names
}
